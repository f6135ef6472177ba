import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import type { Manifest } from "./generated.ts";
import type { Tools } from "./tools.ts";

/** One session of pi, from `session_start` to `session_shutdown`. */
export interface Session {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	manifest: Manifest;
	tools: Tools;
	tui?: TUI;
	commandContext?: Promise<ExtensionCommandContext>;
	onCommandContext?: (ctx: ExtensionCommandContext) => void;
}

export let currentSession: Session | undefined;

export function setSession(session: Session | undefined): void {
	currentSession = session;
}

/** Only a command's context can switch sessions. To get one, has pi run a command that does nothing. */
export function commandContextOf(session: Session): Promise<ExtensionCommandContext> {
	const { pi, manifest } = session;
	return (session.commandContext ??= new Promise((resolve) => {
		session.onCommandContext = resolve;
		const ours = pi.getCommands().find(({ description }) => description === manifest.commands[0]?.description);
		pi.sendUserMessage(`/${ours?.name} ${manifest.markerTag}`, { expandPromptTemplates: true });
	}));
}
