// Generated from src/pi by `WISHCRAFT_GENERATE=1 cargo test --lib typescript`. Do not edit.

import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Api, ImageContent, Model as PiModel, TextContent, Usage } from "@earendil-works/pi-ai";
import type { CompactionResult, ExtensionEvent, McpServerConfig } from "@earendil-works/pi-coding-agent";
import type { KeyId } from "@earendil-works/pi-tui";
import type { Roots } from "./calls.ts";
import type { Changes, RequestId, Returns } from "./protocol.ts";

export type Version = 8;
export type Abridgement = { whole: Array<string>, text: string };
export type Admission = { refusal: string | null, input: JsonValue | null, command: string | null };
export type Answer = { notices: Array<Notice> } & ({ "gate": "repair", "value": Array<JsonValue> }
	| { "gate": "call", "value": Admission }
	| { "gate": "spawn", "value": { Ok : string } | { Err : string } }
	| { "gate": "result", "value": ResultChanges }
	| { "gate": "request", "value": MaskedRequest | null }
	| { "gate": "sessionStart", "value": string }
	| { "gate": "done" });
export type ChildRules = { env: { [key in string]: string }, isSandboxed: boolean, unconfined: Array<string>, agents: Array<string>, multiplexers: Array<string> };
export type Claim = { prefix: string, key: KeyId | "submit" | "tabbedPaste" };
export type CommandInfo = { name: string, description: string };
export type Compaction = CompactionResult;
export type Completion = { value: string, label: string, description: string };
export type ContentBlock = { type: string, text?: string };
export type ContextUsage = { tokens: number | null, contextWindow: number, percent: number | null };
export type CustomMessage = { customType: string, content: string, display: boolean, details?: JsonValue };
export type Delivery = "now" | "batched" | "awaited";
export type Draft = { text: string, pastes: { [key in string]: string }, tail: number };
export type EditCause = { "request": number }
	| { "key": string }
	| { "tabbedPaste": string } | "pasted";
export type EntryOutline = { id: string, parentId: string | null, timestamp: string, prompt: string | null };
export type EventResult = { "action": "handled" }
	| { "action": "transform", text: string } | { skillPaths: string[] } | { cancel: boolean };
export type Exit = { code: number, seconds: number | null };
export type Facts = { cwd: string, isTrusted: boolean, sessionId: string, sessionFile: string | null, sessionDir: string, sessionName: string | null, model: Model | null, providerCount: number | null, thinking: string | null, context: ContextUsage | null, isIdle: boolean, hasPendingMessages: boolean, tuiMode: string | null, statuses: { [key in string]: string }, theme: PiTheme | null, keys: { [key in string]: Array<string> }, commands: Array<PiCommand>, extensions: Array<string>, toolOwners: { [key in string]: string }, activeTools: Array<string>, inheritedTools: Array<string> };
export type FileOverride = { file: string, reader: string, text: string | null };
export type FromBridge = { "hello": { id: RequestId<Manifest>, protocol: number, piVersion: string, packageDir: string } }
	| { "facts": Changes<Facts> }
	| { "event": { type: string } }
	| { "entries": object[] }
	| { "draft": { text: string, pastes?: { [key in string]: string }, tail: number, isEditing: boolean } }
	| { "command": { name: string, args: string } }
	| { "complete": { id: RequestId<Array<Completion>>, name: string, prefix: string } }
	| { "ask": { id: RequestId<EventResult>, event: { type: string } } }
	| { "gate": { id: RequestId<Answer>, request: Gate, guest?: Guest } }
	| { "unguarded": string }
	| { "subagentPlan": JsonValue }
	| { "tool": { id: RequestId<ToolOutput>, name: string, callId: string, input: JsonValue, cwd: string } }
	| { "cancel": string }
	| { "prompt": { id: RequestId<SystemPrompt>, options: SystemPrompt } }
	| { "compact": { id: RequestId<Compaction> } }
	| { "sync": { id: RequestId<EventResult> } }
	| { "attached": { id: RequestId<Array<string>>, count: number } }
	| { "suggest": { id: RequestId<Suggestions>, text: string } }
	| { "picked": string }
	| { "edit": { id: RequestId<Draft>, cause: EditCause, draft: Draft } }
	| { "typedAhead": { id: RequestId<Array<string>>, keys: Array<string> } }
	| { "returned": { id: number | null, result: { Ok : JsonValue } | { Err : string } } }
	| { "broken": { cause: string } };
export type Gate = { "repair": { calls: Array<UncheckedCall> } }
	| { "call": ToolCall }
	| { "spawn": Spawn }
	| { "result": ToolResult }
	| { "request": { texts: Array<RequestText> } }
	| { "sessionStart": { source: string } }
	| { "turnEnd": Record<symbol, never> }
	| { "stop": Record<symbol, never> }
	| { "runEnd": Record<symbol, never> }
	| { "settled": Record<symbol, never> };
export type Guest = { id: number, cwd: string };
export type GuestLaunch = { program: string, role: string, args: Array<string>, facts: Changes<Facts> };
export type HeldImage = { requestId: number, index: number };
export type JsonValue = unknown;
export type Level = "info" | "warning" | "error";
export type LoadSkillsOptions = { cwd: string, agentDir: string, skillPaths: Array<string>, includeDefaults: boolean };
export type LoadedSkill = { name: string, description: string, filePath: string, disableModelInvocation: boolean };
export type LoadedSkills = { skills: Array<LoadedSkill>, diagnostics: Array<SkillDiagnostic> };
export type Manifest = { markerTag: string, commands: Array<CommandInfo>, events: Array<Subscription>, entryFields: Array<string>, coreTools: Array<string> };
export type MaskedRequest = { texts: Array<MaskedText>, explanation: string };
export type MaskedText = { text: string | null, hasMask: boolean };
export type MessageOptions = { triggerTurn: boolean, deliverAs?: MessageTiming };
export type MessageTiming = "followUp" | "nextTurn";
export type Model = { id: string, name: string, provider: string, api: string, reasoning: boolean, isSubscription?: boolean, input: Array<string>, thinkingLevelMap?: JsonValue };
export type ModelAnswer = { provider: string, model: string, content: Array<ContentBlock>, usage: JsonValue, stopReason: string, errorMessage?: string };
export type ModelPrompt = { text: string, image: HeldImage | null, maxTokens: number, timeoutMs: number };
export type Notice = { level: Level, text: string };
export type Outline = { leaf: string | null, entries: Array<EntryOutline> };
export type PiCommand = { name: string, description?: string, kind: string, source: string, path: string };
export type PiTheme = { isLight: boolean, hasTrueColor: boolean, colors: { [key in string]: string } };
export type Place = "aboveEditor" | "belowEditor" | "footer";
export type Position = { leaf: EntryOutline, prompt: EntryOutline | null };
export type PromptOptions = { deliverAs: Timing, expandPromptTemplates: boolean };
export type Redraw = "append" | "replace";
export type RequestText = { "kind": "message", "value": string }
	| { "kind": "result", "value": string }
	| { "kind": "own", "value": JsonValue };
export type Resource = { path: string, enabled: boolean };
export type Resources = { skills: Array<Resource> };
export type ResultChanges = { content: (TextContent | number)[] | null, details: JsonValue | null, structuredContent: JsonValue | null, abridgement: Abridgement | null };
export type SkillCollision = { name: string, winnerPath: string };
export type SkillDiagnostic = { message: string, path?: string, collision?: SkillCollision };
export type SkillSummary = { name: string, description: string, filePath: string };
export type SlotLayout = { id: number, place: Place, rows: number };
export type Spawn = { toolCallId: string, shell: string, command: string, cwd: string, env: NodeJS.ProcessEnv | undefined };
export type Subscription = { name: string, fields: Array<string>, delivery: Delivery };
export type Suggestion = { trigger: string, value: string, label: string, description: string };
export type Suggestions = { prefix: string, items: Array<Suggestion> };
export type SwitchOutcome = { cancelled: boolean };
export type SystemPrompt = { customPrompt?: string, appendSystemPrompt: string, selectedTools: Array<string>, promptGuidelines: Array<string>, sections: { [key in string]: string }, skills: Array<JsonValue>, contextFiles: Array<string> };
export type Timing = "steer" | "followUp";
export type ToBridge = { "refuse": { reason: string } }
	| { "reply": { id: number, value: JsonValue } }
	| { "slots": Array<SlotLayout> }
	| { "notify": { text: string, level: Level } }
	| { "claimKeys": Array<Claim> }
	| { "edit": number }
	| { "terminal": { env: { [key in string]: string | null }, redraw: Redraw | null } }
	| { "tools": Array<Tool> }
	| { "progress": { callId: string, partial: ToolOutput } }
	| { "wants": Wants }
	| { "invoke": { id: number | null, path: string, args: Array<JsonValue> } };
export type Tool = { name: string, description: string, parameters: object, promptSnippet?: string, promptGuidelines: Array<string>, exposure: "direct" | "model-only", executionMode?: "sequential", editKeys?: { [key in string]: string }, onlyDeclared?: Array<string>, titleKeys: Array<string> };
export type ToolCall = { toolCallId: string, parentToolCallId?: string, toolName: string, calledAs?: string, foreignOwner?: string, input: JsonValue, schema?: JsonValue };
export type ToolOutput = { content: (TextContent | ImageContent)[], details: JsonValue, isError: boolean, terminate: boolean, usage?: Usage };
export type ToolResult = { call: ToolCall, content: JsonValue, details: JsonValue, structuredContent: JsonValue, isError: boolean };
export type UncheckedCall = { name: string, arguments: JsonValue, schema: JsonValue };
export type UsageRecord = { kind: string, provider: string, model: string, usage: Usage };
export type Wants = { suggest: string | null, compact: boolean, attached: boolean, realCursor: boolean, sortedTools: boolean, firstSwitch: boolean, children: ChildRules | null, fileOverride: FileOverride | null };

export const events: ExtensionEvent["type"][] = ["resources_discover", "input", "session_start", "turn_start", "tool_execution_start", "tool_execution_end", "agent_end", "session_compact", "session_tree", "session_shutdown", "session_before_fork", "session_before_switch", "user_bash", "before_agent_start", "agent_start", "message_update", "message_end", "agent_settled", "session_before_compact", "session_compact_failed", "ui_prompt_start", "ui_prompt_end"];

export const calls = [
	(roots: Roots, message: CustomMessage, options: MessageOptions): Returns<null> => roots.pi.sendMessage(message, options),
	(roots: Roots, text: string, options: PromptOptions): Returns<null> => roots.pi.sendUserMessage(text, options),
	(roots: Roots, kind: string, data: JsonValue): Returns<null> => roots.pi.appendEntry(kind, data),
	(roots: Roots, record: UsageRecord): Returns<null> => roots.pi.appendUsage(record),
	(roots: Roots): Returns<Array<string>> => roots.pi.getActiveTools(),
	(roots: Roots, names: Array<string>): Returns<null> => roots.pi.setActiveTools(names),
	(roots: Roots): Returns<string> => roots.pi.getThinkingLevel(),
	(roots: Roots, level: ThinkingLevel): Returns<null> => roots.pi.setThinkingLevel(level),
	(roots: Roots): Returns<JsonValue> => roots.adapters.model(),
	(roots: Roots, model: PiModel<Api>): Returns<boolean> => roots.pi.setModel(model),
	(roots: Roots, name: string, server: McpServerConfig): Returns<null> => roots.pi.registerMcpServer(name, server),
	(roots: Roots, name: string): Returns<null> => roots.pi.unregisterMcpServer(name),
	(roots: Roots): Returns<null> => roots.ctx.abort(),
	(roots: Roots): Returns<boolean> => roots.ctx.isIdle(),
	(roots: Roots): Returns<null> => roots.command.waitForIdle(),
	(roots: Roots, file: string): Returns<SwitchOutcome> => roots.command.switchSession(file),
	(roots: Roots, entry: string): Returns<SwitchOutcome> => roots.command.navigateTree(entry),
	(roots: Roots): Returns<Position | null> => roots.adapters.position(),
	(roots: Roots): Returns<Outline> => roots.adapters.outline(),
	(roots: Roots, entry: string): Returns<string | null> => roots.adapters.promptText(entry),
	(roots: Roots): Returns<string | null> => roots.ctx.sessionManager.getLeafId(),
	(roots: Roots): Returns<JsonValue> => roots.ctx.sessionManager.getHeader(),
	(roots: Roots): Returns<Array<JsonValue>> => roots.ctx.sessionManager.getEntries(),
	(roots: Roots): Returns<string | null> => roots.ctx.sessionManager.getSessionFile(),
	(roots: Roots): Returns<string> => roots.ctx.sessionManager.getSessionDir(),
	(roots: Roots): Returns<boolean> => roots.ctx.sessionManager.usesDefaultSessionDir(),
	(roots: Roots): Returns<null> => roots.adapters.stopPersisting(),
	(roots: Roots, key: string, text: string | undefined): Returns<null> => roots.ctx.ui.setStatus(key, text),
	(roots: Roots, text: string | undefined): Returns<null> => roots.ctx.ui.setWorkingMessage(text),
	(roots: Roots, title: string, options: Array<string>): Returns<string | null> => roots.ctx.ui.select(title, options),
	(roots: Roots, title: string, text: string): Returns<string | null> => roots.ctx.ui.editor(title, text),
	(roots: Roots): Returns<string> => roots.adapters.editorCommand(),
	(roots: Roots, program: string, args: Array<string>): Returns<number | null> => roots.adapters.runInTerminal(program, args),
	(roots: Roots, code: string, file: string): Returns<string | null> => roots.adapters.highlight(code, file),
	(roots: Roots, text: string): Returns<null> => roots.agent.copyToClipboard(text),
	(roots: Roots): Returns<Array<Model>> => roots.ctx.modelRegistry.getAvailable(),
	(roots: Roots, model: string, prompt: ModelPrompt): Returns<ModelAnswer> => roots.adapters.complete(model, prompt),
	(roots: Roots, model: string, request_id: number): Returns<Compaction | null> => roots.adapters.compact(model, request_id),
	(roots: Roots, cwd: string, agent_dir: string, is_trusted: boolean): Returns<Resources> => roots.adapters.resolveResources(cwd, agent_dir, is_trusted),
	(roots: Roots, options: LoadSkillsOptions): Returns<LoadedSkills> => roots.agent.loadSkills(options),
	(roots: Roots, skills: Array<SkillSummary>): Returns<string> => roots.adapters.formatSkills(skills),
	(roots: Roots, text: string): Returns<string> => roots.agent.stripFrontmatter(text),
	(roots: Roots): Returns<string> => roots.process.cwd(),
	(roots: Roots, name: string, value: string): Returns<null> => roots.adapters.setEnv(name, value),
	(roots: Roots, text: string): Returns<boolean> => roots.process.stderr.write(text),
	(roots: Roots, status: number): Returns<null> => roots.process.exit(status),
];
