// wishcraft's bridge: relays between pi and the wishcraft process that started it.
//
// It registers what a manifest lists, forwards events and facts, and carries out a few generic
// calls. What any of it means is decided in Rust; src/pi/protocol.rs documents the messages.
// Without wishcraft, as when a terminal resumes pi by itself, it does nothing.

import { createConnection, type Socket } from "node:net";
import type { Readable } from "node:stream";
import * as agent from "@earendil-works/pi-coding-agent";
import type {
	ExtensionAPI,
	ExtensionContext,
	ReadonlyFooterDataProvider,
	SessionEntry,
} from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { AutocompleteItem, Component, TUI } from "@earendil-works/pi-tui";

const PROTOCOL = 2;
const BATCH_MS = 250;
const RECOUNT_MS = 10_000;
const LARGEST_CHUNK = 1 << 20;
const LARGEST_BACKLOG = 16 << 20;

interface Manifest {
	markerTag: string;
	commands: { name: string; description: string }[];
	events: { name: string; fields: string[]; delivery: "now" | "batched" | "awaited" }[];
	entryFields: string[];
	coreTools: string[];
}

interface Slot {
	id: number;
	place: "aboveEditor" | "belowEditor" | "footer";
	rows: number;
}

/** A key of the editor that wishcraft sees first, while the draft starts with `prefix`. */
interface Claim {
	prefix: string;
	key: toolkit.KeyId | "submit" | "tabbedPaste";
}

interface Calls {
	manifest: Manifest;
	refuse: { reason: string };
	reply: { id: number; value: unknown };
	slots: Slot[];
	notify: { text: string; level: "info" | "warning" | "error" };
	setStatus: { key: string; text: string | null };
	claimKeys: Claim[];
	addContext: { kind: string; text: string };
	edit: number;
	prompt: { text: string; deliverAs: "steer" | "followUp" };
	invoke: { id: number; name: string; args: unknown[] };
}

type Handlers = { [Name in keyof Calls]?: (params: Calls[Name]) => void };
type Call = { [Name in keyof Calls]: [Name, Calls[Name]] }[keyof Calls];
type Json = Record<string, unknown>;

/** pi's editor, or an extension's stand-in for it. */
interface Editor extends Component {
	getText(): string;
	setText(text: string): void;
	getExpandedText?(): string;
	isShowingAutocomplete?(): boolean;
	pastes?: Map<number, string>;
	pasteCounter?: number;
	state?: { lines: string[]; cursorLine: number; cursorCol: number };
}

interface Draft {
	text: string;
	pastes: Record<string, string>;
	tail: number;
}

/** Copies the dotted `fields` of `source`. A field written `path:n` keeps `n` characters. */
function pick(source: object, fields: string[]): Json {
	const picked: Json = {};
	for (const field of fields) {
		const [path = "", limit] = field.split(":");
		const keys = path.split(".");
		const value = keys.reduce<unknown>((parent, key) => (parent as Json | undefined)?.[key], source);
		if (value === undefined || (limit && typeof value !== "string")) continue;
		const last = keys.pop() ?? "";
		const parent = keys.reduce((into, key) => (into[key] ??= {}) as Json, picked);
		parent[last] = limit ? String(value).slice(0, Number(limit)) : value;
	}
	return picked;
}

/** Half of a surrogate pair is not text to any other language. */
function wellFormed(json: string): string {
	return json.includes("\\ud") ? json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "\ufffd" : found)) : json;
}

function messageOf(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}

/** What `invoke` can call besides pi's own functions, because pi offers it only through classes. */
const adapters = {
	resolveResources(cwd: string, agentDir: string, projectTrusted: boolean): Promise<unknown> {
		const settingsManager = agent.SettingsManager.create(cwd, agentDir, { projectTrusted });
		return new agent.DefaultPackageManager({ cwd, agentDir, settingsManager }).resolve(async () => "skip");
	},
};

/** The socket. It never keeps pi alive, except while an answer is due. */
class Link {
	isOpen = true;
	onCall: (call: Call) => void = () => {};
	onClose: () => void = () => {};
	private readonly socket: Socket;
	private readonly waiting = new Map<number, (value: unknown) => void>();
	private nextId = 0;
	private unsent = "";
	private isBatching = false;
	private timer: NodeJS.Timeout | undefined;

	constructor(path: string) {
		let partial = "";
		this.socket = createConnection(path).setEncoding("utf8");
		this.socket.on("data", (data: string) => {
			const lines = data.split("\n");
			lines[0] = partial + lines[0];
			partial = lines.pop() ?? "";
			for (const line of lines) this.onCall(Object.entries(JSON.parse(line))[0] as Call);
		});
		this.socket.on("error", () => {});
		this.socket.on("close", () => {
			this.isOpen = false;
			for (const id of this.waiting.keys()) this.settle(id, undefined);
			this.onClose();
		});
	}

	send(name: string, body: unknown, batch = false): void {
		if (!this.isOpen) return;
		this.unsent += `${JSON.stringify({ [name]: body })}\n`;
		// The first of a stream goes at once, because it is the one that is news.
		if (batch && this.isBatching) this.timer ??= setTimeout(() => this.flush(), BATCH_MS).unref();
		else this.flush();
		if (name === "event") this.isBatching = batch;
	}

	/** Resolves to undefined if wishcraft is gone, or on `signal`. */
	ask(name: string, body: Json, signal?: AbortSignal): Promise<unknown> {
		if (!this.isOpen || signal?.aborted) return Promise.resolve(undefined);
		const id = this.nextId++;
		this.send(name, { id, ...body });
		this.socket.ref();
		const giveUp = (): void => this.settle(id, undefined);
		signal?.addEventListener("abort", giveUp);
		return new Promise((resolve) => this.waiting.set(id, resolve)).finally(() => signal?.removeEventListener("abort", giveUp));
	}

	settle(id: number, value: unknown): void {
		this.waiting.get(id)?.(value);
		this.waiting.delete(id);
		if (this.waiting.size === 0) this.socket.unref();
	}

	close(): void {
		this.isOpen = false;
		this.socket.end().unref();
	}

	private flush(): void {
		clearTimeout(this.timer);
		this.timer = undefined;
		this.socket.write(wellFormed(this.unsent));
		this.unsent = "";
	}
}

/** Blank rows in pi's own layout, marked at both ends so that wishcraft can paint them. */
class Slots {
	footerData: ReadonlyFooterDataProvider | undefined;
	private wanted: Slot[] = [];
	private mounted: Slot[] = [];
	private hasFooter = false;
	private readonly tag: string;

	constructor(tag: string) {
		this.tag = tag;
	}

	want(slots: Slot[]): void {
		this.wanted = slots;
	}

	mount(ctx: ExtensionContext, tui: TUI): void {
		for (const { id } of this.mounted) ctx.ui.setWidget(`wishcraft.${id}`, undefined);
		this.mounted = this.wanted;
		for (const slot of this.wanted) {
			if (slot.place === "footer") continue;
			const component = this.component(() => [slot]);
			ctx.ui.setWidget(`wishcraft.${slot.id}`, () => component, { placement: slot.place });
		}
		if (this.hasFooter && this.footer().length === 0) ctx.ui.setFooter(undefined);
		this.claimFooter(ctx, tui);
		tui.requestRender();
	}

	/** Takes the place of pi's stock footer, but never of another extension's. */
	claimFooter(ctx: ExtensionContext, tui: TUI): void {
		if (this.hasFooter || this.footer().length === 0) return;
		const isStock = (child: Component): boolean =>
			child instanceof toolkit.Container && child.children[0] instanceof agent.FooterComponent;
		if (!tui.children.some(isStock)) return;
		ctx.ui.setFooter((_tui, _theme, footerData) => {
			this.footerData = footerData;
			this.hasFooter = true;
			return { ...this.component(() => this.footer()), dispose: () => void (this.hasFooter = false) };
		});
	}

	private footer(): Slot[] {
		return this.wanted.filter((slot) => slot.place === "footer");
	}

	private component(slots: () => Slot[]): Component {
		const line = (id: number, row: number, width: number): string =>
			`\x1b]${this.tag};${id};${row};${width}\x07${" ".repeat(width)}\x1b]${this.tag}\x07`;
		return {
			render: (width) => slots().flatMap(({ id, rows }) => Array.from({ length: rows }, (_, row) => line(id, row, width))),
			invalidate: () => {},
		};
	}
}

/** One session of pi, from `session_start` to `session_shutdown`. Reports whatever has changed. */
class Session {
	readonly ctx: ExtensionContext;
	tui: TUI | undefined;
	readonly pi: ExtensionAPI;
	private readonly link: Link;
	private readonly entryFields: string[];
	private readonly reported = new Map<string, unknown>();
	private readonly seenEntries = new Set<string>();
	private recountUntil = 0;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, link: Link, entryFields: string[]) {
		this.pi = pi;
		this.ctx = ctx;
		this.link = link;
		this.entryFields = entryFields;
	}

	private hasChanged(name: string, value: unknown): boolean {
		if (this.reported.has(name) && this.reported.get(name) === value) return false;
		this.reported.set(name, value);
		return true;
	}

	/** Runs on each of pi's frames, so anything costly waits for a cheap sign that it has changed. */
	reportFacts(footerData: ReadonlyFooterDataProvider | undefined, withResources = false): void {
		const { ctx, pi } = this;
		const { model, sessionManager: manager } = ctx;
		const facts: Json = {
			thinking: pi.getThinkingLevel(),
			isIdle: ctx.isIdle(),
			hasPendingMessages: ctx.hasPendingMessages(),
			tuiMode: this.tui?.mode,
			providerCount: footerData?.getAvailableProviderCount(),
			statuses: Object.fromEntries(footerData?.getExtensionStatuses() ?? []),
		};
		if ([this.hasChanged("leaf", manager.getLeafId()), this.hasChanged("model object", model)].includes(true)) {
			Object.assign(facts, {
				cwd: ctx.cwd,
				isTrusted: ctx.isProjectTrusted(),
				sessionId: manager.getSessionId(),
				sessionFile: manager.getSessionFile(),
				sessionDir: manager.getSessionDir(),
				sessionName: manager.getSessionName(),
				context: ctx.getContextUsage(),
				model: model && {
					...pick(model, ["id", "name", "provider", "api", "reasoning"]),
					isSubscription: ctx.modelRegistry.isUsingOAuth(model),
				},
			});
		}
		if (this.tui && this.hasChanged("theme colors", ctx.ui.theme.colors)) {
			const { appearance, colors } = ctx.ui.theme;
			facts.theme = {
				isLight: appearance === "light",
				hasTrueColor: ctx.ui.theme.getColorMode() === "truecolor",
				colors: Object.fromEntries(Object.entries(colors).map(([name, color]) => [name, toolkit.colorToHex(color)])),
			};
		}
		// Skills that extensions contribute arrive after `resources_discover`, with no event of their own.
		if (withResources) this.recountUntil = Date.now() + RECOUNT_MS;
		if (withResources || (Date.now() < this.recountUntil && this.hasChanged("command count", pi.getCommands().length))) {
			const bindings = Object.entries(toolkit.getKeybindings().getResolvedBindings());
			facts.keys = Object.fromEntries(bindings.map(([action, keys]) => [action, [keys ?? []].flat()]));
			facts.commands = pi.getCommands().map(({ name, description, source, sourceInfo }) => ({
				name,
				description,
				kind: source,
				source: sourceInfo.source,
				path: sourceInfo.path,
			}));
		}
		const changed = Object.entries(facts).filter(([name, value]) => this.hasChanged(name, JSON.stringify(value)));
		if (changed.length > 0) this.link.send("facts", Object.fromEntries(changed.map(([name, value]) => [name, value ?? null])));
	}

	reportEntries(): void {
		const manager = this.ctx.sessionManager;
		const isFirst = this.hasChanged("entries", true);
		const fresh: SessionEntry[] = isFirst ? manager.getEntries().toReversed() : [];
		let entry = isFirst ? undefined : manager.getLeafEntry();
		while (entry && !this.seenEntries.has(entry.id)) {
			fresh.push(entry);
			entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined;
		}
		for (const { id } of fresh) this.seenEntries.add(id);
		const outcomes = fresh.filter((each) => ["usage", "exitCode"].some((key) => key in (each.type === "message" ? each.message : each)));
		if (isFirst || outcomes.length > 0) this.link.send("entries", outcomes.toReversed().map((each) => pick(each, this.entryFields)));
	}
}

/**
 * pi's editor, lent to wishcraft. While wishcraft looks at the draft and perhaps changes it, later keys
 * wait here, so an action always sees what was typed before it and nothing that was typed after.
 */
class Desk {
	claims: Claim[] = [];
	private editor: Editor | undefined;
	/** Keys, and the numbers of wishcraft's own requests. */
	private readonly waiting: (string | number)[] = [];
	private isLent = false;
	private isReplaying = false;
	private reported: { state: Json; pastes: [number, string][] } = { state: {}, pastes: [] };
	private tui: TUI | undefined;
	private readonly link: Link;
	private readonly request: string;
	private readonly guard: (action: () => void) => void;

	constructor(link: Link, tag: string, guard: (action: () => void) => void) {
		this.link = link;
		this.guard = guard;
		this.request = `\x1b_${tag};`;
	}

	open(tui: TUI, ctx: ExtensionContext): void {
		this.tui = tui;
		ctx.ui.onTerminalInput((data) => {
			let consume = false;
			if (!this.isReplaying) this.guard(() => void (consume = this.take(data)));
			return { consume };
		});
	}

	/** The editor that has the focus, or else the one behind the dialog that has it. */
	private find(): { editor: Editor | undefined; isFocused: boolean } {
		const focused = (this.tui as toolkit.TuiMainScreen | undefined)?.getFocusedComponent();
		const isFocused = !!focused && "getText" in focused && "setText" in focused;
		if (isFocused) this.editor = focused as Editor;
		return { editor: this.editor, isFocused };
	}

	/** Returns whether this input waits, or has been dealt with. */
	take(data: string | number): boolean {
		const input = typeof data === "string" && data.startsWith(this.request) ? parseInt(data.slice(this.request.length)) : data;
		const { editor, isFocused } = this.find();
		if (this.isLent) this.waiting.push(input);
		else if (typeof input === "number") this.lend({ request: input });
		else if (!editor || !isFocused || toolkit.isKeyRelease(input)) return false;
		else if (input.startsWith("\x1b[200~") && input.includes("\t") && this.claims.some(({ key }) => key === "tabbedPaste")) {
			this.lend({ tabbedPaste: input.slice("\x1b[200~".length, -"\x1b[201~".length) }, input);
		} else if (input.startsWith("\x1b[200~") && editor.pastes?.size) {
			this.replay(input);
			this.lend("pasted");
		} else {
			const claim = this.claims.find((each) => isClaimed(each, input, editor));
			if (!claim) return false;
			this.lend({ key: claim.key }, input);
		}
		return true;
	}

	/** `key` goes on to pi unless wishcraft answers with a draft. */
	private lend(cause: unknown, key?: string): void {
		const { editor } = this.find();
		const answer = this.link.ask("edit", { cause, draft: editor ? read(editor) : {} }) as Promise<Draft | null | undefined>;
		this.isLent = true;
		void answer.then((changed) => {
			this.isLent = false;
			if (changed && editor) this.guard(() => write(this.find().editor ?? editor, changed));
			else if (key !== undefined) this.replay(key);
			this.tui?.requestRender();
			// Even if wishcraft has gone meanwhile, every key that waited reaches pi.
			for (const input of this.waiting.splice(0)) if (!this.take(input)) this.replay(String(input));
		});
	}

	private replay(data: string): void {
		this.isReplaying = true;
		try {
			(this.tui as unknown as { handleTerminalInput(data: string): void }).handleTerminalInput(data);
		} finally {
			this.isReplaying = false;
		}
	}

	/** pi has no event for a change in the editor, but it draws after each one. */
	report(): void {
		const { editor, isFocused } = this.find();
		if (!editor) return;
		const [pastes, before] = [[...(editor.pastes ?? [])], this.reported];
		const isSame =
			pastes.length === before.pastes.length &&
			pastes.every(([id, paste], at) => id === before.pastes[at]?.[0] && paste === before.pastes[at][1]);
		const state = { text: textOf(editor), tail: tailOf(editor), isEditing: isFocused && !editor.isShowingAutocomplete?.() };
		this.reported = { state, pastes };
		if (isSame && Object.entries(state).every(([name, value]) => value === before.state[name])) return;
		this.link.send("draft", { ...state, pastes: isSame ? undefined : Object.fromEntries(pastes) });
	}
}

function isClaimed({ prefix, key }: Claim, input: string, editor: Editor): boolean {
	if (key === "tabbedPaste") return false;
	const keys = toolkit.getKeybindings();
	// ctrl+j passes for Enter in a terminal without key codes.
	const isKey = key === "submit" ? keys.matches(input, "tui.input.submit") && !keys.matches(input, "tui.input.newLine") : toolkit.matchesKey(input, key);
	// An open list of suggestions takes every key but the one for a follow-up.
	const matches = (isKey && !editor.isShowingAutocomplete?.()) || (key === "submit" && keys.matches(input, "app.message.followUp"));
	return matches && editor.getText().trimStart().startsWith(prefix);
}

function tailOf(editor: Editor): number {
	const { lines = [], cursorLine = 0, cursorCol = 0 } = editor.state ?? {};
	return [...lines.slice(cursorLine).join("\n").slice(cursorCol)].length;
}

function textOf(editor: Editor): string {
	return editor.pastes ? editor.getText() : (editor.getExpandedText?.() ?? editor.getText());
}

function read(editor: Editor): Draft {
	return { text: textOf(editor), pastes: Object.fromEntries(editor.pastes ?? []), tail: tailOf(editor) };
}

/** pi's own calls would expand or drop every paste marker, and move the cursor to the end. */
function write(editor: Editor, { text, pastes, tail }: Draft): void {
	const expanded = (): string => text.replace(/\[paste #(\d+)[^\]]*\]/g, (marker, id: string) => pastes[id] ?? marker);
	editor.setText(editor.pastes ? text : expanded());
	if (!editor.pastes || !editor.state) return;
	for (const [id, paste] of Object.entries(pastes)) editor.pastes.set(Number(id), paste);
	editor.pasteCounter = Math.max(0, ...editor.pastes.keys());
	if (tail === 0) return;
	const before = [...editor.getText()].slice(0, -tail).join("").split("\n");
	Object.assign(editor.state, { cursorLine: before.length - 1, cursorCol: before.at(-1)?.length });
}

/** The points at which pi waits for wishcraft's word; src/pi/gate.rs documents them. With no word, nothing passes. */
class Gates {
	private static readonly closed = "wishcraft's guardrails could not check this. If it goes on, the user must start pi again; WISHCRAFT=0 runs it without them";
	private static streams = 0;
	private readonly link: Link;
	/** The commands that have been admitted, by call, because a later extension may rewrite one. */
	private readonly admitted = new Map<string, { command: unknown; parentToolCallId: string | undefined }>();
	private opening: Promise<string | undefined> | undefined;

	constructor(link: Link) {
		this.link = link;
	}

	private async pass<T>(name: string, body: object, ctx: ExtensionContext, signal?: AbortSignal): Promise<T | undefined> {
		try {
			const answer = (await this.link.ask("gate", { request: { [name]: body } }, signal)) as { value: T; notices: Calls["notify"][] } | null | undefined;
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

	register(pi: ExtensionAPI, coreTools: string[]): void {
		pi.on("session_start", ({ reason }, ctx) => {
			this.opening = this.pass("sessionStart", { source: reason }, ctx);
			if (pi.getAllTools().find(({ name }) => name === "bash")?.sourceInfo.source === "builtin") this.ownBash(pi, ctx.cwd);
		});
		pi.on("before_agent_start", async () => {
			const content = await this.opening;
			this.opening = undefined;
			return content ? { message: { customType: "session-start", content, display: false } } : undefined;
		});
		pi.on("turn_end", async (_event, ctx) => {
			this.admitted.clear();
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
			const reason = await this.admit({ ...event }, ctx);
			this.admitted.set(event.toolCallId, { command: (event.input as Json).command, parentToolCallId: event.parentToolCallId });
			return reason === undefined ? undefined : { block: true, reason };
		});
		pi.on("tool_result", async ({ content, details, structuredContent, isError, ...call }, ctx) => {
			const blocks = content.map((block, index) => (block.type === "text" ? block : index));
			type Changes = Omit<agent.ToolResultEventResult, "content"> & { content: typeof blocks | null };
			const changes = await this.pass<Changes>("result", { call, content: blocks, details, structuredContent, isError }, ctx);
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
		const local = agent.createLocalBashOperations({ shellPath: settings.getShellPath() });
		pi.registerTool({
			...agent.createBashToolDefinition(cwd),
			execute: async (toolCallId, input, signal, onUpdate, ctx) => {
				const { command, parentToolCallId } = this.admitted.get(toolCallId) ?? {};
				const reason = command === input.command ? undefined : await this.admit({ toolCallId, parentToolCallId, toolName: "bash", input }, ctx);
				if (reason !== undefined) throw new Error(reason);
				const options = { commandPrefix: settings.getShellCommandPrefix(), operations: this.filtered(local, ctx) };
				return agent.createBashToolDefinition(cwd, options).execute(toolCallId, input, signal, onUpdate, ctx);
			},
		});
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

/** Outlives pi's reloads of its extensions, so the socket is opened once. */
class Bridge {
	private readonly link: Link;
	private readonly manifest: Promise<Manifest | undefined>;
	private slots = new Slots("");
	private desk: Desk | undefined;
	private session: Session | undefined;
	/** Calls that came between two sessions. */
	private early: Call[] = [];
	private farewell: string | undefined;

	constructor(path: string) {
		this.link = new Link(path);
		this.link.onCall = (call) => this.guard(() => this.carryOut(call));
		this.link.onClose = () => {
			if (this.session) this.farewell ??= "wishcraft has stopped, so tool calls are refused. Start again to get it back, or with WISHCRAFT=0 for bare pi";
			this.withdraw();
		};
		this.manifest = this.link.ask("hello", { protocol: PROTOCOL, piVersion: agent.VERSION }) as Promise<Manifest | undefined>;
	}

	async attach(pi: ExtensionAPI): Promise<void> {
		const manifest = await this.manifest;
		pi.on("session_start", (_event, ctx) => this.sayFarewell(ctx));
		if (manifest && this.link.isOpen) this.guard(() => this.register(pi, manifest));
		// Also once wishcraft has gone, or a reload would lift the guardrails without a word.
		if (manifest) new Gates(this.link).register(pi, manifest.coreTools);
	}

	private register(pi: ExtensionAPI, manifest: Manifest): void {
		for (const { name, description } of manifest.commands) {
			pi.registerCommand(name, {
				description,
				handler: async (args) => this.link.send("command", { name, args }),
				getArgumentCompletions: async (prefix) =>
					((await this.link.ask("complete", { name, prefix })) as AutocompleteItem[] | undefined) ?? null,
			});
		}
		if (manifest.commands.length > 0) {
			// When another extension has the same command, pi numbers both and the plain name becomes a prompt.
			pi.on("input", ({ text, source }) => {
				const [, name, args = ""] = /^\/(\S+)\s*(.*)/s.exec(text) ?? [];
				const isOurs = manifest.commands.some((command) => command.name === name);
				if (!isOurs || source !== "interactive" || !this.link.isOpen) return { action: "continue" };
				this.link.send("command", { name, args });
				return { action: "handled" };
			});
		}
		pi.on("session_start", (_event, ctx) => this.guard(() => this.start(new Session(pi, ctx, this.link, manifest.entryFields))));
		const on = pi.on.bind(pi) as (name: string, handler: (event: object) => unknown) => void;
		for (const { name, fields, delivery } of manifest.events) {
			on(name, (event) => {
				const message = { type: name, ...pick(event, fields) };
				if (delivery === "batched") return this.link.send("event", message, true);
				// Entries follow the news of the session that they belong to.
				if (name !== "session_start") this.guard(() => this.report());
				if (delivery === "awaited") return this.link.ask("ask", { event: message }).then((answer) => answer ?? undefined);
				this.link.send("event", message);
				return this.guard(() => this.session?.reportEntries());
			});
		}
		// By now every extension has registered its commands.
		pi.on("resources_discover", () => this.guard(() => this.session?.reportFacts(this.slots.footerData, true)));
		pi.on("session_shutdown", () => void (this.session = undefined));
	}

	private start(session: Session): void {
		this.session = session;
		const { ctx } = session;
		if (ctx.mode === "tui") {
			const probe: Component = {
				render: () => {
					if (this.session === session) this.guard(() => this.onFrame(session));
					return [];
				},
				invalidate: () => {},
			};
			const takeTui = (tui: TUI): Component => {
				session.tui = tui;
				return probe;
			};
			ctx.ui.setWidget("wishcraft", takeTui, { placement: "belowEditor" });
			if (session.tui) {
				this.slots.mount(ctx, session.tui);
				this.desk?.open(session.tui, ctx);
			}
		}
		session.reportFacts(this.slots.footerData);
		for (const call of this.early.splice(0)) this.carryOut(call);
	}

	private onFrame(session: Session): void {
		this.report();
		this.desk?.report();
		// pi's layout must not change while it is being drawn.
		queueMicrotask(() => {
			if (this.session === session && session.tui) this.guard(() => this.slots.claimFooter(session.ctx, session.tui as TUI));
		});
	}

	private report(): void {
		this.session?.reportFacts(this.slots.footerData);
		this.session?.reportEntries();
	}

	private carryOut(call: Call): void {
		const { session } = this;
		const anyTime: Handlers = {
			manifest: (manifest) => {
				this.slots = new Slots(manifest.markerTag);
				this.desk = new Desk(this.link, manifest.markerTag, (action) => this.guard(action));
				this.link.settle(0, manifest);
			},
			refuse: ({ reason }) => this.giveUp(reason),
			reply: ({ id, value }) => this.link.settle(id, value),
			claimKeys: (claims) => Object.assign(this.desk ?? {}, { claims }),
			invoke: ({ id, name, args }) => {
				const exported = ((adapters as Json)[name] ?? (agent as Json)[name]) as (...args: unknown[]) => unknown;
				Promise.resolve()
					.then(() => exported(...args))
					.then((value) => ({ Ok: value ?? null }), (error: unknown) => ({ Err: messageOf(error) }))
					.then((result) => this.link.send("returned", { id, result }), () => {});
			},
			slots: (slots) => {
				this.slots.want(slots);
				if (session?.tui) this.slots.mount(session.ctx, session.tui);
			},
		};
		const inSession: Handlers | undefined = session && {
			notify: ({ text, level }) => session.ctx.ui.notify(text, level),
			setStatus: ({ key, text }) => session.ctx.ui.setStatus(key, text ?? undefined),
			addContext: ({ kind, text }) => session.pi.sendMessage({ customType: kind, content: text, display: true }, { triggerTurn: false }),
			edit: (request) => this.desk?.take(request),
			prompt: ({ text, deliverAs }) => session.pi.sendUserMessage(text, { deliverAs, expandPromptTemplates: true }),
		};
		const handler = (anyTime[call[0]] ?? inSession?.[call[0]]) as ((params: unknown) => void) | undefined;
		if (handler) handler(call[1]);
		else this.early.push(call);
	}

	/** Whatever goes wrong in here, pi goes on. */
	private guard(action: () => void): void {
		if (!this.link.isOpen) return;
		try {
			action();
		} catch (error) {
			const cause = messageOf(error);
			this.link.send("broken", { cause });
			this.giveUp(`cannot work with pi ${agent.VERSION} (${cause}). Tool calls are refused; start with WISHCRAFT=0 for bare pi`);
		}
	}

	private giveUp(reason: string): void {
		this.farewell = `wishcraft: ${reason}`;
		this.link.close();
		this.link.settle(0, undefined);
		this.withdraw();
	}

	private withdraw(): void {
		const { session } = this;
		this.session = undefined;
		this.slots.want([]);
		try {
			if (session) this.sayFarewell(session.ctx);
			if (session?.tui) this.slots.mount(session.ctx, session.tui);
		} catch {
			// The rows stay blank until pi next reloads.
		}
	}

	private sayFarewell(ctx: ExtensionContext): void {
		if (!this.farewell) return;
		if (ctx.mode === "tui") ctx.ui.notify(this.farewell, "warning");
		else process.stderr.write(`${this.farewell}\n`);
		this.farewell = undefined;
	}
}

export default async function wishcraft(pi: ExtensionAPI): Promise<void> {
	const shared = globalThis as { wishcraftBridge?: Bridge };
	const path = process.env.WISHCRAFT_SOCKET;
	// A pi that the model starts must not find its parent's socket.
	delete process.env.WISHCRAFT_SOCKET;
	if (path) shared.wishcraftBridge = new Bridge(path);
	await shared.wishcraftBridge?.attach(pi);
}
