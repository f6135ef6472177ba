import { syncBuiltinESMExports } from "node:module";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { checker } from "./checker.ts";
import type { FileOverride } from "./generated.ts";
import { link } from "./link.ts";

/** The override is in force from the start of a session until pi asks for resources. */
export function overrideFileAtStart(pi: ExtensionAPI): void {
	let undo: (() => void) | undefined;
	pi.on("session_start", async () => {
		if (checker.wants.fileOverride) await link.ask("sync", {});
		if (checker.wants.fileOverride) undo = overrideFile(checker.wants.fileOverride);
	});
	pi.on("resources_discover", () => undo?.());
}

/** Only `reader` gets `text`. All other readers, and so all writers, get the file. Returns what undoes it. */
function overrideFile({ file, reader, text }: FileOverride): (() => void) | undefined {
	if (text === null) return undefined;
	const fs = process.getBuiltinModule("node:fs");
	const real = fs.readFileSync;
	let isActive = true;
	const replacement = (...args: Parameters<typeof real>): string | Buffer =>
		isActive && args[0] === file && new Error().stack?.includes(` ${reader} `) ? text : real(...args);
	fs.readFileSync = replacement as typeof real;
	syncBuiltinESMExports();
	return () => {
		isActive = false;
		if (fs.readFileSync === replacement) fs.readFileSync = real;
		syncBuiltinESMExports();
	};
}
