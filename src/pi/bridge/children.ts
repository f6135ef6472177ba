// Has the child processes in which other extensions run agents load our guest extension.

import { ChildProcess } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { checker } from "./checker.ts";
import type { ChildRules } from "./generated.ts";
import { link } from "./link.ts";

const REQUIRED_EXTENSIONS = Symbol.for("pi-subagents.required-child-extensions.v1");

/** What Node passes to `ChildProcess.spawn`, which every way to start a child in the background ends in. */
interface Start {
	file: string;
	args: string[];
	envPairs?: string[];
	[key: symbol]: NodeJS.ProcessEnv;
}

/** Node passes the environment as pairs, and Bun as an object under a symbol. */
function bunEnvKey(start: Start): symbol | undefined {
	return Object.getOwnPropertySymbols(start).find(({ description }) => description === "bunEnv");
}

function environmentOf(start: Start): NodeJS.ProcessEnv {
	const key = bunEnvKey(start);
	return key ? (start[key] ?? {}) : Object.fromEntries((start.envPairs ?? []).map((pair) => pair.split(/=(.*)/s, 2)));
}

function addEnvironment(start: Start, more: Record<string, string>): void {
	const key = bunEnvKey(start);
	const all = { ...environmentOf(start), ...more };
	if (key) start[key] = all;
	else start.envPairs = Object.entries(all).map((pair) => pair.join("="));
}

function realOrSame(path: string | undefined): string | undefined {
	try {
		return path && realpathSync(path);
	} catch {
		return path;
	}
}

function isPiScript(arg: string): boolean {
	if (arg.startsWith("-")) return false;
	return realOrSame(arg) === realOrSame(process.argv[1]) || /pi-coding-agent\/dist\/(bundle\/)?cli\.js$/.test(arg);
}

/** Where pi's own arguments begin, if this starts pi. */
function piArguments({ file, args }: Start): number | undefined {
	if (file !== process.execPath && basename(file) !== "node") return basename(file) === "pi" ? 1 : undefined;
	// A standalone pi is its own executable, and has no script.
	if (!/^(node|bun)/.test(basename(file))) return 1;
	const script = args.findIndex((arg, index) => index > 0 && isPiScript(arg));
	return script < 0 ? undefined : script + 1;
}

/** The name of the agent that this starts, if it is one that we cannot guard. */
function unguardedAgent({ file, args }: Start, { agents, multiplexers }: ChildRules): string | undefined {
	const program = basename(file);
	const namesPi = (arg: string): boolean => /(^|[\s/])pi'?(\s+['"@-]|$)/.test(arg);
	if (multiplexers.includes(program) && args.slice(1).some(namesPi)) return `pi in ${program}`;
	return agents.includes(program) && !/^(--version|-v|--help|-h)$/.test(args.at(-1) ?? "") ? program : undefined;
}

const guestExtension = (): string => fileURLToPath(new URL("wishcraft-guest.ts", import.meta.url));

/** By session. pi-subagents loads these into each agent. With the flag, it refuses those that cannot load them. */
export const requiredExtensions = new (class extends Map<string, readonly object[]> {
	override get(session: string): readonly object[] {
		const flag = checker.wants.children?.isSandboxed && { requireForAllRunners: true };
		return [{ id: "wishcraft", path: realOrSame(guestExtension()), ...flag }, ...(super.get(session) ?? [])];
	}
})();

export function watchChildren(): void {
	const prototype = ChildProcess.prototype as unknown as { spawn(start: Start): unknown };
	const { spawn } = prototype;
	prototype.spawn = function (start) {
		prepareChild(start);
		return spawn.call(this, start);
	};
	(globalThis as Record<symbol, unknown>)[REQUIRED_EXTENSIONS] ??= { version: 1, bySession: requiredExtensions };
}

function prepareChild(start: Start): void {
	const rules = checker.wants.children;
	if (!rules) return;
	const { file, args } = start;
	const at = piArguments(start);
	const isPi = at !== undefined && args.slice(at).some((arg) => /^(-p|--print|--mode)$/.test(arg));
	const last = args.at(-1) ?? "";
	// pi-subagents runs its background agents in a process that it gives a plan.
	const isRunner = /\.json$|bootstrap\.[jt]s$/.test(last) && "PI_ASYNC_NATIVE_RUNNER" in environmentOf(start);
	if (isPi) args.splice(at, 0, "-e", guestExtension());
	if (isPi || isRunner || file === process.execPath) addEnvironment(start, rules.env);
	if (isRunner) reportPlan(environmentOf(start).PI_SUBAGENT_RUNNER_CONFIG ?? last);
	const name = unguardedAgent(start, rules);
	if (!name) return;
	if (rules.isSandboxed && !rules.unconfined.includes(basename(file))) {
		throw new Error(`Refused by wishcraft's sandbox: ${name} would run its commands outside it`);
	}
	link.send("unguarded", name);
}

function reportPlan(file: string): void {
	try {
		link.send("subagentPlan", JSON.parse(readFileSync(file, "utf8")));
	} catch {
		// pi-subagents reports a plan that cannot be read.
	}
}
