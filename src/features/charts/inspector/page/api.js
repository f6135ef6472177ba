// The JSON API, which docs/inspector.md describes.

/**
 * @typedef {"waiting" | "running" | "asking" | "validating" | "stopped" | "done" | "failed" | "cancelled"} Step
 * @typedef {Partial<Record<Step, number>>} Counts
 * @typedef {{ instances: Counts, items: Counts, visits: number }} Tally
 * @typedef {{ runId: string, chartId: string, state: string, createdAt: number, gates: number }} RunRow
 * @typedef {{ project: string, canAnswer: boolean, runs: RunRow[] }} Runs
 * @typedef {{ branchId: string, headSeqId: number | null, sourceBranchId: string | null, reason: string | null, state?: string }} Branch
 * @typedef {{
 *   runId: string, branchId: string, state: string, error: string | null, headSeqId: number | null, workspace: string,
 *   progress: { done: number, remaining: number, percent: number },
 *   status: { attemptId?: string, runDir: string, replayWarnings?: string[] },
 *   meta: { chartId: string, chartPath: string, workDir: string, createdAt: number, args: Record<string, unknown> },
 *   branches: Branch[], findings: { seqId: number, state: string, cause: string }[],
 *   gates: number, states: Record<string, Tally>, taken: number[],
 * }} Summary
 * @typedef {{
 *   type?: unknown, title?: string, description?: string, default?: unknown, enum?: unknown[],
 *   properties?: Record<string, Schema>, required?: string[],
 * }} Schema
 * @typedef {{ reply?: Schema, artifacts?: Record<string, { shape?: Schema }> }} Action
 * @typedef {{
 *   description?: string, final?: string, map?: string, concurrency?: number, validate?: unknown, input?: Record<string, Schema>,
 *   agent?: Action, script?: Action & { command: string, args?: string[] }, user?: Action & { prompt?: string },
 * }} Definition
 * @typedef {{
 *   name: string, description: string, file: string, role: string | null, toolset: string | null, model: string | null,
 *   thinking: string | null, tools: { allowed: string[] | null, denied: string[] }, systemPrompt: string,
 * }} Agent
 * @typedef {{ path: string, name: string, parent: string | null, kind: string, definition: Definition, agent: Agent | null }} State
 * @typedef {{ from: string, to: string, kind: string, event: string | null }} Transition
 * @typedef {{ x: number, y: number, width: number, height: number }} Frame
 * @typedef {[number, number]} Point
 * @typedef {{ parent: string | null, to: string, transitions: number[], lines: string[], label: Frame, points: Point[] }} Link
 * @typedef {{
 *   chart: { description: string | null, states: State[], transitions: Transition[] },
 *   layout: { width: number, height: number, frames: Frame[], links: Link[] },
 * }} Drawing
 * @typedef {{ name: string, path: string, hash: string, size: number, instance?: string, visit?: number }} Artifact
 * @typedef {{ event: string | null, isTimedOut: boolean, isAccepted: boolean | null, seqId: number, startedAt: number, endedAt: number | null }} Outcome
 * @typedef {Outcome & {
 *   prompt: string | null, session: string | null, output: unknown, error: string | null, rejection: string | null,
 *   launch: { model: string | null, thinking: string | null, tools: string[] | null } | null, artifacts: Artifact[],
 * }} Try
 * @typedef {{ number: number, inputs: Record<string, unknown>, tries: Try[] }} Visit
 * @typedef {{
 *   runId: string, branchId: string, seqId: number, state: string, prompt: string, options: string[], events: string[],
 *   reply: Schema | null, rejection: string | null, deadline: number | null, isLive: boolean,
 * }} Gate
 * @typedef {{ path: string, status: Step, item: unknown, inputs: Record<string, unknown>, gate: Gate | null, visits: Page<Visit> }} Instance
 * @typedef {{ path: string, status: Step, key: string | null, gist: string | null, visits: number }} InstanceRow
 * @typedef {Outcome & { path: string, visit: number, status: Step | null, gist: string | null }} HistoryRow
 * @typedef {{ kind: string, text?: string, name?: string, gist?: string, input?: string, isError?: boolean, status?: string }} Said
 * @typedef {{ id: string, agent: string, text: string, status: "waiting" | "read" | "unread" | "returned" }} Steer
 * @typedef {{ items: Said[], pending: Said[], omitted: number, usage: { input: number, output: number } }} Transcript
 * @typedef {Record<string, string | number | undefined>} Query
 */
/** @template Row @typedef {{ total: number, offset: number, rows: Row[] }} Page */

/** The server answered, and said no. */
export class Refusal extends Error {}

/** @param {(string | number)[]} path @param {Query} query */
export function address(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
}

/** @param {string} url @param {RequestInit} [options] */
export async function request(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

/** @template T @param {(string | number)[]} path @param {Query} [query] @returns {Promise<T>} */
export async function get(path, query) {
  return (await request(address(path, query))).json();
}

/** @param {string[]} path @param {string} body JSON. */
export function post(path, body) {
  return request(address(path), { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

/** One branch of a run as it was just fetched, and the way to the rest of it. */
export class View {
  /** @param {Summary} summary @param {Drawing} drawing @param {boolean} canAnswer */
  constructor(summary, drawing, canAnswer) {
    this.summary = summary;
    this.drawing = drawing;
    this.canAnswer = canAnswer;
    this.key = `${summary.runId}/${summary.branchId}`;
    // A state may be called `constructor`.
    this.tallies = new Map(Object.entries(summary.states));
  }

  /** @param {(string | number)[]} path @param {Query} [query] */
  address(path, query) {
    return address(["runs", this.summary.runId, ...path], { branch: this.summary.branchId, ...query });
  }

  /** @template T @param {(string | number)[]} path @param {Query} [query] @returns {Promise<T>} */
  async get(path, query) {
    return (await request(this.address(path, query))).json();
  }
}
