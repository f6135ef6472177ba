// What the bridge adds to pi's terminal interface.

import * as agent from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { AutocompleteProvider, Component } from "@earendil-works/pi-tui";
import { checker } from "./checker.ts";
import { reportSession } from "./facts.ts";
import type { SlotLayout } from "./generated.ts";
import { reportDraft, watchKeys } from "./keys.ts";
import { link } from "./link.ts";
import { currentSession, type Session } from "./session.ts";

let wantedSlots: SlotLayout[] = [];
let mountedSlots: SlotLayout[] = [];
let hasFooter = false;
/** pi gives it only to a footer. It stays valid in later sessions. */
export let footerData: agent.ReadonlyFooterDataProvider | undefined;

export function openScreen(session: Session): void {
	// pi has no event for a frame, and gives its TUI only to widgets. This one has no rows.
	const render = (): string[] => {
		if (currentSession === session) link.attempt(() => onFrame(session));
		return [];
	};
	const probe = (tui: toolkit.TUI): Component => {
		session.tui = tui;
		return { render, invalidate: () => {} };
	};
	session.ctx.ui.setWidget("wishcraft", probe, { placement: "belowEditor" });
	session.ctx.ui.addAutocompleteProvider(withSuggestions);
	if (checker.wants.realCursor) setRealCursor(true);
	setSlots(wantedSlots, session);
	watchKeys(session);
}

export function setRealCursor(isWanted: boolean): void {
	const { tui, pi } = currentSession ?? {};
	tui?.setShowHardwareCursor(isWanted || agent.SettingsManager.inMemory(pi?.getSettings()).getShowHardwareCursor());
}

export function setSlots(slots: SlotLayout[], session: Session | undefined): void {
	wantedSlots = slots;
	if (!session?.tui) return;
	const { ui } = session.ctx;
	for (const { id } of mountedSlots) ui.setWidget(`wishcraft.${id}`, undefined);
	mountedSlots = slots;
	for (const slot of slots) {
		if (slot.place === "footer") continue;
		ui.setWidget(`wishcraft.${slot.id}`, () => blankRows(session, () => [slot]), { placement: slot.place });
	}
	if (hasFooter && footerSlots().length === 0) ui.setFooter(undefined);
	claimFooter(session);
	session.tui.requestRender();
}

function onFrame(session: Session): void {
	reportSession();
	reportDraft();
	// wishcraft must know of a draft before it sees the frame that shows it.
	link.flushIfDue();
	// pi's layout must not change while it is being drawn.
	queueMicrotask(() => {
		if (currentSession === session) link.attempt(() => claimFooter(session));
		// pi goes back to its own setting after a reload.
		if (checker.wants.realCursor) setRealCursor(true);
	});
}

/** Takes the place of pi's stock footer, but never of another extension's. */
function claimFooter(session: Session): void {
	if (hasFooter || footerSlots().length === 0 || !session.tui?.children.some(isStockFooter)) return;
	session.ctx.ui.setFooter((_tui, _theme, data) => {
		footerData = data;
		hasFooter = true;
		return { ...blankRows(session, () => footerSlots()), dispose: () => void (hasFooter = false) };
	});
}

function footerSlots(): SlotLayout[] {
	return wantedSlots.filter((slot) => slot.place === "footer");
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
function withSuggestions(inner: AutocompleteProvider): AutocompleteProvider {
	return {
		triggerCharacters: inner.triggerCharacters,
		getSuggestions: async (lines, line, column, options) => {
			const text = lines[line]?.slice(0, column) ?? "";
			const { suggest } = checker.wants;
			const ours = suggest && text.includes(suggest) && (await link.ask("suggest", { text }, options.signal));
			if (ours) return ours.items.length > 0 ? ours : null;
			return options.signal.aborted ? null : inner.getSuggestions(lines, line, column, options);
		},
		applyCompletion: (lines, line, column, item, prefix) => {
			const { suggest } = checker.wants;
			if (suggest && prefix.startsWith(suggest)) link.send("picked", item.value);
			return inner.applyCompletion(lines, line, column, item, prefix);
		},
		shouldTriggerFileCompletion: (...at) => inner.shouldTriggerFileCompletion?.(...at) ?? true,
	};
}
