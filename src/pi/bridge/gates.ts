import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Abridgements } from "./abridge.ts";
import { bashThrough } from "./bash.ts";
import { checker, UNCHECKED } from "./checker.ts";
import type { Guest } from "./generated.ts";
import { link } from "./link.ts";
import type { GateBodies, GateValue, Json } from "./protocol.ts";
import type { Tools } from "./tools.ts";

/** As much of pi's API as the gates need, which is all that a guest's agent has to offer. */
export type GatesAPI = Pick<ExtensionAPI, "on" | "getAllTools" | "getSettings" | "registerTool">;

/** The points at which one agent waits for wishcraft's word. With no word, nothing passes. */
export class Gates {
	private readonly pi: GatesAPI;
	private readonly guest: Guest | undefined;
	private readonly tools: Tools | undefined;
	/** The commands that have been admitted, by call, because a later extension may rewrite one. */
	private readonly admitted = new Map<string, { written: unknown; command?: string | null; parentToolCallId: string | undefined }>();
	private readonly abridgements = new Abridgements();
	private opening: Promise<string | undefined> | undefined;
	/** A tool has been called since pi was last idle. */
	private isUnsettled = false;
	/** The file that pi names as the source of our bash. */
	private bashSource: string | undefined;

	constructor(pi: GatesAPI, { guest, tools }: { guest?: Guest; tools?: Tools }) {
		this.pi = pi;
		this.guest = guest;
		this.tools = tools;
	}

	private pass<Name extends keyof GateBodies>(gate: Name, body: GateBodies[Name], signal?: AbortSignal, subject?: object): Promise<GateValue<Name> | undefined> {
		return checker.pass(gate, body, { guest: this.guest, signal, subject });
	}

	private tool(name: string): agent.ToolInfo | undefined {
		return this.pi.getAllTools().find((tool) => tool.name === name);
	}

	/** Returns the reason to refuse the call, if there is one. */
	private async admit(event: { toolCallId: string; parentToolCallId?: string; toolName: string; input: object }, signal: AbortSignal | undefined): Promise<string | undefined> {
		const isCore = checker.coreTools.includes(event.toolName);
		const tool = isCore && event.toolName !== "bash" ? undefined : this.tool(event.toolName);
		const source = event.toolName === "bash" ? tool?.sourceInfo.path : undefined;
		const foreignOwner = source === this.bashSource ? undefined : source;
		const verdict = await this.pass("call", { ...this.asCalled(event), foreignOwner, schema: isCore ? undefined : tool?.parameters }, signal);
		Object.assign(event.input, verdict?.input);
		this.admitted.set(event.toolCallId, { written: (event.input as Json).command, command: verdict?.command, parentToolCallId: event.parentToolCallId });
		return verdict ? (verdict.refusal ?? undefined) : signal?.aborted ? "Operation aborted" : `Refused: ${UNCHECKED}.`;
	}

	/** The `edit` that a stand-in makes is judged in the stand-in's place. */
	private asCalled<Event extends { parentToolCallId?: string }>(event: Event): Event & Json {
		return { ...event, ...this.tools?.standingIn.get(event.parentToolCallId ?? "") };
	}

	/** It must be the first handler, so that the run is not reported as over before this is. */
	watchSettling(): void {
		this.pi.on("agent_settled", async () => {
			if (this.isUnsettled) await this.pass("settled", {});
			this.isUnsettled = false;
		});
	}

	/** For the conversation that the user is in. */
	watchSession(): void {
		const { pi } = this;
		pi.on("session_start", ({ reason }, ctx) => {
			this.opening = this.pass("sessionStart", { source: reason });
			this.ownBash(ctx.cwd);
		});
		pi.on("before_agent_start", async () => {
			const content = await this.opening;
			this.opening = undefined;
			return content ? { message: { customType: "session-start", content, display: false } } : undefined;
		});
		this.abridgements.watch(pi);
		pi.on("turn_end", async (_event, ctx) => {
			this.tools?.standingIn.clear();
			// A turn that was stopped is reported too, but nobody waits for it.
			if (ctx.signal?.aborted) void this.pass("turnEnd", {});
			else await this.pass("turnEnd", {}, ctx.signal);
		});
		// With nothing left to mask it, the output of `!` stays with the user.
		const withhold = (messages: agent.ContextEvent["messages"]): undefined => {
			for (const message of link.isOpen ? [] : messages) if (message.role === "bashExecution") message.output = `Withheld: ${UNCHECKED}.`;
		};
		const stored = (entries: SessionEntry[]): agent.ContextEvent["messages"] => entries.flatMap((entry) => (entry.type === "message" ? entry.message : []));
		pi.on("context", ({ messages }) => withhold(messages));
		pi.on("session_before_compact", ({ preparation }) => withhold([...preparation.messagesToSummarize, ...preparation.turnPrefixMessages]));
		pi.on("session_before_tree", ({ preparation }) => withhold(preparation.userWantsSummary ? stored(preparation.entriesToSummarize) : []));
	}

	watchCalls(): void {
		const { pi, tools } = this;
		pi.on("turn_end", () => this.admitted.clear());
		pi.on("message_end", async ({ message }) => {
			if (message.role !== "assistant") return undefined;
			const blocks = message.content.filter((block) => block.type === "toolCall").filter(({ name }) => !checker.coreTools.includes(name));
			if (blocks.length === 0) return undefined;
			const calls = blocks.map((block) => ({ ...block, schema: tools?.schemaOf(block.name) ?? this.tool(block.name)?.parameters }));
			const mended = await this.pass("repair", { calls });
			if (!mended?.some(Boolean)) return undefined;
			const mend = <Block>(block: Block, input: unknown): Block => (input ? { ...block, arguments: input } : block);
			return { message: { ...message, content: message.content.map((block) => mend(block, mended[(blocks as unknown[]).indexOf(block)])) } };
		});
		let hasCalls = false;
		pi.on("agent_end", async () => {
			if (hasCalls) await this.pass("runEnd", {});
			hasCalls = false;
		});
		const stop = (): void => void this.pass("stop", {});
		pi.on("tool_call", async (event, { signal }) => {
			hasCalls = this.isUnsettled = true;
			signal?.addEventListener("abort", stop);
			if (tools?.standsIn(event.toolName)) {
				tools.standingIn.set(event.toolCallId, { calledAs: event.toolName, parentToolCallId: event.parentToolCallId });
				return undefined;
			}
			const reason = await this.admit(event, signal);
			return reason === undefined ? undefined : { block: true, reason };
		});
		pi.on("tool_result", async ({ content, details, structuredContent, isError, ...call }) => {
			if (tools?.standsIn(call.toolName)) return undefined;
			const blocks = content.map((block, index) => (block.type === "text" ? block : index));
			// After a flood, our bash's structured content repeats up to a megabyte of masked output, which no model gets.
			const isBulk = call.toolName === "bash" && !call.parentToolCallId && !!(details as Json | undefined)?.fullOutputPath && this.tool("bash")?.sourceInfo.path === this.bashSource;
			const changes = await this.pass("result", { call: this.asCalled(call), content: blocks, details, structuredContent: isBulk ? undefined : structuredContent, isError }, undefined, content);
			if (!changes) return { content: [{ type: "text", text: `The tool ran, but its result is withheld: ${UNCHECKED}.` }], details: {}, isError: true };
			if (changes.abridgement) this.abridgements.due.set(call.toolCallId, changes.abridgement);
			return {
				content: changes.content?.flatMap((block) => (typeof block === "number" ? (content[block] ?? []) : block)),
				details: changes.details ?? undefined,
				structuredContent: (changes.structuredContent as typeof structuredContent) ?? structuredContent,
			};
		});
	}

	/** Takes over pi's own bash, whose output reaches the screen and a file long before `tool_result`. */
	ownBash(cwd: string): void {
		if (this.tool("bash")?.sourceInfo.source !== "builtin") return;
		const settings = agent.SettingsManager.inMemory(this.pi.getSettings());
		this.pi.registerTool({
			...agent.createBashToolDefinition(cwd),
			execute: async (toolCallId, input, signal, onUpdate, ctx) => {
				const { written, parentToolCallId } = this.admitted.get(toolCallId) ?? {};
				const reason = written === input.command ? undefined : await this.admit({ toolCallId, parentToolCallId, toolName: "bash", input }, signal);
				if (reason !== undefined) throw new Error(reason);
				const execute = bashThrough((spawn, abort) => this.pass("spawn", { toolCallId, ...spawn }, abort), cwd, settings);
				return execute(toolCallId, { ...input, command: this.admitted.get(toolCallId)?.command ?? input.command }, signal, onUpdate, ctx);
			},
		});
		this.bashSource = this.tool("bash")?.sourceInfo.path;
	}
}
