// Commands and events of pi's that are passed on to wishcraft.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { checker } from "./checker.ts";
import { reportEntries, reportSession } from "./facts.ts";
import type { Manifest } from "./generated.ts";
import { link } from "./link.ts";
import { pick } from "./protocol.ts";
import { currentSession } from "./session.ts";
import type { Tools } from "./tools.ts";

export function registerCommands(pi: ExtensionAPI, { commands, markerTag }: Manifest): void {
	for (const { name, description } of commands) {
		pi.registerCommand(name, {
			description,
			handler: async (args, ctx) =>
				args === markerTag ? currentSession?.onCommandContext?.(ctx) : link.send("command", { name, args }),
			getArgumentCompletions: async (prefix) => (await link.ask("complete", { name, prefix })) ?? null,
		});
	}
}

export function forwardEvents(pi: ExtensionAPI, { events }: Manifest, tools: Tools): void {
	const on = pi.on.bind(pi) as (name: string, handler: (event: { parentToolCallId?: string }) => unknown) => void;
	for (const { name, fields, delivery } of events) {
		on(name, (original) => {
			if (tools.standingIn.has(original.parentToolCallId ?? "")) return undefined;
			const event = { type: name, ...pick(original, fields) };
			if (delivery === "batched") return link.sendEvent(event, true);
			// A session's entries must come after the news that it has started.
			if (name !== "session_start") link.attempt(reportSession);
			if (delivery === "awaited") return link.ask("ask", { event });
			link.sendEvent(event, false);
			return link.attempt(reportEntries);
		});
	}
}

/** Lets wishcraft change the system prompt. Only the paths of context files cross the socket. */
export function askAboutPrompt(pi: ExtensionAPI, tools: Tools): void {
	pi.on("before_agent_start", async ({ systemPromptOptions: options }) => {
		const contextFiles = options.contextFiles.map(({ path }) => path);
		const changed = await link.ask("prompt", { options: { ...options, contextFiles } });
		link.attempt(() => tools.describeIn(options));
		if (!changed) return;
		const kept = options.contextFiles.filter(({ path }) => changed.contextFiles.includes(path));
		Object.assign(options, changed, { contextFiles: kept });
	});
}

/** Lets wishcraft write a compaction's summary, and add to a prompt that has images. */
export function askAboutMessages(pi: ExtensionAPI): void {
	pi.on("session_before_compact", async (event) => {
		const compaction = checker.wants.compact && (await link.ask("compact", {}, event.signal, event));
		return compaction ? { compaction } : undefined;
	});
	pi.on("message_end", async ({ message }, ctx) => {
		if (!checker.wants.attached || message.role !== "user" || typeof message.content === "string") return undefined;
		const images = message.content.filter(({ type }) => type === "image");
		if (images.length === 0) return undefined;
		const texts = await link.ask("attached", { count: images.length }, ctx.signal, images);
		const added = texts?.map((text) => ({ type: "text" as const, text }));
		return added && { message: { ...message, content: [...message.content, ...added] } };
	});
}
