// Answers one request about a chart's TypeScript. It reads JSON on stdin and writes JSON to the file that
// the request names, since the chart's own code may print.

import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

type Task =
  | { do: "evaluate" }
  | { do: "typecheck"; tsc: string | null }
  | { do: "check"; at: string[]; value: unknown }
  | { do: "guard"; module: string; name: string; event: unknown; workDir: string };
type Request = Task & { chart: string; exportName: string; roots: string[]; answer: string };
type Fields = Record<string, unknown>;
type Load = (specifier: string) => Promise<Fields>;

interface Jiti {
  createJiti(parent: string, options: object): { import: Load };
}

interface Schema {
  safeParseAsync(value: unknown): Promise<{ error?: { issues: { path: PropertyKey[]; message: string }[] } }>;
}

interface Zod {
  toJSONSchema(schema: unknown, options: object): Fields;
}

const LIBRARY = "@surprisal/hyperchart";
const CONTRACT = Symbol.for(`${LIBRARY}.runtimeContract`);
const INTERNALS = "_zod";
/** The kinds of Zod schema, and of check, that JSON Schema leaves out or gets wrong. */
const INEXACT = new Set(["custom", "pipe", "transform", "overwrite", "catch", "prefault", "property"]);

const isObject = (value: unknown): value is Fields => typeof value === "object" && value !== null;

/** The folder of a package, as it is seen from the first of `roots` that has it. */
function locate(name: string, roots: string[]): string | undefined {
  const above = (at: string): string[] => (dirname(at) === at ? [at] : [at, ...above(dirname(at))]);
  const found = roots.flatMap(above).map((folder) => join(folder, "node_modules", name)).find(existsSync);
  return found && realpathSync(found);
}

function locateLibrary(roots: string[]): string | undefined {
  const host = locate("@surprisal/pi-hyperchart", roots);
  return locate(LIBRARY, host ? [...roots, host] : roots);
}

/** The compiler's errors in the chart and in what it imports of its own, or null if there is no compiler. */
function typecheck({ chart, roots }: Request, onPath: string | null): string[] | null {
  const [compiler, library, nodeTypes] = [locate("typescript", roots), locateLibrary(roots), locate("@types/node", roots)];
  const [program, ...first] = compiler ? [process.execPath, join(compiler, "bin/tsc")] : [onPath];
  if (!program) return null;
  // As lenient as the loader, but for null checks, without which Zod's types are wrong.
  const compilerOptions = {
    noEmit: true, skipLibCheck: true, strict: true, noImplicitAny: false, useUnknownInCatchVariables: false,
    target: "esnext", module: "esnext", moduleResolution: "bundler", allowImportingTsExtensions: true,
    allowJs: true, esModuleInterop: true, resolveJsonModule: true,
    types: nodeTypes ? ["node"] : [], typeRoots: nodeTypes ? [dirname(nodeTypes)] : [],
    paths: library ? { [LIBRARY]: [join(library, "dist/index.d.ts")] } : {},
  };
  const folder = mkdtempSync(join(tmpdir(), "wishcraft-"));
  try {
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: [chart] }));
    const ran = spawnSync(program, [...first, "--project", folder, "--pretty", "false"], { encoding: "utf8", maxBuffer: 64 << 20 });
    const errors = (ran.stdout ?? "").split(/\r?\n(?! )/).filter((line) => /^.+\(\d+,\d+\): error TS/.test(line) && !line.includes("tsconfig.json("));
    if (ran.status !== 0 && !errors.length) throw new Error(`tsc failed: ${ran.error?.message ?? (ran.stdout + ran.stderr).trim().split("\n")[0]}`);
    const isAboutNode = (line: string): boolean =>
      line.includes("@types/node") || isBuiltin(/Cannot find module '(.+?)'/.exec(line)?.[1] ?? "") || line.includes("type 'ImportMeta'");
    return errors.filter((line) => !/^[^(]*node_modules\//.test(line) && (nodeTypes || !isAboutNode(line))).map((line) => line.trim());
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function loader({ chart, roots }: Request): Load {
  const library = locateLibrary(roots);
  const home = locate("jiti", library ? [...roots, library] : roots);
  if (!home) throw new Error("MISSING_LIBRARY");
  const { createJiti } = createRequire(join(home, "package.json"))("jiti") as Jiti;
  const alias = library ? { [LIBRARY]: join(library, "dist/index.js") } : {};
  // A cache in a shared temporary folder would let another user supply the code.
  const jiti = createJiti(chart, { alias, fsCache: false, interopDefault: false });
  return (specifier) =>
    jiti.import(specifier).catch((error: unknown) => {
      throw !library && String(error).includes(`'${LIBRARY}'`) ? new Error("MISSING_LIBRARY") : error;
    });
}

/** Whether only Zod itself can tell if a value passes. */
function needsZod(value: unknown, seen = new Set<unknown>()): boolean {
  if (value instanceof RegExp) return /[ims]/.test(value.flags);
  if (!isObject(value) || seen.has(value)) return false;
  seen.add(value);
  const internals = value[INTERNALS] as { def: Fields; innerType?: unknown } | undefined;
  if (!internals) return Object.values(value).some((inner) => needsZod(inner, seen));
  const { def, innerType } = internals;
  const isInexact = INEXACT.has(String(def.check ?? def.type)) || def.coerce === true || def.format === "url";
  return CONTRACT in value || isInexact || needsZod(def, seen) || needsZod(innerType, seen);
}

/** `value` as data, with a JSON schema for each Zod schema. */
function plain(value: unknown, at: string[], zod: Zod | undefined): unknown {
  if (typeof value === "function" || at.length > 100) throw new Error(`${at.slice(0, 8).join(".")} is not plain data`);
  if (Array.isArray(value)) return value.map((item, index) => plain(item, [...at, String(index)], zod));
  if (!isObject(value)) return value;
  if (INTERNALS in value) {
    if (!zod) throw new Error("MISSING_LIBRARY");
    // As an input, a field with a default may be left out.
    const schema = zod.toJSONSchema(value, { io: "input", unrepresentable: "any" });
    return needsZod(value) ? { ...schema, "x-zod": at } : schema;
  }
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, plain(inner, [...at, key], zod)]));
}

async function answer(request: Request): Promise<unknown> {
  if (request.do === "typecheck") return typecheck(request, request.tsc);
  const load = loader(request);
  if (request.do === "guard") {
    const chartDir = dirname(request.chart);
    const module = await load(request.module.startsWith(".") ? resolve(chartDir, request.module) : request.module);
    const guard = module[request.name];
    if (typeof guard !== "function") throw new Error(`${request.module} exports no function ${request.name}`);
    return guard(request.event, { chartDir, workDir: request.workDir });
  }
  const chart = (await load(request.chart))[request.exportName];
  if (chart === undefined) throw new Error(`it has no ${request.exportName} export`);
  if (request.do === "evaluate") {
    const library = await load(LIBRARY).catch(() => load("zod")).catch(() => undefined);
    return plain(chart, [], library?.z as Zod | undefined);
  }
  const schema = request.at.reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), chart);
  if (!isObject(schema) || !(INTERNALS in schema)) throw new Error(`${request.at.join(".")} is no longer a schema`);
  const { error } = await (schema as unknown as Schema).safeParseAsync(request.value);
  return (error?.issues ?? []).map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message));
}

const asked = JSON.parse(readFileSync(0, "utf8")) as Request;
const reply = await answer(asked).then(
  (value) => ({ value }),
  (error: unknown) => ({ error: error instanceof Error ? error.message : String(error) }),
);
writeFileSync(asked.answer, JSON.stringify(reply));
// A timer or a socket of the chart's must not keep us waiting.
process.exit(0);
