import type { Link } from "./link.ts";
import type { Guest, Notice, Wants } from "./generated.ts";

export const UNCHECKED = "wishcraft's guardrails could not check this. If it goes on, the user must start pi again; WISHCRAFT=0 runs it without them";

/** This process's way to the guardrails; src/pi/gate.rs documents their gates. */
export class Checker {
	readonly link: Link;
	wants: Partial<Wants> = {};
	coreTools: string[] = [];
	/** Settles once requests can be answered. */
	ready: Promise<unknown> | undefined;
	notify: (notice: Notice) => void = ({ text }) => void process.stderr.write(`wishcraft: ${text}\n`);

	constructor(link: Link) {
		this.link = link;
	}

	/** Resolves to undefined if there is no answer. */
	async pass<T>(gate: string, body: object, { guest, signal, subject }: { guest?: Guest; signal?: AbortSignal; subject?: object } = {}): Promise<T | undefined> {
		try {
			if (this.ready) await this.ready;
			const answer = await this.link.ask("gate", { request: { [gate]: body }, guest }, signal, subject);
			for (const notice of answer?.notices ?? []) this.notify(notice);
			return answer?.value as T | undefined;
		} catch {
			return undefined;
		}
	}
}
