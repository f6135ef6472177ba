// wishcraft's bridge: relays between pi and the wishcraft process that started it.
//
// It registers what a manifest lists, forwards events and facts, and carries out a few generic
// calls. What any of it means is decided in Rust; src/pi/protocol.rs documents the messages.
// Without wishcraft, as when a terminal resumes pi by itself, it does nothing.
//
// src/pi/bridge.rs joins these files into one, so every import is one line and every top-level name unique.

import { createConnection } from "node:net";
import { fileURLToPath } from "node:url";
import { Agent } from "@earendil-works/pi-agent-core";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteProvider, Component, TUI } from "@earendil-works/pi-tui";
import { Checker } from "./checker.ts";
import { Desk, drawSoon } from "./desk.ts";
import { Gates } from "./gates.ts";
import { Guests } from "./guests.ts";
import { invoke } from "./calls.ts";
import { Link } from "./link.ts";
import { ToolOrder } from "./order.ts";
import { lay } from "./overlay.ts";
import type { Manifest, Tool } from "./generated.ts";
import { type Handlers, type Incoming, messageOf, pick, PROTOCOL } from "./protocol.ts";
import { Session } from "./session.ts";
import { startSidecar } from "./sidecar.ts";
import { Slots } from "./slots.ts";
import { Tools } from "./tools.ts";

type Call = [keyof Incoming, never];

/** Outlives pi's reloads of its extensions, so the socket is opened once. */
class Bridge {
	readonly guests: Guests;
	private readonly link: Link;
	private readonly checker: Checker;
	private readonly manifest: Promise<Manifest | undefined>;
	private readonly order = new ToolOrder(() => !!this.checker.wants.sortedTools);
	private slots = new Slots("");
	private desk: Desk | undefined;
	private session: Session | undefined;
	private tools: Tools | undefined;
	private offered: Tool[] = [];
	/** Calls that came between two sessions. */
	private early: Call[] = [];
	private farewell: string | undefined;

	constructor(path: string) {
		this.link = new Link(createConnection(path));
		this.checker = new Checker(this.link);
		this.guests = new Guests(this.checker, fileURLToPath(import.meta.url));
		const { notify } = this.checker;
		this.checker.notify = (notice) => (this.session?.ctx.hasUI ? this.session.ctx.ui.notify(notice.text, notice.level) : notify(notice));
		this.link.onMessage = (...call) => this.guard(() => this.carryOut(call));
		this.link.onClose = () => {
			if (this.session) this.farewell ??= "wishcraft has stopped, so tool calls are refused. Start again to get it back, or with WISHCRAFT=0 for bare pi";
			this.withdraw();
		};
		this.manifest = this.link.ask("hello", { protocol: PROTOCOL, piVersion: agent.VERSION, packageDir: agent.getPackageDir() }) as Promise<Manifest | undefined>;
	}

	async attach(pi: ExtensionAPI): Promise<void> {
		const manifest = await this.manifest;
		pi.on("session_start", (_event, ctx) => this.sayFarewell(ctx));
		if (!manifest) return;
		const tools = new Tools(pi, this.link);
		this.guard(() => this.register(pi, manifest, tools));
		// Also once wishcraft has gone, or a reload would lift the guardrails without a word.
		this.checker.coreTools = manifest.coreTools;
		const gates = new Gates(pi, this.checker, { tools });
		gates.watchSession();
		gates.watchCalls();
		this.guests.watch(agent, Agent);
		pi.on("session_shutdown", ({ reason }) => {
			this.guests.children.endSession();
			if (reason !== "reload") this.guests.requests.forget();
		});
		pi.on("session_before_compact", async (event) => {
			const compaction = this.checker.wants.compact && (await this.link.ask("compact", {}, event.signal, event));
			return compaction ? { compaction } : undefined;
		});
		pi.on("message_end", async ({ message }, ctx) => {
			if (!this.checker.wants.attached || message.role !== "user" || typeof message.content === "string") return undefined;
			const images = message.content.filter(({ type }) => type === "image");
			const added = images.length > 0 && (await this.link.ask("attached", { count: images.length }, ctx.signal, images));
			return added ? { message: { ...message, content: [...message.content, ...added.map((text) => ({ type: "text" as const, text }))] } } : undefined;
		});
	}

	private register(pi: ExtensionAPI, manifest: Manifest, tools: Tools): void {
		for (const { name, description } of manifest.commands) {
			pi.registerCommand(name, {
				description,
				handler: async (args, ctx) => (args === manifest.markerTag ? this.session?.onCommand(ctx) : this.link.send("command", { name, args })),
				getArgumentCompletions: async (prefix) =>
					(await this.link.ask("complete", { name, prefix })) ?? null,
			});
		}
		if (manifest.commands.length > 0) {
			// When another extension has the same command, pi numbers both and the plain name becomes a prompt.
			pi.on("input", ({ text, source }) => {
				const [, name = "", args = ""] = /^\/(\S+)\s*(.*)/s.exec(text) ?? [];
				const isOurs = manifest.commands.some((command) => command.name === name);
				if (!isOurs || source !== "interactive" || !this.link.isOpen) return { action: "continue" };
				this.link.send("command", { name, args });
				return { action: "handled" };
			});
		}
		pi.on("session_start", (_event, ctx) => this.guard(() => this.start(new Session(pi, ctx, this.link, manifest), tools)));
		let lift: (() => void) | undefined;
		pi.on("session_start", async () => {
			if (this.checker.wants.fileOverride) await this.link.ask("sync", {});
			if (this.checker.wants.fileOverride) lift = lay(this.checker.wants.fileOverride);
		});
		pi.on("resources_discover", () => lift?.());
		pi.on("before_agent_start", async ({ systemPromptOptions: options }) => {
			const asked = { ...options, contextFiles: options.contextFiles.map(({ path }) => path) };
			const changed = await this.link.ask("prompt", { options: asked });
			this.guard(() => tools.describeIn(options));
			if (changed) Object.assign(options, changed, { contextFiles: options.contextFiles.filter(({ path }) => changed.contextFiles.includes(path)) });
		});
		const on = pi.on.bind(pi) as (name: string, handler: (event: object) => unknown) => void;
		for (const { name, fields, delivery } of manifest.events) {
			on(name, (event) => {
				if (tools.standingIn.has((event as { parentToolCallId?: string }).parentToolCallId ?? "")) return undefined;
				const message = { type: name, ...pick(event, fields) };
				if (delivery === "batched") return this.link.send("event", message, true);
				// Entries follow the news of the session that they belong to.
				if (name !== "session_start") this.guard(() => this.report());
				if (delivery === "awaited") return this.link.ask("ask", { event: message });
				this.link.send("event", message);
				return this.guard(() => this.session?.reportEntries());
			});
		}
		// By now every extension has registered its commands.
		pi.on("resources_discover", () => this.guard(() => this.session?.reportFacts(this.slots.footerData, true)));
		pi.on("session_shutdown", () => {
			// There may be no frame for the last keys.
			this.guard(() => this.desk?.report());
			this.session = undefined;
		});
	}

	private start(session: Session, tools: Tools): void {
		this.session = session;
		this.tools = tools;
		const { ctx } = session;
		tools.offer(this.offered, ctx.cwd);
		this.order.keep(session.pi, ctx);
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
			ctx.ui.addAutocompleteProvider((inner) => this.suggesting(inner));
			if (session.tui) {
				if (this.checker.wants.realCursor) session.tui.setShowHardwareCursor(true);
				this.slots.mount(ctx, session.tui);
				this.desk?.open(session.tui, ctx);
			}
		}
		session.reportFacts(this.slots.footerData);
		for (const call of this.early.splice(0)) this.carryOut(call);
	}

	private suggesting(inner: AutocompleteProvider): AutocompleteProvider {
		return {
			triggerCharacters: inner.triggerCharacters,
			getSuggestions: async (lines, line, column, options) => {
				const [text, { suggest }] = [lines[line]?.slice(0, column) ?? "", this.checker.wants];
				const ours = suggest && text.includes(suggest) && (await this.link.ask("suggest", { text }, options.signal));
				if (ours) return ours.items.length > 0 ? ours : null;
				return options.signal.aborted ? null : inner.getSuggestions(lines, line, column, options);
			},
			applyCompletion: (lines, line, column, item, prefix) => {
				if (this.checker.wants.suggest && prefix.startsWith(this.checker.wants.suggest)) this.link.send("picked", item.value);
				return inner.applyCompletion(lines, line, column, item, prefix);
			},
			shouldTriggerFileCompletion: (...at) => inner.shouldTriggerFileCompletion?.(...at) ?? true,
		};
	}

	private onFrame(session: Session): void {
		this.report();
		this.desk?.report();
		// pi's layout must not change while it is being drawn.
		queueMicrotask(() => {
			if (this.session === session && session.tui) this.guard(() => this.slots.claimFooter(session.ctx, session.tui as TUI));
			// pi goes back to its own setting after a reload.
			if (this.checker.wants.realCursor) this.session?.tui?.setShowHardwareCursor(true);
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
				this.desk = new Desk(this.link, manifest, (action) => this.guard(action));
				this.offered = manifest.tools;
				this.link.settle(0, manifest);
			},
			refuse: ({ reason }) => this.giveUp(reason),
			reply: ({ id, value }) => this.link.settle(id, value),
			claimKeys: (claims) => Object.assign(this.desk ?? {}, { claims }),
			wants: (wants) => {
				const isOwn = (): boolean => !!session && agent.SettingsManager.inMemory(session.pi.getSettings()).getShowHardwareCursor();
				if (!!wants.realCursor !== !!this.checker.wants.realCursor) session?.tui?.setShowHardwareCursor(wants.realCursor || isOwn());
				this.checker.wants = wants;
			},
			tools: (tools) => {
				this.offered = tools;
				if (session) this.tools?.offer(tools, session.ctx.cwd);
			},
			progress: ({ callId, partial }) => this.tools?.onUpdate.get(callId)?.(partial),
			slots: (slots) => {
				this.slots.want(slots);
				if (session?.tui) this.slots.mount(session.ctx, session.tui);
			},
		};
		const inSession: Handlers | undefined = session && {
			notify: ({ text, level }) => {
				session.ctx.ui.notify(text, level);
				drawSoon(session.tui);
			},
			invoke: (body) => void invoke(body, this.link, session),
			edit: (request) => this.desk?.take(request),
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

const shared = globalThis as { wishcraftBridge?: Bridge; wishcraftGuests?: Guests };

/** The extension that another extension's agents load. In a child process, it starts that process's guardrails. */
export function guest(): void {
	const recipe = process.env.WISHCRAFT_GUEST;
	shared.wishcraftGuests ??= shared.wishcraftBridge?.guests ?? (recipe ? new Guests(startSidecar(JSON.parse(recipe)), undefined) : undefined);
	shared.wishcraftGuests?.watch(agent, Agent);
}

export default async function wishcraft(pi: ExtensionAPI): Promise<void> {
	const path = process.env.WISHCRAFT_SOCKET;
	// A pi that the model starts must not find its parent's socket.
	delete process.env.WISHCRAFT_SOCKET;
	if (path) shared.wishcraftBridge = new Bridge(path);
	await shared.wishcraftBridge?.attach(pi);
}
