import * as agent from "@earendil-works/pi-coding-agent";
import type { ExtensionContext, ReadonlyFooterDataProvider } from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { Component, TUI } from "@earendil-works/pi-tui";
import type { SlotLayout as Slot } from "./generated.ts";

/** Blank rows in pi's own layout, marked at both ends so that wishcraft can paint them. */
export class Slots {
	footerData: ReadonlyFooterDataProvider | undefined;
	private wanted: Slot[] = [];
	private mounted: Slot[] = [];
	private hasFooter = false;
	private readonly tag: string;

	constructor(tag: string) {
		this.tag = tag;
	}

	want(slots: Slot[]): void {
		this.wanted = slots;
	}

	mount(ctx: ExtensionContext, tui: TUI): void {
		for (const { id } of this.mounted) ctx.ui.setWidget(`wishcraft.${id}`, undefined);
		this.mounted = this.wanted;
		for (const slot of this.wanted) {
			if (slot.place === "footer") continue;
			const component = this.component(() => [slot]);
			ctx.ui.setWidget(`wishcraft.${slot.id}`, () => component, { placement: slot.place });
		}
		if (this.hasFooter && this.footer().length === 0) ctx.ui.setFooter(undefined);
		this.claimFooter(ctx, tui);
		tui.requestRender();
	}

	/** Takes the place of pi's stock footer, but never of another extension's. */
	claimFooter(ctx: ExtensionContext, tui: TUI): void {
		if (this.hasFooter || this.footer().length === 0) return;
		const isStock = (child: Component): boolean =>
			child instanceof toolkit.Container && child.children[0] instanceof agent.FooterComponent;
		if (!tui.children.some(isStock)) return;
		ctx.ui.setFooter((_tui, _theme, footerData) => {
			this.footerData = footerData;
			this.hasFooter = true;
			return { ...this.component(() => this.footer()), dispose: () => void (this.hasFooter = false) };
		});
	}

	private footer(): Slot[] {
		return this.wanted.filter((slot) => slot.place === "footer");
	}

	private component(slots: () => Slot[]): Component {
		const line = (id: number, row: number, width: number): string =>
			`\x1b]${this.tag};${id};${row};${width}\x07${" ".repeat(width)}\x1b]${this.tag}\x07`;
		return {
			render: (width) => slots().flatMap(({ id, rows }) => Array.from({ length: rows }, (_, row) => line(id, row, width))),
			invalidate: () => {},
		};
	}
}
