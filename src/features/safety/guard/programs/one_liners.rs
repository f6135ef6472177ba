//! Code that is handed to an interpreter or to a framework's console. Only the plainest calls are known.

use super::pattern::Arguments;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;

/// The calls that take a whole database or table, without blanks and with `""` for any string.
#[rustfmt::skip]
const CALLS: &[(Id, &str)] = &[
    (Id::DropData, ".drop_all( .drop_database( .drop_collection( .drop_table .drop_tables( .dropDatabase( \
        .dropCollection( .dropTable( .dropAllTables( Schema::drop .sync({force:true"),
    (Id::EmptyData, "::truncate( ->truncate( .delete_all .destroy_all .all().delete( .query.delete( \
        ::query()->delete( ::table(\"\")->delete( .deleteMany() .deleteMany({}) .delete_many({}) .flushall( \
        .flushdb( .flushAll( .flushDb("),
];

/// The consoles of frameworks, which take code as an argument or as input.
pub fn judge(sim: &mut Simulator, name: &str, args: &[String], input: &str) {
    let pattern = match name {
        "artisan" => "tinker",
        "rails" => "runner|r|console|c !--sandbox|-s",
        "manage.py" | "django-admin" | "django" | "flask" => "shell|shell_plus",
        "mix" => "run|eval",
        "deno" => "eval",
        "bun" => "-e|--eval|-p|--print",
        _ => return,
    };
    if Arguments::new(args).fit(pattern) {
        args.iter().map(String::as_str).chain([input]).for_each(|code| judge_code(sim, code));
    }
}

pub fn judge_code(sim: &mut Simulator, code: &str) {
    // Most code that is worth reading has none of these, and may be long.
    let has = |word: &str| memchr::memmem::find(code.as_bytes(), word.as_bytes()).is_some();
    if !["drop", "delete", "destroy", "truncate", "flush", "force"].into_iter().any(has) || has(":memory:") {
        return;
    }
    for statement in bare(code).split([';', '\n']) {
        let is_narrowed = |before: &str| ["where", "filter"].iter().any(|word| before.contains(word));
        let is_called = |call: &str| statement.find(call).is_some_and(|at| !is_narrowed(&statement[..at]));
        let met = CALLS.iter().find(|(_, calls)| calls.split_ascii_whitespace().any(is_called));
        sim.findings.extend(met.map(|&(id, _)| id));
    }
}

/// The code without its blanks, its comments and the text of its strings.
fn bare(code: &str) -> String {
    let (mut bare, mut rest) = (String::new(), code);
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '"' | '\'' | '`' => {
                bare.push_str("\"\"");
                string_length(rest)
            }
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            ' ' | '\t' => 1,
            _ => {
                bare.push(c);
                c.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    bare
}

fn string_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let quote = &bytes[..if bytes.starts_with(&[bytes[0]; 3]) { 3 } else { 1 }];
    let mut at = quote.len();
    while at < bytes.len() && !bytes[at..].starts_with(quote) {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(at + quote.len())
}
