//! Artifacts that are edited while a gate is open.

use super::*;

const CHECKED: &str = r#"
initial: write
states:
  write:
    script: {command: sh, args: [-c, 'echo 1 > n; echo a > log'], artifacts: {n: {path: n, shape: {type: integer}}, log: log}}
    transitions: {OK: scribble}
  scribble: {script: {command: sh, args: [-c, 'echo b >> log']}, transitions: {OK: ask}}
  ask: {user: Well?, transitions: {OK: again}}
  again: {user: Sure?, transitions: {OK: use}}
  use: {script: {command: sh, args: [-c, 'cp $N out'], env: {N: "${{ artifactOf(write, n) }}"}}, transitions: {OK: done}}
  done: {final: complete}
"#;

/// Files are stamped by a clock that lags by a tick, and nobody but a test edits that soon after the question.
fn edit(file: &Path, words: &str) {
    let asked_by = std::time::SystemTime::now() + std::time::Duration::from_millis(1);
    eventually("the file's time to pass the gate's", || {
        fs::write(file, words).unwrap();
        (file.metadata().unwrap().modified().unwrap() > asked_by).then_some(())
    })
}

#[test]
fn an_answer_says_whether_later_states_get_an_edit_and_a_rewind_undoes_that() {
    let studio = Studio::new(CHECKED);
    let asking = studio.ctl(3, "run c --wait");
    let run = id(&asking);
    let edit = |words| edit(&studio.folder(&run).join("workspaces/main/n"), words);
    let answer =
        |at: &Value, rest: &str| format!("respond {run} main {} OK --wait {rest}", at["gates"][0]["seqId"]);
    edit("two");
    // What a script changed before the gate opened is no edit.
    studio.refuses(&answer(&asking, ""), "\"n changed while the gate was open");
    studio.refuses(
        &answer(&asking, "--edits use"),
        "the edited n cannot be used: it is not JSON: see character 2.",
    );
    edit("");
    studio.refuses(&answer(&asking, "--edits use"), "cannot be used: it is not JSON: it is empty");
    edit("2");
    let again = studio.ctl(3, &answer(&asking, "--edits use"));
    studio.ctl(3, &answer(&asking, "--edits use"));
    edit("3");
    let done = studio.ctl(0, &answer(&again, "--edits use"));
    assert_eq!(in_workspace(&done, "out"), "3");

    for (state, wanted) in [("again", "2"), ("ask", "1\n")] {
        studio.ctl(0, &format!("rewind {run} --state {state}"));
        let mut at = studio.ctl(3, &format!("resume {run} --wait"));
        if state == "ask" {
            at = studio.ctl(3, &answer(&at, ""));
        }
        assert_eq!(in_workspace(&studio.ctl(0, &answer(&at, "")), "out"), wanted);
    }
}

#[test]
fn a_large_artifact_that_an_item_spoils_is_put_back_for_the_next() {
    let studio = Studio::new(
        r#"
initial: make
states:
  make: {script: {command: sh, args: [-c, 'yes | head -c 100000 > big'], artifacts: {big: big}}, transitions: {OK: each}}
  each:
    map: arg(l)
    concurrency: 1
    initial: use
    onDone: done
    states:
      use:
        script:
          command: sh
          args: [-c, 'N=$(head -n 1 $F); test $I = 0 || { touch -r $F old; printf n 1<> $F; touch -r old $F; }; NOTE']
          env: {F: "${{ artifactOf(make) }}", I: "${{ item() }}"}
        transitions: {OK: end}
      end: {final: complete}
  done: {final: complete}
"#,
    );
    studio.ctl(0, "run c l:=[0,0,0,0,0,0,0,0,1,1,0] --wait");
    assert_eq!(studio.did(), ["y"; 11]);
}

#[test]
fn an_ignored_edit_is_set_aside_and_the_accepted_file_is_back() {
    let studio = Studio::new(
        r#"
initial: write
states:
  write: {script: {command: sh, args: [-c, 'echo first > f'], artifacts: {f: f}}, transitions: {OK: ask}}
  ask: {user: Well?, transitions: {OK: use}}
  use: {script: {command: cp, args: [f, seen]}, transitions: {OK: done}}
  done: {final: complete}
"#,
    );
    let asking = studio.ctl(3, "run c --wait");
    let (run, gate) = (id(&asking), &asking["gates"][0]["seqId"]);
    edit(&studio.folder(&run).join("workspaces/main/f"), "mine");
    let done = studio.ctl(0, &format!("respond {run} main {gate} OK --edits ignore --wait"));
    assert_eq!([in_workspace(&done, "f"), in_workspace(&done, "seen")], ["first\n"; 2]);
    assert_eq!(fs::read_to_string(done["keptEdits"][0].as_str().unwrap()).unwrap(), "mine");
}

#[test]
fn what_a_failed_try_wrote_is_no_edit() {
    let studio = Studio::new(
        r#"
initial: a
states:
  a:
    script: {command: sh, args: [-c, 'echo $V > f; test $V = 2 -o $V = 4'], env: {V: "${{ visit() }}"}, artifacts: {f: f}}
    transitions: {OK: b, FAILED: a}
  b: {script: {command: grep, args: ['4', f]}, transitions: {OK: done, FAILED: a}}
  done: {final: complete}
"#,
    );
    let done = studio.ctl(0, "run c --wait");
    assert_eq!(in_workspace(&done, "f"), "4\n");
    assert!(!studio.folder(&id(&done)).join("edited").exists(), "{done}");
}
