import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve as resolvePath } from "node:path";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionToolContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import * as models from "@earendil-works/pi-ai";
import * as toolkit from "@earendil-works/pi-tui";
import type { Link } from "./link.ts";
import type { Tool } from "./generated.ts";
import type { Json } from "./protocol.ts";
import { labelCallsInTree } from "./tree.ts";

/** How long a tool that was told to stop may still hold up the run. */
const GRACE_MS = 5_000;

type Result = agent.AgentToolResult<unknown>;

/** Renames keys at any depth. */
function renamed(value: unknown, pairs: [string, string][]): unknown {
	if (Array.isArray(value)) return value.map((inner) => renamed(inner, pairs));
	if (!value || typeof value !== "object") return value;
	return Object.fromEntries(Object.entries(value).map(([key, inner]) => [pairs.find(([from]) => from === key)?.[1] ?? key, renamed(inner, pairs)]));
}

/** The strings under `key`, at any depth. */
function textsAt(value: unknown, key: string): string[] {
	if (!value || typeof value !== "object") return [];
	return Object.entries(value).flatMap(([name, inner]) => (name === key ? [inner].flat().filter((each) => typeof each === "string") : textsAt(inner, key)));
}

/** Some models send `edits` as JSON text, and not always with its line breaks and tabs escaped. */
function withParsedEdits(input: unknown): unknown {
	const { edits } = (input ?? {}) as Json;
	try {
		return typeof edits === "string" ? { ...(input as Json), edits: models.parseJsonWithRepair(edits) } : input;
	} catch {
		return input;
	}
}

function titleOf({ titleKeys }: Tool, input: unknown): string {
	const texts = titleKeys.flatMap((key) => textsAt(input, key)).filter((text) => text);
	return texts.join(" · ").replace(/[\s\p{Cc}]+/gu, " ").replace(/^(.{120}).+/u, "$1…");
}

function titled(tool: Tool): ToolDefinition["renderCall"] {
	return (input, theme, { expanded }) => {
		const title = titleOf(tool, input);
		// When a renderer throws, pi shows the whole input.
		if (expanded || !title) throw new Error("no title");
		return new toolkit.Text(`${theme.fg("toolTitle", theme.bold(tool.name))} ${theme.fg("muted", title)}`, 0, 0);
	};
}

/** The tools that wishcraft offers in one session. They run in Rust. */
export class Tools {
	/** Whoever waits for a tool's progress, by call. */
	readonly onUpdate = new Map<string, ((partial: Result) => void) | undefined>();
	/** This turn's calls of stand-ins, each of which makes one nested call of `edit`. */
	readonly standingIn = new Map<string, { calledAs: string; parentToolCallId: string | undefined }>();
	private readonly registered = new Map<string, { tool: Tool; isOffered: boolean }>();
	private readonly pi: ExtensionAPI;
	private readonly link: Link;
	private path: string | undefined;
	private ownsEdit = false;

	constructor(pi: ExtensionAPI, link: Link) {
		this.pi = pi;
		this.link = link;
		labelCallsInTree((name, input, format) => {
			const tool = this.registered.get(name)?.tool;
			if (tool?.editKeys) return format("edit", input);
			const title = tool && titleOf(tool, input);
			return title ? `[${name}: ${title}]` : undefined;
		});
	}

	/** pi cannot forget a tool, so one that is no longer offered is hidden. A name that has an owner is left to it. */
	offer(tools: Tool[], cwd: string): void {
		const owners = new Map(this.pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo.source]));
		for (const [name, entry] of this.registered) {
			if (entry.isOffered && !tools.some((tool) => tool.name === name)) this.register(entry.tool, false, cwd);
		}
		for (const tool of tools) {
			const before = this.registered.get(tool.name);
			const isFree = !owners.has(tool.name) && (!tool.editKeys || this.ownsEdit || owners.get("edit") === "builtin");
			if (before ? !before.isOffered || JSON.stringify(before.tool) !== JSON.stringify(tool) : isFree) this.register(tool, true, cwd);
		}
	}

	/** Whether a call of `name` is judged by the nested call that it makes. */
	standsIn(name: string): boolean {
		return !!this.registered.get(name)?.tool.editKeys && this.pi.getAllTools().some((tool) => tool.name === name && tool.sourceInfo.path === this.path);
	}

	/** pi leaves a tool that came after the prompt out of the run's system prompt, which the next request then changes. */
	describeIn({ toolSnippets, toolGuidelines }: agent.BeforeAgentStartEvent["systemPromptOptions"]): void {
		for (const [name, { tool }] of this.registered) {
			if (tool.promptSnippet) toolSnippets[name] ??= tool.promptSnippet;
			toolGuidelines[name] ??= tool.promptGuidelines;
		}
	}

	/** The schema that a call is held to. A stand-in is sampled strictly, which writes null for a key that is left out. */
	schemaOf(name: string): unknown {
		const tool = this.registered.get(name)?.tool;
		return tool?.editKeys && JSON.parse(JSON.stringify(tool.parameters), (_, part: Json | null) => (part?.type ? { ...part, nullable: true } : part));
	}

	private register(tool: Tool, isOffered: boolean, cwd: string): void {
		const { editKeys, titleKeys: _, onlyDeclared, exposure, ...declared } = tool;
		this.registered.set(tool.name, { tool, isOffered });
		const own: ToolDefinition = {
			...declared,
			label: tool.name,
			renderCall: titled(tool),
			exposure: isOffered ? exposure : "hidden",
			prepareLoadout: onlyDeclared && (({ declared: all }) => ({ hiddenDeclarations: all.map(({ name }) => name).filter((name) => !onlyDeclared.includes(name)) })),
			execute: (id, input, signal, onUpdate, ctx) => this.run(tool.name, id, input, signal, onUpdate, ctx),
		};
		this.pi.registerTool(editKeys ? { ...own, ...this.standIn(tool.name, Object.entries(editKeys), cwd) } : own);
		if (editKeys) this.path ??= this.pi.getAllTools().find(({ name }) => name === tool.name)?.sourceInfo.path;
	}

	/** `edit` stays active but undeclared, and the work is done inside a call of it, so that other extensions see and can stop an edit as ever. */
	private standIn(name: string, keys: [string, string][], cwd: string): Partial<ToolDefinition> {
		const edit = agent.createEditToolDefinition(cwd) as unknown as ToolDefinition;
		const execute: ToolDefinition["execute"] = (id, input, signal, onUpdate, ctx) => {
			if (!this.standingIn.has(id.slice(0, id.lastIndexOf("/")))) return edit.execute(id, input, signal, onUpdate, ctx);
			const { path } = input as { path: string };
			const places = [path, path.replace(/^@/, "")].map((each) => resolvePath(ctx.cwd, each.replace(/^~(?=\/)/, homedir)));
			return agent.withFileMutationQueue(places.find((place) => existsSync(place)) ?? path, () => this.run(name, id, input, signal, onUpdate, ctx));
		};
		if (!this.ownsEdit) this.pi.registerTool({ ...edit, execute });
		this.ownsEdit = true;
		const { constrainedSampling, renderShell, renderCall, renderResult } = edit;
		return {
			constrainedSampling,
			renderShell,
			renderCall,
			renderResult,
			prepareArguments: (input) => renamed(edit.prepareArguments?.(renamed(withParsedEdits(input), keys)), keys.map(([ours, theirs]) => [theirs, ours])),
			prepareLoadout: ({ declared }) => ({ hiddenDeclarations: [declared.some((tool) => tool.name === "edit") ? "edit" : name] }),
			execute: async (_id, input, _signal, _onUpdate, ctx) => {
				const { result, isError } = await ctx.executeTool("edit", renamed(input, keys));
				return { ...result, isError };
			},
		};
	}

	private async run(name: string, callId: string, input: unknown, signal: AbortSignal | undefined, onUpdate: ((partial: Result) => void) | undefined, ctx: ExtensionToolContext): Promise<Result> {
		const patience = new AbortController();
		const cancel = (): void => {
			this.link.send("cancel", callId);
			setTimeout(() => patience.abort(), GRACE_MS).unref();
		};
		if (signal?.aborted) throw new Error("Operation aborted");
		signal?.addEventListener("abort", cancel);
		this.onUpdate.set(callId, onUpdate);
		const result = await this.link.ask("tool", { name, callId, input, cwd: ctx.cwd }, patience.signal);
		this.onUpdate.delete(callId);
		signal?.removeEventListener("abort", cancel);
		if (!result) throw new Error(signal?.aborted ? "Operation aborted" : `wishcraft gave no result for ${name}`);
		return result;
	}
}
