//! The machine and the log, driven by a world in which each action's result depends only on where it is.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::journal::{Branch, Journal, MAIN, Operation, Writer};
use super::record::{Fact, Record};
use super::render::Scope;
use super::*;
use crate::features::agents::charts::chart::{Chart, load};
use crate::testing::seeded;

const EVERYTHING: &str = "
id: c
initial: plan
states:
  plan:
    script: &x {command: x}
    onFailure: {retries: 1, backoffMs: 50}
    transitions: {OK: both}
  both:
    onDone: review
    parallel:
      pages:
        initial: each
        states:
          each:
            map: arg(pages)
            concurrency: 2
            initial: draft
            onDone: end
            states:
              draft: {script: *x, validate: {script: *x}, transitions: {OK: lines, FAILED: end}}
              lines: {map: item(), initial: say, onDone: end, states: {say: {script: *x, transitions: {OK: end}}, end: &end {final: complete}}}
              end: *end
          end: *end
      clock:
        initial: slow
        states:
          slow: {script: *x, after: {delayMs: 5, target: end}, transitions: {OK: end}}
          end: *end
  review:
    input: {note: {default: none}}
    user: 'Visit ${{ visit() }}: ${{ input(note) }}'
    transitions: {OK: end, AGAIN: {target: review, input: {note: event().why}}}
  end: *end
";

fn chart(yaml: &str) -> Arc<Chart> {
    Arc::new(Chart::checked(&load::yaml(yaml).unwrap()).unwrap())
}

fn pages() -> Value {
    json!({ "pages": { "a": [1, 2], "b.#": [], "bad": [3], "c": [4] } })
}

fn answer(machine: &Machine, id: InstanceId) -> Option<Record> {
    let (at, name) = (&machine.instances[id], machine.state(id).name.as_str());
    Some(match at.phase {
        Phase::Claimed(_) => Record {
            text: (at.rejections == 0).then(|| "no".into()),
            ..Record::new(Fact::Validated, &at.path)
        },
        Phase::Backoff { .. } => machine.opening(id),
        Phase::Running { .. } if name == "slow" => Record::new(Fact::TimerFired, &at.path),
        Phase::Running { .. } if at.path.contains("#bad") || (name == "plan" && at.failures == 0) => {
            Record::failure(&at.path, "broke")
        }
        Phase::Running { .. } if name == "review" && at.visits == 1 => {
            Record::completion(&at.path, "AGAIN", Some(json!({ "why": "typo" })))
        }
        Phase::Running { .. } => Record::completion(&at.path, "OK", None),
        Phase::Idle | Phase::Due => return None,
    })
}

/// Carries a log on to its end. `seed` picks which of the running actions ends next.
fn carry_on(
    chart: &Arc<Chart>,
    args: Value,
    mut log: Vec<Record>,
    seed: u64,
    mut watch: impl FnMut(&Machine),
) -> (Machine, Vec<Record>) {
    let (mut machine, mut random) = (Machine::replay(chart.clone(), &log), fastrand::Rng::with_seed(seed));
    while machine.ending.is_none() {
        let first =
            log.is_empty().then(|| Record { value: Some(Box::new(args.clone())), ..Record::default() });
        let proposed =
            first.or_else(|| [Lane::Free, Lane::Script].into_iter().find_map(|lane| machine.propose(lane)));
        let answers =
            || (0..machine.instances.len()).filter_map(|id| answer(&machine, id)).collect::<Vec<_>>();
        let mut record = proposed.or_else(|| random.choice(answers())).expect("the machine is stuck");
        (record.seq_id, record.parent_id) = (log.len() as u64 + 1, log.last().map(|last| last.seq_id));
        machine.apply(&record);
        log.push(record);
        watch(&machine);
    }
    assert_eq!(machine.findings, []);
    (machine, log)
}

fn run(yaml: &str, args: Value) -> (Machine, Vec<Record>) {
    carry_on(&chart(yaml), args, Vec::new(), 1, |_| {})
}

/// What was done, whatever the order.
fn deeds(log: &[Record]) -> Vec<String> {
    let mut deeds: Vec<String> = log
        .iter()
        .map(|record| json!([record.state, record.kind, record.event, record.text]).to_string())
        .collect();
    deeds.sort();
    deeds
}

fn written(file: &std::path::Path, log: &[Record]) -> Writer {
    let writer = Writer::open(file).unwrap();
    writer
        .place(Operation::Create, 0, |_| Ok(Branch { branch_id: MAIN.into(), ..Branch::default() }))
        .unwrap();
    log.chunks(3).for_each(|batch| writer.commit(MAIN, batch).unwrap());
    writer
}

#[test]
fn a_run_resumes_from_every_record_with_nothing_done_twice() {
    let (chart, mut has_held) = (chart(EVERYTHING), false);
    let (machine, whole) = carry_on(&chart, pages(), Vec::new(), 1, |machine| {
        let items = machine.find("both.pages.each").map_or(&[][..], |map| &machine.instances[map].children);
        let count =
            |standing| items.iter().filter(|&&item| machine.instances[item].standing == standing).count();
        assert!(count(Standing::Active) <= 2);
        has_held |= count(Standing::Held) == 2;
    });
    assert!(has_held && machine.ending.unwrap().error.is_none());
    assert!(whole.iter().any(|record| record.text.as_deref() == Some("Visit 2: typo")));
    assert!(whole.iter().any(|record| record.state == "both.pages.each#b%2E%23.lines"));
    for kept in 0..=whole.len() {
        let (_, resumed) = carry_on(&chart, pages(), whole[..kept].to_vec(), kept as u64, |_| {});
        assert_eq!(deeds(&resumed), deeds(&whole), "after {kept} records");
    }
}

#[test]
fn a_log_that_is_cut_at_any_byte_keeps_its_whole_lines_and_takes_more() {
    let (folder, (_, log)) = (tempfile::tempdir().unwrap(), run(EVERYTHING, pages()));
    let file = folder.path().join("log.jsonl");
    let writer = written(&file, &log[..12]);
    let bytes = std::fs::read(&file).unwrap();
    for cut in 0..=bytes.len() {
        let lines = bytes[..cut].iter().filter(|byte| **byte == b'\n').count();
        let kept = Journal::parse(&bytes[..cut]).unwrap().records;
        assert_eq!(kept, log[..lines.saturating_sub(1) * 3]);
        if lines > 0 && (cut % 97 == 0 || bytes.get(cut) == Some(&b'\n')) {
            std::fs::write(&file, &bytes[..cut]).unwrap();
            writer.commit(MAIN, &log[kept.len()..]).unwrap();
            assert_eq!(Journal::read(&file).unwrap().records, log);
        }
    }
    let text = String::from_utf8(bytes).unwrap();
    assert_eq!(
        Journal::parse(format!("\u{feff}{}", text.replace('\n', "\r\n\n")).as_bytes()).unwrap().records,
        log[..12]
    );
    let damaged = Journal::parse(text.replace("\"seqId\":5", "\"seqId\":9").as_bytes()).unwrap_err();
    assert_eq!(format!("{damaged:#}"), "line 3 is damaged: record 9 is out of order");
}

#[test]
fn an_edit_is_stale_skipped_or_broken_by_what_it_does_to_the_log() {
    let (_, log) = run(EVERYTHING, pages());
    let first = |from: &str, to: &str| {
        let machine = Machine::replay(chart(&EVERYTHING.replace(from, to)), &log);
        machine.findings.first().map(|finding| (finding.severity, finding.state.clone()))
    };
    assert_eq!(first("concurrency: 2", "concurrency: 1"), None);
    assert_eq!(first("'Visit", "'Round"), Some((Severity::Stale, "review".into())));
    assert_eq!(first("{OK: both}", "{OK: review}").unwrap().0, Severity::Skipped);
    assert_eq!(first("AGAIN", "REDO"), Some((Severity::Broken, "review".into())));
    assert_eq!(first("slow", "lazy"), Some((Severity::Broken, "both.clock.slow".into())));
}

#[test]
fn a_failure_that_nothing_routes_ends_the_run_and_cancels_the_rest() {
    let (machine, _) = run(&EVERYTHING.replace(", FAILED: end", ""), pages());
    assert_eq!(machine.ending.unwrap().error.unwrap(), "state `both.pages.each#bad.draft`: broke");
    assert!(machine.instances.iter().all(|at| at.phase == Phase::Idle && at.standing != Standing::Active));
    let error = |yaml: &str, args| run(yaml, args).0.ending.unwrap().error.unwrap();
    assert!(
        error(
            &EVERYTHING.replace("validate:", "retries: 0, validate:").replace(", FAILED: end", ""),
            json!({ "pages": [[]] })
        )
        .ends_with("rejected it 1 time: no")
    );
    assert_eq!(
        error(EVERYTHING, json!({ "pages": 7 })),
        "state `both.pages.each`: arg(pages) is neither an array nor an object"
    );
    let endless = "{id: c, initial: m, states: {m: {map: arg(l), onDone: m, initial: e, states: {e: {final: complete}}}}}";
    assert!(error(endless, json!({ "l": [] })).contains("again and again"));
}

#[test]
fn progress_counts_the_shortest_route_and_objects_need_json() {
    let (chart, mut left) = (chart(EVERYTHING), Vec::new());
    let (machine, _) =
        carry_on(&chart, pages(), Vec::new(), 1, |machine| left.push(progress::remaining(machine)));
    assert_eq!((left[0], left.iter().max(), left.last()), (5, Some(&10), Some(&0)));
    let text = |template: &str| {
        Scope::new(&machine, 0).text(&template.parse().unwrap()).map_err(|error| error.to_string())
    };
    assert_eq!(text("${{ json(arg(pages).a) }} ${{ arg(pages).a.1 }}"), Ok("[1,2] 2".into()));
    assert_eq!(
        text("${{ arg(pages) }}"),
        Err("arg(pages) is an array or an object: write json(arg(pages))".into())
    );
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_order_in_which_actions_end_changes_nothing(seed: u64) {
        let (_, log) = carry_on(&chart(EVERYTHING), pages(), Vec::new(), seed, |_| {});
        prop_assert_eq!(deeds(&log), deeds(&run(EVERYTHING, pages()).1));
    }

    #[test]
    fn records_in_any_order_are_findings_and_never_a_panic(order in prop::collection::vec(0..60usize, 0..120)) {
        let (_, log) = run(EVERYTHING, pages());
        let mut machine = Machine::replay(chart(EVERYTHING), &log[..7]);
        for record in order.iter().filter_map(|&at| log.get(at)) {
            let (known, finished, had_ended) = (machine.findings.len(), machine.finished, machine.ending.is_some());
            machine.apply(record);
            let new = &machine.findings[known..];
            prop_assert!(new.iter().all(|finding| (finding.seq_id, &finding.state) == (record.seq_id, &record.state)));
            prop_assert!(machine.finished >= finished && (machine.ending.is_some() || !had_ended));
        }
        prop_assert!(machine.ending.is_none() || progress::remaining(&machine) == 0);
        // Nothing can answer for a state that the chart does not have.
        let known = machine.findings.len();
        machine.apply(&Record::new(Fact::Validated, "nowhere"));
        prop_assert_eq!(machine.findings.len(), known + 1);
    }
}
