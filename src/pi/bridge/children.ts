import { ChildProcess } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import type { Checker } from "./checker.ts";

/** What Node passes to `ChildProcess.spawn`, which every way to start a child in the background ends in. */
interface Start {
	file: string;
	args: string[];
	envPairs?: string[];
}

/** Node passes the environment as pairs, and Bun as an object under a symbol. */
function environmentOf(start: Start): { variables: NodeJS.ProcessEnv; add(more: Record<string, string>): void } {
	const key = Object.getOwnPropertySymbols(start).find(({ description }) => description === "bunEnv");
	const hidden = start as unknown as Record<symbol, NodeJS.ProcessEnv>;
	const variables = key ? (hidden[key] ?? {}) : Object.fromEntries((start.envPairs ?? []).map((pair) => pair.split(/=(.*)/s, 2)));
	const add = (more: Record<string, string>): void => {
		if (key) hidden[key] = { ...variables, ...more };
		else start.envPairs = Object.entries({ ...variables, ...more }).map((pair) => pair.join("="));
	};
	return { variables, add };
}

function realOrSame(path: string | undefined): string | undefined {
	try {
		return path && realpathSync(path);
	} catch {
		return path;
	}
}

/** Where pi's own arguments begin, if this starts pi. */
function piArguments({ file, args }: Start): number | undefined {
	if (file !== process.execPath && basename(file) !== "node") return basename(file) === "pi" ? 1 : undefined;
	// A standalone pi is its own executable, and has no script.
	if (!/^(node|bun)/.test(basename(file))) return 1;
	const script = args.findIndex((arg, index) => index > 0 && !arg.startsWith("-") && (realOrSame(arg) === realOrSame(process.argv[1]) || /pi-coding-agent\/dist\/(bundle\/)?cli\.js$/.test(arg)));
	return script < 0 ? undefined : script + 1;
}

/** The agents in a plan of pi-subagents that run in another program, or on another machine. */
function externalAgents(plan: unknown): string[] {
	if (!plan || typeof plan !== "object") return [];
	const { agent, runner, machine } = plan as { agent?: unknown; runner?: { type?: string }; machine?: unknown };
	const isExternal = typeof agent === "string" && (machine || (runner?.type ?? "pi") !== "pi");
	return isExternal ? [agent] : Object.values(plan).flatMap(externalAgents);
}

/** Has the child processes in which other extensions run agents load our guest extension. */
export class Children {
	private readonly checker: Checker;
	private readonly extension = fileURLToPath(new URL("wishcraft-guest.ts", import.meta.url));
	private readonly required: Map<string, readonly object[]>;

	constructor(checker: Checker) {
		this.checker = checker;
		const prepare = this.prepare.bind(this);
		const prototype = ChildProcess.prototype as unknown as { spawn(start: Start): unknown };
		const { spawn } = prototype;
		prototype.spawn = function (start) {
			prepare(start);
			return spawn.call(this, start);
		};
		// pi-subagents loads these into each of its agents. With the flag, it refuses those that cannot load them.
		const ours = (): object => ({ id: "wishcraft", path: realOrSame(this.extension), ...(checker.wants.children?.isSandboxed && { requireForAllRunners: true }) });
		this.required = new (class extends Map<string, readonly object[]> {
			override get(session: string): readonly object[] {
				return [ours(), ...(super.get(session) ?? [])];
			}
		})();
		(globalThis as Record<symbol, unknown>)[Symbol.for("pi-subagents.required-child-extensions.v1")] ??= { version: 1, bySession: this.required };
	}

	/** Other extensions cannot take back what they have required, since they never get it back as it was. */
	endSession(): void {
		this.required.clear();
	}

	private prepare(start: Start): void {
		const rules = this.checker.wants.children;
		if (!rules) return;
		const { file, args } = start;
		const at = piArguments(start);
		const isPi = at !== undefined && args.slice(at).some((arg) => /^(-p|--print|--mode)$/.test(arg));
		const isRunner = /\.json$|bootstrap\.[jt]s$/.test(args.at(-1) ?? "") && "PI_ASYNC_NATIVE_RUNNER" in environmentOf(start).variables;
		if (isPi) args.splice(at, 0, "-e", this.extension);
		if (isPi || isRunner || file === process.execPath) environmentOf(start).add(rules.env);
		if (isRunner) this.reportPlan(environmentOf(start).variables.PI_SUBAGENT_RUNNER_CONFIG ?? args.at(-1));
		const program = basename(file);
		const isAgent = rules.agents.includes(program) && !/^(--version|-v|--help|-h)$/.test(args.at(-1) ?? "");
		const isPane = rules.multiplexers.includes(program) && args.slice(1).some((arg) => /(^|[\s/])pi'?(\s+['"@-]|$)/.test(arg));
		if (!isAgent && !isPane) return;
		const name = isPane ? `pi in ${program}` : program;
		if (rules.isSandboxed && !rules.unconfined.includes(program)) throw new Error(`Refused by wishcraft's sandbox: ${name} would run its commands outside it`);
		this.checker.link.send("unguarded", name);
	}

	private reportPlan(file: string | undefined): void {
		try {
			for (const name of externalAgents(JSON.parse(readFileSync(file ?? "", "utf8")))) this.checker.link.send("unguarded", name);
		} catch {
			// pi-subagents reports a plan that cannot be read.
		}
	}
}
