import { spawn as spawnProcess } from "node:child_process";
import type { Socket } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import { Checker } from "./checker.ts";
import { Link } from "./link.ts";
import { type Handlers, PROTOCOL } from "./protocol.ts";

/** How a child process starts guardrails of its own, which last when its parent has gone. */
interface Recipe {
	program: string;
	role: string;
	args: string[];
	/** The parent's project, wherever the child has been told to work. */
	facts: { cwd: string; isTrusted: boolean };
}

export function startSidecar({ program, role, args, facts }: Recipe): Checker {
	const sidecar = spawnProcess(program, args, { argv0: role, detached: true, stdio: ["ignore", "ignore", "ignore", "pipe"] });
	const checker = new Checker(new Link(sidecar.stdio[3] as Socket));
	const { link } = checker;
	sidecar.on("error", () => sidecar.stdio[3]?.destroy()).unref();
	const handlers: Handlers = {
		reply: ({ id, value }) => link.settle(id, value),
		wants: (wants) => (checker.wants = wants),
		refuse: () => link.close(),
		manifest: ({ coreTools }) => (checker.coreTools = coreTools),
	};
	link.onMessage = (name, body) => {
		handlers[name]?.(body);
		if (name === "manifest" || name === "refuse") link.settle(0, undefined);
	};
	checker.ready = link.ask("hello", { protocol: PROTOCOL, piVersion: agent.VERSION, packageDir: "" });
	link.send("facts", facts);
	return checker;
}
