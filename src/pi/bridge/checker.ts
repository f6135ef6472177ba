import type { Socket } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import type { Gate, Guest, Manifest, Notice, Wants } from "./generated.ts";
import { link } from "./link.ts";
import { type GateBodies, type GateValue, PROTOCOL } from "./protocol.ts";

export const UNCHECKED =
	"wishcraft's guardrails could not check this. If it goes on, the user must start pi again; " +
	"WISHCRAFT=0 runs it without them";

/** This process's way to the guardrails; src/pi/gate.rs documents their gates. */
class Checker {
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
	async pass<Name extends keyof GateBodies>(
		gate: Name,
		body: GateBodies[Name],
		{ guest, signal, subject }: { guest?: Guest; signal?: AbortSignal; subject?: object },
	): Promise<GateValue<Name> | undefined> {
		try {
			await this.manifest;
			const request = { [gate]: body } as unknown as Gate;
			const answer = await link.ask("gate", { request, guest }, signal, subject);
			for (const notice of answer?.notices ?? []) this.notify(notice);
			return (answer as { value?: GateValue<Name> } | undefined)?.value ?? undefined;
		} catch {
			return undefined;
		}
	}
}

export const checker = new Checker();
