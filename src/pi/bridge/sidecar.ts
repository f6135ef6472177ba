import { spawn as spawnProcess } from "node:child_process";
import type { Socket } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import { Checker } from "./checker.ts";
import { Link } from "./link.ts";
import { PROTOCOL } from "./protocol.ts";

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
	link.onCall = (call) => {
		if (call[0] === "reply") link.settle(call[1].id, call[1].value);
		else if (call[0] === "wants") checker.wants = call[1];
		else if (call[0] === "refuse") link.close();
		else if (call[0] === "manifest") checker.coreTools = call[1].coreTools;
		if (call[0] === "manifest" || call[0] === "refuse") link.settle(0, undefined);
	};
	checker.ready = link.ask("hello", { protocol: PROTOCOL, piVersion: agent.VERSION });
	link.send("facts", facts);
	return checker;
}
