// Carries out the calls that src/pi/calls declares.

import type { AssistantMessage, ImageContent } from "@earendil-works/pi-ai";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ModelPrompt, SkillSummary } from "./generated.ts";
import { link } from "./link.ts";
import { outlineOf, positionOf, promptOf } from "./outline.ts";
import { type Incoming, messageOf, valueAt } from "./protocol.ts";
import { commandContextOf, type Session } from "./session.ts";
import { runInTerminal } from "./terminal.ts";

/** Where the path of a call starts. */
export interface Roots {
	pi: ExtensionAPI;
	ctx: ExtensionContext & { sessionManager: agent.SessionManager };
	command: ExtensionCommandContext;
	agent: typeof agent;
	process: typeof process;
	adapters: ReturnType<typeof adaptersFor>;
}

export async function invoke({ id, path, args }: Incoming["invoke"], session: Session): Promise<void> {
	try {
		const command = path.startsWith("command.") ? await commandContextOf(session) : undefined;
		const roots = { pi: session.pi, ctx: session.ctx, command, agent, process, adapters: adaptersFor(session) };
		const keys = path.split(".");
		const target = valueAt(roots, keys);
		if (typeof target !== "function") throw new Error(`pi has no ${path}`);
		const value = await target.apply(valueAt(roots, keys.slice(0, -1)), args.map((arg) => arg ?? undefined));
		if (id !== null) link.send("returned", { id, result: { Ok: value ?? null } });
	} catch (error) {
		link.send("returned", { id, result: { Err: messageOf(error) } });
	}
}

/** What pi offers only through classes, callbacks and fields. */
// oxlint-disable-next-line explicit-function-return-type -- Roots takes its type from this
function adaptersFor({ ctx, pi, tui }: Session) {
	return {
		model: () => ctx.model,
		setEnv: (name: string, value: string) => void (process.env[name] = value),
		stopPersisting: () => void Object.assign(ctx.sessionManager, { persist: false, sessionFile: undefined }),
		// pi reads no other field of a skill for this.
		formatSkills: (skills: SkillSummary[]) => agent.formatSkillsForPrompt(skills as agent.Skill[]),
		resolveResources,
		position: () => positionOf(ctx),
		outline: () => outlineOf(ctx),
		promptText: (id: string) => promptOf(ctx.sessionManager.getEntry(id)),
		editorCommand: () => agent.SettingsManager.inMemory(pi.getSettings()).getExternalEditorCommand(),
		runInTerminal: (program: string, args: string[]) => runInTerminal(tui, program, args),
		highlight,
		complete: completeWith.bind(undefined, ctx),
		compact: compactWith.bind(undefined, ctx),
	};
}

function highlight(code: string, file: string): string | null {
	const language = agent.getLanguageFromPath(file);
	return language ? agent.highlightCode(code, language).join("\n") : null;
}

function resolveResources(cwd: string, agentDir: string, projectTrusted: boolean): Promise<agent.ResolvedPaths> {
	const settingsManager = agent.SettingsManager.create(cwd, agentDir, { projectTrusted });
	return new agent.DefaultPackageManager({ cwd, agentDir, settingsManager }).resolve(async () => "skip");
}

function completeWith(ctx: ExtensionContext, key: string, prompt: ModelPrompt): Promise<AssistantMessage> {
	const { text, image, maxTokens, timeoutMs } = prompt;
	const images = image ? [link.subjectOf<ImageContent[]>(image.requestId)[image.index] as ImageContent] : [];
	const messages = [{ role: "user" as const, content: [{ type: "text" as const, text }, ...images], timestamp: 0 }];
	const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(ctx.signal ? [ctx.signal] : [])]);
	const options = { maxTokens, timeoutMs, maxRetries: 0, signal };
	return ctx.modelRegistry.streamSimple(findModel(ctx, key), { messages }, options).result();
}

function compactWith(ctx: ExtensionContext, key: string, requestId: number): Promise<agent.CompactionResult | null> {
	const event = link.subjectOf<agent.SessionBeforeCompactEvent>(requestId);
	const { preparation, customInstructions, signal } = event;
	// pi carries the lists of files on only from summaries of its own.
	const files = agent.getLatestCompactionEntry(event.branchEntries)?.details as Record<string, string[]> | undefined;
	for (const file of files?.readFiles ?? []) preparation.fileOps.read.add(file);
	for (const file of files?.modifiedFiles ?? []) preparation.fileOps.edited.add(file);
	const stream = ctx.modelRegistry.streamSimple.bind(ctx.modelRegistry);
	return agent
		.compact(preparation, findModel(ctx, key), undefined, undefined, customInstructions, signal, undefined, stream)
		.catch((error: unknown) => (signal.aborted ? null : Promise.reject(error)));
}

function findModel({ modelRegistry }: ExtensionContext, key: string): NonNullable<ExtensionContext["model"]> {
	const model = modelRegistry.getAvailable().find(({ provider, id }) => `${provider}/${id}` === key);
	if (!model) throw new Error(`pi has no model ${key}, or no key for it`);
	return model;
}
