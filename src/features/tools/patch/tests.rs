use proptest::prelude::*;

use super::plan::Edit;
use super::rewrite::{Rewritten, rewrite};
use crate::testing::seeded;

fn edit(old: &str, new: &str) -> Edit {
    Edit { old_str: old.into(), new_str: new.into(), anchor: None }
}

fn under(anchor: &str, old: &str, new: &str) -> Edit {
    Edit { anchor: Some(anchor.into()), ..edit(old, new) }
}

fn run(bytes: &[u8], edits: &[Edit]) -> Result<(Vec<u8>, Rewritten), String> {
    let mut saved = Vec::new();
    let done = rewrite("f", bytes, edits, &|| Ok(()), |pieces| {
        saved = pieces.concat();
        Ok(())
    });
    done.map(|done| (saved, done)).map_err(|error| error.to_string())
}

#[track_caller]
fn patched(text: &str, edits: &[Edit]) -> String {
    String::from_utf8(run(text.as_bytes(), edits).unwrap().0).unwrap()
}

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, edits: &[Edit], words: &str) {
    let reason = run(text.as_ref(), edits).err().expect("a refusal");
    assert!(reason.contains(words), "{reason}");
}

#[test]
fn edits_meet_the_original_or_else_each_other() {
    assert_eq!(patched("a b\n", &[edit("a", "b"), edit("b", "a")]), "b a\n");
    let nested = [edit("two", "alpha beta gamma"), edit("beta", "B"), edit("gamma\nthree", "end")];
    assert_eq!(patched("one\ntwo\nthree\nfour\n", &nested), "one\nalpha B end\nfour\n");
    assert_refused("abc", &[edit("ab", "x"), edit("bc", "y")], "edits[0] and edits[1] overlap at line 1");
    assert_refused("abc", &[edit("a", "x"), edit("q", "y")], "edits[1].old_str was not found");
    assert_refused("a b", &[edit("a", "b c"), edit("c", "d"), edit("b", "e")], "After the edits before it");
    assert_refused("abc", &[edit("", "x")], "is empty");
    assert_refused("abc", &[edit("b", "b")], "leave it as it is");
    assert_refused("", &[edit("b\n", "c")], "not found");
}

#[test]
fn ambiguity_is_refused_whether_exact_or_loose() {
    assert_refused("aaaa", &[edit("aa", "b")], "more than once");
    assert_refused("x\n".repeat(9), &[edit("x", "y")], "lines 1, 2, 3, 4, 5 and more");
    assert_refused("\tgo();\n-\n\tgo();\n", &[edit("    go();", "    stop();")], "at lines 1, 3");
    assert_refused("a \nb\n-\na  \nb\n", &[edit("a\nb", "c")], "at lines 1, 4");
}

#[test]
fn an_anchor_bounds_the_search_at_both_ends() {
    let code = "fn a() {\n    go();\n}\n\nfn b(\n    x: u8,\n) {\n    go();\n}\n\nfn c() {\n    go();\n    end();\n}\n";
    let line_changed =
        |text: &str, edit: Edit| run(text.as_bytes(), &[edit]).unwrap().1.details.first_changed_line;
    assert_eq!(line_changed(code, under("fn a", "go", "x")), 2);
    assert_eq!(line_changed(code, under("  fn b(\r\n", "\tgo();", "\tx();")), 8);
    assert_eq!(line_changed(code, under("fn c() {", "\nfn c() {\n    go", "\nfn c() {\n    x")), 12);
    assert_eq!(line_changed(code, under("nowhere", "end", "x")), 13);
    assert_refused(code, &[under("fn a", "end()", "x")], "under the anchor (lines 1-3). It is at line 13.");
    assert_refused(code, &[under("fn c", "();", "x")], "more than once under the anchor");
    assert_refused(code, &[under("fn ", "go", "x")], "the anchor is not unique");
    assert_refused(code, &[under("fn d", "go", "x")], "the anchor is not in the file");
    assert_eq!(line_changed("[a]\nx=1\n[b]\nx=1\n[c]\nx=1\n", under("[b]", "x=1", "x=2")), 4);
    assert_eq!(line_changed("## A\n\n### a\n\nsoon\n\n## B\n\nsoon\n", under("## A", "soon", "now")), 5);
    assert_eq!(line_changed("def a():\n  pass\ndef b():\n  pass\n", under("def a", "pass", "1")), 2);
    assert_eq!(line_changed("v\none\n-\n-\nv \nw\ntwo\nv\nw\n", under("one", "v\nw", "x")), 5);
}

#[test]
fn a_loose_match_gets_the_files_own_indentation_on_every_line() {
    let tabs = "f {\n\tif a {  \n\t\tb();\n\t}\n}\n";
    for unit in ["  ", "    ", "        "] {
        let [old, new] = [">if a {\n>>b();\n>}\n", ">if a {\n>>if c {\n>>>b();\n\n>>}\n>}\n"]
            .map(|text| text.replace('>', unit));
        assert_eq!(
            patched(tabs, &[edit(&old, &new)]),
            "f {\n\tif a {  \n\t\tif c {\n\t\t\tb();\n\n\t\t}\n\t}\n}\n"
        );
    }
    assert_eq!(patched("a:\n  b\n", &[edit("\tb", "\tc:\n\t\td")]), "a:\n  c:\n    d\n");
    let shifted = edit("if a:\n    b", "if a:\n    c\nelse:\n    d");
    assert_eq!(patched("    if a:\n        b\n", &[shifted]), "    if a:\n        c\n    else:\n        d\n");
    assert_eq!(
        patched("say “hi” \n\tx — e\u{301}!\n", &[edit("\"hi\"\n    x - é", "\"hi\"\n    y")]),
        "say “hi” \n\ty!\n"
    );
    for space in ["\u{a0}", "\u{3000}", "\u{2003}"] {
        let [file, expected] =
            ["f:\n__a\n____b\n", "f:\n__c\n____d\n______e\n"].map(|text| text.replace('_', space));
        assert_eq!(patched(&file, &[under("f:", "  a\n    b", "  c\n    d\n      e")]), expected);
        assert_eq!(patched(&file, &[edit("\ta\n\t\tb", "\tc\n\t\td\n\t\t\te")]), expected);
    }
    assert_eq!(patched("#define A\t1\n", &[edit("A    1", "A 2")]), "#define A 2\n");
    assert_eq!(patched("a\nb", &[edit("b\n", "c\n")]), "a\nc");
}

#[test]
fn what_pis_edit_takes_is_taken_under_an_anchor_too() {
    for (text, old, new, expected) in [
        ("aaa", "aa", "b", "ba"),
        ("a\rb\nc\n", "a\nb", "x", "x\nc\n"),
        ("say “hi”\n", "\"hi\"", "\"hi\"", "say \"hi\"\n"),
        ("a\u{3000}b\n", "a b", "a c", "a c\n"),
    ] {
        let [text, expected] = [text, expected].map(|text| format!("[top]\n{text}"));
        assert_eq!(patched(&text, &[edit(old, new)]), expected);
        assert_eq!(patched(&text, &[under("[top]", old, new)]), expected);
        assert_refused(
            format!("{text}\n[end]\nx\n"),
            &[under("[end]", old, new)],
            "not found under the anchor",
        );
    }
    let text: String = (0..2_000).map(|line| format!("<{line}>\n")).collect();
    let edits: Vec<_> = (0..2_000).map(|line| edit(&format!("<{line}>"), "x")).collect();
    assert_eq!(patched(&text, &edits), "x\n".repeat(2_000));
}

#[test]
fn a_miss_shows_the_nearest_match_and_the_first_difference() {
    let code = "start\nif ready:\n    launch(rocket)\n    log('a  b')\nfinish\n";
    let reason = run(code.as_bytes(), &[edit("if ready:\n    launch(rockets)\n    log('a  b')", "x")]).err();
    assert_eq!(
        reason.unwrap(),
        "edits[0].old_str was not found. The nearest match is at line 2. Line 3 differs:\n  \
        file:    `    launch(rocket)`\n  old_str: `    launch(rockets)`\n\
        The file, from line 2:\nif ready:\n    launch(rocket)\n    log('a  b')"
    );
    assert_refused(code, &[edit("Launch(Rocket)", "x")], "Line 3 differs in letter case");
    assert_refused(code, &[edit("lunch(rocket)", "x")], "Line 3 differs:");
    assert_refused(code, &[edit("log('a b')", "x")], "Line 4 differs in spacing");
    assert_refused(code, &[edit("    launch(rocket)\n  log('a  b')", "x")], "Line 4 differs in indentation");
    assert_refused(code, &[edit("\tlaunch(rocket)\n\t\tlog('a  b')", "x")], "differs in tabs and spaces");
    assert_refused(code, &[edit("go()", "launch(rocket)")], "new_str is already at line 3");
}

#[test]
fn endings_marks_and_encodings_survive_or_are_refused_by_name() {
    assert_eq!(patched("\u{feff}a\r\nb\r\n", &[edit("a\nb", "a\nx\ny")]), "\u{feff}a\r\nx\r\ny\r\n");
    assert_eq!(
        patched("a\r\nb\nc\r\nd", &[under("a", "a\nb\nc\nd", "A\nb\nc\nd\ne")]),
        "A\r\nb\nc\r\nd\r\ne"
    );
    assert_eq!(patched("a\rb\r", &[edit("a\nb", "c\nd")]), "c\rd\r");
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide = |text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        let (bytes, _) = run(&wide("\u{feff}é\r\nb\r\n"), &[edit("b", "😀\nc")]).unwrap();
        assert_eq!(bytes, wide("\u{feff}é\r\n😀\r\nc\r\n"));
    }
    let latin = b"caf\xe9 = 1\nna\xefve\n";
    let (bytes, _) =
        run(latin, &[edit("caf\u{fffd} = 1\nna\u{fffd}ve", "caf\u{fffd} = 2\nna\u{fffd}ve")]).unwrap();
    assert_eq!(bytes, b"caf\xe9 = 2\nna\xefve\n");
    assert_refused(latin, &[edit("1", "é")], "Latin-1");
    assert_refused(b"\xff\xfe\0\0a\0\0\0", &[edit("a", "b")], "UTF-32");
    assert_refused(b"\xff\xfea\0\0\xd8", &[edit("a", "b")], "UTF-16");
    assert_refused(b"a\0b\0", &[edit("ab", "b")], "UTF-16 without a byte order mark");
}

#[test]
fn a_repetitive_file_costs_no_more_than_its_size() {
    let text = format!("{}top:\n\ta\n", "\ta\n".repeat(200_000));
    let old = "    a\n".repeat(20_000);
    assert_refused(&text, &[edit(&old, "b")], "more than once");
    assert_refused(&text, &[under("top:", &old, "b")], "not found under the anchor");
}

#[test]
fn the_diff_has_the_shape_of_pis() {
    let text: String = (1..=30).map(|line| format!("<{line}>\n")).collect();
    let details = run(text.as_bytes(), &[edit("<7>\n", ""), edit("<20>", "x\ny")]).unwrap().1.details;
    let expected = "    ...\n  3 <3>\n  4 <4>\n  5 <5>\n  6 <6>\n- 7 <7>\n  8 <8>\n  9 <9>\n 10 <10>\n 11 <11>\n    ...\n \
        16 <16>\n 17 <17>\n 18 <18>\n 19 <19>\n-20 <20>\n+19 x\n+20 y\n 21 <21>\n 22 <22>\n 23 <23>\n 24 <24>\n    ...";
    assert_eq!((details.diff.as_str(), details.first_changed_line), (expected, 7));
}

/// Every edit against the original, or if one is absent, each against the result so far.
fn model(text: &str, edits: &[Edit]) -> Option<String> {
    let starts = |text: &str, old: &str| -> Vec<usize> {
        text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(old)).collect()
    };
    let mut found: Vec<_> = edits.iter().map(|edit| (starts(text, &edit.old_str), edit)).collect();
    let (mut text, mut limit) = (text.to_owned(), usize::MAX);
    // Places that overlap are one, as they are to pi's `edit`.
    let are_all_single = edits.iter().all(|edit| text.matches(&edit.old_str).count() == 1);
    if !are_all_single && found.iter().any(|(starts, _)| starts.len() > 1) {
        return None;
    }
    if found.iter().any(|(starts, _)| starts.is_empty()) {
        let step = |text: String, edit: &Edit| {
            (starts(&text, &edit.old_str).len() == 1).then(|| text.replacen(&edit.old_str, &edit.new_str, 1))
        };
        return edits.iter().try_fold(text, step);
    }
    found.sort_by_key(|(starts, _)| starts[0]);
    for (starts, edit) in found.into_iter().rev() {
        let range = starts[0]..starts[0] + edit.old_str.len();
        (range.end <= std::mem::replace(&mut limit, range.start)).then_some(())?;
        text.replace_range(range, &edit.new_str);
    }
    Some(text)
}

fn apply_unified(old: &str, patch: &str) -> String {
    let (old, mut new, mut at): (Vec<&str>, _, _) = (old.split_inclusive('\n').collect(), String::new(), 0);
    for line in patch.replace("\n\\ No newline at end of file\n", "\0\n").split_inclusive('\n').skip(2) {
        let (sign, line) = (&line[..1], line[1..].replace("\0\n", ""));
        if sign == "@" {
            let start = line[3..].split(',').next().unwrap().parse::<usize>().unwrap() - 1;
            new += &old[std::mem::replace(&mut at, start)..start].concat();
            continue;
        }
        if sign != "+" {
            assert_eq!(old[at], line);
            at += 1;
        }
        new += if sign == "-" { "" } else { &line };
    }
    new + &old[at..].concat()
}

/// A text, and edits that are each cut from it or from the result of those before.
fn texts_and_edits() -> impl Strategy<Value = (String, Vec<Edit>)> {
    let cut = (any::<prop::sample::Index>(), 1..9usize, "[a-hé\n]{0,6}", any::<bool>());
    ("[a-hé\n\n]{1,120}\n", prop::collection::vec(cut, 1..4)).prop_map(|(text, cuts)| {
        let mut current = text.clone();
        let mut make = |(start, length, new, is_chained): (prop::sample::Index, usize, String, bool)| {
            let source: Vec<char> =
                if is_chained && !current.is_empty() { &current } else { &text }.chars().collect();
            // A text that ends a line could also match an unended last one, which the model does not know.
            let old: String = source[start.index(source.len())..].iter().take(length).collect();
            let old = Some(old.trim_end()).filter(|old| !old.is_empty()).unwrap_or("a").to_owned();
            current = current.replacen(&old, &new, 1);
            edit(&old, &new)
        };
        let edits = cuts.into_iter().map(&mut make).collect();
        (text, edits)
    })
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn it_agrees_with_a_simple_model_in_any_ending((text, edits) in texts_and_edits(), ending in "\n|\r\n|\r", mark in "\u{feff}?") {
        let dress = |text: &str| format!("{mark}{}", text.replace('\n', &ending)).into_bytes();
        let expected = model(&text, &edits).filter(|new| *new != text);
        let done = run(&dress(&text), &edits).ok();
        prop_assert_eq!(done.as_ref().map(|(bytes, _)| bytes.clone()), expected.as_deref().map(dress));
        prop_assert_eq!(done.map(|(_, done)| apply_unified(&text, &done.details.patch)), expected);
    }

    #[test]
    fn spaces_for_tabs_give_what_tabs_would(
        old in prop::collection::vec(1..4usize, 1..6),
        new in prop::collection::vec((0..5usize, 0..8usize), 1..6),
        width in prop::sample::select(vec![2, 4, 8]),
    ) {
        let old: Vec<_> = old.into_iter().zip(0..).collect();
        let block = |lines: &[(usize, usize)], unit: &str| -> String {
            lines.iter().map(|(depth, name)| format!("{}call{name}();\n", unit.repeat(*depth))).collect()
        };
        let file = |lines| format!("top\n{}bottom\n", block(lines, "\t"));
        prop_assume!(old != new);
        let unit = " ".repeat(width);
        prop_assert_eq!(patched(&file(&old), &[edit(&block(&old, &unit), &block(&new, &unit))]), file(&new));
    }

    #[test]
    fn any_edit_that_is_accepted_changes_the_file_and_keeps_its_encoding(
        text in "[ab \t\r\n#\\[{}é“ﬁ\u{a0}\u{301}]{0,40}",
        stray in prop::option::of(0..40usize),
        edits in prop::collection::vec(("[ab \t\néfi\"]{1,4}", "[ab \t\né]{0,5}", prop::option::of("[ab#é \n]{0,2}")), 1..3),
    ) {
        let mut bytes = text.into_bytes();
        stray.into_iter().for_each(|at| bytes.insert(at.min(bytes.len()), 0xe9));
        let edits: Vec<_> = edits.into_iter().map(|(old_str, new_str, anchor)| Edit { old_str, new_str, anchor }).collect();
        if let Ok((saved, done)) = run(&bytes, &edits) {
            prop_assert_ne!(&saved, &bytes);
            prop_assert!(str::from_utf8(&saved).is_ok() || str::from_utf8(&bytes).is_err());
            prop_assert!(done.details.first_changed_line > 0);
        }
    }
}
