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
import { checker } from "./checker.ts";
import { requiredExtensions } from "./children.ts";
import { reportResources, reportStart } from "./facts.ts";
import { overrideFileAtStart } from "./file_override.ts";
import { Gates } from "./gates.ts";
import type { Manifest, Tool } from "./generated.ts";
import { guardGuests, type Guests, startGuestSidecar } from "./guests.ts";
import { askAboutMessages, askAboutPrompt, forwardEvents, registerCommands } from "./handlers.ts";
import { claimKeys, drawSoon, reportDraft, takeInput } from "./keys.ts";
import { link, type Received } from "./link.ts";
import type { Handlers } from "./protocol.ts";
import { forgetRequests } from "./requests.ts";
import { openScreen, setRealCursor, setSlots } from "./screen.ts";
import { currentSession, type Session, setSession } from "./session.ts";
import { changeTerminal, limitOpening, watchOpening } from "./terminal.ts";
import { keepToolOrder } from "./tool_order.ts";
import { Tools } from "./tools.ts";

const STOPPED =
	"wishcraft has stopped, so tool calls are refused. Start again to get it back, or with WISHCRAFT=0 for bare pi";

/** pi runs this file again at each reload. The first copy keeps the socket and the state, and serves the others. */
const shared = globalThis as {
	wishcraftBridge?: { link: typeof link; attach(pi: ExtensionAPI): Promise<void> };
	wishcraftGuests?: Guests;
};

let offeredTools: Tool[] = [];
/** Messages that need a session, and came between two. */
const deferred: Received[] = [];
/** Why the link has closed, until the user has been told. */
let closeWarning: string | undefined;

export default async function wishcraft(pi: ExtensionAPI): Promise<void> {
	const path = process.env.WISHCRAFT_SOCKET;
	// A pi that the model starts must not find its parent's socket.
	delete process.env.WISHCRAFT_SOCKET;
	if (path) connect(path);
	await shared.wishcraftBridge?.attach(pi);
}

/** The extension that another extension's agents load. In a child process, it starts that process's guardrails. */
export function guest(): void {
	if (process.env.WISHCRAFT_GUEST) shared.wishcraftGuests ??= startGuestSidecar(process.env.WISHCRAFT_GUEST);
	shared.wishcraftGuests?.watch(agent, Agent);
}

function connect(path: string): void {
	link.onMessage = receive;
	link.onClose = detach;
	checker.connect(createConnection(path));
	const { notify } = checker;
	checker.notify = (notice) =>
		currentSession?.ctx.hasUI ? currentSession.ctx.ui.notify(notice.text, notice.level) : notify(notice);
	const guests = guardGuests(fileURLToPath(import.meta.url));
	shared.wishcraftGuests ??= guests;
	shared.wishcraftBridge = { link, attach: (pi) => attach(pi, guests) };
}

async function attach(pi: ExtensionAPI, guests: Guests): Promise<void> {
	const manifest = await checker.manifest;
	pi.on("session_start", (_event, ctx) => showCloseWarning(ctx));
	if (!manifest) return;
	const tools = new Tools(pi);
	const gates = new Gates(pi, { tools });
	gates.watchSettling();
	link.attempt(() => register(pi, manifest, tools));
	// Also once wishcraft has gone, or a reload would silently lift the guardrails.
	gates.watchSession();
	gates.watchCalls();
	guests.watch(agent, Agent);
	pi.on("session_shutdown", ({ reason }) => {
		// Other extensions cannot take back what they have required, since they never get it back as it was.
		requiredExtensions.clear();
		if (reason !== "reload") forgetRequests();
	});
	askAboutMessages(pi);
}

/** pi runs the handlers of an event in the order in which they are added here. */
function register(pi: ExtensionAPI, manifest: Manifest, tools: Tools): void {
	watchOpening(manifest.markerTag);
	registerCommands(pi, manifest);
	pi.on("session_start", (_event, ctx) => link.attempt(() => startSession({ pi, ctx, manifest, tools })));
	overrideFileAtStart(pi);
	askAboutPrompt(pi, tools);
	forwardEvents(pi, manifest, tools);
	// By now every extension has registered its commands.
	pi.on("resources_discover", () => link.attempt(reportResources));
	pi.on("session_shutdown", () => {
		// There may be no frame for the last keys.
		link.attempt(reportDraft);
		setSession(undefined);
	});
}

function startSession(session: Session): void {
	setSession(session);
	session.tools.offer(offeredTools, session.ctx.cwd);
	keepToolOrder(session);
	if (session.ctx.mode === "tui") openScreen(session);
	reportStart(session);
	limitOpening();
	deferred.splice(0).forEach(receive);
}

const handlersAtAnyTime: Handlers = {
	claimKeys,
	terminal: changeTerminal,
	slots: (slots) => setSlots(slots, currentSession),
	progress: ({ callId, partial }) => currentSession?.tools.onUpdate.get(callId)?.(partial),
	tools: (tools) => {
		offeredTools = tools;
		currentSession?.tools.offer(tools, currentSession.ctx.cwd);
	},
	wants: (wants) => {
		if (wants.realCursor !== !!checker.wants.realCursor) setRealCursor(wants.realCursor);
		checker.wants = wants;
	},
};

const handlersInSession = (session: Session): Handlers => ({
	invoke: (call) => void invoke(call, session),
	edit: (request) => void takeInput({ order: String(request) }),
	notify: ({ text, level }) => {
		session.ctx.ui.notify(text, level);
		drawSoon(session.tui);
	},
});

function receive([name, body]: Received): void {
	const handler = handlersAtAnyTime[name] ?? (currentSession && handlersInSession(currentSession)[name]);
	if (handler) handler(body);
	else deferred.push([name, body]);
}

function detach(reason: string | undefined): void {
	const session = currentSession;
	setSession(undefined);
	closeWarning = reason ? `wishcraft: ${reason}` : session && STOPPED;
	try {
		if (session) showCloseWarning(session.ctx);
		setSlots([], session);
	} catch {
		// The rows stay blank until pi next reloads.
	}
}

function showCloseWarning(ctx: ExtensionContext): void {
	if (!closeWarning) return;
	if (ctx.mode === "tui") ctx.ui.notify(closeWarning, "warning");
	else process.stderr.write(`${closeWarning}
`);
	closeWarning = undefined;
}
