import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import type { FileOverride } from "./generated.ts";

/** Has one function of pi's read `text` in the place of a file. All other readers, and so all writers, get the file. Returns what undoes it. */
export function lay({ file, reader, text }: FileOverride): () => void {
	if (text === null) return () => {};
	const real = fs.readFileSync;
	let isLaid = true;
	const overlaid = ((...args: Parameters<typeof real>) => (isLaid && args[0] === file && new Error().stack?.includes(` ${reader} `) ? text : real(...args))) as typeof real;
	fs.readFileSync = overlaid;
	syncBuiltinESMExports();
	return () => {
		isLaid = false;
		if (fs.readFileSync === overlaid) fs.readFileSync = real;
		syncBuiltinESMExports();
	};
}
