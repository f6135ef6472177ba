//! Charts that are written in TypeScript.

use super::*;

const TYPED: &str = r#"
import { writeFileSync } from "node:fs";
import { chart, contract, event, final, input, json, result, script, t, tsImport, user, z } from "@surprisal/hyperchart";
writeFileSync(`${process.env.HOME}/evaluated`, "");
console.log("noise");
const loose: any = z.object({ n: z.number().refine((n) => n % 2 === 0, "must be even"), unit: z.string().default("kg") });
export default chart({ kind: "chart", id: "typed", initial: "ask", states: {
  ask: { kind: "state", action: user({ prompt: "How much ${{ of }} it?", reply: loose }), transitions: { OK: { target: "use", input: { n: event("n") } } } },
  use: {
    kind: "state",
    input: { n: z.number() },
    action: script("sh", ["-c", 'echo "$V" > v; echo \'{"type": "OK", "output": "x"}\''], {
      env: { V: t`$${input("n")} ${json(result("ask"))}` },
      reply: contract("word", "1", z.string()),
    }),
    validate: tsImport("./guard.ts", "check"),
    transitions: { OK: "done" },
  },
  done: final(),
} });
"#;

#[test]
fn typescript_runs_only_once_trusted_and_keeps_its_refinements_and_defaults() {
    let studio = Studio(World::new());
    studio.write("project/.pi/hypercharts/typed/chart.ts", TYPED);
    let guard = r#"import fs from "node:fs";
        export const check = (event: any, { workDir }: any) => fs.existsSync(`${workDir}/seen`) || (fs.writeFileSync(`${workDir}/seen`, ""), { ok: false, reason: event.output });"#;
    studio.write("project/.pi/hypercharts/typed/guard.ts", guard);
    assert_eq!(studio.ctl(0, "list")["charts"][0]["name"], "typed");
    studio.refuses("inspect typed", "Pass --approve");
    studio.refuses("run .pi/hypercharts/typed/chart.ts", "not trusted");
    studio.refuses("run typd", "did you mean `typed`?");
    assert!(!studio.home.join("evaluated").exists());

    studio.write(".pi/agent/trust.json", json!({ studio.project.to_str().unwrap(): true }).to_string());
    let asking = studio.ctl(3, "run typed --wait");
    let gate = &asking["gates"][0];
    assert_eq!(
        (&gate["prompt"], &gate["reply"]["required"]),
        (&json!("How much ${{ of }} it?"), &json!(["n"]))
    );
    let answer = |n: u8| {
        format!(r#"respond {} main {} OK --output '{{"n": {n}}}' --wait"#, id(&asking), gate["seqId"])
    };
    studio.refuses(&answer(3), "n: must be even");
    let done = studio.ctl(0, &answer(4));
    assert_eq!(in_workspace(&done, "v"), "$4 {\"n\":4,\"unit\":\"kg\"}\n");
    assert_eq!(at(&done, "use")["visits"][0]["tries"][0]["rejection"], "x");

    // A pi that is one compiled file brings no library, and YAML needs no Node.
    let (pi, mut world) = (studio.script("bin/pi", "exit 1"), World::new());
    world.env("WISHCRAFT_PI", pi).write("project/.pi/hypercharts/typed.chart.ts", TYPED);
    let mut bare = Studio(world);
    bare.refuses("inspect typed -a", "npm install --save-dev @surprisal/hyperchart");
    bare.0.env("PATH", "/nowhere");
    bare.refuses("inspect typed -a", "needs Node");
    bare.chart(
        "{initial: a, states: {a: {script: {command: /bin/sh}, transitions: {OK: z}}, z: {final: complete}}}",
    );
    bare.ctl(0, "run c -a --wait");
}
