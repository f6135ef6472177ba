// Carries out the calls that src/pi/calls declares.

import type { AssistantMessage, ImageContent } from "@earendil-works/pi-ai";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Incoming } from "./protocol.ts";
import type { ModelPrompt, SkillSummary } from "./generated.ts";
import type { Link } from "./link.ts";
import { messageOf, valueAt } from "./protocol.ts";
import type { Session } from "./session.ts";

/** Where the path of a call starts. */
export interface Roots {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	command: ExtensionCommandContext;
	agent: typeof agent;
	process: typeof process;
	adapters: Adapters;
}

export async function invoke({ id, path, args }: Incoming["invoke"], link: Link, session: Session): Promise<void> {
	try {
		const { pi, ctx } = session;
		const command = path.startsWith("command.") ? await session.commandContext() : undefined;
		const roots: Partial<Roots> = { pi, ctx, command, agent, process, adapters: new Adapters(ctx, link) };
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
class Adapters {
	private readonly ctx: ExtensionContext;
	private readonly link: Link;

	constructor(ctx: ExtensionContext, link: Link) {
		this.ctx = ctx;
		this.link = link;
	}

	model(): ExtensionContext["model"] {
		return this.ctx.model;
	}

	setEnv(name: string, value: string): void {
		process.env[name] = value;
	}

	usesDefaultSessionDir(): boolean {
		return (this.ctx.sessionManager as agent.SessionManager).usesDefaultSessionDir();
	}

	stopPersisting(): void {
		Object.assign(this.ctx.sessionManager, { persist: false, sessionFile: undefined });
	}

	resolveResources(cwd: string, agentDir: string, projectTrusted: boolean): Promise<agent.ResolvedPaths> {
		const settingsManager = agent.SettingsManager.create(cwd, agentDir, { projectTrusted });
		return new agent.DefaultPackageManager({ cwd, agentDir, settingsManager }).resolve(async () => "skip");
	}

	/** pi reads no other field of a skill for this. */
	formatSkills(skills: SkillSummary[]): string {
		return agent.formatSkillsForPrompt(skills as agent.Skill[]);
	}

	complete(key: string, { text, image, maxTokens, timeoutMs }: ModelPrompt): Promise<AssistantMessage> {
		const { modelRegistry, signal: stop } = this.ctx;
		const images = image ? [this.held<ImageContent[]>(image.requestId)[image.index] as ImageContent] : [];
		const messages = [{ role: "user" as const, content: [{ type: "text" as const, text }, ...images], timestamp: 0 }];
		const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(stop ? [stop] : [])]);
		const options = { maxTokens, timeoutMs, maxRetries: 0, signal };
		return modelRegistry.streamSimple(this.findModel(key), { messages }, options).result();
	}

	async compact(key: string, requestId: number): Promise<agent.CompactionResult | null> {
		const { preparation, branchEntries, customInstructions, signal } = this.held<agent.SessionBeforeCompactEvent>(requestId);
		// pi carries the lists of files on only from summaries of its own.
		const files = agent.getLatestCompactionEntry(branchEntries)?.details as Record<string, string[]> | undefined;
		for (const file of files?.readFiles ?? []) preparation.fileOps.read.add(file);
		for (const file of files?.modifiedFiles ?? []) preparation.fileOps.edited.add(file);
		const model = this.findModel(key);
		const stream = this.ctx.modelRegistry.streamSimple.bind(this.ctx.modelRegistry);
		try {
			return await agent.compact(preparation, model, undefined, undefined, customInstructions, signal, undefined, stream);
		} catch (error) {
			if (signal.aborted) return null;
			throw error;
		}
	}

	private held<T>(requestId: number): T {
		const subject = this.link.subjectOf(requestId);
		if (!subject) throw new Error("it was stopped");
		return subject as T;
	}

	private findModel(key: string): NonNullable<ExtensionContext["model"]> {
		const model = this.ctx.modelRegistry.getAvailable().find(({ provider, id }) => `${provider}/${id}` === key);
		if (!model) throw new Error(`pi has no model ${key}, or no key for it`);
		return model;
	}
}
