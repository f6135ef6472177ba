//! Database clients, and the queries that they are given by argument, input or file.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::index::Index;
use super::pattern::Arguments;
use crate::base::links::resolve;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{self, BELOW, UNKNOWN, is_among};

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Sql,
    /// SQL in which a backslash escapes, and `DROP` cannot be rolled back.
    MySql,
    /// SQL on the file that the first operand names.
    Embedded,
    Mongo,
    Redis,
    Cypher,
}

/// The names of a client, and the `pattern` of the arguments with which it takes queries.
type Client = (&'static str, &'static str, Language);

static INDEX: LazyLock<Index<Client>> = LazyLock::new(|| Index::new(CLIENTS, |client| client.0));

#[rustfmt::skip]
const CLIENTS: &[Client] = &[
    ("psql pgcli usql sqlcmd sqlplus cqlsh snowsql trino clickhouse clickhouse-client influx", "", Language::Sql),
    ("mysql mariadb mycli mysqlsh", "", Language::MySql),
    ("sqlite3 sqlite litecli duckdb", "", Language::Embedded),
    ("mongosh mongo", "", Language::Mongo),
    ("redis-cli valkey-cli keydb-cli", "", Language::Redis),
    ("cypher-shell", "", Language::Cypher),
    ("cockroach snow dolt", "sql", Language::Sql),
    ("bq typeorm", "query", Language::Sql),
    ("wrangler", "d1 execute", Language::Sql),
    ("turso prisma supabase wp", "db shell|execute|query", Language::Sql),
    ("heroku", "pg:psql|psql", Language::Sql),
    ("fly flyctl", "postgres|pg connect", Language::Sql),
    ("manage.py django-admin rails artisan", "dbshell|dbconsole|db", Language::Sql),
];

/// Returns what the client prints, where that matters to another one that is fed with it.
pub fn judge(sim: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    let drops_first = match name {
        "pg_dump" | "pg_dumpall" => Arguments::new(args).fit("-c|--clean"),
        "mysqldump" | "mariadb-dump" => {
            Arguments::new(args).fit("!--skip-add-drop-table|--no-create-info|-t")
        }
        _ => false,
    };
    if drops_first {
        return Some(format!("DROP TABLE {UNKNOWN};"));
    }
    let &&(_, pattern, language) = INDEX.rows(name).first()?;
    let arguments = Arguments::new(args);
    if !arguments.fit(pattern)
        || arguments.is_rehearsal()
        || language == Language::Embedded && is_throwaway(sim, args)
    {
        return None;
    }
    if language == Language::Redis {
        // Its arguments are one command, and `commands` knows those that need no list of keys.
        let deletes_all = arguments.fit("del|unlink") && arguments.words().any(|key| key.contains(BELOW));
        sim.findings.add_if(deletes_all, Id::EmptyData);
        sim.findings.extend(losses(input, language));
        let is_narrowed = arguments.fit("keys") || arguments.fit("--pattern") || !arguments.fit("--scan");
        return (!is_narrowed || arguments.words().any(|keys| keys == "*")).then(|| BELOW.into());
    }
    let texts = args.iter().map(|arg| match arg.strip_prefix("--") {
        Some(long) if !long.starts_with(' ') => long.split_once('=').map_or("", |(_, value)| value),
        None if arg.starts_with('-') => arg.get(2..).unwrap_or_default(),
        _ => arg,
    });
    let mut script = String::new();
    let mut files = if word::is_literal(input) { Vec::new() } else { std::mem::take(&mut sim.notes.piped) };
    for text in texts {
        script.extend([text, "\n;\n"]);
        if text.ends_with(".sql") || text.ends_with(".js") || text.ends_with(".cql") {
            // Also after `.read`, `\i` and `source`.
            files.extend(text.rsplit(' ').next().and_then(|file| sim.locate(file)));
        }
    }
    // A query may write queries, as `SELECT 'DROP TABLE ' || name` does.
    let written =
        [script.as_str(), input].map(|text| text.split('\'').nth(1).filter(|start| start.ends_with(' ')));
    let written = written.into_iter().flatten().next().map(|start| format!("{start}{UNKNOWN};"));
    let run_at_once = written.clone().filter(|_| script.contains("\\gexec") || input.contains("\\gexec"));
    let scripts = [script, input.into()]
        .into_iter()
        .chain(run_at_once)
        .chain(files.iter().map(|file| sim.text_of(file)));
    let losses: Vec<Id> = scripts.flat_map(|script| losses(&script, language)).collect();
    sim.findings.extend(losses);
    written
}

/// Whether the database is in memory, in a temporary folder, or opened only for reading.
fn is_throwaway(sim: &Simulator, args: &[String]) -> bool {
    let valued = |arg: &String| is_among(arg.trim_start_matches('-'), "c s cmd init separator nullvalue");
    let mut operands = args
        .iter()
        .enumerate()
        .filter(|&(at, arg)| !arg.starts_with('-') && (at == 0 || !valued(&args[at - 1])));
    let is_scratch = |file: &str| sim.locate(file).is_some_and(|path| sim.map.is_scratch(&resolve(&path)));
    operands.next().is_none_or(|(_, file)| file.is_empty() || file == ":memory:" || is_scratch(file))
        || args.iter().any(|arg| is_among(arg, "-readonly --readonly"))
}

fn losses(script: &str, language: Language) -> Vec<Id> {
    let compact = || script.split_whitespace().collect::<String>();
    let found = match language {
        Language::Mongo => {
            let script = compact();
            let has = |calls: &str| calls.split(' ').any(|call| script.contains(call));
            let empties = has(".deleteMany({}) .deleteMany() .deleteMany({}, .remove({}) .remove()");
            has(".dropDatabase( .drop(").then_some(Id::DropData).or(empties.then_some(Id::EmptyData))
        }
        Language::Redis => {
            let mut commands = script.lines().filter_map(|line| line.split_whitespace().next());
            commands
                .any(|command| is_among(&command.to_ascii_lowercase(), "flushall flushdb"))
                .then_some(Id::EmptyData)
        }
        Language::Cypher => {
            let script = compact().to_ascii_lowercase();
            (script.contains(")detachdelete") && !script.contains(['{', ':']) && !script.contains("where"))
                .then_some(Id::EmptyData)
        }
        _ => return sql_losses(script, language == Language::MySql),
    };
    found.into_iter().collect()
}

fn sql_losses(script: &str, is_mysql: bool) -> Vec<Id> {
    let (mut losses, mut transaction) = (Vec::new(), None);
    let (bare, mut made) = (bare_sql(script, is_mysql), HashSet::default());
    for statement in bare.split(';') {
        let words: Vec<&str> = statement.split_whitespace().collect();
        match words[..] {
            ["BEGIN"] | ["BEGIN" | "START", "TRANSACTION", ..] => transaction = Some(losses.len()),
            // A table that the script made holds nothing of the user's.
            ["CREATE", "TABLE", name, ..] | ["CREATE", "TEMP" | "TEMPORARY", "TABLE", name, ..]
                if name != "?" =>
            {
                made.insert(name);
            }
            ["DROP", "TABLE", name] | ["DELETE", "FROM", name] | ["TRUNCATE", name]
                if made.contains(name) => {}
            ["COMMIT" | "END", ..] => transaction = None,
            ["ROLLBACK"] if !is_mysql => losses.truncate(transaction.take().unwrap_or(losses.len())),
            _ => losses.extend(statement_loss(&words)),
        }
    }
    losses
}

fn statement_loss(words: &[&str]) -> Option<Id> {
    // What stands before a statement in a block, or has it run for its timings.
    let start = match words {
        ["DO" | "BEGIN" | "IF" | "FOR", ..] | ["EXPLAIN", "ANALYZE", ..] => {
            words.iter().position(|word| is_among(word, "DROP TRUNCATE DELETE UPDATE ALTER"))?
        }
        ["WITH", ..] if !words.contains(&"INSERT") => {
            words.iter().position(|word| is_among(word, "DELETE UPDATE"))?
        }
        _ => 0,
    };
    let words = &words[start..];
    let takes_all = || match words.iter().position(|word| is_among(word, "WHERE LIMIT JOIN TOP")) {
        Some(at) => matches!(words[at..], ["WHERE", "TRUE" | "1"] | ["WHERE", "1", "=", "1"]),
        None => true,
    };
    match words {
        ["DROP", kind, ..] if is_among(kind, "DATABASE SCHEMA TABLE KEYSPACE OWNED MEASUREMENT") => {
            Some(Id::DropData)
        }
        ["ALTER", "TABLE", rest @ ..] => {
            let spared = "CONSTRAINT INDEX KEY PRIMARY FOREIGN CHECK DEFAULT NOT IDENTITY EXPRESSION";
            rest.windows(2)
                .any(|pair| pair[0] == "DROP" && !is_among(pair[1], spared))
                .then_some(Id::DropData)
        }
        ["TRUNCATE", _, ..] => Some(Id::EmptyData),
        ["DELETE", _, ..] => takes_all().then_some(Id::EmptyData),
        ["UPDATE", rest @ ..] if rest.contains(&"SET") => takes_all().then_some(Id::UpdateAll),
        _ => None,
    }
}

/// The script in capitals, without its comments and its client's own commands, and with `?` for quoted text.
fn bare_sql(script: &str, has_escapes: bool) -> String {
    let (mut bare, mut rest, mut starts_line) = (String::with_capacity(script.len()), script, true);
    let after = |text: &str, end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    while let Some(c) = rest.chars().next() {
        let (length, replacement) = match c {
            '-' if rest.starts_with("--") => (after(rest, "\n"), " "),
            '#' if has_escapes => (after(rest, "\n"), " "),
            '/' if rest.starts_with("/*") => (after(rest, "*/"), " "),
            '\\' => (after(rest, "\n"), ";"),
            '.' if starts_line => (after(rest, "\n"), ";"),
            'G' | 'g'
                if starts_line
                    && rest.get(..3).is_some_and(|go| go.trim_end().eq_ignore_ascii_case("go")) =>
            {
                (2, ";")
            }
            '\'' | '"' | '`' => {
                let mut is_escaped = false;
                let closes = |next: char| {
                    let closes = next == c && !is_escaped;
                    is_escaped = has_escapes && next == '\\' && !is_escaped;
                    closes
                };
                (rest[1..].find(closes).map_or(rest.len(), |at| at + 2), " ? ")
            }
            '=' => (1, " = "),
            '(' | ')' | ',' | '\u{feff}' => (c.len_utf8(), " "),
            _ => {
                bare.push(c.to_ascii_uppercase());
                (c.len_utf8(), "")
            }
        };
        bare.push_str(replacement);
        starts_line = rest[..length].ends_with('\n') || starts_line && c.is_whitespace();
        rest = &rest[length..];
    }
    bare
}
