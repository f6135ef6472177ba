//! Secrets here are made up, and put together at run time so that no scanner takes them for a leak.

use std::fs;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::{chunks, seeded};

fn random(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn token(seed: u64) -> String {
    format!("{}_{}", "ghp", random(seed, 36))
}

fn block(title: &str) -> String {
    let first = if title == "CERTIFICATE" { 500 } else { 0 };
    let body: String = (1..4).map(|seed| random(first + seed, 64) + "\n").collect();
    format!("-----BEGIN {title}-----\n{body}{}==\n-----END {title}-----\n", random(first + 9, 10))
}

fn private_key() -> String {
    block(&["RSA", "PRIVATE", "KEY"].join(" "))
}

fn redact(text: &str) -> String {
    Redactor::new([]).redact(text, None).into_owned()
}

fn masked(value: &str, symbol: &str) -> String {
    format!("{}{}{}", &value[..3], symbol.repeat(value.len() - 6), &value[value.len() - 3..])
}

/// Lines with a short password in the place of `@@`.
const NAMED: &[&str] = &[
    "DB_PASSWORD=@@",
    "export PGPASSWORD='@@'",
    "  password: @@",
    "  - MYSQL_ROOT_PASSWORD=@@",
    "password = @@ # staging",
    "spring.datasource.password=@@",
    r#"{"user":"ann","database_password":"@@"}"#,
    r#"{\"password\": \"@@\"}"#,
    "postgres://app:@@@db.internal:5432/app",
    "using redis://:@@@cache and more",
    "Server=db;Password=@@;Timeout=5",
    "<password>@@</password>",
    "mysql --password=@@ app",
    "mysql --password @@ app",
    "machine example.org login ann password @@",
    r#"const PASSWORD: &str = "@@";"#,
    "'password' => '@@',",
];

const HARMLESS: &[&str] = &[
    "client = Client(api_key=api_key, password=password)",
    "    password: String,",
    "    password: str",
    "    self.password = password",
    "    password = hashed",
    "API_KEY=os.environ['API_KEY']",
    "    API_KEY=settings.API_KEY,",
    r#"TOKEN=os.getenv("TOKEN")"#,
    "const token = await getToken();",
    "credential: X509Credential | undefined;",
    r#"print("password: " + name + "!")"#,
    r#""password": "Enter your password","#,
    "password: ${{ secrets.PASSWORD }}",
    "API_KEY=your-api-key-here",
    "PASSWORD=$DB_PASSWORD",
    "password: ********",
    "max_tokens: 4096",
    "id-token: write",
    "PWD=/home/dev/site",
    "postgres://postgres:postgres@localhost/app",
    "commit 3dd7562c1f0e4a9b8d7c6e5f4a3b2c1d0e9f8a7b",
    "id: 01a2d4eb-47b7-70b8-99d7-3ae3cb2edf23",
    "docs/benchmark-results-for-the-new-parser.md",
    "class sk-toggleable-content-and-more-words",
    "#define NID_pbe_WithSHA1And3_Key_TripleDES_CBC 146",
    "######## ******** ????????",
];

#[test]
fn each_layer_has_its_own_symbol() {
    let (token, value) = (token(1), random(2, 40));
    assert_eq!(redact(&format!("TOKEN={token}")), format!("TOKEN={}", masked(&token, "*")));
    assert_eq!(redact(&format!("api_key: {value}")), format!("api_key: {}", masked(&value, "#")));
    assert_eq!(redact(&format!("Bearer {value}")), format!("Bearer {}", masked(&value, "#")));
    assert_eq!(redact(&format!("other: {value}")), format!("other: {}", masked(&value, "?")));
}

#[test]
fn a_short_password_shows_nothing_behind_any_margin() {
    for line in NAMED {
        for margin in ["", "12:", "conf/app.env:12:", "conf/app.env-12-", "    12\t", "+", "-", "+ 3 "] {
            let line = format!("{margin}{line}");
            assert_eq!(redact(&line.replacen("@@", "hunter2", 1)), line.replacen("@@", "#######", 1));
        }
    }
    assert_eq!(redact("a.yml:3:  password: swordfish"), "a.yml:3:  password: #########");
    assert_eq!(redact("PASSWORD=pässwörd1"), "PASSWORD=#########");
}

#[test]
fn code_hashes_and_placeholders_are_left_alone() {
    let digest = format!(r#""integrity": "sha512-{}==""#, random(1, 86));
    for text in HARMLESS.iter().copied().chain([&*digest, &block("CERTIFICATE")]) {
        assert!(matches!(Redactor::new([]).redact(text, None), Cow::Borrowed(_)), "{}", redact(text));
    }
}

#[test]
fn tokens_of_a_known_format_are_found_whatever_their_letters() {
    let formats =
        [("ghp_", 36), ("sk-ant-api03-", 93), ("sk_live_", 24), ("AIza", 35), ("glpat-", 20), ("hf_", 34)];
    for (seed, (prefix, length)) in (0..1200).zip(formats.iter().cycle()) {
        let token = format!("{prefix}{}", random(seed, *length));
        assert_eq!(redact(&format!("see a/{token}.")), format!("see a/{}.", masked(&token, "*")));
    }
    let signed = format!("eyJ{}.eyJ{}.{}", random(1, 30), random(2, 900), random(3, 43));
    assert_eq!(redact(&signed), masked(&signed, "*"));
}

#[test]
fn colours_neither_hide_a_secret_nor_get_lost() {
    let coloured = "\x1b[32m3\x1b[m:\x1b[1;31m\x1b[KPASSWORD\x1b[m=hun\x1b[1mter2\x1b[m";
    assert_eq!(redact(coloured), coloured.replace("hun", "###").replace("ter2", "####"));
}

#[test]
fn a_private_key_is_masked_however_it_is_shown() {
    let (key, whole) = (private_key(), redact(&private_key()));
    assert!(whole.contains(&masked(&random(1, 64), "*")) && whole.contains("\n############\n-----END"));
    for margin in ["", "+", "  ", "key.pem:3:", "     3\t"] {
        let show =
            |text: &str, from| text.lines().skip(from).map(|line| format!("{margin}{line}\n")).collect();
        for from in [0, 2] {
            let (shown, expected): (String, String) = (show(&key, from), show(&whole, from));
            assert_eq!(redact(&shown), expected);
        }
    }
    assert_eq!(redact(&json!({ "key": key }).to_string()), json!({ "key": whole }).to_string());
}

#[test]
fn values_from_the_environment_or_seen_before_are_masked_without_their_names() {
    let variables =
        [("CI_TOKEN", "tr0ub4dor"), ("DB_PASSWORD", "postgres"), ("SSH_AUTH_SOCK", "/tmp/agent.1")];
    let mut redactor = Redactor::new(variables.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(redactor.redact("xtr0ub4dor postgres /tmp/agent.1", None), "x######### postgres /tmp/agent.1");
    redactor.redact("PASSWORD=hunter2", None);
    assert_eq!(redactor.redact("mysql -phunter2", None), "mysql -p#######");
    assert_eq!(redactor.count(), 3);
}

#[test]
fn json_is_masked_by_key_and_by_content_but_not_in_images() {
    let image = json!({ "type": "image", "data": token(1) });
    let mut value = json!({ "a": [{ "password": "hunter2" }, token(1), image], "token": "identifier" });
    assert!(Redactor::new([]).redact_json(&mut value, None));
    assert_eq!(
        value,
        json!({ "a": [{ "password": "#######" }, masked(&token(1), "*"), image], "token": "identifier" })
    );
    assert!(!Redactor::new([]).redact_json(&mut value, None));
}

#[test]
fn a_stream_holds_back_only_what_could_become_a_secret() {
    let (mut stream, mut redactor) = (Stream::default(), Redactor::new([]));
    assert_eq!(stream.push("one\nContinue? ", &mut redactor), "one\nContinue? ");
    assert_eq!(stream.push("...", &mut redactor), "...");
    assert_eq!(stream.push(" PASSWORD=hun", &mut redactor), " ");
    assert_eq!(stream.push("ter2", &mut redactor), "");
    assert_eq!(stream.finish(&mut redactor), "PASSWORD=#######");
}

/// What a new redactor, as after a resume, makes of `input` for a file that holds `content`.
fn restore(content: &str, mut input: Value) -> Result<Value, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    Redactor::new([]).restore(&mut input, file.path()).map(|_| input)
}

fn edit(old: &str, new: &str) -> Value {
    json!({ "edits": [{ "oldText": old, "newText": new }] })
}

#[test]
fn a_rewritten_file_keeps_its_secrets_and_its_banners() {
    let content =
        format!("#######\nPORT=1\nPASSWORD=hunter2\nTOKEN={}\n# **** ???\n{}", token(1), private_key());
    let change = |text: &str| json!({ "content": text.replace("PORT=1", "#######\nPORT=2") });
    assert_eq!(restore(&content, change(&redact(&content))), Ok(change(&content)));
}

#[test]
fn equal_masks_are_told_apart_by_name_or_section_or_refused() {
    let names = "A_PASSWORD=hunter2\nB_PASSWORD=hunter3\n";
    let swapped = restore(names, json!("B_PASSWORD=#######\nA_PASSWORD=#######"));
    assert_eq!(swapped, Ok(json!("B_PASSWORD=hunter3\nA_PASSWORD=hunter2")));
    let renamed = restore(names, edit("B_PASSWORD=#######", "PIN=#######"));
    assert_eq!(renamed, Ok(edit("B_PASSWORD=hunter3", "PIN=hunter3")));

    let sections = "[dev]\npassword=hunter2\n[prod]\npassword=hunter3\n";
    let moved = restore(sections, json!("[prod]\nport=1\npassword=#######\n[dev]\npassword=#######"));
    assert_eq!(moved, Ok(json!("[prod]\nport=1\npassword=hunter3\n[dev]\npassword=hunter2")));
    assert!(restore(sections, json!("[new]\npassword=#######")).unwrap_err().contains("several secrets"));
}

#[test]
fn foreign_and_cut_masks_are_refused() {
    let (content, mask) = (format!("TOKEN={}\nPASSWORD=hunter2\n", token(1)), redact(&token(1)));
    for text in [&*redact(&token(2)), "OTHER_PASSWORD=#########", &mask[..20], &mask[20..], "PASSWORD=#####"]
    {
        assert!(restore(&content, json!({ "content": text })).is_err(), "{text}");
    }
    assert!(restore("", json!({ "content": mask })).unwrap_err().contains("not in this file"));
}

#[test]
fn a_restored_value_stays_masked_in_the_diff() {
    let (file, mut redactor) = (tempfile::NamedTempFile::new().unwrap(), Redactor::new([]));
    fs::write(&file, "password: swordfish\n").unwrap();
    assert_eq!(redactor.restore(&mut edit("password: #########", "word: #########"), file.path()), Ok(true));
    assert_eq!(redactor.redact("+1 word: swordfish", Some(file.path())), "+1 word: #########");
    assert_eq!(redactor.redact("grilled swordfish", None), "grilled swordfish");
}

#[test]
fn commands_may_mention_a_mask_but_not_write_one() {
    let check = |command: &str| Redactor::new([]).check_command(&command.replace("@@", &redact(&token(1))));
    for command in [
        "echo T=@@ >> .env",
        "cat > .env <<E\nPASSWORD=#######\nE",
        "sed -i 's/x/@@/' .env",
        "echo @@ | tee a",
        "python3 -c 'save(\"@@\")'",
    ] {
        assert!(check(command).is_err(), "{command}");
    }
    for command in ["grep -iF '@@' .env 2>/dev/null", "echo '########' > a", "echo 'a ??? ****' >> a"] {
        assert_eq!(check(command), Ok(()));
    }
}

/// Lines with and without secrets, each secret under its own name.
fn document() -> impl Strategy<Value = String> {
    let line = prop_oneof![
        prop::sample::select(HARMLESS).prop_map(String::from),
        (prop::sample::select(NAMED), 0..99u64).prop_map(|(line, seed)| line.replacen(
            "@@",
            &format!("{}7", random(seed, 7 + seed as usize % 20)),
            1
        )),
        (0..99u64).prop_map(|seed| format!("é {} {}", token(seed), random(seed + 99, 40))),
        Just(private_key()),
        Just(block("CERTIFICATE")),
    ];
    let ending = prop::sample::select(&["\n", "\n", "\r\n"][..]);
    prop::collection::vec((line, ending), 0..8)
        .prop_map(|lines| lines.into_iter().map(|(line, end)| line + end).collect())
}

/// Fragments in any order, to reach the corners of the parsers.
fn jumble() -> impl Strategy<Value = String> {
    let syntax = "password|API_KEY|token|=|:|://|@|\"|'|\\|\\n| | |\n|\r|<|>|/|+|.|,|é|#####|\x1b[1m|\x1b|hunter2|Bearer |--";
    let mut fragments: Vec<String> = syntax.split('|').map(String::from).collect();
    fragments.extend(private_key().lines().map(String::from).chain([token(1), random(1, 40)]));
    prop::collection::vec(prop::sample::select(fragments), 0..24).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_stream_cut_anywhere_equals_the_whole(
        text in prop_oneof![document(), jumble()],
        lengths in prop::collection::vec(1..40usize, 1..4),
    ) {
        // A stream cannot take back a value that it has shown above the line that names it.
        let (mut stream, mut redactor) = (Stream::default(), Redactor::new([]));
        redactor.redact(&text, None);
        let pieces = chunks(text.as_bytes(), &lengths);
        let mut output: Vec<u8> = pieces.iter().flat_map(|piece| stream.push_bytes(piece, &mut redactor)).collect();
        output.extend(stream.finish(&mut redactor).bytes());
        prop_assert_eq!(String::from_utf8(output).unwrap(), redact(&text));
    }

    #[test]
    fn redacting_twice_changes_nothing(text in document()) {
        let mut redactor = Redactor::new([]);
        let once = redactor.redact(&text, None);
        prop_assert_eq!(redactor.redact(&once, None), &*once);
    }

    #[test]
    fn writing_back_what_was_read_keeps_the_file(text in document()) {
        prop_assert_eq!(restore(&text, json!(redact(&text))), Ok(json!(text)));
    }

    #[test]
    fn a_changed_file_is_restored_exactly_or_refused(text in document(), other in jumble()) {
        let _ = restore(&other, json!(redact(&other) + "x"));
        if let Ok(restored) = restore(&text, json!(redact(&text) + "more")) {
            prop_assert_eq!(restored, json!(text + "more"));
        }
    }
}
