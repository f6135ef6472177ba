// Masks secrets in all that goes to a provider: runs, summaries, and other extensions' requests.

import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { lazyStream } from "@earendil-works/pi-ai";
import { checker, UNCHECKED } from "./checker.ts";
import type { MaskedText, RequestText } from "./generated.ts";
import { link } from "./link.ts";

type Stream = ModelRuntime["streamSimple"];
type Context = Parameters<Stream>[1];
type Message = Context["messages"][number];
type Kind = "message" | "result";

function withTexts(content: Message["content"], change: (text: string) => string): unknown {
	if (typeof content === "string") return change(content);
	const hasText = (block: object): block is { text: string } => "text" in block && typeof block.text === "string";
	return content?.map((block) => (hasText(block) ? { ...block, text: change(block.text) } : block));
}

/** A copy of `message` in which `change` has had each text that the model did not write. */
function withChanges(message: Message, change: (text: string, kind: Kind) => string): Message {
	if (message.role === "assistant") return message;
	const each = (text: string): string => change(text, message.role === "toolResult" ? "result" : "message");
	const changed = { ...message, content: withTexts(message.content, each) } as Message;
	if (changed.role === "system" && changed.sections) {
		const sections = Object.entries(changed.sections).map(([name, text]) => [name, text && each(text)]);
		changed.sections = Object.fromEntries(sections);
	}
	return changed;
}

/** What the model wrote in `message`, each part with a key: a text is its own, and a call's is its id. */
function modelsOwnParts(message: Message): [key: string, value: unknown][] {
	if (message.role !== "assistant" || !Array.isArray(message.content)) return [];
	return message.content.flatMap((block): [string, unknown][] => {
		if (block.type === "toolCall") return [[block.id, block.arguments]];
		return block.type === "text" ? [[block.text, block.text]] : [];
	});
}

/** A text is masked once, so that what was sent stays as it was, and the provider's cache holds. */
const maskedTexts = new Map<string, MaskedText>();
/** The model's texts and the ids of its calls that wishcraft has been told of. */
const notedParts = new Set<string>();
let maskExplanation = "";

export function forgetRequests(): void {
	maskedTexts.clear();
	notedParts.clear();
}

export function maskRequests(runtime: ModelRuntime): void {
	for (const name of ["stream", "streamSimple"] as const) {
		const stream = runtime[name] as Stream;
		(runtime[name] as Stream) = function (this: ModelRuntime, model, context, options) {
			const start = async (): Promise<ReturnType<Stream>> =>
				stream.call(this, model, await maskContext(context, options?.signal), options);
			return lazyStream(model, start, undefined, options?.signal);
		};
	}
}

async function maskContext(context: Context, signal: AbortSignal | undefined): Promise<Context> {
	await maskNewTexts(context, signal);
	let isExplained = false;
	const change = (text: string): string => {
		const known = maskedTexts.get(text);
		if (!known?.hasMask || isExplained) return known?.text ?? text;
		isExplained = true;
		return `${known.text ?? text}\n\n${maskExplanation}`;
	};
	const systemPrompt = context.systemPrompt && change(context.systemPrompt);
	return { ...context, systemPrompt, messages: context.messages.map((message) => withChanges(message, change)) };
}

async function maskNewTexts({ systemPrompt, messages }: Context, signal: AbortSignal | undefined): Promise<void> {
	const fresh = new Map<string, RequestText>();
	const add = (text: string, kind: Kind): string => {
		if (!maskedTexts.has(text)) fresh.set(text, { kind, value: text });
		return text;
	};
	if (systemPrompt) add(systemPrompt, "message");
	for (const message of messages) {
		withChanges(message, add);
		for (const [key, value] of modelsOwnParts(message)) {
			if (key && !notedParts.has(key) && !fresh.has(key)) fresh.set(key, { kind: "own", value });
		}
	}
	if (fresh.size === 0) return;
	const answer = await checker.pass("request", { texts: [...fresh.values()] }, { signal });
	// Once wishcraft has gone, tools are refused and their results withheld, but the conversation goes on.
	if (!answer && !link.isOpen) return;
	if (!answer) throw new Error(signal?.aborted ? "Request was aborted" : `The request was not sent: ${UNCHECKED}.`);
	maskExplanation = answer.explanation;
	for (const [index, [key, { kind }]] of [...fresh].entries()) {
		const known = answer.texts[index];
		if (kind === "own") notedParts.add(key);
		else if (known) maskedTexts.set(key, known);
	}
}
