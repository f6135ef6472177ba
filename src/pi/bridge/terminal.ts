// Tells wishcraft when pi's interface opens, and starts that interface again for another terminal, or after
// another program.

import { spawn as spawnProcess } from "node:child_process";
import * as agent from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import { checker } from "./checker.ts";
import type { Redraw } from "./generated.ts";
import { reportDraft } from "./keys.ts";
import { link } from "./link.ts";
import type { Incoming } from "./protocol.ts";

/** Another extension's `session_start` may take long, or wait for the user, who must then see pi. */
const SLOW_START_MS = 200;

/** The private parts of pi's `InteractiveMode`. */
interface Mode {
	ui: toolkit.TUI & { stopped?: boolean; restoreRenderState?: toolkit.TuiMainScreen["restoreRenderState"] };
	sessionManager: agent.SessionManager;
	themeController?: { applyFromSettings?(): void; queryTerminalColors?(): void };
	ensurePngTranscoder?(): void;
}

let interactiveMode: Mode | undefined;
let cueTag: string | undefined;
let isOpening = false;

/** Marks this place in pi's output; src/term/output/marker.rs has the words. */
export function cue(word: string): void {
	link.flushIfDue();
	if (link.isOpen) process.stdout.write(`\x1b]${cueTag};${word}\x07`);
}

/** pi has no event for the start of its interface, nor for the end of its start-up. */
export function watchOpening(markerTag: string): void {
	if (cueTag) return;
	cueTag = markerTag;
	const { prototype } = agent.InteractiveMode;
	const { init } = prototype;
	prototype.init = async function () {
		prototype.init = init;
		interactiveMode = this as unknown as Mode;
		if (checker.wants.firstSwitch) await offerFirstSwitch(interactiveMode);
		isOpening = true;
		cue(interactiveMode.ui.mode);
		await init.call(this).finally(finishOpening);
	};
}

async function offerFirstSwitch({ sessionManager }: Mode): Promise<void> {
	const event = { type: "session_before_switch", targetSessionFile: sessionManager.getSessionFile() };
	if (await link.ask("ask", { event })) process.exit(0);
}

export function limitOpening(): void {
	if (isOpening) setTimeout(finishOpening, SLOW_START_MS).unref();
}

function finishOpening(): void {
	if (!isOpening) return;
	isOpening = false;
	link.attempt(reportDraft);
	cue("ready");
}

export function changeTerminal({ env, redraw }: Incoming["terminal"]): void {
	for (const [name, value] of Object.entries(env)) {
		if (typeof value === "string") process.env[name] = value;
		else delete process.env[name];
	}
	const isOther = Object.keys(env).length > 0;
	const mode = interactiveMode;
	if (mode && redraw && !mode.ui.stopped) restartInterface(mode, redraw, isOther);
	else if (isOther) detectTerminal(mode);
	if (redraw) cue("drawn");
}

export function runInTerminal(tui: toolkit.TUI | undefined, program: string, args: string[]): Promise<number | null> {
	if (!tui) throw new Error("there is no terminal");
	tui.stop({ preserveScreen: tui.mode !== "regular" });
	return new Promise<number | null>((resolve, reject) => {
		spawnProcess(program, args, { stdio: "inherit" }).on("error", reject).on("close", resolve);
	}).finally(() => {
		tui.start();
		tui.requestRender(true);
	});
}

/** pi then repeats its keyboard handshake, and draws links and images for the terminal that it has now. */
function restartInterface(mode: Mode, redraw: Redraw, isOther: boolean): void {
	const { ui } = mode;
	const hasProgress = "progressInterval" in ui.terminal && !!ui.terminal.progressInterval;
	cue("restarting");
	ui.stop({ preserveScreen: true });
	if (isOther) detectTerminal(mode);
	// Node would learn the new size only from a signal, after this frame.
	(process.stdout as unknown as Record<string, (() => void) | undefined>)["_refreshSize"]?.();
	ui.start();
	if (hasProgress) ui.terminal.setProgress(true);
	const appends = redraw === "append" && !!ui.restoreRenderState;
	const rows = { cursorRow: 0, hardwareCursorRow: 0, maxLinesRendered: 0, previousViewportTop: 0 };
	if (appends) ui.restoreRenderState?.({ previousLines: [], previousWidth: 0, previousHeight: 0, ...rows });
	ui.renderNow(!appends);
	mode.themeController?.queryTerminalColors?.();
}

/** Laying a long conversation out again is slow, so that is done only if the terminal's abilities differ. */
function detectTerminal(mode: Mode | undefined): void {
	const before = toolkit.getCapabilities();
	toolkit.resetCapabilitiesCache();
	const { images, hyperlinks, trueColor } = toolkit.getCapabilities();
	if (trueColor !== before.trueColor) queueMicrotask(() => mode?.themeController?.applyFromSettings?.());
	if (images === before.images && hyperlinks === before.hyperlinks) return;
	mode?.ensurePngTranscoder?.();
	mode?.ui.invalidate();
}
