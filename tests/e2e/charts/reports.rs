//! What a snapshot says of loops, failures and answers.

use std::fs;

use serde_json::{Value, json};

use super::{Studio, at, id};
use crate::support::text;

/// Three loaves, of which one fails, and then one other loaf each time that it comes round.
pub const BAKE: &str = r#"
initial: plan
states:
  plan:
    script:
      command: sh
      args: [-c, 'if [ $N = 1 ]; then echo "[\"rye\", \"burnt\", \"wheat\"]"; else echo "[\"spelt\"]"; fi']
      env: {N: "${{ visit() }}"}
      reply: {type: array, items: {type: string}}
    transitions: {OK: loaves}
  loaves:
    map: result(plan)
    initial: bake
    onDone: taste
    states:
      bake:
        script:
          command: sh
          args: [-c, 'printf "\033[32mkneading\033[0m $LOAF\n" | tee $FILE; [ $LOAF != burnt ] || { printf "\033[1;31moven too hot\033[m" >&2; exit 3; }']
          env: {LOAF: "${{ item() }}", FILE: "${{ key() }}.txt"}
          artifacts: {loaf: "${{ key() }}.txt"}
        transitions: {BAKED: end, FAILED: end}
      end: {final: complete}
  taste: {user: Is it good?, transitions: {AGAIN: plan, YES: done}}
  done: {final: complete}
"#;

impl Studio {
    fn plain_status(&self) -> String {
        text(&self.run(&["ctl", "chart", "status"]).stdout)
    }

    fn answer(&self, status: i32, asked: &Value, event: &str) -> Value {
        self.ctl(status, &format!("respond {} main {} {event} --wait", id(asked), asked["gates"][0]["seqId"]))
    }
}

#[test]
fn a_failure_has_a_few_whole_last_lines() {
    let studio = Studio::new(
        "{initial: a, states: {a: {script: {command: sh, args: [-c, 'seq 1 100000 >&2; exit 1']}, transitions: {OK: z, FAILED: z}}, z: {final: complete}}}",
    );
    let done = studio.ctl(0, "run c --wait");
    let error = at(&done, "a")["visits"][0]["tries"][0]["error"].as_str().unwrap();
    let last = Vec::from_iter((99_991..=100_000).map(|number| number.to_string())).join("\n");
    assert!(error.ends_with(&format!(": …\n{last}")), "{error}");
}

#[test]
fn a_map_that_comes_round_shows_only_its_new_items() {
    let studio = Studio::new(BAKE);
    let first = studio.ctl(3, "run c --wait");
    let statuses = ["loaves", "loaves#0", "loaves#1"].map(|path| &at(&first, path)["status"]);
    assert_eq!(statuses, ["done", "done", "failed"]);
    let said = studio.plain_status();
    assert!(
        said.contains("1 item failed\n  loaves#1  burnt  sh exited with status 3: oven too hot\n"),
        "{said}"
    );
    let stdout = &at(&first, "loaves#1.bake")["visits"][0]["tries"][0]["streams"][0];
    assert_eq!(
        fs::read_to_string(stdout["path"].as_str().unwrap()).unwrap(),
        "\x1b[32mkneading\x1b[0m burnt\n"
    );

    let second = studio.answer(3, &first, "AGAIN");
    let paths = second["instances"].as_array().unwrap().iter().filter_map(|at| at["path"].as_str());
    let inside: Vec<_> = paths.filter(|path| path.contains('#')).collect();
    assert_eq!(inside, ["loaves#0", "loaves#0.bake", "loaves#0.end"]);
    let rounds = |at: &Value| {
        json!([
            at["itemName"],
            at["visits"].as_array().unwrap().iter().map(|visit| &visit["round"]).collect::<Vec<_>>()
        ])
    };
    assert_eq!(rounds(at(&second, "loaves#0.bake")), json!(["spelt", [2]]));
    let earlier: Value = second["earlier"].as_array().unwrap().iter().map(rounds).collect();
    assert_eq!(earlier, json!([["rye", [1]], ["burnt", [1]], ["wheat", [1]]]));
    assert!(!studio.plain_status().contains("failed"));

    // The same item again keeps its visits.
    let third = studio.answer(3, &second, "AGAIN");
    assert_eq!(rounds(at(&third, "loaves#0.bake")), json!(["spelt", [2, 3]]));

    studio.ctl(0, "stop --all");
    assert_eq!(studio.answer(4, &third, "YES")["keptAnswers"][0]["event"], "YES");
    assert!(studio.plain_status().contains("The answer to `taste` is kept for the resume: YES\n"));
    assert_eq!(studio.ctl(0, &format!("resume {} --wait", id(&third)))["keptAnswers"], json!([]));
}

#[test]
fn a_failed_map_counts_only_what_succeeded_and_names_its_item() {
    let chart = |keys: &str| {
        format!(
            r#"
initial: each
states:
  each:
    map: arg(all)
    initial: work
    onDone: done
    {keys}
    states:
      work: {{script: {{command: sh, args: [-c, $DO], env: {{DO: "${{{{ item().do }}}}"}}}}, transitions: {{OK: end}}}}
      end: {{final: complete}}
  done: {{final: complete}}
  {}"#,
            if keys.contains("dropped") { "dropped: {final: failed}" } else { "" }
        )
    };
    let all = |deeds: &[&str]| {
        json!(deeds.iter().map(|deed| json!({ "name": format!("do {deed}"), "do": deed })).collect::<Value>())
    };
    let stuck = all(&[&["false"], &["sleep 600"; 49][..]].concat());
    let studio = Studio::new(&chart(""));
    let failed = studio.ctl(1, &format!("run c 'all:={stuck}' --wait"));
    assert_eq!(failed["progress"], json!({ "done": 0, "remaining": 0, "percent": 0 }));
    assert_eq!(failed["error"], "state `each#0.work` (do false): sh exited with status 1");

    studio.chart(&chart("transitions: {FAILED: dropped}"));
    let routed = studio.ctl(1, &format!("run c 'all:={stuck}' --wait"));
    assert_eq!(routed["progress"]["percent"], 0);
    assert_eq!(["each#0", "each#1"].map(|path| &at(&routed, path)["status"]), ["failed", "cancelled"]);

    studio.chart(&chart("concurrency: 1"));
    let late = studio.ctl(1, &format!("run c 'all:={}' --wait", all(&["true", "false", "true", "true"])));
    assert_eq!(late["progress"]["percent"], 25);
}

#[test]
fn a_message_is_short_and_in_plain_words() {
    let studio = Studio::new(
        r#"
initial: loud
states:
  loud:
    script: {command: sh, args: [-c, 'printf "{\"type\": \"FAILED\", \"error\": \"%07000000d at last\"}" 0']}
    transitions: {OK: done}
  done: {final: complete}
"#,
    );
    let failed = studio.ctl(1, "run c --wait");
    assert!(failed.to_string().len() < 20_000 && failed["error"].as_str().unwrap().ends_with("0 at last"));
    assert!(studio.plain_status().contains("\nIts stdout: "));

    studio
        .refuses("run c --args '{a: 1}'", "--args is not JSON: see character 2. Text and keys go in double");
    let laughs = (1..9).map(|at| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(10)));
    studio.chart(&format!("a0: &a0 x\n{}", laughs.collect::<String>()));
    studio.refuses("inspect c", "c.chart.yaml: it is too large once its aliases are written out");
    studio.chart(&format!("a: {}{}", "[".repeat(150), "]".repeat(150)));
    studio.refuses("inspect c", "c.chart.yaml: its lists and mappings nest too deep");
    studio.chart("a: 1\n---\nb: 2");
    studio.refuses("inspect c", "it has several YAML documents");
}

#[test]
fn an_item_has_failed_unless_the_state_that_failed_succeeds_later() {
    let chart = r#"
initial: each
states:
  each:
    map: arg(all)
    initial: work
    onDone: ask
    states:
      work:
        script: {command: sh, args: [-c, '[ $N = 2 ]'], env: {N: "${{ visit() }}"}}
        transitions: {OK: end, FAILED: log}
      log: {script: {command: "true"}, transitions: {OK: NEXT}}
      end: {final: complete}
  ask: {user: Is it good?, transitions: {YES: done}}
  done: {final: complete}
"#;
    let studio = Studio::new(&chart.replace("NEXT", "end"));
    let run = r#"run c 'all:=["x","y"]' --wait"#;
    let logged = studio.ctl(3, run);
    assert_eq!(["each#0", "each#1"].map(|path| &at(&logged, path)["status"]), ["failed", "failed"]);
    let said = studio.plain_status();
    assert!(said.contains("2 items failed\n  each#0  x  sh exited with status 1\n  each#1  y"), "{said}");
    assert!(said.contains(" main: asking, ") && logged["state"] == "running", "{said}");
    assert!(text(&studio.run(&["ctl", "chart", "list"]).stdout).contains("  asking  "));

    studio.chart(&chart.replace("NEXT", "work"));
    assert_eq!(at(&studio.ctl(3, run), "each#0")["status"], "done");
}

#[test]
fn long_arguments_do_not_crowd_out_short_ones() {
    let studio = Studio::new(
        "{args: {brief: {}, lang: {}}, initial: a, states: {a: {script: {command: 'true'}, transitions: {OK: z}}, z: {final: complete}}}",
    );
    studio.ctl(0, &format!("run c 'brief={}' lang=de --wait", "Translate the guide. ".repeat(9)));
    let said = studio.plain_status();
    assert!(said.contains("\nlang=de brief=Translate the guide."), "{said}");
}
