import type { Readable } from "node:stream";
import type { BashOperations } from "@earendil-works/pi-coding-agent";

const LARGEST_CHUNK = 1 << 20;
const LARGEST_BACKLOG = 16 << 20;
/** Once a command has exited, pi destroys a pipe that has been silent for 100 ms. */
const HEARTBEAT_MS = 25;
/** After this long without output, the command may be waiting for someone to read its unfinished line. */
const PAUSE_MS = 150;

/** Sends a piece of output to be masked. `isHolding` says that some of it has not come back yet. */
export type Mask = (text: string, end: "more" | "pause" | "last") => Promise<{ text: string; isHolding: boolean } | undefined>;

/** `local`, with its output masked before pi sees any of it. */
export function withMaskedOutput(local: BashOperations, mask: Mask): BashOperations {
	const exec: BashOperations["exec"] = async (command, cwd, options) => {
		const [backlog, paused] = [[] as string[], new Set<Readable>()];
		const decoders = new Map<unknown, InstanceType<typeof TextDecoder>>();
		let [size, isHolding, isOver] = [0, false, false];
		let [pumping, heartbeat, silence] = [] as [Promise<void>?, NodeJS.Timeout?, NodeJS.Timeout?];
		const send = async (text: string, end: Parameters<Mask>[1]): Promise<void> => {
			const shown = await mask(text, end);
			isHolding = !!shown?.isHolding;
			if (shown?.text) options.onData(Buffer.from(shown.text));
		};
		const pump = async (isPause = false): Promise<void> => {
			if (isPause) await send("", "pause");
			const hasNews = backlog.length > 0;
			while (backlog.length > 0) {
				let text = "";
				while (backlog.length > 0 && text.length < LARGEST_CHUNK) text += backlog.shift();
				size -= text.length;
				await send(text, "more");
				clearInterval(heartbeat);
				for (const pipe of paused) pipe.resume();
				paused.clear();
			}
			pumping = undefined;
			if (hasNews && isHolding && !isOver) silence = setTimeout(() => void (pumping ??= pump(true)), PAUSE_MS);
		};
		// pi makes this the listener of each pipe, which is how a flood can be slowed.
		function onData(this: Readable | undefined, data: Buffer): void {
			if (data.length === 0) return;
			clearTimeout(silence);
			if (!decoders.has(this)) decoders.set(this, new TextDecoder("utf-8", { ignoreBOM: true }));
			const text = decoders.get(this)?.decode(data, { stream: true }) ?? "";
			backlog.push(text);
			size += text.length;
			if (size > LARGEST_BACKLOG && this?.pause) {
				if (paused.size === 0) heartbeat = setInterval(() => paused.forEach((pipe) => pipe.emit("data", Buffer.alloc(0))), HEARTBEAT_MS);
				paused.add(this.pause());
			}
			pumping ??= pump();
		}
		try {
			return await local.exec(command, cwd, { ...options, onData });
		} finally {
			isOver = true;
			clearTimeout(silence);
			await pumping;
			const rest = [...decoders.values()].map((decoder) => decoder.decode()).join("");
			if (rest || isHolding) await send(rest, "last");
		}
	};
	return { exec };
}
