// The JSON API, which docs/inspector.md describes.

/**
 * @typedef {"waiting" | "running" | "asking" | "validating" | "stopped" | "done" | "failed" | "cancelled"} Step
 * @typedef {Partial<Record<Step, number>>} Counts
 * @typedef {{ instances: Counts, items: Counts, visits: number }} Tally
 * @typedef {{ runId: string, chartId: string, caption: string, standing: string, createdAt: number, gates: number }} RunRow
 * @typedef {{ project: string, canAnswer: boolean, runs: RunRow[], charts: string[] }} Runs
 * @typedef {{ branchId: string, headSeqId: number | null, sourceBranchId: string | null, reason: string | null, state?: string }} Branch
 * @typedef {{
 *   runId: string, branchId: string, state: string, error: string | null, headSeqId: number | null, workspace: string,
 *   progress: { done: number, remaining: number, percent: number },
 *   status: { attemptId?: string, runDir: string, replayWarnings?: string[] },
 *   meta: { chartId: string, chartPath: string, workDir: string, createdAt: number, args: Record<string, unknown> },
 *   branches: Branch[], findings: { seqId: number, state: string, cause: string }[],
 *   standing: string, caption: string, failedAt: string | null, failedItems: number, asking: Record<string, number>,
 *   gates: number, keptAnswers: number, states: Record<string, Tally>, taken: number[],
 * }} Summary
 * @typedef {{
 *   type?: unknown, title?: string, description?: string, default?: unknown, enum?: unknown[],
 *   properties?: Record<string, Schema>, required?: string[], const?: unknown, $ref?: string, anyOf?: Schema[], oneOf?: Schema[],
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
 *   chart: {
 *     id: string, path: string, description: string | null, args: Record<string, { description?: string | null, default?: unknown }>,
 *     states: State[], transitions: Transition[], faults?: string, notes?: string[],
 *   },
 *   layout: { width: number, height: number, frames: Frame[], links: Link[] },
 * }} Drawing
 * @typedef {{ name: string, path: string, hash: string, size: number }} Artifact
 * @typedef {Artifact & { instance: string, itemName: string | null, visit: number, seqId: number }} ArtifactRow
 * @typedef {{ name: string, size: number }} Stream
 * @typedef {{ event: string | null, isTimedOut: boolean, isAccepted: boolean | null, seqId: number, startedAt: number, endedAt: number | null }} Outcome
 * @typedef {Outcome & {
 *   prompt: string | null, session: string | null, output: unknown, error: string | null, rejection: string | null,
 *   launch: { model: string | null, thinking: string | null, tools: string[] | null } | null, artifacts: Artifact[], streams?: Stream[],
 * }} Try
 * @typedef {{ number: number, round?: number, inputs: Record<string, unknown>, tries: Try[] }} Visit
 * @typedef {{
 *   runId: string, branchId: string, seqId: number, state: string, prompt: string, options: string[], events: string[],
 *   reply: Schema | null, rejection: string | null, deadline: number | null, isLive: boolean,
 *   visit: number, itemName: string | null, rejectedOutput: unknown,
 * }} Gate
 * @typedef {Gate & { event: string, output?: unknown }} KeptAnswer
 * @typedef {{
 *   fate: "open" | "checking" | "kept" | "answered" | "rejected" | "late" | "withdrawn",
 *   gate?: Gate | null, seqId?: number, event?: string | null, reason?: string | null,
 * }} Fate
 * @typedef {{ round: number, itemName: string | null, status: Step, seqId: number }} Round
 * @typedef {{
 *   path: string, status: Step, error: string | null, item: unknown, itemName: string | null, inputs: Record<string, unknown>,
 *   gate: Gate | null, keptAnswer: KeptAnswer | null, visits: Page<Visit>, isEarlier: boolean, earlier: Round[],
 * }} Instance
 * @typedef {{
 *   path: string, status: Step, key: string | null, gist: string | null, itemName: string | null, error: string | null, visits: number,
 * }} InstanceRow
 * @typedef {Outcome & { path: string, itemName: string | null, visit: number, status: Step | null, gist: string | null }} HistoryRow
 * @typedef {{ kind: string, text?: string, name?: string, gist?: string, input?: string, isError?: boolean, status?: string }} Said
 * @typedef {{ id: string, agent: string, text: string, status: "waiting" | "read" | "unread" | "returned" }} Steer
 * @typedef {{ items: Said[], pending: Said[], omitted: number, usage: { input: number, output: number } }} Transcript
 * @typedef {Record<string, string | number | undefined>} Query
 */
/** @template Row @typedef {{ total: number, offset: number, rows: Row[] }} Page */

export const GONE = "The inspector has closed. Runs go on without it; open it again for a new link.";

/** The server answered, and said no. */
export class Refusal extends Error {}

/** @param {(string | number)[]} path @param {Query} query */
export function address(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
}

/** Gives the body. Whatever goes wrong, the error is in our own words. @param {string} url @param {RequestInit} [options] */
export async function request(url, options) {
  const exchange = fetch(url, options).then(async (response) => ({ isOk: response.ok, body: await response.text() }));
  const { isOk, body } = await exchange.catch(() => Promise.reject(new Error(GONE)));
  if (isOk) return body;
  // Another program may have the port by now.
  if (!body.startsWith('{"error":')) throw new Error(GONE);
  const { error } = JSON.parse(body);
  throw new Refusal(error.charAt(0).toUpperCase() + error.slice(1));
}

/** @template T @param {(string | number)[]} path @param {Query} [query] @returns {Promise<T>} */
export async function get(path, query) {
  return JSON.parse(await request(address(path, query)));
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
    this.isRun = Boolean(summary.runId);
    this.key = `${summary.runId || drawing.chart.id}/${summary.branchId}`;
    // A state may be called `constructor`.
    this.tallies = new Map(Object.entries(summary.states));
  }

  /** A chart by itself, as a run that has reached nothing. @param {Drawing} drawing */
  static ofChart(drawing) {
    return new View({
      runId: "", branchId: "", state: "", standing: "chart", caption: "", error: null, failedAt: null, headSeqId: null, workspace: "",
      progress: { done: 0, remaining: 0, percent: 0 }, status: { runDir: "" },
      meta: { chartId: drawing.chart.id, chartPath: drawing.chart.path, workDir: "", createdAt: 0, args: {} },
      branches: [], findings: [], failedItems: 0, asking: {}, gates: 0, keptAnswers: 0, states: {}, taken: [],
    }, drawing, false);
  }

  /** @param {(string | number)[]} path @param {Query} [query] */
  address(path, query) {
    const subject = this.isRun ? ["runs", this.summary.runId] : ["charts", this.drawing.chart.id];
    return address([...subject, ...path], { branch: this.summary.branchId, ...query });
  }

  /** @template T @param {(string | number)[]} path @param {Query} [query] @returns {Promise<T>} */
  async get(path, query) {
    return JSON.parse(await request(this.address(path, query)));
  }
}
