import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { Component, TUI } from "@earendil-works/pi-tui";
import type { Link } from "./link.ts";
import type { Claim, Draft, EditCause, Manifest } from "./generated.ts";
import type { Json } from "./protocol.ts";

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

/**
 * pi's editor, lent to wishcraft. While wishcraft looks at the draft and perhaps changes it, later keys
 * wait here, so an action always sees what was typed before it and nothing that was typed after.
 */
export class Desk {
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
	private readonly commands: string[];
	private readonly guard: (action: () => void) => void;

	constructor(link: Link, { markerTag, commands }: Manifest, guard: (action: () => void) => void) {
		this.link = link;
		this.guard = guard;
		this.request = `\x1b_${markerTag};`;
		this.commands = commands.map(({ name }) => `/${name}`);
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
			if (claim) this.lend({ key: claim.key }, input);
			else if (this.runsCommand(input)) this.pass(input);
			else return false;
		}
		return true;
	}

	/** `key` goes on to pi unless wishcraft answers with a draft. */
	private lend(cause: EditCause, key?: string): void {
		const { editor } = this.find();
		const answer = this.link.ask("edit", { cause, draft: editor ? read(editor) : { text: "", pastes: {}, tail: 0 } });
		this.isLent = true;
		void answer.then((changed) => {
			this.isLent = false;
			if (changed && editor) this.guard(() => write(this.find().editor ?? editor, changed));
			else if (key !== undefined) this.pass(key);
			this.resume();
		});
	}

	/** Even if wishcraft has gone meanwhile, every key that waited reaches pi. */
	private resume(): void {
		drawSoon(this.tui);
		for (const input of this.waiting.splice(0)) if (!this.take(input)) this.replay(String(input));
	}

	private runsCommand(key: string): boolean {
		return isSubmit(key) && this.commands.includes(/^\s*(\/\S+)/.exec(this.editor?.getText() ?? "")?.[1] ?? "");
	}

	/** Gives pi a key. If it runs a command of wishcraft's, the keys behind it may be for what that opens. */
	private pass(key: string): void {
		this.isLent = this.runsCommand(key);
		// By then pi has called the command's handler.
		if (this.isLent) setImmediate(() => void this.offerWaitingKeys());
		this.replay(key);
	}

	private async offerWaitingKeys(): Promise<void> {
		const request = this.waiting.findIndex((input) => typeof input === "number");
		const keys = this.waiting.splice(0, request < 0 ? this.waiting.length : request) as string[];
		const left = keys.length > 0 ? await this.link.ask("typedAhead", { keys }) : undefined;
		this.waiting.unshift(...(left ?? keys));
		this.isLent = false;
		this.resume();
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

function isSubmit(input: string): boolean {
	const keys = toolkit.getKeybindings();
	// ctrl+j passes for Enter in a terminal without key codes.
	return keys.matches(input, "tui.input.submit") && !keys.matches(input, "tui.input.newLine");
}

/** The answer to a key comes just after the frame for that key, and pi's next would be 16 ms away. */
export function drawSoon(tui: TUI | undefined): void {
	tui?.requestRender();
	(tui as { requestImmediateRender?(): void } | undefined)?.requestImmediateRender?.();
}

function isClaimed({ prefix, key }: Claim, input: string, editor: Editor): boolean {
	if (key === "tabbedPaste") return false;
	const isKey = key === "submit" ? isSubmit(input) : toolkit.matchesKey(input, key);
	// An open list of suggestions takes every key but the one for a follow-up.
	const matches = (isKey && !editor.isShowingAutocomplete?.()) || (key === "submit" && toolkit.getKeybindings().matches(input, "app.message.followUp"));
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
