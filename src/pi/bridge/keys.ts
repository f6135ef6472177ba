// Holds keys back while wishcraft looks at the draft and perhaps changes it. So an action always sees what
// was typed before it, and nothing that was typed after.

import * as toolkit from "@earendil-works/pi-tui";
import type { TUI } from "@earendil-works/pi-tui";
import { type Editor, readDraft, writeDraft } from "./draft.ts";
import type { Claim, EditCause } from "./generated.ts";
import { link } from "./link.ts";
import type { Json } from "./protocol.ts";
import type { Session } from "./session.ts";
import { cue } from "./terminal.ts";

const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";

/** A key, or one of the orders that src/pi/protocol.rs describes. */
type Input = string | { order: string };

let claims: Claim[] = [];
/** The latest, even if it has ended. */
let keySession: Session | undefined;
/** The editor that has the focus, or else the one behind the dialog that has it. */
let lastEditor: Editor | undefined;
const heldInput: Input[] = [];
let isHolding = false;
let isReplaying = false;
let reportedDraft = { state: {}, pastes: {} };

export function claimKeys(wanted: Claim[]): void {
	claims = wanted;
}

export function watchKeys(session: Session): void {
	keySession = session;
	const orderPrefix = `\x1b_${session.manifest.markerTag};`;
	session.ctx.ui.onTerminalInput((data) => {
		const input = data.startsWith(orderPrefix) ? { order: data.slice(orderPrefix.length, -2) } : data;
		return { consume: !isReplaying && !!link.attempt(() => takeInput(input)) };
	});
}

/** Returns false if pi is to handle this input as usual. */
export function takeInput(input: Input): boolean {
	const editor = focusedEditor();
	if (isHolding) heldInput.push(input);
	else if (typeof input !== "string") obey(input.order, editor);
	else if (!editor || toolkit.isKeyRelease(input)) return false;
	else return input.startsWith(PASTE_START) ? takePaste(input, editor) : takeKey(input, editor);
	return true;
}

function obey(order: string, editor: Editor | undefined): void {
	if (order === "submit") {
		if (editor && !takeKey("\r", editor)) replayKey("\r");
	} else if (order === "draw") {
		keySession?.tui?.renderNow();
		cue("drawn");
	} else {
		offerDraft({ request: Number(order) });
	}
}

/** pi has no event for a change in the editor, but it draws after each one. */
export function reportDraft(): void {
	const focused = focusedEditor();
	if (!lastEditor) return;
	const { text, pastes, tail } = readDraft(lastEditor);
	const state = { text, tail, isEditing: !!focused && !focused.isShowingAutocomplete?.() };
	const hasNewPastes = !hasSameFields(pastes, reportedDraft.pastes);
	if (!hasNewPastes && hasSameFields(state, reportedDraft.state)) return;
	reportedDraft = { state, pastes };
	link.send("draft", { ...state, pastes: hasNewPastes ? pastes : undefined });
}

function focusedEditor(): Editor | undefined {
	const focused = (keySession?.tui as toolkit.TuiMainScreen | undefined)?.getFocusedComponent();
	return focused && "getText" in focused && "setText" in focused ? (lastEditor = focused as Editor) : undefined;
}

function takePaste(paste: string, editor: Editor): boolean {
	if (paste.includes("\t") && claims.some(({ key }) => key === "tabbedPaste")) {
		offerDraft({ tabbedPaste: paste.slice(PASTE_START.length, -PASTE_END.length) }, paste);
		return true;
	}
	if (!editor.pastes?.size) return false;
	replayKey(paste);
	offerDraft("pasted");
	return true;
}

function takeKey(key: string, editor: Editor): boolean {
	const claim = claims.find((each) => isClaimed(each, key, editor));
	if (claim) offerDraft({ key: claim.key }, key);
	else if (runsOurCommand(key)) deliverKey(key);
	else return false;
	return true;
}

/** `key` goes on to pi unless wishcraft replies with a draft. */
function offerDraft(cause: EditCause, key?: string): void {
	const reply = link.ask("edit", { cause, draft: readDraft(lastEditor) });
	isHolding = true;
	void reply.then((changed) => {
		isHolding = false;
		const editor = focusedEditor() ?? lastEditor;
		if (changed && editor) link.attempt(() => writeDraft(editor, changed));
		else if (key !== undefined) deliverKey(key);
		releaseKeys();
	});
}

/** Even if wishcraft has gone meanwhile, every held key reaches pi. */
function releaseKeys(): void {
	drawSoon(keySession?.tui);
	for (const input of heldInput.splice(0)) if (!takeInput(input)) replayKey(String(input));
}

function runsOurCommand(key: string): boolean {
	const typed = isSubmit(key) && /^\s*\/(\S+)/.exec(lastEditor?.getText() ?? "")?.[1];
	return !!typed && !!keySession?.manifest.commands.some(({ name }) => name === typed);
}

/** Gives pi a key. If it runs a command of wishcraft's, the keys behind it may be for what that opens. */
function deliverKey(key: string): void {
	isHolding = runsOurCommand(key);
	// By then pi has called the command's handler.
	if (isHolding) setImmediate(() => void offerHeldKeys());
	replayKey(key);
}

async function offerHeldKeys(): Promise<void> {
	const order = heldInput.findIndex((input) => typeof input !== "string");
	const keys = heldInput.splice(0, order < 0 ? heldInput.length : order) as string[];
	const left = keys.length > 0 ? await link.ask("typedAhead", { keys }) : undefined;
	heldInput.unshift(...(left ?? keys));
	isHolding = false;
	releaseKeys();
}

function replayKey(data: string): void {
	const tui = keySession?.tui as unknown as { handleTerminalInput(data: string): void };
	isReplaying = true;
	try {
		tui.handleTerminalInput(data);
	} finally {
		isReplaying = false;
	}
}

function hasSameFields(a: Json, b: Json): boolean {
	return Object.keys({ ...a, ...b }).every((key) => a[key] === b[key]);
}

function isSubmit(input: string): boolean {
	const keys = toolkit.getKeybindings();
	// ctrl+j passes for Enter in a terminal without key codes.
	return keys.matches(input, "tui.input.submit") && !keys.matches(input, "tui.input.newLine");
}

function isClaimed({ prefix, key }: Claim, input: string, editor: Editor): boolean {
	if (key === "tabbedPaste") return false;
	const isKey = key === "submit" ? isSubmit(input) : toolkit.matchesKey(input, key);
	const isFollowUp = key === "submit" && toolkit.getKeybindings().matches(input, "app.message.followUp");
	// An open list of suggestions takes every key but the one for a follow-up.
	const isFree = isFollowUp || (isKey && !editor.isShowingAutocomplete?.());
	return isFree && editor.getText().trimStart().startsWith(prefix);
}

/** The reply to a key comes just after the frame for that key, and pi's next would be 16 ms away. */
export function drawSoon(tui: TUI | undefined): void {
	tui?.requestRender();
	(tui as { requestImmediateRender?(): void } | undefined)?.requestImmediateRender?.();
}
