import * as agent from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { AutocompleteProvider, Component } from "@earendil-works/pi-tui";
import type { Checker } from "./checker.ts";
import type { SlotLayout } from "./generated.ts";
import type { Bridge } from "./index.ts";
import { KeyQueue } from "./keys.ts";
import type { Session } from "./session.ts";

/** What the bridge adds to pi's terminal interface. */
export class Screen {
	readonly keys: KeyQueue;
	private readonly bridge: Bridge;
	private slots: SlotLayout[] = [];
	private mounted: SlotLayout[] = [];
	private hasFooter = false;
	/** pi gives it only to a footer. It stays valid in later sessions. */
	private footerData: Session["footerData"];

	constructor(bridge: Bridge) {
		this.bridge = bridge;
		this.keys = new KeyQueue(bridge.link);
	}

	open(session: Session): void {
		const { checker, link } = this.bridge;
		// pi has no event for a frame, and gives its TUI only to widgets. This one has no rows.
		const render = (): string[] => {
			if (this.bridge.session === session) link.attempt(() => this.onFrame(session));
			return [];
		};
		const probe = (tui: toolkit.TUI): Component => {
			session.tui = tui;
			return { render, invalidate: () => {} };
		};
		session.footerData = this.footerData;
		session.ctx.ui.setWidget("wishcraft", probe, { placement: "belowEditor" });
		session.ctx.ui.addAutocompleteProvider((inner) => withSuggestions(inner, checker));
		if (checker.wants.realCursor) this.setRealCursor(true);
		this.setSlots(this.slots, session);
		this.keys.open(session);
	}

	setRealCursor(isWanted: boolean): void {
		const { tui, pi } = this.bridge.session ?? {};
		tui?.setShowHardwareCursor(isWanted || agent.SettingsManager.inMemory(pi?.getSettings()).getShowHardwareCursor());
	}

	setSlots(slots: SlotLayout[], session: Session | undefined): void {
		this.slots = slots;
		if (!session?.tui) return;
		const { ui } = session.ctx;
		for (const { id } of this.mounted) ui.setWidget(`wishcraft.${id}`, undefined);
		this.mounted = slots;
		for (const slot of slots) {
			if (slot.place === "footer") continue;
			ui.setWidget(`wishcraft.${slot.id}`, () => blankRows(session, () => [slot]), { placement: slot.place });
		}
		if (this.hasFooter && this.footerSlots().length === 0) ui.setFooter(undefined);
		this.claimFooter(session);
		session.tui.requestRender();
	}

	private onFrame(session: Session): void {
		const { checker, link } = this.bridge;
		session.report();
		this.keys.reportDraft();
		// wishcraft must know of a draft before it sees the frame that shows it.
		link.flush();
		// pi's layout must not change while it is being drawn.
		queueMicrotask(() => {
			if (this.bridge.session === session) link.attempt(() => this.claimFooter(session));
			// pi goes back to its own setting after a reload.
			if (checker.wants.realCursor) this.setRealCursor(true);
		});
	}

	/** Takes the place of pi's stock footer, but never of another extension's. */
	private claimFooter(session: Session): void {
		if (this.hasFooter || this.footerSlots().length === 0 || !session.tui?.children.some(isStockFooter)) return;
		session.ctx.ui.setFooter((_tui, _theme, footerData) => {
			session.footerData = this.footerData = footerData;
			this.hasFooter = true;
			return { ...blankRows(session, () => this.footerSlots()), dispose: () => void (this.hasFooter = false) };
		});
	}

	private footerSlots(): SlotLayout[] {
		return this.slots.filter((slot) => slot.place === "footer");
	}
}

function isStockFooter(child: Component): boolean {
	return child instanceof toolkit.Container && child.children[0] instanceof agent.FooterComponent;
}

/** Blank rows in pi's own layout, marked at both ends so that wishcraft can paint them. */
function blankRows({ manifest: { markerTag } }: Session, slots: () => SlotLayout[]): Component {
	const render = ({ id, rows }: SlotLayout, width: number): string[] =>
		Array.from({ length: rows }, (_, row) => {
			return `\x1b]${markerTag};${id};${row};${width}\x07${" ".repeat(width)}\x1b]${markerTag}\x07`;
		});
	return { render: (width) => slots().flatMap((slot) => render(slot, width)), invalidate: () => {} };
}

/** `inner`, except where wishcraft has suggestions of its own. */
function withSuggestions(inner: AutocompleteProvider, checker: Checker): AutocompleteProvider {
	return {
		triggerCharacters: inner.triggerCharacters,
		getSuggestions: async (lines, line, column, options) => {
			const text = lines[line]?.slice(0, column) ?? "";
			const { suggest } = checker.wants;
			const ours = suggest && text.includes(suggest) && (await checker.link.ask("suggest", { text }, options.signal));
			if (ours) return ours.items.length > 0 ? ours : null;
			return options.signal.aborted ? null : inner.getSuggestions(lines, line, column, options);
		},
		applyCompletion: (lines, line, column, item, prefix) => {
			const { suggest } = checker.wants;
			if (suggest && prefix.startsWith(suggest)) checker.link.send("picked", item.value);
			return inner.applyCompletion(lines, line, column, item, prefix);
		},
		shouldTriggerFileCompletion: (...at) => inner.shouldTriggerFileCompletion?.(...at) ?? true,
	};
}
