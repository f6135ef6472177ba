import type { Socket } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import type { Guest, Manifest, Notice, Wants } from "./generated.ts";
import { link } from "./link.ts";
import { PROTOCOL } from "./protocol.ts";

export const UNCHECKED =
	"wishcraft's guardrails could not check this. If it goes on, the user must start pi again; " +
	"WISHCRAFT=0 runs it without them";

/** This process's way to the guardrails; src/pi/gate.rs documents their gates. */
export class Checker {
	readonly link = link;
	/** Undefined if wishcraft has refused this pi, or has gone. */
	manifest: Promise<Manifest | undefined> | undefined;
	wants: Partial<Wants> = {};
	coreTools: string[] = [];
	notify: (notice: Notice) => void = ({ text }) => void process.stderr.write(`wishcraft: ${text}\n`);

	connect(socket: Socket): void {
		link.open(socket);
		const hello = { protocol: PROTOCOL, piVersion: agent.VERSION, packageDir: agent.getPackageDir() };
		this.manifest = link.ask("hello", hello).then((manifest) => {
			this.coreTools = manifest?.coreTools ?? [];
			return manifest;
		});
	}

	/** Resolves to undefined if there is no answer. */
	async pass<T>(gate: string, body: object, { guest, signal, subject }: { guest?: Guest; signal?: AbortSignal; subject?: object } = {}): Promise<T | undefined> {
		try {
			await this.manifest;
			const answer = await link.ask("gate", { request: { [gate]: body }, guest }, signal, subject);
			for (const notice of answer?.notices ?? []) this.notify(notice);
			return answer?.value as T | undefined;
		} catch {
			return undefined;
		}
	}
}

export const checker = new Checker();
