import { resolve as resolvePath } from "node:path";
import type * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { Facts, Manifest, PiTheme } from "./generated.ts";
import type { Link } from "./link.ts";
import { type Changes, pick } from "./protocol.ts";
import { recordedTools } from "./tool_order.ts";
import type { Tools } from "./tools.ts";

/** Skills that extensions contribute arrive after `resources_discover`, with no event of their own. */
const RECOUNT_MS = 10_000;

/** One session of pi, from `session_start` to `session_shutdown`. Reports whatever has changed. */
export class Session {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	readonly manifest: Manifest;
	readonly tools: Tools;
	tui: toolkit.TUI | undefined;
	footerData: agent.ReadonlyFooterDataProvider | undefined;
	onCommandContext: (ctx: ExtensionCommandContext) => void = () => {};
	private command: Promise<ExtensionCommandContext> | undefined;
	private readonly link: Link;
	private readonly lastValues = new Map<string, unknown>();
	private readonly seenEntries = new Set<string>();
	private recountUntil = 0;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, link: Link, manifest: Manifest, tools: Tools) {
		this.pi = pi;
		this.ctx = ctx;
		this.link = link;
		this.manifest = manifest;
		this.tools = tools;
	}

	/** Only a command's context can switch sessions. To get one, has pi run a command that does nothing. */
	commandContext(): Promise<ExtensionCommandContext> {
		const { commands, markerTag } = this.manifest;
		return (this.command ??= new Promise((resolve) => {
			this.onCommandContext = resolve;
			const ours = this.pi.getCommands().find(({ description }) => description === commands[0]?.description);
			this.pi.sendUserMessage(`/${ours?.name} ${markerTag}`, { expandPromptTemplates: true });
		}));
	}

	report(): void {
		this.reportFacts();
		this.reportEntries();
	}

	/** Runs on each of pi's frames, so anything costly waits for a cheap sign that it has changed. */
	reportFacts(): void {
		const { ctx, pi, tui, footerData } = this;
		const hasNewLeaf = this.hasChanged("leaf", ctx.sessionManager.getLeafId());
		const hasNewModel = this.hasChanged("model object", ctx.model);
		const hasNewTheme = tui && this.hasChanged("theme colors", ctx.ui.theme.colors);
		this.sendChanged({
			thinking: pi.getThinkingLevel(),
			activeTools: pi.getActiveTools(),
			isIdle: ctx.isIdle(),
			hasPendingMessages: ctx.hasPendingMessages(),
			tuiMode: tui?.mode,
			providerCount: footerData?.getAvailableProviderCount(),
			statuses: Object.fromEntries(footerData?.getExtensionStatuses() ?? []),
			...((hasNewLeaf || hasNewModel) && conversationFacts(ctx)),
			...(hasNewTheme && { theme: describeTheme(ctx.ui.theme) }),
			...(this.hasChanged("first facts", true) && startingFacts(pi, ctx)),
		});
		if (Date.now() >= this.recountUntil) return;
		const commands = pi.getCommands();
		if (this.hasChanged("command count", commands.length)) this.sendChanged(resourceFacts(pi, ctx, commands));
	}

	reportResources(): void {
		this.recountUntil = Date.now() + RECOUNT_MS;
		this.lastValues.delete("command count");
		this.reportFacts();
	}

	reportEntries(): void {
		const isFirst = this.hasChanged("first entries", true);
		const fresh = isFirst ? this.ctx.sessionManager.getEntries() : this.unseenEntries();
		for (const { id } of fresh) this.seenEntries.add(id);
		const outcomes = fresh.filter(hasOutcome).map((entry) => pick(entry, this.manifest.entryFields));
		if (isFirst || outcomes.length > 0) this.link.send("entries", outcomes);
	}

	private unseenEntries(): agent.SessionEntry[] {
		const manager = this.ctx.sessionManager;
		const unseen = [];
		let entry = manager.getLeafEntry();
		while (entry && !this.seenEntries.has(entry.id)) {
			unseen.push(entry);
			entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined;
		}
		return unseen.toReversed();
	}

	private sendChanged(facts: Changes<Facts>): void {
		const changed = Object.entries(facts).filter(([name, value]) => this.hasChanged(name, JSON.stringify(value)));
		if (changed.length === 0) return;
		this.link.send("facts", Object.fromEntries(changed.map(([name, value]) => [name, value ?? null])));
	}

	private hasChanged(name: string, value: unknown): boolean {
		if (this.lastValues.has(name) && this.lastValues.get(name) === value) return false;
		this.lastValues.set(name, value);
		return true;
	}
}

function hasOutcome(entry: agent.SessionEntry): boolean {
	const content = entry.type === "message" ? entry.message : entry;
	return "usage" in content || "exitCode" in content;
}

function conversationFacts(ctx: ExtensionContext): Changes<Facts> {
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

function startingFacts(pi: ExtensionAPI, ctx: ExtensionContext): Changes<Facts> {
	const owned = [...pi.getCommands().filter(({ source }) => source === "extension"), ...pi.getAllTools()];
	return {
		inheritedTools: [...recordedTools(ctx.sessionManager.getBranch())],
		extensions: [...new Set(owned.map(({ sourceInfo }) => sourceInfo.path))],
	};
}

function resourceFacts(pi: ExtensionAPI, ctx: ExtensionContext, commands: agent.SlashCommandInfo[]): Changes<Facts> {
	const bindings = ctx.hasUI ? Object.entries(toolkit.getKeybindings().getResolvedBindings()) : [];
	return {
		keys: Object.fromEntries(bindings.map(([action, keys]) => [action, [keys ?? []].flat()])),
		toolOwners: Object.fromEntries(pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo.path])),
		commands: commands.map(({ name, description, source: kind, sourceInfo: { source, path } }) => {
			return { name, description, kind, source, path };
		}),
	};
}
