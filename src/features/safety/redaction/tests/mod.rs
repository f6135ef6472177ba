mod commands;

use std::fs;

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::detect::tests::{HARMLESS, NAMED, block, private_key, random, token};
use super::history::ENTRY_TYPE;
use super::mask::has_mask;
use super::restore::{Hidden, substitute};
use super::*;
use crate::testing::{chunks, seeded};

impl<F: Fn(&Source) -> bool> Hidden for F {
    fn has(&self, source: &Source) -> bool {
        self(source)
    }
}

/// A conversation in a scratch folder.
struct Talk {
    folder: TempDir,
    redactor: Redactor,
}

impl Talk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("key"), [7; 32]).unwrap();
        Self { redactor: Redactor::new([], folder.path().join("key")), folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn show(&mut self, text: &str) -> String {
        self.redactor.redact(text, &Origin::default()).into()
    }

    fn read(&mut self, name: &str, content: &str) -> String {
        fs::write(self.path(name), content).unwrap();
        self.redactor.redact(content, &Origin::new(Place::File(self.path(name)))).into()
    }

    /// The mask of a password.
    fn mask(&mut self, password: &str) -> String {
        self.redactor.shown.draw(password.as_bytes(), Style::Named)
    }

    fn uses(&mut self, text: &str, target: Option<&Path>) -> Result<Vec<Use>, String> {
        self.redactor.resolve(text, target, &|_: &Source| false)
    }

    /// What a tool would write to the file.
    fn restore(&mut self, name: &str, text: &str) -> Result<String, String> {
        Ok(substitute(text, &self.uses(text, Some(&self.path(name)))?, |used| used.value.clone()))
    }

    /// Goes on in a new process, from a session file with these entries before ours.
    fn resume(&mut self, earlier: &[Value]) {
        let ours = self
            .redactor
            .take_entry()
            .map(|data| json!({ "type": "custom", "customType": ENTRY_TYPE, "data": data }));
        let lines: String = earlier.iter().chain(&ours).map(|entry| format!("{entry}\n")).collect();
        fs::write(self.path("session"), lines).unwrap();
        self.redactor = Redactor::new([], self.path("key"));
        self.redactor.resume(&self.path("session"));
    }
}

fn untagged(text: &str) -> String {
    Redactor::untagged([]).redact(text, &Origin::default()).into()
}

#[test]
fn a_mask_has_its_kinds_fill_a_tag_and_the_ends_of_a_long_secret() {
    let (mut talk, token) = (Talk::new(), token(1));
    let (named, guessed) = (random(2, 40), random(3, 40));
    let shape =
        |text: String| regex::Regex::new("[g-z][0-9]{9}").unwrap().replace_all(&text, "TAG").into_owned();
    assert_eq!(shape(talk.show(&token)), format!("ghp***TAG***{}", &token[37..]));
    assert_eq!(
        shape(talk.show(&format!("api_key: {named}"))),
        format!("api_key: {}###TAG###{}", &named[..3], &named[37..])
    );
    assert_eq!(
        shape(talk.show(&format!("other: {guessed}"))),
        format!("other: {}???TAG???{}", &guessed[..3], &guessed[37..])
    );
    assert_eq!(shape(talk.show("PASSWORD=pässwörd1")), "PASSWORD=###TAG###");
}

#[test]
fn the_filters_masks_have_their_secrets_lengths() {
    let token = token(1);
    assert_eq!(untagged(&token), format!("ghp{}{}", "*".repeat(34), &token[37..]));
    assert_eq!(untagged("PASSWORD=pässwörd1"), "PASSWORD=#########");
    let coloured = "\x1b[32m3\x1b[m:\x1b[1;31m\x1b[KPASSWORD\x1b[m=hun\x1b[1mter2\x1b[m";
    assert_eq!(untagged(coloured), coloured.replace("hun", "###").replace("ter2", "####"));
    let mut talk = Talk::new();
    assert_eq!(talk.show(coloured), coloured.replace("hun", &talk.mask("hunter2")).replace("ter2", ""));
}

#[test]
fn one_secret_has_one_mask_for_one_user() {
    let (mut first, mut second) = (Talk::new(), Talk::new());
    let value = random(2, 40);
    let guessed = first.show(&format!("other: {value}"));
    assert_eq!(first.show(&format!("api_key: {value}")), guessed.replace("other", "api_key"));
    assert_eq!(first.mask("hunter2"), second.mask("hunter2"));
    assert_ne!(first.mask("hunter2"), first.mask("hunter3"));

    let mut other_user = Redactor::new([], second.path("new/key"));
    let mask = other_user.shown.draw(b"hunter2", Style::Named);
    assert_ne!(mask, first.mask("hunter2"));
    assert_eq!(Redactor::new([], second.path("new/key")).shown.draw(b"hunter2", Style::Named), mask);
    let mode = std::os::unix::fs::MetadataExt::mode(&second.path("new/key").metadata().unwrap());
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_value_is_masked_without_its_name_above_it_and_from_the_environment() {
    let mut talk = Talk::new();
    let shown = talk.show("login(user, \"otter42kite\")\nmake(password=\"otter42kite\")\n");
    assert_eq!(shown.matches(&talk.mask("otter42kite")).count(), 2);
    let shown = talk.show("login('swordfish') # grilled swordfish\npassword: swordfish\n");
    assert_eq!(
        shown,
        "login('@@') # grilled swordfish\npassword: @@\n".replace("@@", &talk.mask("swordfish"))
    );

    let variables = [
        ("CI_TOKEN", "tr0ub4dor"),
        ("DB_PASSWORD", "swordfish"),
        ("DATABASE_URL", "postgres://app:otter42kite@db/app"),
        ("SSH_AUTH_SOCK", "/tmp/agent.1"),
    ];
    let mut redactor = Redactor::untagged(variables.map(|(name, value)| (name.into(), value.into())));
    let text = "xtr0ub4dor swordfish otter42kite /tmp/agent.1";
    assert_eq!(redactor.redact(text, &Origin::default()), "x######### swordfish ########### /tmp/agent.1");
    let mut origin = Origin::default();
    origin.commands = "echo is $DB_PASSWORD".into();
    redactor.prepare(&mut origin, talk.folder.path());
    assert_eq!(redactor.redact("is swordfish", &origin), "is #########");
}

#[test]
fn a_value_stays_masked_when_a_program_escapes_or_decodes_it() {
    let mut talk = Talk::new();
    talk.show(
        "DB_PASSWORD='qu\"o\\te9X$ab'\npostgres://a:p%40ss9Xw0rd@db/a\n{\"password\": \"gr\\u00fcn99Xab\"}",
    );
    for spelling in [
        r#"qu\"o\\te9X$ab"#,
        r#"qu"o\\te9X$ab"#,
        r#"qu\"o\\te9X\$ab"#,
        "qu%22o%5Cte9X%24ab",
        "p@ss9Xw0rd",
        "grün99Xab",
    ] {
        let shown = talk.show(&format!("<{spelling}>"));
        assert_eq!(
            (&shown, talk.restore("new", &shown)),
            (&format!("<{}>", talk.mask(spelling)), Ok(format!("<{spelling}>")))
        );
    }
    let wide: String =
        "\u{fffd}\u{fffd}".chars().chain("PASSWORD=hunter22\r\n".chars().flat_map(|c| [c, '\0'])).collect();
    assert!(talk.show(&wide).replace('\0', "").ends_with(&format!("PASSWORD={}\r\n", talk.mask("hunter22"))));
}

#[test]
fn another_agents_mask_in_a_prompt_works_where_its_secret_is_known() {
    let (mut lead, mut helper) = (Talk::new(), Talk::new());
    let (known, unknown) = (lead.mask("hunter22"), lead.mask("hunter33"));
    fs::write(helper.path(".env"), "PASSWORD=hunter22").unwrap();
    helper.redactor.search_usual_files(helper.folder.path(), helper.folder.path());
    assert!(helper.restore("new", &known).is_err());
    helper.redactor.recognize(&format!("Log in with {known} or {unknown}"));
    assert_eq!(
        (helper.restore("new", &known).unwrap(), helper.restore("new", &unknown).ok()),
        ("hunter22".into(), None)
    );
}

#[test]
fn what_the_model_wrote_itself_is_not_masked_unless_it_was_a_secret_before() {
    let mut talk = Talk::new();
    talk.show("PASSWORD=hunter22");
    talk.redactor
        .note_own(&format!("echo {} hunter22; use postgres\nconst password = \"weak\";", token(1)), &[]);
    let own = format!("TOKEN={}\npassword = \"weak\"", token(1));
    assert_eq!(talk.show(&own), own);
    assert!(has_mask(&talk.show("PASSWORD=hunter22")) && has_mask(&talk.show("PASSWORD=postgres")));
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernels_files_are_not_searched() {
    let talk = Talk::new();
    std::os::unix::fs::symlink("/proc/self/status", talk.path("link")).unwrap();
    assert!(
        source::content("/proc/self/status".as_ref()).is_empty()
            && source::content(&talk.path("link")).is_empty()
    );
}

#[test]
fn json_is_masked_by_key_and_by_content_but_not_in_images() {
    let (mut talk, image) = (Talk::new(), json!({ "type": "image", "data": token(1) }));
    let mut value = json!({ "a": [{ "password": "hunter2" }, token(1), image], "token": "identifier" });
    assert!(talk.redactor.redact_json(&mut value, &Origin::default()));
    let expected = json!([{ "password": talk.mask("hunter2") }, talk.show(&token(1)), image]);
    assert_eq!(value, json!({ "a": expected, "token": "identifier" }));
    assert!(!talk.redactor.redact_json(&mut value, &Origin::default()));
}

#[test]
fn a_line_of_any_length_is_passed_on_in_bounded_pieces_with_no_secret_cut() {
    let untagged = || Redactor::untagged([("CI_TOKEN".into(), "tr0ub4dor".into())]);
    for (unit, count) in [("a tr0ub4dor, b ", 300_000), ("\0", 5 << 20), ("a ", 2 << 20)] {
        let (line, mut stream, mut redactor) = (unit.repeat(count), Stream::default(), untagged());
        let mut pieces: Vec<_> =
            line.as_bytes().chunks(65_003).map(|chunk| stream.push(chunk, &mut redactor)).collect();
        pieces.push(stream.finish(&mut redactor));
        assert!(pieces.iter().all(|piece| piece.len() < 3 << 20));
        assert!(pieces.concat() == line.replace("tr0ub4dor", "#########").as_bytes(), "{unit}");
    }
}

#[test]
fn a_stream_holds_back_only_what_could_become_a_secret() {
    let (mut stream, mut redactor) =
        (Stream::default(), Redactor::untagged([("CI_TOKEN".into(), "tr0ub4dor".into())]));
    assert_eq!(text::into_string(stream.push(b"one\nContinue? ", &mut redactor)), "one\nContinue? ");
    assert_eq!(text::into_string(stream.push(b"\nEnter code ABCD-1234", &mut redactor)), "\nEnter code ");
    assert_eq!(text::into_string(stream.pause(&redactor)), "ABCD-1234");
    assert_eq!(
        text::into_string(stream.push(b"\nPress start", &mut redactor))
            + &text::into_string(stream.pause(&redactor)),
        "\nPress start"
    );
    assert_eq!(
        text::into_string(stream.push(b"\nusing tr0u", &mut redactor))
            + &text::into_string(stream.pause(&redactor)),
        "\nusing "
    );
    assert_eq!(text::into_string(stream.push(b"b4dor\n", &mut redactor)), "#########\n");
    let shown = text::into_string(stream.push(b"PASSWORD=hun", &mut redactor))
        + &text::into_string(stream.pause(&redactor))
        + &text::into_string(stream.push(b"ter2", &mut redactor));
    assert!(stream.is_holding() && !shown.contains("hun"));
    assert_eq!(shown + &text::into_string(stream.finish(&mut redactor)), "PASSWORD=#######");
}

#[test]
fn decoration_is_written_as_it_is() {
    let mut talk = Talk::new();
    talk.read(".env", &format!("API_KEY=0123456789abcdef\nTOKEN={}\n", token(1)));
    for text in
        ["API_KEY=################", "sk-***", "ghp_****************", "### 123456789 ###", "***bold*** ???"]
    {
        assert_eq!(talk.restore(".env", text).as_deref(), Ok(text));
    }
    let manual = "A mask looks like ###k123456789###.";
    assert!(talk.restore("manual", manual).unwrap_err().contains("no mask that this conversation was shown"));
    talk.read("manual", manual);
    assert_eq!(talk.restore("manual", manual).as_deref(), Ok(manual));
}

#[test]
fn a_mask_that_cannot_be_used_is_refused_with_the_reason() {
    let mut talk = Talk::new();
    let (long, short) = (talk.show(&token(1)), talk.mask("hunter2"));
    let mistyped = format!("{}{}", &short[..7], &short[8..]);
    for text in [
        &long[1..],
        &long[..21],
        &long[..11],
        &short[8..],
        &short[3..13],
        &long.replace('*', "\\*"),
        &mistyped,
    ] {
        assert!(talk.restore("file", text).unwrap_err().contains("cut or changed"), "{text}");
    }
    assert!(Talk::new().restore("file", &short).unwrap_err().contains("no mask that"));
    talk.read("notes", &short);
    assert!(talk.restore("notes", &short).unwrap_err().contains("also holds it as plain text"));
    let broken = talk.mask("hunt\u{fffd}r2");
    assert!(talk.restore("file", &broken).unwrap_err().contains("not UTF-8"));
}

#[test]
fn a_secret_is_used_only_while_the_model_could_read_it() {
    let mut talk = Talk::new();
    let line = talk.read(".env", "PASSWORD=hunter22");
    let hidden = Source::File(talk.path(".env"));
    let resolve =
        |talk: &mut Talk| talk.redactor.resolve(&line, None, &|source: &Source| *source == hidden).map(drop);
    talk.show("hunter22");
    assert!(resolve(&mut talk).unwrap_err().contains(".env, which the sandbox now hides"));
    talk.read("copy", "hunter22");
    assert_eq!(resolve(&mut talk), Ok(()));
    fs::remove_file(talk.path("copy")).unwrap();
    assert!(resolve(&mut talk).is_err());
}

#[test]
fn after_a_resume_a_secret_is_sought_where_it_was_found() {
    let mut talk = Talk::new();
    let (kept, changed) = (talk.read("kept", "PASSWORD=hunter22"), talk.read("changed", "PASSWORD=hunter33"));
    let typed = talk.show("PASSWORD=hunter44");
    fs::write(talk.path("changed"), "PASSWORD=hunter55").unwrap();
    talk.resume(&[
        json!({ "type": "message", "message": { "role": "user", "content": "PASSWORD=hunter44" } }),
    ]);
    assert!(!fs::read_to_string(talk.path("session")).unwrap().contains("hunter22"));
    assert_eq!(talk.show("bare hunter22"), kept.replace("PASSWORD=", "bare "));
    assert_eq!(
        talk.restore("new", &format!("{kept} {typed}")).unwrap(),
        "PASSWORD=hunter22 PASSWORD=hunter44"
    );
    assert!(talk.restore("new", &changed).unwrap_err().contains("no longer where it was found"));
}

#[test]
fn masks_without_tags_are_refused_only_in_the_conversation_that_was_shown_them() {
    let old = untagged(&format!("#### Setup\nPASSWORD=hunter2\nTOKEN={}\n", token(1)));
    let result = json!({ "type": "message", "message": { "role": "toolResult", "content": [{ "type": "text", "text": old }] } });
    let mut talk = Talk::new();
    talk.resume(std::slice::from_ref(&result));
    for text in ["value: #######", "#######:", old.lines().last().unwrap()] {
        assert!(
            talk.restore("file", text).unwrap_err().contains("before this conversation was resumed"),
            "{text}"
        );
    }
    assert!(talk.restore("file", "#### Setup\nPASSWORD=########").is_ok());

    let mut talk = Talk::new();
    talk.show(&old);
    let ours =
        json!({ "type": "custom", "customType": ENTRY_TYPE, "data": talk.redactor.take_entry().unwrap() });
    talk.resume(&[ours, result]);
    assert_eq!(talk.restore("file", &old), Ok(old));
}

/// Lines with and without secrets.
fn document() -> impl Strategy<Value = String> {
    let password = |seed: u64| format!("{}7", random(seed % 5, 7 + seed as usize % 20));
    let line = prop_oneof![
        prop::sample::select(HARMLESS).prop_map(String::from),
        (prop::sample::select(NAMED), 0..99u64).prop_map(move |(line, seed)| line.replacen(
            "@@",
            &password(seed),
            1
        )),
        prop::sample::select(NAMED).prop_map(|line| line.replacen("@@", "wordpress", 1)),
        prop::sample::select(&["  wordpress:", "'wordpress'", "wordpress", "#########"][..])
            .prop_map(String::from),
        (0..99u64).prop_map(move |seed| format!("login(user, \"{}\")", password(seed))),
        (0..99u64).prop_map(|seed| format!("é {} {}", token(seed), random(seed + 99, 40))),
        Just(private_key()),
    ];
    let ending = prop::sample::select(&["\n", "\n", "\r\n"][..]);
    prop::collection::vec((line, ending), 0..8)
        .prop_map(|lines| lines.into_iter().map(|(line, end)| line + end).collect())
}

/// Fragments in any order, to reach the corners of the parsers.
fn jumble() -> impl Strategy<Value = String> {
    let syntax = "password|API_KEY|token|=|:|://|@|\"|'|\\|\\n| | |\n|\r|<|>|/|+|.|,|é|#####|###|***|k123456789|hunter2|Bearer |--";
    let mut fragments: Vec<String> = syntax.split('|').map(String::from).collect();
    fragments.extend(private_key().lines().map(String::from).chain([token(1), random(1, 40)]));
    prop::collection::vec(prop::sample::select(fragments), 0..24).prop_map(|parts| parts.concat())
}

/// The real text, cut wherever its masked form can be: each piece as the model sees it, and as it is.
fn pieces(talk: &mut Talk, real: &str, masked: &str) -> Vec<(String, String)> {
    let (mut pieces, mut shown, mut real) = (Vec::new(), masked, real);
    while let Some(first) = shown.chars().next() {
        let entry = talk.redactor.shown.entries().find(|entry| shown.starts_with(&entry.mask));
        let (length, real_length) = match entry {
            Some(entry) => (entry.mask.len(), entry.value.as_ref().unwrap().len()),
            None => (first.len_utf8(), first.len_utf8()),
        };
        pieces.push((shown[..length].into(), real[..real_length].into()));
        (shown, real) = (&shown[length..], &real[real_length..]);
    }
    pieces
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_stream_cut_anywhere_shows_no_secret_and_loses_nothing(
        text in document(),
        lengths in prop::collection::vec(1..40usize, 1..4),
    ) {
        // A stream cannot take back a value that it has shown above the line that names it.
        let (mut talk, mut stream) = (Talk::new(), Stream::default());
        let whole = talk.show(&text);
        let pieces = chunks(text.as_bytes(), &lengths);
        let mut output: Vec<u8> = pieces.iter().flat_map(|piece| stream.push(piece, &mut talk.redactor)).collect();
        output.extend(stream.finish(&mut talk.redactor));
        let (output, word) = (String::from_utf8(output).unwrap(), talk.mask("wordpress"));
        prop_assert_eq!(output.replace(&word, "wordpress"), whole.replace(&word, "wordpress"));
        prop_assert_eq!(talk.restore("new", &output), Ok(text));
    }

    #[test]
    fn masking_twice_changes_nothing(text in document()) {
        let mut talk = Talk::new();
        let once = talk.show(&(text + &block("CERTIFICATE")));
        prop_assert_eq!(talk.show(&once), once);
    }

    /// An edit puts together any stretches of the masked text, in any order, and text of its own.
    #[test]
    fn any_edit_of_the_masked_text_is_the_same_edit_of_the_real_text(
        text in prop_oneof![document(), jumble()],
        edit in prop::collection::vec((any::<prop::sample::Index>(), 0..200usize, "[a-z#*? \n=\"]{0,5}"), 1..5),
        is_resumed: bool,
    ) {
        let mut talk = Talk::new();
        let masked = talk.read("file", &text);
        let pieces = pieces(&mut talk, &text, &masked);
        let (mut written, mut meant) = (String::new(), String::new());
        for (start, length, own) in &edit {
            let stretch = pieces[start.index(pieces.len() + 1)..].iter().take(*length);
            for (shown, real) in stretch.map(|(shown, real)| (shown, real)).chain([(own, own)]) {
                written += shown;
                meant += real;
            }
        }
        let is_lookalike = has_mask(&meant);
        if is_resumed {
            talk.resume(&[]);
        }
        match talk.restore("file", &written) {
            Ok(restored) => prop_assert_eq!(restored, meant),
            // Only a value that is a secret because it touches another cannot be found again.
            Err(reason) => prop_assert!(is_lookalike || is_resumed && reason.contains("no longer"), "{reason}"),
        }
    }

    #[test]
    fn an_edit_that_cuts_a_mask_in_two_is_refused(seed in 0..99u64, at in 1..22usize, between in "[a-z \n]{1,3}") {
        let mut talk = Talk::new();
        let mask = talk.read("file", &token(seed));
        let cut = format!("{}{between}{}", &mask[..at], &mask[at..]);
        prop_assume!(!cut.contains(&mask));
        prop_assert!(talk.restore("file", &cut).is_err());
    }
}
