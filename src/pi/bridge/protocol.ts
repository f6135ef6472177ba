// Types for sending and receiving the messages that generated.ts declares.

import type { Answer, FromBridge, Gate, ToBridge, Version } from "./generated.ts";

export const PROTOCOL: Version = 8;

/** The id of a message whose reply is a `T`. */
export type RequestId<T> = number & { reply: T };
/** A field that has lost its value is null or undefined. */
export type Changes<T> = { [Name in keyof T]?: T[Name] | null };
/** What a function of pi's may return, if Rust expects a `T`. */
export type Returns<T> = Nullable<T> | Promise<Nullable<T>>;
type Nullable<T> = null extends T ? T | void : T;

/** From a union of `{ name: body }` to one table of bodies by name. */
type ByName<Message> = { [Each in Message as keyof Each]: Each[keyof Each] };
export type Outgoing = ByName<FromBridge>;
export type Incoming = ByName<ToBridge>;
export type Handlers = { [Name in keyof Incoming]?: (body: Incoming[Name]) => void };
export type Reply<Name extends keyof Outgoing> = Outgoing[Name] extends { id: RequestId<infer T> } ? T : never;
export type GateBodies = ByName<Gate>;
export type GateValue<Name> = NonNullable<Extract<Answer, { gate: Name; value: unknown }>["value"]>;

export type Json = Record<string, unknown>;

/** Copies the dotted `fields` of `source`. A field written `path:n` keeps `n` characters. */
export function pick<T extends object>(source: T, fields: string[]): T {
	const picked: Json = {};
	for (const field of fields) {
		const [path = "", limit] = field.split(":");
		const keys = path.split(".");
		const value = valueAt(source, keys);
		if (value === undefined || (limit && typeof value !== "string")) continue;
		const last = keys.pop() ?? "";
		const parent = keys.reduce((into, key) => (into[key] ??= {}) as Json, picked);
		parent[last] = limit ? String(value).slice(0, Number(limit)) : value;
	}
	return picked as T;
}

export function valueAt(source: object, keys: string[]): unknown {
	return keys.reduce<unknown>((parent, key) => (parent as Json | undefined)?.[key], source);
}

export function messageOf(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}
