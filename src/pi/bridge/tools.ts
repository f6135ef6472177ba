import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve as resolvePath } from "node:path";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { parseJsonWithRepair } from "@earendil-works/pi-ai";
import { link } from "./link.ts";
import type { Tool } from "./generated.ts";
import type { Json } from "./protocol.ts";
import { labelCallsInTree, renderTitle } from "./titles.ts";

/** How long a tool that was told to stop may still hold up the run. */
const GRACE_MS = 5_000;

type Result = agent.AgentToolResult<unknown>;

/** Renames keys at any depth. */
function renamed(value: unknown, names: Map<string, string>): unknown {
	if (Array.isArray(value)) return value.map((inner) => renamed(inner, names));
	if (!value || typeof value !== "object") return value;
	return Object.fromEntries(Object.entries(value).map(([key, inner]) => [names.get(key) ?? key, renamed(inner, names)]));
}

/** Some models send `edits` as JSON text, and not always with its line breaks and tabs escaped. */
function withParsedEdits(input: unknown): unknown {
	const { edits } = (input ?? {}) as Json;
	try {
		return typeof edits === "string" ? { ...(input as Json), edits: parseJsonWithRepair(edits) } : input;
	} catch {
		return input;
	}
}

/** The tools that wishcraft offers in one session. They run in Rust. */
export class Tools {
	/** Whoever waits for a tool's progress, by call. */
	readonly onUpdate = new Map<string, ((partial: Result) => void) | undefined>();
	/** This turn's calls of stand-ins, each of which makes one nested call of `edit`. */
	readonly standingIn = new Map<string, { calledAs: string; parentToolCallId: string | undefined }>();
	private readonly registered = new Map<string, { tool: Tool; isOffered: boolean }>();
	private readonly pi: ExtensionAPI;
	/** The file that pi names as the source of our stand-in. */
	private path: string | undefined;
	private ownsEdit = false;

	constructor(pi: ExtensionAPI) {
		this.pi = pi;
		labelCallsInTree((name) => this.registered.get(name)?.tool);
	}

	/** pi cannot forget a tool, so one that is no longer offered is hidden. A name that has an owner is left to it. */
	offer(tools: Tool[], cwd: string): void {
		const owners = new Map(this.pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo.source]));
		const canReplaceEdit = this.ownsEdit || owners.get("edit") === "builtin";
		for (const [name, { tool, isOffered }] of this.registered) {
			if (isOffered && !tools.some((each) => each.name === name)) this.register(tool, false, cwd);
		}
		for (const tool of tools) {
			const before = this.registered.get(tool.name);
			const isFree = !owners.has(tool.name) && (!tool.editKeys || canReplaceEdit);
			const isCurrent = before?.isOffered && JSON.stringify(before.tool) === JSON.stringify(tool);
			if (before ? !isCurrent : isFree) this.register(tool, true, cwd);
		}
	}

	/** Whether a call of `name` is judged by the nested call that it makes. */
	standsIn(name: string): boolean {
		return !!this.registered.get(name)?.tool.editKeys && !!this.path && this.sourceOf(name) === this.path;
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
		const nullable = (_key: string, part: Json | null): unknown => (part?.type ? { ...part, nullable: true } : part);
		return tool?.editKeys && JSON.parse(JSON.stringify(tool.parameters), nullable);
	}

	private register(tool: Tool, isOffered: boolean, cwd: string): void {
		const { name, editKeys, titleKeys: _, onlyDeclared, exposure, ...declared } = tool;
		this.registered.set(name, { tool, isOffered });
		const hideOthers: ToolDefinition["prepareLoadout"] = ({ declared: all }) => ({
			hiddenDeclarations: all.map((each) => each.name).filter((other) => !onlyDeclared?.includes(other)),
		});
		this.pi.registerTool({
			...declared,
			name,
			label: name,
			renderCall: renderTitle(tool),
			exposure: isOffered ? exposure : "hidden",
			prepareLoadout: onlyDeclared && hideOthers,
			execute: (...call) => this.run(name, ...call),
			...(editKeys && this.standIn(name, editKeys, cwd)),
		});
		if (editKeys) this.path ??= this.sourceOf(name);
	}

	private sourceOf(name: string): string | undefined {
		return this.pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path;
	}

	/** The work is done inside a call of `edit`, which stays active but undeclared. So other extensions can stop it. */
	private standIn(name: string, editKeys: Record<string, string>, cwd: string): Partial<ToolDefinition> {
		const edit = agent.createEditToolDefinition(cwd) as unknown as ToolDefinition;
		if (!this.ownsEdit) this.takeOverEdit(edit, name);
		const toEdit = new Map(Object.entries(editKeys));
		const fromEdit = new Map([...toEdit].map(([ours, theirs]) => [theirs, ours]));
		const { constrainedSampling, renderShell, renderCall, renderResult } = edit;
		return {
			constrainedSampling,
			renderShell,
			renderCall,
			renderResult,
			prepareArguments: (input) => renamed(edit.prepareArguments?.(renamed(withParsedEdits(input), toEdit)), fromEdit),
			prepareLoadout: ({ declared }) => ({
				hiddenDeclarations: [declared.some((tool) => tool.name === "edit") ? "edit" : name],
			}),
			execute: async (_id, input, _signal, _onUpdate, ctx) => {
				const { result, isError } = await ctx.executeTool("edit", renamed(input, toEdit));
				return { ...result, isError };
			},
		};
	}

	/** A call that the stand-in `name` makes runs in Rust, in pi's queue for the file. Any other runs as usual. */
	private takeOverEdit(edit: ToolDefinition, name: string): void {
		this.ownsEdit = true;
		const execute: ToolDefinition["execute"] = (...call) => {
			const [id, input, , , ctx] = call;
			if (!this.standingIn.has(id.slice(0, id.lastIndexOf("/")))) return edit.execute(...call);
			const file = existingFile((input as { path: string }).path, ctx.cwd);
			return agent.withFileMutationQueue(file, () => this.run(name, ...call));
		};
		this.pi.registerTool({ ...edit, execute });
	}

	private async run(name: string, ...call: Parameters<ToolDefinition["execute"]>): Promise<Result> {
		const [callId, input, signal, onUpdate, { cwd }] = call;
		const graceOver = new AbortController();
		const cancel = (): void => {
			link.send("cancel", callId);
			setTimeout(() => graceOver.abort(), GRACE_MS).unref();
		};
		if (signal?.aborted) throw new Error("Operation aborted");
		signal?.addEventListener("abort", cancel);
		this.onUpdate.set(callId, onUpdate);
		const result = await link.ask("tool", { name, callId, input, cwd }, graceOver.signal);
		this.onUpdate.delete(callId);
		signal?.removeEventListener("abort", cancel);
		if (!result) throw new Error(signal?.aborted ? "Operation aborted" : `wishcraft gave no result for ${name}`);
		return result;
	}
}

/** Reads `path` as pi's tools do, where it may start with `@` or `~`. */
function existingFile(path: string, cwd: string): string {
	const files = [path, path.replace(/^@/, "")].map((each) => resolvePath(cwd, each.replace(/^~(?=\/)/, homedir)));
	return files.find((file) => existsSync(file)) ?? path;
}
