use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::seeded;

fn faults(states: &str) -> String {
    let text = format!("id: c\ninitial: a\nstates: {{{states}, z: {{final: complete}}}}");
    load::yaml(&text)
        .and_then(|data| Chart::checked(&data))
        .err()
        .map_or(String::new(), |error| format!("{error:#}"))
}

/// A script state with these further keys, that prints `value`.
fn printing(value: &str, keys: &str) -> String {
    format!("{{script: {{command: x, env: {{V: '${{{{ {value} }}}}'}}, artifacts: {{f: f}}}}, {keys}}}")
}

#[test]
fn empty_keys_quoted_numbers_and_capitals_change_nothing() {
    let chart = |keys: &str, script: &str, delay: &str, end: &str| {
        let work =
            format!("{{script: {{command: x{script}}}, after: {{delayMs: {delay}, target: z}}{keys}}}");
        load::yaml(&format!("initial: a\nstates: {{a: {work}, z: {{final: {end}}}}}")).unwrap()
    };
    assert_eq!(chart(", input: ", ", env: , args: ", "'50'", "Complete"), chart("", "", "50", "complete"));
    assert!(faults("a: {user: hi, transitions: {OK: Z}}").contains("did you mean `z`?"));
}

#[test]
fn a_chart_past_a_limit_is_refused() {
    let deep = (0..DEEPEST).fold("{final: complete}".into(), |inner: String, _| {
        format!("{{initial: a, states: {{a: {inner}}}}}")
    });
    assert!(faults(&format!("a: {deep}")).contains("states nest at most 16 deep"));
    let states: serde_json::Map<_, _> =
        (0..=MOST_STATES).map(|at| (format!("s{at}"), json!({ "final": "complete" }))).collect();
    let wide = Chart::checked(&json!({ "id": "c", "initial": "s0", "states": states }));
    assert_eq!(wide.err().unwrap().to_string(), "a chart has at most 20000 states");
    let doubling: String = (1..40).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1)).collect();
    assert!(load::yaml(&format!("a0: &a0 x\n{doubling}")).is_err());
}

#[test]
fn each_fault_is_named_with_its_state() {
    let to = |target: &str| printing("visit()", &format!("transitions: {{OK: {target}}}"));
    let using = |value: &str| printing(value, "transitions: {OK: z}");
    let inside = format!("initial: i, states: {{i: {}, z: {{final: complete}}}}", to("z"));
    let cases = [
        (
            format!("a: {}, ship: {}", to("shipp"), to("z")),
            "state `a`: transitions.OK: there is no sibling `shipp`; did you mean `ship`?",
        ),
        ("a: {script: {comand: x}}".into(), "states.a.script.comand: unknown field `comand`"),
        ("a: {script: {command: x, args: [1.10]}}".into(), "put it in quotes"),
        (
            "a: {script: {command: x, args: ['${{ arg(a) }}']}, transitions: {OK: z}}".into(),
            "pass values in `env`",
        ),
        ("a: {user: hi, agent: x}".into(), "state `a`: it needs just one of"),
        ("a: {user: hi}".into(), "state `a`: transitions: it has none"),
        ("a: {user: hi, retries: 1}".into(), "state `a`: retries: it counts rejections"),
        (
            "a: {user: {prompt: hi, reply: {type: strin}}, transitions: {OK: z}}".into(),
            "state `a`: reply: not a JSON schema",
        ),
        (
            "a: {user: {prompt: hi, reply: {$ref: 'file:///x.json'}}, transitions: {OK: z}}".into(),
            "reply: not a JSON schema",
        ),
        (
            "a: {user: hi, input: {n: {}}, transitions: {OK: z}}".into(),
            "initial: it does not pass `a` its input `n`",
        ),
        ("a: {user: hi, transitions: {OK: {target: z, input: {n: event()}}}}".into(), "`z` has no input `n`"),
        (
            "a: {initial: e, onDone: a, states: {e: {final: complete}}}".into(),
            "state `a`: onDone: it leads back here",
        ),
        ("a.b: {final: complete}".into(), "a name is letters"),
        ("a: {kind: send}".into(), "state `a`: send(): wishcraft does not run actors"),
        ("a: {actors: {clerk: {}}}".into(), "state `a`: actor `clerk`: wishcraft does not run actors"),
        (format!("a: {}", using("item()")), "item(): this is not inside such a map"),
        (format!("a: {}", using("result(a)")), "result(a): that state does not come first"),
        (format!("a: {}, b: {}", to("b"), using("artifactOf(a, g)")), "there is no artifact `g`"),
        (
            format!("a: {}, b: {}", to("b, FAILED: b"), using("result(a)")),
            "state `b`: script.env: result(a): that state does not",
        ),
        (
            format!("a: {}, b: {}, c: {}", to("b, SKIP: c"), to("c"), using("result(b)")),
            "does not come first",
        ),
        (
            format!("a: {{map: arg(l), onDone: b, {inside}}}, b: {}", using("result(a.i)")),
            "gather its files with joinArtifactOf()",
        ),
        (format!("a: {{map: arg(l), onDone: b, {inside}}}, b: {}", using("joinArtifactOf(a.i)")), ""),
        (
            format!(
                "a: {{parallel: {{l: {{{inside}}}, r: {{{inside}}}}}, onDone: b}}, b: {}",
                using("result(a.r.i)")
            ),
            "",
        ),
    ];
    for (states, expected) in cases {
        let found = faults(&states);
        assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{states}\n{found}");
    }
}

#[test]
fn the_committed_schema_is_the_generated_one_and_takes_the_manuals_chart() {
    let read =
        |name: &str| std::fs::read_to_string(format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert!(
        read("chart.schema.json") == format!("{:#}\n", schema()),
        "run `wishcraft ctl chart schema > docs/chart.schema.json`"
    );
    let manual = read("charts.md");
    let example = format!("id: guide\n{}", manual.split("```").nth(1).unwrap().trim_start_matches("yaml"));
    let data = load::yaml(&example).unwrap();
    assert_eq!(load::yaml(&example.replace('\n', "\r\n")).unwrap(), data);
    Chart::checked(&data).unwrap();
    Shape(schema()).check(&data).unwrap();
    assert!(Shape(schema()).check(&json!({ "initial": "a", "states": { "a": { "scrip": {} } } })).is_err());
}

#[test]
fn defaults_are_filled_in_at_any_depth() {
    let node = json!({ "properties": { "n": { "default": 1 }, "kids": { "items": { "$ref": "#" } } } });
    let mut value = json!({ "n": 2, "kids": [{ "kids": [{}] }] });
    Shape(node).fill(&mut value);
    assert_eq!(value, json!({ "n": 2, "kids": [{ "kids": [{ "n": 1 }], "n": 1 }] }));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_text_is_a_chart_or_an_error(
        states in "(a|b|z|: |, |\\{|\\}|\\[|user: x|final: failed|initial: a|states|parallel|onDone: a|map: key\\(\\)|&r |\\*r){0,24}",
    ) {
        // The second has its initial state, and so gets further.
        for states in [states.clone(), format!("a: {{final: failed}}, {states}")] {
            let text = format!("id: c\ninitial: a\nstates: {{{states}, z: {{final: complete}}}}");
            match load::yaml(&text).and_then(|data| Ok((Chart::checked(&data)?, data))) {
                Ok((chart, data)) => {
                    prop_assert!(chart.states.iter().any(|state| state.name == "a"));
                    prop_assert_eq!(Chart::saved(&data).unwrap().states.len(), chart.states.len());
                }
                Err(error) => prop_assert!(!error.to_string().trim().is_empty()),
            }
        }
    }
}
