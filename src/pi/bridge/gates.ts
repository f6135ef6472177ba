import type { Readable } from "node:stream";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { Calls, Json, Wants } from "./protocol.ts";
import type { Tools } from "./tools.ts";

const LARGEST_CHUNK = 1 << 20;
const LARGEST_BACKLOG = 16 << 20;

/** The points at which pi waits for wishcraft's word; src/pi/gate.rs documents them. With no word, nothing passes. */
export class Gates {
	private static readonly closed = "wishcraft's guardrails could not check this. If it goes on, the user must start pi again; WISHCRAFT=0 runs it without them";
	private static streams = 0;
	private readonly link: Link;
	private readonly tools: Tools;
	private readonly wants: () => Wants;
	/** The commands that have been admitted, by call, because a later extension may rewrite one. */
	private readonly admitted = new Map<string, { command: unknown; parentToolCallId: string | undefined }>();
	private opening: Promise<string | undefined> | undefined;
	/** The file that pi names as the source of our bash. */
	private bashSource: string | undefined;

	constructor(link: Link, tools: Tools, wants: () => Wants) {
		this.link = link;
		this.tools = tools;
		this.wants = wants;
	}

	private async pass<T>(name: string, body: object, ctx: ExtensionContext, signal?: AbortSignal, subject?: object): Promise<T | undefined> {
		try {
			const answer = (await this.link.ask("gate", { request: { [name]: body } }, signal, subject)) as { value: T; notices: Calls["notify"][] } | null | undefined;
			for (const { text, level } of answer?.notices ?? []) {
				if (ctx.hasUI) ctx.ui.notify(text, level);
				else process.stderr.write(`wishcraft: ${text}\n`);
			}
			return answer?.value;
		} catch {
			return undefined;
		}
	}

	/** Returns the reason to refuse the call, if there is one. */
	private async admit(call: Json & { input: object }, ctx: ExtensionContext): Promise<string | undefined> {
		const verdict = await this.pass<{ refusal?: string; input?: Json }>("call", call, ctx, ctx.signal);
		Object.assign(call.input, verdict?.input);
		return verdict ? verdict.refusal : ctx.signal?.aborted ? "Operation aborted" : `Refused: ${Gates.closed}.`;
	}

	/** The `edit` that a stand-in makes is judged in the stand-in's place. */
	private asCalled<Event extends { parentToolCallId?: string }>(event: Event): Event & Json {
		return { ...event, ...this.tools.standingIn.get(event.parentToolCallId ?? "") };
	}

	register(pi: ExtensionAPI, coreTools: string[]): void {
		const bash = (): agent.ToolInfo["sourceInfo"] | undefined => pi.getAllTools().find(({ name }) => name === "bash")?.sourceInfo;
		pi.on("session_start", ({ reason }, ctx) => {
			this.opening = this.pass("sessionStart", { source: reason }, ctx);
			if (bash()?.source !== "builtin") return;
			this.ownBash(pi, ctx.cwd);
			this.bashSource = bash()?.path;
		});
		pi.on("before_agent_start", async () => {
			const content = await this.opening;
			this.opening = undefined;
			return content ? { message: { customType: "session-start", content, display: false } } : undefined;
		});
		pi.on("turn_end", async (_event, ctx) => {
			this.admitted.clear();
			this.tools.standingIn.clear();
			// A turn that was stopped is reported too, but nobody waits for it.
			if (ctx.signal?.aborted) void this.pass("turnEnd", {}, ctx);
			else await this.pass("turnEnd", {}, ctx, ctx.signal);
		});
		pi.on("message_end", async ({ message }, ctx) => {
			if (message.role !== "assistant") return undefined;
			const blocks = message.content.filter((block) => block.type === "toolCall").filter(({ name }) => !coreTools.includes(name));
			if (blocks.length === 0) return undefined;
			const tools = pi.getAllTools();
			const calls = blocks.map((block) => ({ ...block, schema: tools.find(({ name }) => name === block.name)?.parameters }));
			const mended = await this.pass<(Json | null)[]>("repair", { calls }, ctx);
			if (!mended?.some(Boolean)) return undefined;
			const mend = <Block>(block: Block, input: Json | null | undefined): Block => (input ? { ...block, arguments: input } : block);
			return { message: { ...message, content: message.content.map((block) => mend(block, mended[(blocks as unknown[]).indexOf(block)])) } };
		});
		const stop = (): void => void this.link.ask("gate", { request: { stop: {} } });
		pi.on("tool_call", async (event, ctx) => {
			ctx.signal?.addEventListener("abort", stop);
			if (this.tools.standsIn(event.toolName)) {
				this.tools.standingIn.set(event.toolCallId, { calledAs: event.toolName, parentToolCallId: event.parentToolCallId });
				return undefined;
			}
			const source = event.toolName === "bash" && this.wants().spawn ? bash()?.path : undefined;
			const reason = await this.admit({ ...this.asCalled(event), foreignOwner: source === this.bashSource ? undefined : source }, ctx);
			this.admitted.set(event.toolCallId, { command: (event.input as Json).command, parentToolCallId: event.parentToolCallId });
			return reason === undefined ? undefined : { block: true, reason };
		});
		pi.on("tool_result", async ({ content, details, structuredContent, isError, ...call }, ctx) => {
			if (this.tools.standsIn(call.toolName)) return undefined;
			const blocks = content.map((block, index) => (block.type === "text" ? block : index));
			type Changes = Omit<agent.ToolResultEventResult, "content"> & { content: typeof blocks | null };
			const changes = await this.pass<Changes>("result", { call: this.asCalled(call), content: blocks, details, structuredContent, isError }, ctx, undefined, content);
			if (!changes) return { content: [{ type: "text", text: `The tool ran, but its result is withheld: ${Gates.closed}.` }], details: {}, isError: true };
			return {
				content: changes.content?.flatMap((block) => (typeof block === "number" ? (content[block] ?? []) : block)),
				details: changes.details ?? undefined,
				structuredContent: changes.structuredContent ?? structuredContent,
			};
		});
		// Taking `user_bash` would take it from other extensions, so `!` output is checked on its ways to the model.
		const check = async (messages: agent.ContextEvent["messages"], ctx: ExtensionContext): Promise<undefined> => {
			const runs = messages.filter((message) => message.role === "bashExecution");
			const texts = runs.length > 0 ? await this.pass<string[]>("outputs", { texts: runs.map(({ output }) => output) }, ctx) : [];
			for (const [index, run] of runs.entries()) run.output = texts?.[index] ?? `Withheld: ${Gates.closed}.`;
		};
		const stored = (entries: SessionEntry[]): agent.ContextEvent["messages"] => entries.flatMap((entry) => (entry.type === "message" ? entry.message : []));
		pi.on("context", ({ messages }, ctx) => check(messages, ctx));
		pi.on("session_before_compact", ({ preparation }, ctx) => check([...preparation.messagesToSummarize, ...preparation.turnPrefixMessages], ctx));
		pi.on("session_before_tree", ({ preparation }, ctx) => check(preparation.userWantsSummary ? stored(preparation.entriesToSummarize) : [], ctx));
	}

	/** pi's own bash, whose output reaches the screen and a file long before `tool_result`. */
	private ownBash(pi: ExtensionAPI, cwd: string): void {
		const settings = agent.SettingsManager.inMemory(pi.getSettings());
		pi.registerTool({
			...agent.createBashToolDefinition(cwd),
			execute: async (toolCallId, input, signal, onUpdate, ctx) => {
				const { command, parentToolCallId } = this.admitted.get(toolCallId) ?? {};
				const reason = command === input.command ? undefined : await this.admit({ toolCallId, parentToolCallId, toolName: "bash", input }, ctx);
				if (reason !== undefined) throw new Error(reason);
				const local = this.spawning(toolCallId, settings.getShellPath(), ctx);
				const options = { commandPrefix: settings.getShellCommandPrefix(), operations: this.filtered(local, ctx) };
				return agent.createBashToolDefinition(cwd, options).execute(toolCallId, input, signal, onUpdate, ctx);
			},
		});
	}

	private spawning(toolCallId: string, shellPath: string | undefined, ctx: ExtensionContext): agent.BashOperations {
		if (!this.wants().spawn) return agent.createLocalBashOperations({ shellPath });
		const exec: agent.BashOperations["exec"] = async (command, cwd, options) => {
			type Spawn = { shell: string; command: string; env: NodeJS.ProcessEnv };
			const asked = { toolCallId, shell: agent.getShellConfig(shellPath).shell, command, cwd, env: options.env };
			const { Ok: spawn, Err: refusal } = (await this.pass<{ Ok?: Spawn; Err?: string }>("spawn", asked, ctx, options.signal)) ?? {};
			if (!spawn) throw new Error(refusal ?? (options.signal?.aborted ? "aborted" : `Refused: ${Gates.closed}.`));
			return agent.createLocalBashOperations({ shellPath: spawn.shell }).exec(spawn.command, cwd, { ...options, env: spawn.env });
		};
		return { exec };
	}

	private filtered(local: agent.BashOperations, ctx: ExtensionContext): agent.BashOperations {
		const exec: agent.BashOperations["exec"] = async (command, cwd, options) => {
			const [stream, backlog, paused] = [Gates.streams++, [] as string[], new Set<Readable>()];
			const decoders = new Map<unknown, InstanceType<typeof TextDecoder>>();
			let [size, held, pumping] = [0, 0, undefined as Promise<void> | undefined];
			const send = async (text: string, isLast: boolean): Promise<void> => {
				const shown = await this.pass<string>("chunk", { stream, text, isLast }, ctx);
				held += text.length - (shown?.length ?? 0);
				if (shown) options.onData(Buffer.from(shown));
			};
			const pump = async (): Promise<void> => {
				while (backlog.length > 0) {
					let text = "";
					while (backlog.length > 0 && text.length < LARGEST_CHUNK) text += backlog.shift();
					size -= text.length;
					await send(text, false);
					for (const pipe of paused) pipe.resume();
					paused.clear();
				}
				pumping = undefined;
			};
			// pi makes this the listener of each pipe, which is how a flood can be slowed.
			function onData(this: Readable | undefined, data: Buffer): void {
				if (!decoders.has(this)) decoders.set(this, new TextDecoder("utf-8", { ignoreBOM: true }));
				const text = decoders.get(this)?.decode(data, { stream: true }) ?? "";
				backlog.push(text);
				size += text.length;
				if (size > LARGEST_BACKLOG && this?.pause) paused.add(this.pause());
				pumping ??= pump();
			}
			try {
				return await local.exec(command, cwd, { ...options, onData });
			} finally {
				await pumping;
				const rest = [...decoders.values()].map((decoder) => decoder.decode()).join("");
				const closed = decoders.size > 0 ? send(rest, true) : undefined;
				if (rest || held !== 0) await closed;
			}
		};
		return { exec };
	}
}
