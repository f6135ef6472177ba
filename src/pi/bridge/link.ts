import type { Socket } from "node:net";
import type { Incoming, Outgoing, Reply } from "./protocol.ts";

const BATCH_MS = 250;

/** Half of a surrogate pair is not text to any other language. */
function wellFormed(json: string): string {
	return json.includes("\\ud") ? json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "\ufffd" : found)) : json;
}

/** The socket. It never keeps pi alive, except while an answer is due. */
export class Link {
	isOpen = true;
	onMessage: (name: keyof Incoming, body: never) => void = () => {};
	onClose: () => void = () => {};
	/** What each open request is about, for `invoke` to refer to. */
	private readonly held: Record<number, unknown> = {};
	private readonly socket: Socket;
	private readonly waiting = new Map<number, (value: unknown) => void>();
	private nextId = 0;
	private unsent = "";
	private isBatching = false;
	private timer: NodeJS.Timeout | undefined;

	constructor(socket: Socket) {
		let partial = "";
		this.socket = socket.setEncoding("utf8");
		this.socket.on("data", (data: string) => {
			const lines = data.split("\n");
			lines[0] = partial + lines[0];
			partial = lines.pop() ?? "";
			for (const line of lines) this.onMessage(...(Object.entries(JSON.parse(line))[0] as [keyof Incoming, never]));
		});
		this.socket.on("error", () => {});
		this.socket.on("close", () => {
			this.isOpen = false;
			for (const id of this.waiting.keys()) this.settle(id, undefined);
			this.onClose();
		});
	}

	send<Name extends keyof Outgoing>(name: Name, body: Outgoing[Name], batch = false): void {
		if (!this.isOpen) return;
		this.unsent += `${JSON.stringify({ [name]: body })}\n`;
		// The first of a stream goes at once, because it is the one that is news.
		if (batch && this.isBatching) this.timer ??= setTimeout(() => this.flush(), BATCH_MS).unref();
		else this.flush();
		if (name === "event") this.isBatching = batch;
	}

	/** Resolves to undefined if wishcraft is gone, or on `signal`. */
	ask<Name extends keyof Outgoing>(name: Name, body: Omit<Outgoing[Name], "id">, signal?: AbortSignal, subject?: object): Promise<Reply<Name> | undefined> {
		if (!this.isOpen || signal?.aborted) return Promise.resolve(undefined);
		const id = this.nextId++;
		this.held[id] = subject;
		this.send(name, { id, ...body } as Outgoing[Name]);
		this.socket.ref();
		const giveUp = (): void => this.settle(id, undefined);
		signal?.addEventListener("abort", giveUp);
		return new Promise<Reply<Name> | undefined>((resolve) => this.waiting.set(id, resolve as (value: unknown) => void)).finally(() => signal?.removeEventListener("abort", giveUp));
	}

	settle(id: number, value: unknown): void {
		this.waiting.get(id)?.(value ?? undefined);
		this.waiting.delete(id);
		delete this.held[id];
		if (this.waiting.size === 0) this.socket.unref();
	}

	subjectOf(id: number): unknown {
		return this.held[id];
	}

	close(): void {
		this.isOpen = false;
		this.socket.end().unref();
	}

	private flush(): void {
		clearTimeout(this.timer);
		this.timer = undefined;
		this.socket.write(wellFormed(this.unsent));
		this.unsent = "";
	}
}
