import type { Link } from "./link.ts";
import type { Calls, Wants } from "./protocol.ts";

export const UNCHECKED = "wishcraft's guardrails could not check this. If it goes on, the user must start pi again; WISHCRAFT=0 runs it without them";

/** An agent that another extension has started. */
export interface Guest {
	id: number;
	cwd: string;
}

/** This process's way to the guardrails; src/pi/gate.rs documents their gates. */
export class Checker {
	readonly link: Link;
	wants: Wants = {};
	coreTools: string[] = [];
	/** Settles once requests can be answered. */
	ready: Promise<unknown> | undefined;
	notify: (notice: Calls["notify"]) => void = ({ text }) => void process.stderr.write(`wishcraft: ${text}\n`);

	constructor(link: Link) {
		this.link = link;
	}

	/** Resolves to undefined if there is no answer. */
	async pass<T>(gate: string, body: object, { guest, signal, subject }: { guest?: Guest; signal?: AbortSignal; subject?: object } = {}): Promise<T | undefined> {
		try {
			if (this.ready) await this.ready;
			const answer = (await this.link.ask("gate", { request: { [gate]: body }, guest }, signal, subject)) as { value: T; notices: Calls["notify"][] } | null | undefined;
			for (const notice of answer?.notices ?? []) this.notify(notice);
			return answer?.value;
		} catch {
			return undefined;
		}
	}
}
