// Reports whatever has changed in the session.

import { resolve as resolvePath } from "node:path";
import type * as agent from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { Facts, PiTheme } from "./generated.ts";
import { link } from "./link.ts";
import { type Changes, pick } from "./protocol.ts";
import { footerData } from "./screen.ts";
import { currentSession, type Session } from "./session.ts";
import { recordedTools } from "./tool_order.ts";

/** Skills that extensions contribute arrive after `resources_discover`, with no event of their own. */
const RECOUNT_MS = 10_000;

const lastValues = new Map<string, unknown>();
const seenEntries = new Set<string>();
let recountUntil = 0;

export function reportStart(session: Session): void {
	lastValues.clear();
	seenEntries.clear();
	recountUntil = 0;
	sendChanged({ ...changingFacts(session), ...startingFacts(session) });
}

export function reportResources(): void {
	recountUntil = Date.now() + RECOUNT_MS;
	lastValues.delete("command count");
	reportSession();
}

export function reportSession(): void {
	if (!currentSession) return;
	sendChanged({ ...changingFacts(currentSession), ...resourceFacts(currentSession) });
	reportEntries();
}

export function reportEntries(): void {
	if (!currentSession) return;
	const { ctx, manifest } = currentSession;
	const isFirst = hasChanged("first entries", true);
	const fresh = isFirst ? ctx.sessionManager.getEntries() : unseenEntries(currentSession);
	for (const { id } of fresh) seenEntries.add(id);
	const outcomes = fresh.filter(hasOutcome).map((entry) => pick(entry, manifest.entryFields));
	if (isFirst || outcomes.length > 0) link.send("entries", outcomes);
}

function unseenEntries({ ctx: { sessionManager } }: Session): agent.SessionEntry[] {
	const unseen = [];
	let entry = sessionManager.getLeafEntry();
	while (entry && !seenEntries.has(entry.id)) {
		unseen.push(entry);
		entry = entry.parentId ? sessionManager.getEntry(entry.parentId) : undefined;
	}
	return unseen.toReversed();
}

function sendChanged(facts: Changes<Facts>): void {
	const changed = Object.entries(facts).filter(([name, value]) => hasChanged(name, JSON.stringify(value)));
	if (changed.length > 0) link.send("facts", Object.fromEntries(changed.map(([name, value]) => [name, value ?? null])));
}

function hasChanged(name: string, value: unknown): boolean {
	if (lastValues.has(name) && lastValues.get(name) === value) return false;
	lastValues.set(name, value);
	return true;
}

/** Runs on each of pi's frames, so anything costly waits for a cheap sign that it has changed. */
function changingFacts(session: Session): Changes<Facts> {
	const { ctx, pi, tui } = session;
	const hasNewLeaf = hasChanged("leaf", ctx.sessionManager.getLeafId());
	const hasNewModel = hasChanged("model object", ctx.model);
	const hasNewTheme = tui && hasChanged("theme colors", ctx.ui.theme.colors);
	return {
		thinking: pi.getThinkingLevel(),
		activeTools: pi.getActiveTools(),
		isIdle: ctx.isIdle(),
		hasPendingMessages: ctx.hasPendingMessages(),
		tuiMode: tui?.mode,
		providerCount: footerData?.getAvailableProviderCount(),
		statuses: Object.fromEntries(footerData?.getExtensionStatuses() ?? []),
		...((hasNewLeaf || hasNewModel) && conversationFacts(session)),
		...(hasNewTheme && { theme: describeTheme(ctx.ui.theme) }),
	};
}

function hasOutcome(entry: agent.SessionEntry): boolean {
	const content = entry.type === "message" ? entry.message : entry;
	return "usage" in content || "exitCode" in content;
}

function conversationFacts({ ctx }: Session): Changes<Facts> {
	const { model, sessionManager: manager } = ctx;
	const [file, folder] = [manager.getSessionFile(), manager.getSessionDir()];
	const fields = ["id", "name", "provider", "api", "reasoning", "input", "thinkingLevelMap"];
	return {
		cwd: ctx.cwd,
		isTrusted: ctx.isProjectTrusted(),
		sessionId: manager.getSessionId(),
		sessionFile: file && resolvePath(file),
		sessionDir: folder && resolvePath(folder),
		sessionName: manager.getSessionName(),
		context: ctx.getContextUsage(),
		model: model && { ...pick(model, fields), isSubscription: ctx.modelRegistry.isUsingOAuth(model) },
	};
}

function describeTheme(theme: agent.Theme): PiTheme {
	const colors = Object.entries(theme.colors).map(([name, color]) => [name, toolkit.colorToHex(color)]);
	const hasTrueColor = theme.getColorMode() === "truecolor";
	return { isLight: theme.appearance === "light", hasTrueColor, colors: Object.fromEntries(colors) };
}

function startingFacts({ pi, ctx }: Session): Changes<Facts> {
	const owned = [...pi.getCommands().filter(({ source }) => source === "extension"), ...pi.getAllTools()];
	return {
		inheritedTools: [...recordedTools(ctx.sessionManager.getBranch())],
		extensions: [...new Set(owned.map(({ sourceInfo }) => sourceInfo.path))],
	};
}

function resourceFacts({ pi, ctx }: Session): Changes<Facts> {
	const commands = Date.now() < recountUntil && pi.getCommands();
	if (!commands || !hasChanged("command count", commands.length)) return {};
	const bindings = ctx.hasUI ? Object.entries(toolkit.getKeybindings().getResolvedBindings()) : [];
	return {
		keys: Object.fromEntries(bindings.map(([action, keys]) => [action, [keys ?? []].flat()])),
		toolOwners: Object.fromEntries(pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo.path])),
		commands: commands.map(({ name, description, source: kind, sourceInfo: { source, path } }) => {
			return { name, description, kind, source, path };
		}),
	};
}
