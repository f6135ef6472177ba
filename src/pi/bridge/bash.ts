import { existsSync } from "node:fs";
import { createConnection } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import { UNCHECKED } from "./checker.ts";
import type { Exit, Spawn } from "./generated.ts";

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

type Outcome<T> = { Ok?: T; Err?: string };
/** Asks wishcraft to run a command. It answers with a socket; src/api/pipeline/command.rs says how that is used. */
type StartCommand = (spawn: Omit<Spawn, "toolCallId">, signal: AbortSignal | undefined) => Promise<Outcome<string> | undefined>;

/** Resolves once it is connected, or has failed. */
async function listenTo(path: string, onData: (data: Buffer) => void): Promise<{ kill: () => void; closed: Promise<unknown> }> {
	const socket = createConnection(path);
	socket.on("data", onData).on("error", () => {});
	const closed = new Promise((resolve) => socket.once("close", resolve));
	await Promise.race([closed, new Promise((resolve) => socket.once("connect", resolve))]);
	return { kill: () => void socket.write("k"), closed };
}

/** One call of pi's bash tool, whose command wishcraft runs. */
export function bashThrough(start: StartCommand, project: string, settings: agent.SettingsManager): ReturnType<typeof agent.createBashToolDefinition>["execute"] {
	const shellPath = settings.getShellPath();
	let postscript = "";
	const exec: agent.BashOperations["exec"] = async (command, cwd, { onData, signal, timeout, env }) => {
		const isTimeoutValid = timeout === undefined || (timeout > 0 && timeout * 1000 <= LONGEST_TIMEOUT_MS);
		// pi then throws its own error.
		if (!isTimeoutValid || !existsSync(cwd)) await agent.createLocalBashOperations({ shellPath }).exec(":", cwd, { onData, timeout });
		const started = await start({ shell: agent.getShellConfig(shellPath).shell, command, cwd, env }, signal);
		if (!started?.Ok) throw new Error(started?.Err ?? (signal?.aborted ? "aborted" : `Refused: ${UNCHECKED}.`));

		let report = "";
		let isLate = false;
		const output = await listenTo(started.Ok, onData);
		const { kill, closed } = await listenTo(started.Ok, (data) => (report += data));
		const expire = (): void => {
			isLate = true;
			kill();
		};
		const timer = timeout === undefined ? undefined : setTimeout(expire, timeout * 1000);
		if (signal?.aborted) kill();
		signal?.addEventListener("abort", kill);
		await Promise.all([output.closed, closed]);
		signal?.removeEventListener("abort", kill);
		clearTimeout(timer);

		const { Ok: exit, Err: failure }: Outcome<Exit> = JSON.parse(report || "{}");
		if (signal?.aborted) throw new Error("aborted");
		// pi adds this only for an error class that it does not export.
		if (isLate && exit?.seconds) postscript = `. The shell exited with code ${exit.code} after ${Math.round(exit.seconds * 10) / 10} seconds, but background processes it started kept writing output until the timeout.`;
		if (isLate) throw new Error(`timeout:${timeout}`);
		if (!exit) throw new Error(failure ?? `The command was ended: ${UNCHECKED}.`);
		return { exitCode: exit.code };
	};
	const bash = agent.createBashToolDefinition(project, { commandPrefix: settings.getShellCommandPrefix(), operations: { exec } });
	return (...args) => bash.execute(...args).catch((error: Error) => Promise.reject(postscript ? new Error(error.message + postscript) : error));
}
