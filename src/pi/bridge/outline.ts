// The shape of the conversation, without the bulk of its content.

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { EntryOutline, Outline, Position } from "./generated.ts";

const PROMPT_START = 200;

export function promptOf(entry: SessionEntry | undefined): string | null {
	if (entry?.type !== "message" || entry.message.role !== "user") return null;
	const { content } = entry.message;
	return typeof content === "string" ? content : content.map((block) => (block.type === "text" ? block.text : "")).join("");
}

function outlineEntry(entry: SessionEntry): EntryOutline {
	const { id, parentId, timestamp } = entry;
	// A cut may fall inside a surrogate pair.
	return { id, parentId, timestamp, prompt: promptOf(entry)?.slice(0, PROMPT_START).replace(/[\ud800-\udbff]$/, "") ?? null };
}

export function outlineOf({ sessionManager }: ExtensionContext): Outline {
	return { leaf: sessionManager.getLeafId(), entries: sessionManager.getEntries().map(outlineEntry) };
}

export function positionOf({ sessionManager }: ExtensionContext): Position | null {
	const leaf = sessionManager.getLeafEntry();
	let prompt = leaf;
	while (prompt && promptOf(prompt) === null) prompt = prompt.parentId ? sessionManager.getEntry(prompt.parentId) : undefined;
	return leaf ? { leaf: outlineEntry(leaf), prompt: prompt ? outlineEntry(prompt) : null } : null;
}
