//! Whatever pi's own `edit` applies, `patch` applies with the same result.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::world::World;

/// Makes the calls in a file from inside pi, so that they pass its repair and validation of arguments.
const RUNNER: &str = r#"
    pi.registerTool({ name: "run", label: "run", description: "Runs", parameters: { type: "object", properties: {} },
        execute: async (_id, { tool, list }, _signal, _update, ctx) => {
            const applied = [];
            for (const input of JSON.parse(require("node:fs").readFileSync(list, "utf8"))) {
                const { isError, result } = await ctx.executeTool(tool, input);
                applied.push(isError ? result.content[0].text : true);
            }
            require("node:fs").writeFileSync(list, JSON.stringify(applied));
            return { content: [], details: {} };
        } });"#;

/// Each row's members are what a model may write for one another.
const ALIKE: [&[&str]; 12] = [
    &["\n", "\r\n", "\r", " \n", "\t\r\n", "\u{feff}\n", "\u{85}\n", "\u{2028}\n"],
    &["\n", "\n\n", "\n  ", "\n\t", "\n\u{a0}\u{a0}"],
    &[" ", "\u{a0}", "\u{3000}", "\u{2003}", "\t", "  ", ""],
    &["\"", "“", "”", "„"],
    &["'", "‘", "’"],
    &["-", "–", "—", "−", "\u{2011}"],
    &["é", "e\u{301}", "e"],
    &["fi", "ﬁ", "f"],
    &["2", "²", "２"],
    &["a", "aa", "ａ"],
    &["ab", "aba", "b"],
    &["😀", "$&", "\\", "\0", "한", "\u{1112}\u{1161}\u{11ab}"],
];

/// A piece of text, and the row that it is from.
type Token = (Option<usize>, String);

fn tokens(rng: &mut Rng, most: usize) -> Vec<Token> {
    let token = |rng: &mut Rng| match ALIKE.get(rng.usize(..ALIKE.len() + 4)) {
        Some(row) => {
            let spelling = if rng.bool() { row[0] } else { row[rng.usize(..row.len())] };
            (ALIKE.iter().position(|each| each == row), spelling.into())
        }
        None => (None, rng.char('g'..='z').into()),
    };
    (0..rng.usize(..=most)).map(|_| token(rng)).collect()
}

fn spell(tokens: &[Token], rng: &mut Rng, slips_in_ten: u8) -> String {
    let each = |(row, own): &Token| match row.filter(|_| rng.u8(..10) < slips_in_ten) {
        Some(row) if rng.u8(..4) > 0 => ALIKE[row][0].into(),
        Some(row) => ALIKE[row][rng.usize(..ALIKE[row].len())].into(),
        None => own.clone(),
    };
    tokens.iter().map(each).collect()
}

/// A file, and the input of an `edit` of it in one of the shapes that pi takes.
fn case(seed: u64) -> (String, Value) {
    let rng = &mut Rng::with_seed(seed);
    let most = [3, 12, 40, 40][rng.usize(..4)];
    let text = [tokens(rng, most), vec![(None, "!".into())], tokens(rng, 3)].concat();
    let edit = |rng: &mut Rng| {
        let start = rng.usize(..text.len());
        let old = &text[start..text.len().min(start + rng.usize(1..6))];
        let slips = [0, 5, 10][rng.usize(..3)];
        let new = if rng.u8(..5) == 0 { old.to_vec() } else { tokens(rng, 4) };
        json!({ "oldText": spell(old, rng, slips), "newText": spell(&new, rng, slips) })
    };
    let mut edits: Vec<Value> = (0..[1, 1, 2, 3][rng.usize(..4)]).map(|_| edit(rng)).collect();
    let mut input = match (rng.u8(..8), edits.len()) {
        (0, 1) => json!({ "edits": edits[0] }),
        (1, 1) => json!({ "edits": edits[0].to_string() }),
        (2, _) => json!({ "edits": json!(edits).to_string() }),
        (3, _) => {
            let mut flat = edits.pop().unwrap();
            flat["edits"] = edits.into();
            flat
        }
        _ => json!({ "edits": edits }),
    };
    input["path"] = seed.to_string().into();
    let mark = if rng.u8(..8) == 0 { "\u{feff}" } else { "" };
    (mark.to_owned() + &spell(&text, rng, 0), input)
}

/// For each case, the file that the call left, or its error.
fn outcomes(tool: &str, cases: &[(String, Value)]) -> Vec<Result<String, Value>> {
    let mut world = World::new();
    world.env("WISHCRAFT", if tool == "edit" { "0" } else { "1" }).extension("runner", RUNNER);
    let file = |input: &Value| world.project.join(input["path"].as_str().unwrap());
    cases.iter().for_each(|(text, input)| fs::write(file(input), text).unwrap());
    let mut inputs = cases.iter().map(|(_, input)| input.clone()).collect::<Value>().to_string();
    if tool == "patch" {
        inputs = inputs.replace("oldText", "old_str").replace("newText", "new_str");
    }
    let list = world.write("calls.json", inputs);
    world.expect_calls(&[], &[(("run", json!({ "tool": tool, "list": list })), "")]);
    let applied: Vec<Value> = serde_json::from_str(&world.read("calls.json")).unwrap();
    let outcome = |((_, input), applied): (&(String, Value), Value)| match applied {
        Value::Bool(true) => Ok(fs::read_to_string(file(input)).unwrap()),
        error => Err(error),
    };
    cases.iter().zip(applied).map(outcome).collect()
}

#[test]
fn what_edit_applies_patch_applies_to_the_same_bytes() {
    let count = std::env::var("WISHCRAFT_PARITY").map_or(1_200, |count| count.parse().unwrap());
    let cases: Vec<_> = (0..count).map(case).collect();
    let by_edit = outcomes("edit", &cases);
    let (cases, expected): (Vec<_>, Vec<_>) =
        cases.into_iter().zip(by_edit).filter(|(_, edit)| edit.is_ok()).unzip();
    println!("edit applied {} of {count}", cases.len());
    assert!(cases.len() as u64 > count / 4);
    for ((case, expected), found) in cases.iter().zip(expected).zip(outcomes("patch", &cases)) {
        assert_eq!(found, expected, "{:?} with {}", case.0, case.1);
    }
}
