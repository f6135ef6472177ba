import * as agent from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { Json } from "./protocol.ts";
import type { Session } from "./session.ts";

type Registry = agent.ModelRegistry;

function findModel(registry: Registry, key: string): ReturnType<Registry["getAll"]>[number] {
	const model = registry.getAvailable().find(({ provider, id }) => `${provider}/${id}` === key);
	if (!model) throw new Error(`pi has no model ${key}, or no key for it`);
	return model;
}

/** What pi offers only through classes and callbacks. */
const adapters = {
	resolveResources(cwd: string, agentDir: string, projectTrusted: boolean): Promise<unknown> {
		const settingsManager = agent.SettingsManager.create(cwd, agentDir, { projectTrusted });
		return new agent.DefaultPackageManager({ cwd, agentDir, settingsManager }).resolve(async () => "skip");
	},
	complete(registry: Registry, key: string, context: Parameters<Registry["streamSimple"]>[1], options: { timeoutMs: number }, stop?: AbortSignal): Promise<unknown> {
		const signal = AbortSignal.any([AbortSignal.timeout(options.timeoutMs), ...(stop ? [stop] : [])]);
		return registry.streamSimple(findModel(registry, key), context, { ...options, signal }).result();
	},
	compactWith(registry: Registry, key: string, { preparation, branchEntries, customInstructions, signal }: agent.SessionBeforeCompactEvent): Promise<unknown> {
		// pi carries the lists of files on only from summaries of its own.
		const before = agent.getLatestCompactionEntry(branchEntries)?.details as { readFiles?: string[]; modifiedFiles?: string[] } | undefined;
		for (const file of before?.readFiles ?? []) preparation.fileOps.read.add(file);
		for (const file of before?.modifiedFiles ?? []) preparation.fileOps.edited.add(file);
		const [model, stream] = [findModel(registry, key), registry.streamSimple.bind(registry)];
		return agent.compact(preparation, model, undefined, undefined, customInstructions, signal, undefined, stream).catch((error: unknown) => (signal.aborted ? null : Promise.reject(error)));
	},
};

/** Calls the function at a dotted path; src/api/calls.rs lists the roots. In `args`, `{"$": path}` is the value there. */
export async function invoke(path: string, args: unknown[], link: Link, session: Session | undefined): Promise<unknown> {
	const command = path.startsWith("command.") ? await session?.commandContext() : undefined;
	const roots = { ...adapters, pi: session?.pi, ctx: session?.ctx, tui: session?.tui, command, held: link.held, process, Object };
	const at = (keys: string[]): unknown => keys.reduce<unknown>((parent, key) => (parent as Json | undefined)?.[key], (keys[0] ?? "") in roots ? roots : agent);
	const resolve = (value: unknown): unknown => {
		if (Array.isArray(value)) return value.map(resolve);
		if (!value || typeof value !== "object") return value;
		if ("$" in value && typeof value.$ === "string") return at(value.$.split("."));
		return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, resolve(inner)]));
	};
	const keys = path.split(".");
	const target = at(keys);
	if (typeof target !== "function") throw new Error(`pi has no ${path}`);
	return target.apply(at(keys.slice(0, -1)), args.map(resolve));
}
