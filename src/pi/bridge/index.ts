// wishcraft's bridge: relays between pi and the wishcraft process that started it.
//
// It registers what a manifest lists, forwards events and facts, and carries out calls. What any of it
// means is decided in Rust; src/pi/protocol.rs documents the messages. Without wishcraft, as when a
// terminal resumes pi by itself, it does nothing.
//
// src/pi/bridge.rs joins these files into one, so every import is one line and every top-level name unique.

import { createConnection } from "node:net";
import { fileURLToPath } from "node:url";
import { Agent } from "@earendil-works/pi-agent-core";
import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { invoke } from "./calls.ts";
import { Checker } from "./checker.ts";
import { overrideFileAtStart } from "./file_override.ts";
import { Gates } from "./gates.ts";
import type { Manifest, Tool } from "./generated.ts";
import { Guests, startGuestSidecar } from "./guests.ts";
import { askAboutMessages, askAboutPrompt, forwardEvents, registerCommands } from "./handlers.ts";
import { drawSoon } from "./keys.ts";
import { Link, type Received } from "./link.ts";
import type { Handlers } from "./protocol.ts";
import { Screen } from "./screen.ts";
import { Session } from "./session.ts";
import { ToolOrder } from "./tool_order.ts";
import { Tools } from "./tools.ts";

const STOPPED =
	"wishcraft has stopped, so tool calls are refused. Start again to get it back, or with WISHCRAFT=0 for bare pi";

/** Outlives pi's reloads of its extensions, so the socket is opened once. */
export class Bridge {
	readonly link: Link;
	readonly checker: Checker;
	readonly guests: Guests;
	session: Session | undefined;
	private readonly screen: Screen;
	private readonly toolOrder = new ToolOrder(() => !!this.checker.wants.sortedTools);
	private offered: Tool[] = [];
	/** Messages that need a session, and came between two. */
	private readonly deferred: Received[] = [];
	/** Why the link has closed, until the user has been told. */
	private warning: string | undefined;

	constructor(path: string) {
		this.link = new Link(createConnection(path));
		this.checker = new Checker(this.link);
		this.guests = new Guests(this.checker, fileURLToPath(import.meta.url));
		this.screen = new Screen(this);
		const { notify } = this.checker;
		this.checker.notify = (notice) =>
			this.session?.ctx.hasUI ? this.session.ctx.ui.notify(notice.text, notice.level) : notify(notice);
		this.link.onMessage = (message) => this.receive(message);
		this.link.onClose = (reason) => this.detach(reason);
	}

	async attach(pi: ExtensionAPI): Promise<void> {
		const manifest = await this.checker.manifest;
		pi.on("session_start", (_event, ctx) => this.showWarning(ctx));
		if (!manifest) return;
		const tools = new Tools(pi, this.link);
		this.link.attempt(() => this.register(pi, manifest, tools));
		// Also once wishcraft has gone, or a reload would silently lift the guardrails.
		const gates = new Gates(pi, this.checker, { tools });
		gates.watchSession();
		gates.watchCalls();
		this.guests.watch(agent, Agent);
		pi.on("session_shutdown", ({ reason }) => this.guests.endSession(reason));
		askAboutMessages(pi, this.checker);
	}

	/** pi runs the handlers of an event in the order in which they are added here. */
	private register(pi: ExtensionAPI, manifest: Manifest, tools: Tools): void {
		const { link } = this;
		registerCommands(pi, manifest, this);
		pi.on("session_start", (_event, ctx) =>
			link.attempt(() => this.start(new Session(pi, ctx, link, manifest, tools))),
		);
		overrideFileAtStart(pi, this.checker);
		askAboutPrompt(pi, link, tools);
		forwardEvents(pi, manifest, tools, this);
		// By now every extension has registered its commands.
		pi.on("resources_discover", () => link.attempt(() => this.session?.reportResources()));
		pi.on("session_shutdown", () => {
			// There may be no frame for the last keys.
			link.attempt(() => this.screen.keys.reportDraft());
			this.session = undefined;
		});
	}

	private start(session: Session): void {
		this.session = session;
		session.tools.offer(this.offered, session.ctx.cwd);
		this.toolOrder.keep(session.pi, session.ctx);
		if (session.ctx.mode === "tui") this.screen.open(session);
		session.reportFacts();
		for (const message of this.deferred.splice(0)) this.receive(message);
	}

	private receive([name, body]: Received): void {
		const { session, screen } = this;
		const handlers: Handlers = {
			claimKeys: (claims) => (screen.keys.claims = claims),
			slots: (slots) => screen.setSlots(slots, session),
			wants: (wants) => {
				if (wants.realCursor !== !!this.checker.wants.realCursor) screen.setRealCursor(wants.realCursor);
				this.checker.wants = wants;
			},
			tools: (tools) => {
				this.offered = tools;
				session?.tools.offer(tools, session.ctx.cwd);
			},
			progress: ({ callId, partial }) => session?.tools.onUpdate.get(callId)?.(partial),
		};
		const handler = handlers[name] ?? (session && this.sessionHandlers(session)[name]);
		if (handler) handler(body);
		else this.deferred.push([name, body]);
	}

	private sessionHandlers(session: Session): Handlers {
		return {
			invoke: (call) => void invoke(call, this.link, session),
			edit: (request) => this.screen.keys.take(request),
			notify: ({ text, level }) => {
				session.ctx.ui.notify(text, level);
				drawSoon(session.tui);
			},
		};
	}

	private detach(reason: string | undefined): void {
		const { session } = this;
		this.session = undefined;
		this.warning = reason ? `wishcraft: ${reason}` : session && STOPPED;
		try {
			if (session) this.showWarning(session.ctx);
			this.screen.setSlots([], session);
		} catch {
			// The rows stay blank until pi next reloads.
		}
	}

	private showWarning(ctx: ExtensionContext): void {
		if (!this.warning) return;
		if (ctx.mode === "tui") ctx.ui.notify(this.warning, "warning");
		else process.stderr.write(`${this.warning}\n`);
		this.warning = undefined;
	}
}

const shared = globalThis as { wishcraftBridge?: Bridge; wishcraftGuests?: Guests };

/** The extension that another extension's agents load. In a child process, it starts that process's guardrails. */
export function guest(): void {
	shared.wishcraftGuests ??= shared.wishcraftBridge?.guests ?? startGuestSidecar();
	shared.wishcraftGuests?.watch(agent, Agent);
}

export default async function wishcraft(pi: ExtensionAPI): Promise<void> {
	const path = process.env.WISHCRAFT_SOCKET;
	// A pi that the model starts must not find its parent's socket.
	delete process.env.WISHCRAFT_SOCKET;
	if (path) shared.wishcraftBridge = new Bridge(path);
	await shared.wishcraftBridge?.attach(pi);
}
