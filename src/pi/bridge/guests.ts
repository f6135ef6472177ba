import { spawn as spawnProcess } from "node:child_process";
import type { StdioOptions } from "node:child_process";
import type { Socket } from "node:net";
import * as agent from "@earendil-works/pi-coding-agent";
import type { Agent } from "@earendil-works/pi-agent-core";
import { checker } from "./checker.ts";
import { requiredExtensions, watchChildren } from "./children.ts";
import { Gates, type GatesAPI } from "./gates.ts";
import type { GuestLaunch } from "./generated.ts";
import { link } from "./link.ts";
import type { Json } from "./protocol.ts";
import { forgetRequests, maskRequests } from "./requests.ts";

const GUEST_SOURCE = "<inline:wishcraft>";

type Handler = (event: object, ctx: object) => unknown;
/** What pi keeps private of a session, and we rely on. */
type Internals = { _buildRuntime(options: unknown): void; _cwd: string };
type Runner = { extensions: agent.Extension[]; runtime: agent.ExtensionRuntime };

/** Starts guardrails for this child process, which last when its parent has gone. */
export function startGuestSidecar(): Guests | undefined {
	if (!process.env.WISHCRAFT_GUEST) return undefined;
	const { program, role, args, facts }: GuestLaunch = JSON.parse(process.env.WISHCRAFT_GUEST);
	const stdio: StdioOptions = ["ignore", "ignore", "ignore", "pipe"];
	const sidecar = spawnProcess(program, args, { argv0: role, detached: true, stdio });
	sidecar.on("error", () => sidecar.stdio[3]?.destroy()).unref();
	checker.connect(sidecar.stdio[3] as Socket);
	link.onMessage = ([name, body]) => void (name === "wants" && (checker.wants = body));
	link.send("facts", facts);
	return new Guests(undefined);
}

/** Puts the agents that other extensions start through the same gates as the user's own. */
export class Guests {
	private readonly checker = checker;
	/** The bridge's file, if this process's own conversation has loaded it. */
	private readonly bridge: string | undefined;
	/** The prototypes that we have changed, and the agents that need nothing more. */
	private readonly handled = new WeakSet<object>();
	private count = 0;

	constructor(bridge: string | undefined) {
		this.bridge = bridge;
		watchChildren();
	}

	/** A process may hold several copies of pi's classes: its bundle, and the package that an extension imports. */
	watch({ AgentSession, ModelRuntime }: typeof agent, { prototype: bare }: typeof Agent): void {
		if (this.handled.has(AgentSession)) return;
		this.handled.add(AgentSession);
		maskRequests(ModelRuntime.prototype);
		const sessions = AgentSession.prototype as unknown as Internals;
		const { _buildRuntime: build } = sessions;
		if (typeof build !== "function") return this.checker.link.send("unguarded", "other extensions' agents");
		const [adoptSession, adoptAgent] = [this.adoptSession.bind(this), this.adoptAgent.bind(this)];
		sessions._buildRuntime = function (options) {
			build.call(this, options);
			adoptSession(this as unknown as agent.AgentSession, this._cwd);
		};
		for (const name of ["prompt", "continue"] as const) {
			const run = bare[name] as (...args: unknown[]) => Promise<void>;
			bare[name] = function (this: Agent, ...args: unknown[]) {
				adoptAgent(this);
				return run.apply(this, args);
			};
		}
	}

	endSession(reason: string): void {
		// Other extensions cannot take back what they have required, since they never get it back as it was.
		requiredExtensions.clear();
		if (reason !== "reload") forgetRequests();
	}

	/** Gates whose handlers go into `handlers`, as an extension's do. */
	private open(handlers: Map<string, unknown[]>, cwd: string, rest: Omit<GatesAPI, "on">): Gates {
		const on = (name: string, handler: Handler): void => void handlers.set(name, [...(handlers.get(name) ?? []), handler]);
		const guest = { id: this.count++, cwd };
		const gates = new Gates({ ...rest, on: on as GatesAPI["on"] }, this.checker, { guest });
		gates.watchCalls();
		return gates;
	}

	private adoptSession(session: agent.AgentSession, cwd: string): void {
		this.handled.add(session.agent);
		const runner = session.extensionRunner as unknown as Runner;
		if (runner.extensions.some(({ resolvedPath }) => resolvedPath === this.bridge)) return;
		const sourceInfo = agent.createSyntheticSourceInfo(GUEST_SOURCE, { source: "inline" });
		const empty = ["handlers", "tools", "messageRenderers", "entryRenderers", "commands", "flags", "shortcuts"].map((name) => [name, new Map()]);
		const extension = { path: GUEST_SOURCE, resolvedPath: GUEST_SOURCE, sourceInfo, ...Object.fromEntries(empty) } as agent.Extension;
		runner.extensions = [extension, ...runner.extensions];
		const gates = this.open(extension.handlers, cwd, {
			getAllTools: () => session.getAllTools(),
			getSettings: () => runner.runtime.getSettings(),
			registerTool: (definition) => {
				extension.tools.set(definition.name, { definition: definition as agent.ToolDefinition, sourceInfo });
				runner.runtime.refreshTools();
			},
		});
		gates.ownBash(cwd);
	}

	/** An agent with no session has no extensions, but hooks of its own. */
	private adoptAgent(bare: Agent): void {
		if (this.handled.has(bare)) return;
		this.handled.add(bare);
		const handlers = new Map<string, Handler[]>();
		const sourceInfo = agent.createSyntheticSourceInfo("another extension's agent", { source: "sdk" });
		const getAllTools = (): agent.ToolInfo[] => bare.state.tools.map((tool) => ({ ...tool, sourceInfo }) as unknown as agent.ToolInfo);
		this.open(handlers, process.cwd(), { getAllTools, getSettings: () => ({}), registerTool: () => {} });
		const emit = async (name: string, event: object, signal?: AbortSignal): Promise<Json | undefined> => (await handlers.get(name)?.[0]?.(event, { signal })) as Json | undefined;
		const { beforeToolCall, afterToolCall } = bare;
		bare.beforeToolCall = async (call, signal) => (await emit("tool_call", { toolCallId: call.toolCall.id, toolName: call.toolCall.name, input: call.args }, signal)) ?? beforeToolCall?.(call, signal);
		bare.afterToolCall = async (call, signal) => {
			const own = await afterToolCall?.(call, signal);
			const result = { content: own?.content ?? call.result.content ?? [], details: own?.details ?? call.result.details, isError: own?.isError ?? call.isError };
			const changes = await emit("tool_result", { toolCallId: call.toolCall.id, toolName: call.toolCall.name, input: call.args, ...result });
			return { ...own, ...Object.fromEntries(Object.entries(changes ?? {}).filter(([, value]) => value !== undefined)) };
		};
		bare.subscribe(({ type }) => (type === "agent_end" ? emit(type, {}).then(() => {}) : undefined));
	}
}
