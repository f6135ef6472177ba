import * as agent from "@earendil-works/pi-coding-agent";
import { checker } from "./checker.ts";
import type { Session } from "./session.ts";

/** Private to pi. */
const APPLY = "_applyToolLoadout";

type Named = { name: string };
type Loadouts = { [APPLY]?(this: agent.AgentSession, names: string[]): Named[] };

/** The tools that a conversation has, in the order that it was given them. A new definition keeps its place. */
export function recordedTools(branch: agent.SessionEntry[]): Set<string> {
	const names = new Set<string>();
	for (const entry of branch) {
		if (entry.type !== "message" || entry.message.role !== "system") continue;
		const added = new Set(entry.message.toolsAdded?.map(({ name }) => name));
		for (const { name } of entry.message.toolsRemoved ?? []) if (!added.has(name)) names.delete(name);
		for (const name of added) names.add(name);
	}
	return names;
}

let orderedSessionId: string | undefined;

/**
 * Keeps the active tools in the conversation's order, because the system prompt lists them and a provider caches it.
 * pi's API reorders tools only by switching them off, which drops those that a resumed session still waits for.
 */
export function keepToolOrder({ pi, ctx }: Session): void {
	const sessions = agent.AgentSession.prototype as unknown as Loadouts;
	const apply = sessions[APPLY];
	if (apply && orderedSessionId === undefined) {
		sessions[APPLY] = function (names) {
			const tools = apply.call(this, names);
			return this.sessionManager.getSessionId() === orderedSessionId ? sortTools(this) : tools;
		};
	}
	orderedSessionId = ctx.sessionManager.getSessionId();
	// This rebuilds the prompt that other extensions are shown, and may return as their own.
	pi.setActiveTools(pi.getActiveTools());
}

function sortTools({ sessionManager, agent: { state } }: agent.AgentSession): Named[] {
	const ranks = new Map([...recordedTools(sessionManager.getBranch())].map((name, rank) => [name, rank]));
	const rank = ({ name }: Named): number => ranks.get(name) ?? ranks.size;
	const tools = checker.wants.sortedTools ? state.tools.toSorted((a, b) => (a.name < b.name ? -1 : 1)) : state.tools;
	state.tools = tools.toSorted((a, b) => rank(a) - rank(b));
	return state.tools;
}
