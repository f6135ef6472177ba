import { resolve as resolvePath } from "node:path";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext, ReadonlyFooterDataProvider, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { TUI } from "@earendil-works/pi-tui";
import type { Link } from "./link.ts";
import { recordedTools } from "./order.ts";
import type { Manifest } from "./generated.ts";
import { type Json, pick } from "./protocol.ts";

const RECOUNT_MS = 10_000;

/** One session of pi, from `session_start` to `session_shutdown`. Reports whatever has changed. */
export class Session {
	readonly ctx: ExtensionContext;
	tui: TUI | undefined;
	readonly pi: ExtensionAPI;
	/** Gets the context of each of our commands, which is the only kind that can switch sessions. */
	onCommand: (ctx: ExtensionCommandContext) => void = () => {};
	private command: Promise<ExtensionCommandContext> | undefined;
	private readonly link: Link;
	private readonly manifest: Manifest;
	private readonly reported = new Map<string, unknown>();
	private readonly seenEntries = new Set<string>();
	private recountUntil = 0;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, link: Link, manifest: Manifest) {
		this.pi = pi;
		this.ctx = ctx;
		this.link = link;
		this.manifest = manifest;
	}

	/** Has pi run one of our commands, with an argument that makes it do nothing. */
	commandContext(): Promise<ExtensionCommandContext> {
		const { commands, markerTag } = this.manifest;
		return (this.command ??= new Promise((resolve) => {
			this.onCommand = resolve;
			const ours = this.pi.getCommands().find(({ description }) => description === commands[0]?.description);
			this.pi.sendUserMessage(`/${ours?.name} ${markerTag}`, { expandPromptTemplates: true });
		}));
	}

	private hasChanged(name: string, value: unknown): boolean {
		if (this.reported.has(name) && this.reported.get(name) === value) return false;
		this.reported.set(name, value);
		return true;
	}

	/** Runs on each of pi's frames, so anything costly waits for a cheap sign that it has changed. */
	reportFacts(footerData: ReadonlyFooterDataProvider | undefined, withResources = false): void {
		const { ctx, pi } = this;
		const { model, sessionManager: manager } = ctx;
		const facts: Json = {
			thinking: pi.getThinkingLevel(),
			activeTools: pi.getActiveTools(),
			isIdle: ctx.isIdle(),
			hasPendingMessages: ctx.hasPendingMessages(),
			tuiMode: this.tui?.mode,
			providerCount: footerData?.getAvailableProviderCount(),
			statuses: Object.fromEntries(footerData?.getExtensionStatuses() ?? []),
		};
		if ([this.hasChanged("leaf", manager.getLeafId()), this.hasChanged("model object", model)].includes(true)) {
			Object.assign(facts, {
				cwd: ctx.cwd,
				isTrusted: ctx.isProjectTrusted(),
				sessionId: manager.getSessionId(),
				sessionFile: manager.getSessionFile() && resolvePath(manager.getSessionFile() ?? ""),
				sessionDir: manager.getSessionDir() && resolvePath(manager.getSessionDir()),
				sessionName: manager.getSessionName(),
				context: ctx.getContextUsage(),
				model: model && {
					...pick(model, ["id", "name", "provider", "api", "reasoning", "input", "thinkingLevelMap"]),
					isSubscription: ctx.modelRegistry.isUsingOAuth(model),
				},
			});
		}
		if (this.tui && this.hasChanged("theme colors", ctx.ui.theme.colors)) {
			const { appearance, colors } = ctx.ui.theme;
			facts.theme = {
				isLight: appearance === "light",
				hasTrueColor: ctx.ui.theme.getColorMode() === "truecolor",
				colors: Object.fromEntries(Object.entries(colors).map(([name, color]) => [name, toolkit.colorToHex(color)])),
			};
		}
		if (this.hasChanged("has extensions", true)) {
			const owners = [...pi.getCommands().filter(({ source }) => source === "extension"), ...pi.getAllTools()];
			facts.inheritedTools = [...recordedTools(manager.getBranch())];
			facts.extensions = [...new Set(owners.map(({ sourceInfo }) => sourceInfo.path))];
		}
		// Skills that extensions contribute arrive after `resources_discover`, with no event of their own.
		if (withResources) this.recountUntil = Date.now() + RECOUNT_MS;
		if (withResources || (Date.now() < this.recountUntil && this.hasChanged("command count", pi.getCommands().length))) {
			const bindings = Object.entries(toolkit.getKeybindings().getResolvedBindings());
			facts.keys = Object.fromEntries(bindings.map(([action, keys]) => [action, [keys ?? []].flat()]));
			facts.toolOwners = Object.fromEntries(pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo.path]));
			facts.commands = pi.getCommands().map(({ name, description, source, sourceInfo }) => ({
				name,
				description,
				kind: source,
				source: sourceInfo.source,
				path: sourceInfo.path,
			}));
		}
		const changed = Object.entries(facts).filter(([name, value]) => this.hasChanged(name, JSON.stringify(value)));
		if (changed.length > 0) this.link.send("facts", Object.fromEntries(changed.map(([name, value]) => [name, value ?? null])));
	}

	reportEntries(): void {
		const manager = this.ctx.sessionManager;
		const isFirst = this.hasChanged("entries", true);
		const fresh: SessionEntry[] = isFirst ? manager.getEntries().toReversed() : [];
		let entry = isFirst ? undefined : manager.getLeafEntry();
		while (entry && !this.seenEntries.has(entry.id)) {
			fresh.push(entry);
			entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined;
		}
		for (const { id } of fresh) this.seenEntries.add(id);
		const outcomes = fresh.filter((each) => ["usage", "exitCode"].some((key) => key in (each.type === "message" ? each.message : each)));
		if (isFirst || outcomes.length > 0) this.link.send("entries", outcomes.toReversed().map((each) => pick(each, this.manifest.entryFields)));
	}
}
