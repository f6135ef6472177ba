import type { Socket } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import { type Incoming, messageOf, type Outgoing, type Reply } from "./protocol.ts";

const BATCH_MS = 250;

export type Received = [name: keyof Incoming, body: never];

/** Replaces each half of a surrogate pair that stands alone, which Rust would not accept as text. */
function wellFormed(json: string): string {
	if (!json.includes("\\ud")) return json;
	return json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "\ufffd" : found));
}

/** The socket. It keeps pi alive only while a reply is due. */
class Link {
	isOpen = false;
	onMessage: (message: Received) => void = () => {};
	onClose: (reason: string | undefined) => void = () => {};
	private socket!: Socket;
	private readonly requests = new Map<number, { resolve(reply: never): void; subject?: object }>();
	private nextId = 0;
	private unsent = "";
	/** Whether `unsent` holds more than batched events. */
	private isDue = false;
	private isBatching = false;
	private timer: NodeJS.Timeout | undefined;

	open(socket: Socket): void {
		let partial = "";
		this.isOpen = true;
		this.socket = socket.setEncoding("utf8").on("error", () => {});
		socket.on("close", () => this.close());
		socket.on("data", (data: string) => {
			const lines = data.split("\n");
			lines[0] = partial + lines[0];
			partial = lines.pop() ?? "";
			for (const line of lines) this.receive(JSON.parse(line));
		});
	}

	/** Messages that are sent together share one write, and so wake wishcraft once. */
	send<Name extends keyof Outgoing>(name: Name, body: Outgoing[Name]): void {
		this.unsent += `${JSON.stringify({ [name]: body })}\n`;
		this.isDue = true;
		queueMicrotask(() => this.flushIfDue());
	}

	/** The first of a series of batched events goes at once, and the rest wait for a timer. */
	sendEvent(event: Outgoing["event"], isBatched: boolean): void {
		if (isBatched && this.isBatching) {
			this.unsent += `${JSON.stringify({ event })}\n`;
			this.timer ??= setTimeout(() => this.flush(), BATCH_MS).unref();
		} else {
			this.send("event", event);
		}
		this.isBatching = isBatched;
	}

	flushIfDue(): void {
		if (this.isDue) this.flush();
	}

	private flush(): void {
		clearTimeout(this.timer);
		if (this.unsent && this.isOpen) this.socket.write(wellFormed(this.unsent));
		this.timer = undefined;
		this.unsent = "";
		this.isDue = false;
	}

	/** Resolves to undefined on a null reply, on `signal`, or if wishcraft is gone. Calls can name `subject`. */
	ask<Name extends keyof Outgoing>(
		name: Name,
		body: Omit<Outgoing[Name], "id">,
		signal?: AbortSignal,
		subject?: object,
	): Promise<Reply<Name> | undefined> {
		if (!this.isOpen || signal?.aborted) return Promise.resolve(undefined);
		const id = this.nextId++;
		this.send(name, { id, ...body } as Outgoing[Name]);
		this.socket.ref();
		const abandon = (): void => this.settle(id, undefined);
		signal?.addEventListener("abort", abandon);
		const reply = new Promise<Reply<Name> | undefined>((resolve) => this.requests.set(id, { resolve, subject }));
		return reply.finally(() => signal?.removeEventListener("abort", abandon));
	}

	subjectOf<T>(id: number): T {
		if (!this.requests.has(id)) throw new Error("it was stopped");
		return this.requests.get(id)?.subject as T;
	}

	/** Runs `action` while the link is open. If it throws, the bridge gives up and pi goes on. */
	attempt<T>(action: () => T): T | undefined {
		try {
			return this.isOpen ? action() : undefined;
		} catch (error) {
			const cause = messageOf(error);
			this.send("broken", { cause });
			const advice = "Tool calls are refused; start with WISHCRAFT=0 for bare pi";
			this.close(`cannot work with pi ${agent.VERSION} (${cause}). ${advice}`);
			return undefined;
		}
	}

	close(reason?: string): void {
		if (!this.isOpen) return;
		this.flush();
		this.isOpen = false;
		this.socket.end().unref();
		for (const id of this.requests.keys()) this.settle(id, undefined);
		this.onClose(reason);
	}

	private receive(message: Partial<Incoming>): void {
		if (message.reply) this.settle(message.reply.id, message.reply.value ?? undefined);
		else if (message.refuse) this.close(message.refuse.reason);
		else this.attempt(() => this.onMessage(Object.entries(message)[0] as Received));
	}

	private settle(id: number, reply: unknown): void {
		this.requests.get(id)?.resolve(reply as never);
		this.requests.delete(id);
		if (this.requests.size === 0) this.socket.unref();
	}
}

export const link = new Link();
