// Puts the agents that other extensions start through the same gates as the user's own.

import { spawn as spawnProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Agent } from "@earendil-works/pi-agent-core";
import * as agent from "@earendil-works/pi-coding-agent";
import { checker } from "./checker.ts";
import { watchChildren } from "./children.ts";
import { Gates, type GatesAPI } from "./gates.ts";
import type { GuestLaunch } from "./generated.ts";
import { link } from "./link.ts";
import type { Json } from "./protocol.ts";
import { maskRequests } from "./requests.ts";

const GUEST_SOURCE = "<inline:wishcraft>";
const EXTENSION_MAPS = ["handlers", "tools", "messageRenderers", "entryRenderers", "commands", "flags", "shortcuts"];

type Handler = (event: object, ctx: object) => Promise<Json | undefined>;
/** What pi keeps private of a session, and we rely on. */
type Internals = { _buildRuntime(options: unknown): void; _cwd: string };
type Runner = { extensions: agent.Extension[]; runtime: agent.ExtensionRuntime };

export interface Guests {
	/** A process may hold several copies of pi's classes: its bundle, and the package that an extension imports. */
	watch(classes: typeof agent, bare: typeof Agent): void;
}

/** The classes that we have changed, and the agents that need nothing more. */
const guarded = new WeakSet<object>();
let guestCount = 0;

/** Starts guardrails for this child process, which last when its parent has gone. */
export function startGuestSidecar(launch: string): Guests {
	const { program, role, args, facts }: GuestLaunch = JSON.parse(launch);
	const options = { argv0: role, detached: true };
	const sidecar = spawnProcess(program, args, { ...options, stdio: ["ignore", "ignore", "ignore", "pipe"] });
	sidecar.on("error", () => sidecar.stdio[3]?.destroy()).unref();
	checker.connect(sidecar.stdio[3] as Socket);
	link.onMessage = ([name, body]) => void (name === "wants" && (checker.wants = body));
	link.send("facts", facts);
	return guardGuests(undefined);
}

/** A session that has loaded `bridgeFile` is the user's own. */
export function guardGuests(bridgeFile: string | undefined): Guests {
	watchChildren();
	return { watch: (classes, bare) => watchClasses(classes, bare.prototype, bridgeFile) };
}

function watchClasses({ AgentSession, ModelRuntime }: typeof agent, bare: Agent, bridgeFile?: string): void {
	if (guarded.has(AgentSession)) return;
	guarded.add(AgentSession);
	maskRequests(ModelRuntime.prototype);
	const sessions = AgentSession.prototype as unknown as Internals;
	const { _buildRuntime: build } = sessions;
	if (typeof build !== "function") return link.send("unguarded", "other extensions' agents");
	sessions._buildRuntime = function (options) {
		build.call(this, options);
		guardSession(this as unknown as agent.AgentSession, this._cwd, bridgeFile);
	};
	for (const name of ["prompt", "continue"] as const) {
		const run = bare[name] as (...args: unknown[]) => Promise<void>;
		bare[name] = function (this: Agent, ...args: unknown[]) {
			if (!guarded.has(this)) guardBareAgent(this);
			return run.apply(this, args);
		};
	}
}

/** Gates whose handlers go into `handlers`, as an extension's do. */
function openGates(handlers: Map<string, unknown[]>, cwd: string, rest: Omit<GatesAPI, "on">): Gates {
	const on = (name: string, added: Handler): void => void handlers.set(name, [...(handlers.get(name) ?? []), added]);
	const gates = new Gates({ ...rest, on: on as GatesAPI["on"] }, { guest: { id: guestCount++, cwd } });
	gates.watchCalls();
	return gates;
}

function guardSession(session: agent.AgentSession, cwd: string, bridgeFile?: string): void {
	guarded.add(session.agent);
	const runner = session.extensionRunner as unknown as Runner;
	if (runner.extensions.some(({ resolvedPath }) => resolvedPath === bridgeFile)) return;
	const sourceInfo = agent.createSyntheticSourceInfo(GUEST_SOURCE, { source: "inline" });
	const maps = Object.fromEntries(EXTENSION_MAPS.map((name) => [name, new Map()]));
	const extension = { path: GUEST_SOURCE, resolvedPath: GUEST_SOURCE, sourceInfo, ...maps } as agent.Extension;
	runner.extensions = [extension, ...runner.extensions];
	openGates(extension.handlers, cwd, {
		getAllTools: () => session.getAllTools(),
		getSettings: () => runner.runtime.getSettings(),
		registerTool: (definition) => {
			extension.tools.set(definition.name, { definition: definition as agent.ToolDefinition, sourceInfo });
			runner.runtime.refreshTools();
		},
	}).ownBash(cwd);
}

/** An agent with no session has no extensions, but hooks of its own. */
function guardBareAgent(bare: Agent): void {
	guarded.add(bare);
	const handlers = new Map<string, Handler[]>();
	const sourceInfo = agent.createSyntheticSourceInfo("another extension's agent", { source: "sdk" });
	openGates(handlers, process.cwd(), {
		getAllTools: () => bare.state.tools.map((tool) => ({ ...tool, sourceInfo }) as unknown as agent.ToolInfo),
		getSettings: () => ({}),
		registerTool: () => {},
	});
	const emit = async (name: string, event: object, signal?: AbortSignal): Promise<Json | undefined> =>
		handlers.get(name)?.[0]?.(event, { signal });
	const { beforeToolCall, afterToolCall } = bare;
	bare.beforeToolCall = async (call, signal) =>
		(await emit("tool_call", asToolEvent(call), signal)) ?? beforeToolCall?.(call, signal);
	bare.afterToolCall = async (call, signal) => {
		const own = await afterToolCall?.(call, signal);
		const changes = await emit("tool_result", {
			...asToolEvent(call),
			content: own?.content ?? call.result.content ?? [],
			details: own?.details ?? call.result.details,
			isError: own?.isError ?? call.isError,
		});
		return { ...own, ...Object.fromEntries(Object.entries(changes ?? {}).filter(([, value]) => value !== undefined)) };
	};
	bare.subscribe(({ type }) => (type === "agent_end" ? emit(type, {}).then(() => {}) : undefined));
}

function asToolEvent({ toolCall, args }: { toolCall: { id: string; name: string }; args: unknown }): object {
	return { toolCallId: toolCall.id, toolName: toolCall.name, input: args };
}
