// Reads and writes pi's editor. pi's own calls would expand or drop every paste marker, and move the cursor.

import type { Component } from "@earendil-works/pi-tui";
import type { Draft } from "./generated.ts";

/** pi's editor, or an extension's replacement for it, which may lack the private fields. */
export interface Editor extends Component {
	getText(): string;
	setText(text: string): void;
	getExpandedText?(): string;
	isShowingAutocomplete?(): boolean;
	pastes?: Map<number, string>;
	pasteCounter?: number;
	state?: { lines: string[]; cursorLine: number; cursorCol: number };
}

export function readDraft(editor: Editor | undefined): Draft {
	const { lines = [], cursorLine = 0, cursorCol = 0 } = editor?.state ?? {};
	const expanded = editor?.pastes ? undefined : editor?.getExpandedText?.();
	return {
		text: expanded ?? editor?.getText() ?? "",
		pastes: Object.fromEntries(editor?.pastes ?? []),
		tail: [...lines.slice(cursorLine).join("\n").slice(cursorCol)].length,
	};
}

export function writeDraft(editor: Editor, { text, pastes, tail }: Draft): void {
	const expand = (marker: string, id: string): string => pastes[id] ?? marker;
	editor.setText(editor.pastes ? text : text.replace(/\[paste #(\d+)[^\]]*\]/g, expand));
	if (!editor.pastes || !editor.state) return;
	for (const [id, paste] of Object.entries(pastes)) editor.pastes.set(Number(id), paste);
	editor.pasteCounter = Math.max(0, ...editor.pastes.keys());
	if (tail === 0) return;
	const linesBefore = [...editor.getText()].slice(0, -tail).join("").split("\n");
	Object.assign(editor.state, { cursorLine: linesBefore.length - 1, cursorCol: linesBefore.at(-1)?.length });
}
