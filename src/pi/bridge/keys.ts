import * as toolkit from "@earendil-works/pi-tui";
import type { TUI } from "@earendil-works/pi-tui";
import { type Editor, readDraft, writeDraft } from "./draft.ts";
import type { Claim, EditCause } from "./generated.ts";
import type { Link } from "./link.ts";
import type { Json } from "./protocol.ts";
import type { Session } from "./session.ts";

const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";

/**
 * Holds keys back while wishcraft looks at the draft and perhaps changes it. So an action always sees
 * what was typed before it, and nothing that was typed after.
 */
export class KeyQueue {
	claims: Claim[] = [];
	private readonly link: Link;
	private session: Session | undefined;
	/** The editor that has the focus, or else the one behind the dialog that has it. */
	private editor: Editor | undefined;
	/** Keys, and the numbers of wishcraft's requests for the draft. */
	private readonly held: (string | number)[] = [];
	private isHolding = false;
	private isReplaying = false;
	private reported = { state: {}, pastes: {} };

	constructor(link: Link) {
		this.link = link;
	}

	open(session: Session): void {
		this.session = session;
		const requestPrefix = `\x1b_${session.manifest.markerTag};`;
		session.ctx.ui.onTerminalInput((data) => {
			const input = data.startsWith(requestPrefix) ? parseInt(data.slice(requestPrefix.length)) : data;
			return { consume: !this.isReplaying && !!this.link.attempt(() => this.take(input)) };
		});
	}

	/** Returns false if pi is to handle this input as usual. */
	take(input: string | number): boolean {
		const editor = this.focusedEditor();
		if (this.isHolding) this.held.push(input);
		else if (typeof input === "number") this.offerDraft({ request: input });
		else if (!editor || toolkit.isKeyRelease(input)) return false;
		else return input.startsWith(PASTE_START) ? this.takePaste(input, editor) : this.takeKey(input, editor);
		return true;
	}

	/** pi has no event for a change in the editor, but it draws after each one. */
	reportDraft(): void {
		const focused = this.focusedEditor();
		if (!this.editor) return;
		const { text, pastes, tail } = readDraft(this.editor);
		const state = { text, tail, isEditing: !!focused && !focused.isShowingAutocomplete?.() };
		const hasNewPastes = !hasSameFields(pastes, this.reported.pastes);
		if (!hasNewPastes && hasSameFields(state, this.reported.state)) return;
		this.reported = { state, pastes };
		this.link.send("draft", { ...state, pastes: hasNewPastes ? pastes : undefined });
	}

	private focusedEditor(): Editor | undefined {
		const focused = (this.session?.tui as toolkit.TuiMainScreen | undefined)?.getFocusedComponent();
		return focused && "getText" in focused && "setText" in focused ? (this.editor = focused as Editor) : undefined;
	}

	private takePaste(paste: string, editor: Editor): boolean {
		if (paste.includes("\t") && this.claims.some(({ key }) => key === "tabbedPaste")) {
			this.offerDraft({ tabbedPaste: paste.slice(PASTE_START.length, -PASTE_END.length) }, paste);
			return true;
		}
		if (!editor.pastes?.size) return false;
		this.replay(paste);
		this.offerDraft("pasted");
		return true;
	}

	private takeKey(key: string, editor: Editor): boolean {
		const claim = this.claims.find((each) => isClaimed(each, key, editor));
		if (claim) this.offerDraft({ key: claim.key }, key);
		else if (this.runsOurCommand(key)) this.deliver(key);
		else return false;
		return true;
	}

	/** `key` goes on to pi unless wishcraft replies with a draft. */
	private offerDraft(cause: EditCause, key?: string): void {
		const reply = this.link.ask("edit", { cause, draft: readDraft(this.editor) });
		this.isHolding = true;
		void reply.then((changed) => {
			this.isHolding = false;
			const editor = this.focusedEditor() ?? this.editor;
			if (changed && editor) this.link.attempt(() => writeDraft(editor, changed));
			else if (key !== undefined) this.deliver(key);
			this.release();
		});
	}

	/** Even if wishcraft has gone meanwhile, every held key reaches pi. */
	private release(): void {
		drawSoon(this.session?.tui);
		for (const input of this.held.splice(0)) if (!this.take(input)) this.replay(String(input));
	}

	private runsOurCommand(key: string): boolean {
		const typed = isSubmit(key) && /^\s*\/(\S+)/.exec(this.editor?.getText() ?? "")?.[1];
		return !!typed && !!this.session?.manifest.commands.some(({ name }) => name === typed);
	}

	/** Gives pi a key. If it runs a command of wishcraft's, the keys behind it may be for what that opens. */
	private deliver(key: string): void {
		this.isHolding = this.runsOurCommand(key);
		// By then pi has called the command's handler.
		if (this.isHolding) setImmediate(() => void this.offerHeldKeys());
		this.replay(key);
	}

	private async offerHeldKeys(): Promise<void> {
		const request = this.held.findIndex((input) => typeof input === "number");
		const keys = this.held.splice(0, request < 0 ? this.held.length : request) as string[];
		const left = keys.length > 0 ? await this.link.ask("typedAhead", { keys }) : undefined;
		this.held.unshift(...(left ?? keys));
		this.isHolding = false;
		this.release();
	}

	private replay(data: string): void {
		const tui = this.session?.tui as unknown as { handleTerminalInput(data: string): void };
		this.isReplaying = true;
		try {
			tui.handleTerminalInput(data);
		} finally {
			this.isReplaying = false;
		}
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
