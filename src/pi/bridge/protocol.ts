// The messages, as src/pi/protocol.rs documents them.

import type { AgentToolResult } from "@earendil-works/pi-coding-agent";
import type { KeyId } from "@earendil-works/pi-tui";

export const PROTOCOL = 6;

export interface Manifest {
	markerTag: string;
	commands: { name: string; description: string }[];
	events: { name: string; fields: string[]; delivery: "now" | "batched" | "awaited" }[];
	entryFields: string[];
	coreTools: string[];
	tools: Tool[];
}

export interface Tool {
	name: string;
	description: string;
	parameters: Json;
	promptSnippet?: string;
	promptGuidelines: string[];
	exposure: "direct" | "model-only";
	executionMode?: "sequential";
	/** While it is offered, the model is shown no tool but these. */
	onlyDeclared?: string[];
	/** The keys whose texts head a call in the transcript. */
	titleKeys: string[];
	/** It stands in for `edit`, which has these names for its keys. */
	editKeys?: Record<string, string>;
}

export interface Slot {
	id: number;
	place: "aboveEditor" | "belowEditor" | "footer";
	rows: number;
}

/** A key of the editor that wishcraft sees first, while the draft starts with `prefix`. */
export interface Claim {
	prefix: string;
	key: KeyId | "submit" | "tabbedPaste";
}

/** What is done only while some feature wants it. */
export interface Wants {
	/** Suggestions, while the line before the cursor holds this. */
	suggest?: string;
	compact?: boolean;
	attached?: boolean;
	realCursor?: boolean;
	spawn?: boolean;
	sortedTools?: boolean;
	/** What holds for the agents that other extensions start in child processes. */
	children?: { env: Record<string, string>; isSandboxed: boolean; unconfined: string[]; agents: string[]; multiplexers: string[] };
	overlay?: Overlay | null;
}

export interface Overlay {
	file: string;
	reader: string;
	text: string | null;
}

export interface Calls {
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
	tools: Tool[];
	progress: { callId: string; partial: AgentToolResult<unknown> };
	wants: Wants;
	invoke: { id: number; name: string; args: unknown[] };
}

export type Handlers = { [Name in keyof Calls]?: (params: Calls[Name]) => void };
export type Call = { [Name in keyof Calls]: [Name, Calls[Name]] }[keyof Calls];
export type Json = Record<string, unknown>;

/** Copies the dotted `fields` of `source`. A field written `path:n` keeps `n` characters. */
export function pick(source: object, fields: string[]): Json {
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

export function messageOf(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}
