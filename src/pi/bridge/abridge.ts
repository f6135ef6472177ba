import type { ExtensionAPI, SessionManager, TurnEndEvent } from "@earendil-works/pi-coding-agent";
import type { Abridgement } from "./generated.ts";

type Blocks = TurnEndEvent["toolResults"][number]["content"];

/** Undefined if another extension has rewritten one of the texts since, perhaps to keep it from the model. */
function abridge(content: Blocks, { whole, text }: Abridgement): Blocks | undefined {
	let found = 0;
	const blocks = content.flatMap((block): Blocks => {
		const next = whole[found];
		if (block.type !== "text" || next === undefined || !block.text.includes(next)) return [block];
		const rest = block.text.replace(next, () => (found === 0 ? text : ""));
		found++;
		return rest ? [{ type: "text", text: rest }] : [];
	});
	return found === whole.length ? blocks : undefined;
}

/**
 * Shortens results with pi's context edits. The session keeps the whole for the screen and for exports, while
 * requests, summaries and pi's count of the context all have the edit, also after a resume.
 */
export class Abridgements {
	/** By call, until the turn ends. */
	readonly due = new Map<string, Abridgement>();

	watch(pi: Pick<ExtensionAPI, "on">): void {
		pi.on("turn_end", ({ entries, toolResultEntryIds }, { sessionManager }) => {
			const edits = toolResultEntryIds.flatMap((targetId) => {
				const entry = sessionManager.getEntry(targetId);
				if (entry?.type !== "message" || entry.message.role !== "toolResult") return [];
				const due = this.due.get(entry.message.toolCallId);
				const content = due && abridge(entry.message.content, due);
				const replacement = content && { content, isAbridgement: true };
				return replacement ? [{ type: "context_edit" as const, targetId, replacement }] : [];
			});
			this.due.clear();
			return edits.length > 0 ? { entries: [...entries, ...edits] } : undefined;
		});
		// Going back to a result leaves its edit on the branch that was left.
		pi.on("session_tree", (_event, { sessionManager }) => {
			const branch = sessionManager.getBranch();
			const unedited = new Set(branch.map(({ id }) => id));
			for (const entry of branch) if (entry.type === "context_edit") unedited.delete(entry.targetId);
			for (const { targetId, replacement } of sessionManager.getEntries().filter((each) => each.type === "context_edit")) {
				const isMissing = replacement && "isAbridgement" in replacement && unedited.delete(targetId);
				if (isMissing) (sessionManager as SessionManager).appendContextEdit(targetId, replacement);
			}
		});
	}
}
