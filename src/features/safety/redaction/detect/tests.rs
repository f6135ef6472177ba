//! Secrets here are made up, and put together at run time so that no scanner takes them for a leak.
//!
//! In `cases`, a line of `====` parts one text from the next, and `«kind»` stands for a secret of that kind.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const MARGINS: [&str; 8] = ["", "12:", "conf/app.env:12:", "conf/app.env-12-", "    12\t", "+", "-", "+ 3 "];

/// Lines with a short password in the place of `@@`.
pub const NAMED: &[&str] = &[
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

pub const HARMLESS: &[&str] = &[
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

pub fn random(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

pub fn token(seed: u64) -> String {
    format!("{}_{}", "ghp", random(seed, 36))
}

pub fn block(title: &str) -> String {
    let first = if title == "CERTIFICATE" { 500 } else { 0 };
    let body: String = (1..4).map(|seed| random(first + seed, 64) + "\n").collect();
    format!("-----BEGIN {title}-----\n{body}{}==\n-----END {title}-----\n", random(first + 9, 10))
}

pub fn private_key() -> String {
    block(&["RSA", "PRIVATE", "KEY"].join(" "))
}

fn drawn(alphabet: &str, length: usize, random: &mut fastrand::Rng) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())])).collect()
}

fn cases(file: &str) -> impl Iterator<Item = &str> {
    file.trim_end().split("\n====\n")
}

fn shapes() -> impl Iterator<Item = &'static str> {
    cases(include_str!("cases/shapes.txt"))
}

/// The text of a shape, and the secrets in it.
fn fill(shape: &str) -> (String, Vec<String>) {
    let (mut text, mut secrets) = (String::new(), Vec::new());
    for (index, part) in shape.split(['«', '»']).enumerate() {
        if index % 2 == 0 {
            text += part;
            continue;
        }
        let secret = match part {
            "password" => format!("otter{index}2kite"),
            "brackets" => format!("k{index}(Tq]2x{{Lm"),
            "word" => "swordfish".into(),
            "slashed" => "otter/42kite".into(),
            "phrase" => ["gravel", "otter", "kite", "lantern"].join(" "),
            "spaced" => "ab9V tail77U".into(),
            "grouped" => ["qhzt", "mwke", "rbnx", "lpdo"].join(" "),
            "temporary" => "k;r9(Q>x,2Lw".into(),
            "aws id" => format!("{}{}", "AKIA", random(3, 16).to_uppercase()),
            "aws key" => format!("{}/{}", random(4, 19), random(5, 20)),
            "hex" => drawn("0123456789abcdef", 32, &mut fastrand::Rng::with_seed(index as u64)),
            "encoded key" => STANDARD.encode(private_key()),
            "encoded url" => STANDARD.encode(format!("postgres://ann:{}@db/shop", "otter42kite")),
            "encoded pair" => STANDARD.encode("ann:otter42kite"),
            kind => panic!("no secret is of the kind {kind}"),
        };
        text += &secret;
        secrets.push(secret);
    }
    (text, secrets)
}

fn found_in(path: Option<&str>, text: &str) -> Vec<String> {
    let secrets = Scanner::new(path.map(Path::new)).scan(text.as_bytes());
    secrets.into_iter().map(|secret| text[secret.range].to_owned()).collect()
}

fn found(text: &str) -> Vec<String> {
    found_in(None, text)
}

fn behind(margin: &str, text: &str, ending: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}{ending}")).collect()
}

#[test]
fn each_layer_has_its_own_style() {
    let style = |text: String| Scanner::new(None).scan(text.as_bytes())[0].style;
    assert_eq!(style(format!("TOKEN={}", token(1))), Style::Format);
    assert_eq!(style(format!("api_key: {}", random(2, 40))), Style::Named);
    assert_eq!(style(format!("Bearer {}", random(2, 40))), Style::Named);
    assert_eq!(style(format!("other: {}", random(2, 40))), Style::Entropy);
}

#[test]
fn every_shape_gives_exactly_its_secrets_behind_any_margin() {
    let named = NAMED.iter().map(|line| line.replacen("@@", "«password»", 1));
    let mut misses = Vec::new();
    for shape in shapes().map(String::from).chain(named) {
        let (text, secrets) = fill(&shape);
        let texts =
            MARGINS.iter().flat_map(|margin| ["\n", "\r\n"].map(|ending| behind(margin, &text, ending)));
        let mut texts = [text.clone(), format!("\u{feff}{text}")].into_iter().chain(texts);
        misses.extend(
            texts.find(|text| found(text) != secrets).map(|text| format!("{text:?}: {:?}", found(&text))),
        );
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn a_password_may_be_a_word_or_have_any_letters() {
    assert_eq!(found("a.yml:3:  password: swordfish"), ["swordfish"]);
    assert_eq!(found("password: 'it''s-42'"), ["it''s-42"]);
    assert_eq!(found("password = \"ott3r kite\""), ["ott3r kite"]);
    for password in ["Otter.Kite9", "otter_kite_9", "OtterKite", "Otter(2024)", "@tter4kite"] {
        assert_eq!(found(&format!("  password: {password}")), [password]);
    }
    assert_eq!(found("PASSWORD=pässwörd1"), ["pässwörd1"]);
}

#[test]
fn an_unquoted_password_is_found_whole_whatever_its_signs() {
    let passwords = [
        "it's9Xtail2",
        "ab\"c9Xtail",
        "ab`c9Xtail",
        "ab\\c9Xtail",
        "ab;c9Xtail",
        "ab9V tail77U",
        "otter42kite and2more",
        "{k9Xm2Pq8}",
        "<k9Xm2Pq7>",
        "[k9Xm2Pq7]",
        "k9X###m2Pq",
        "k9X***m2Pq",
        "k9X???m2Pq",
        "k9X$(m2Pq",
        "k9X${m2Pq",
        "k9X...m2Pq",
        "otter###42kite",
        "/k9Xm2Pq7Lw",
    ];
    let starts =
        ["DB_PASSWORD=", "  admin_password: ", "password = ", "password=", "JWT_SECRET=", "GMAIL_PASS="];
    let mut misses = Vec::new();
    for (start, password) in starts.iter().flat_map(|start| passwords.map(|password| (start, password))) {
        for text in [format!("{start}{password}"), format!("{start}{password} # staging\r\n")] {
            misses.extend((found(&text) != [password]).then(|| format!("{text:?}: {:?}", found(&text))));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    assert_eq!(found("password: 'it''s9Xgood'"), ["it''s9Xgood"]);
    assert!(values::is_secret_variable("DB_PASSWORD", "k9X$(m2Pq"));
}

#[test]
fn a_password_in_a_database_url_may_have_any_signs() {
    for password in ["p@ss/w0rd9", "p@s.s/w@0rd9", "p.ss/w0rd9", "/pa#ss?w0rd9", "p:a/s@s9"] {
        assert_eq!(found(&format!("postgres://a:{password}@db/a?user=ann@shop.internal")), [password]);
    }
    assert_eq!(found("https://ann:otter42kite@registry/@shop/site@2"), ["otter42kite"]);
}

#[test]
fn a_files_name_settles_what_its_lines_leave_open() {
    let line = "DB_PASSWORD=otter42 make believe";
    assert_eq!(found_in(Some(".env.local"), line), ["otter42 make believe"]);
    assert_eq!(found(line), ["otter42"]);
    assert_eq!(found_in(Some("deploy.sh"), "DB_PASSWORD=otter42 shop serve"), ["otter42"]);
    let line = r#""ann" "swordfish""#;
    assert_eq!(found_in(Some("pgbouncer/userlist.txt"), line), ["swordfish"]);
    assert_eq!(found(line), [""; 0]);
}

#[test]
fn a_wallets_address_is_public_and_its_key_is_not() {
    let base58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    let mut random = fastrand::Rng::with_seed(1);
    for (first, length) in [("7", 43), ("z", 42), ("1", 33), ("T", 33)].repeat(20) {
        let address = format!("{first}{}", drawn(base58, length, &mut random));
        assert_eq!(found(&format!("sent to {address}\nwallet: \"{address}\"")), [""; 0]);
        assert_eq!(found(&format!("API_TOKEN={address}")), [address]);
    }
    let key = drawn(base58, 88, &mut random);
    assert_eq!(found(&format!("wallet: {key}")), [key]);
}

#[test]
fn code_hashes_placeholders_and_masks_are_left_alone() {
    let digest = format!(r#""integrity": "sha512-{}==""#, random(1, 86));
    let certificate = block("CERTIFICATE");
    let encoded = format!("certificate-authority-data: {}", STANDARD.encode(&certificate));
    let texts = HARMLESS.iter().copied().chain(cases(include_str!("cases/harmless.txt")));
    let binary = STANDARD.encode([&[0x30, 0x82, 4, 0, 0x30, 0x82], random(1, 90).as_bytes()].concat());
    let element = format!("<X509Certificate>{}\n{}\n", &binary[..64], random(2, 64));
    for text in texts.chain([&*digest, &certificate, &encoded, &element]) {
        assert_eq!(found(text), [""; 0], "{text}");
    }
}

/// Makes a token from a pattern in which `{a36}` stands for 36 letters and digits.
fn issue(pattern: &str, random: &mut fastrand::Rng) -> String {
    let letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let part = |(index, part): (usize, &str)| {
        if index % 2 == 0 {
            return part.to_owned();
        }
        let alphabet = match &part[..1] {
            "a" => letters.to_owned(),
            "u" => format!("{letters}-_"),
            "b" => format!("{letters}+/"),
            "c" => letters.replace(char::is_lowercase, ""),
            "l" => letters[26..].to_owned(),
            "h" => "0123456789abcdef".to_owned(),
            _ => letters[52..].to_owned(),
        };
        drawn(&alphabet, part[1..].parse().unwrap(), random)
    };
    pattern.split(['{', '}']).enumerate().map(part).collect()
}

#[test]
fn providers_tokens_are_found_bare_in_a_log_line() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut misses = Vec::new();
    for (provider, pattern) in
        include_str!("cases/tokens.txt").lines().filter_map(|line| line.split_once(": "))
    {
        let is_found = |_: &usize| {
            let token = issue(pattern, &mut random);
            found(&format!("12:00:01 INFO retrying with {token} (2 of 3)")) == [token]
        };
        // By chance, a short token now and then reads like words.
        let count = (0..100).filter(is_found).count();
        misses.extend((count < 97).then(|| format!("{provider}: {count} of 100")));
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn tokens_of_the_commonest_formats_are_found_whatever_their_letters() {
    let formats =
        [("ghp_", 36), ("sk-ant-api03-", 93), ("sk_live_", 24), ("AIza", 35), ("glpat-", 20), ("hf_", 34)];
    for (seed, (prefix, length)) in (0..1200).zip(formats.iter().cycle()) {
        let token = format!("{prefix}{}", random(seed, *length));
        assert_eq!(found(&format!("see a/{token}.")), [token]);
    }
}

#[test]
fn a_private_key_is_found_however_it_is_shown() {
    let key = private_key();
    let body: Vec<_> = key.lines().filter(|line| !line.starts_with('-')).collect();
    for margin in ["", "+", "  ", "key.pem:3:", "     3\t"] {
        assert_eq!(found(&behind(margin, &key, "\n")), body);
        assert_eq!(found(&behind(margin, &body[1..].join("\n"), "\n")), body[1..]);
    }
    assert_eq!(found(&format!("{{\"key\":{key:?}}}")), body);
    assert_eq!(found(&format!("Private-Lines: 4\n{}\n", body.join("\n"))), body);

    let encoded = STANDARD.encode(&key);
    let wrapped: Vec<_> = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    assert_eq!(found(&wrapped.join("\n")), wrapped);
    let bare = STANDARD.encode([&[0x30, 0x82, 4, 0, 2, 1, 0, 0x30], random(1, 300).as_bytes()].concat());
    assert_eq!(found(&format!("signer: {bare}")), [bare]);
}

#[test]
fn a_file_that_is_named_for_a_secret_may_be_nothing_else() {
    for path in
        ["secrets/db", "/run/secrets/db_password", "db_password.txt", ".vault-token", "config/master.key"]
    {
        assert_eq!(found_in(Some(path), "swordfish\n"), ["swordfish"], "{path}");
        assert_eq!(found_in(Some(path), "Wrote 12 bytes\n"), [""; 0], "{path}");
    }
    for path in ["secrets/db_user", "VERSION", "src/token.rs", "password.py"] {
        assert_eq!(found_in(Some(path), "swordfish\n"), [""; 0], "{path}");
    }
}

#[test]
fn no_part_of_a_secret_is_settled_before_its_line_ends() {
    let mut leaks = Vec::new();
    let mut random = fastrand::Rng::with_seed(1);
    let tokens = include_str!("cases/tokens.txt").lines().filter_map(|line| line.split_once(": "));
    let tokens = tokens.map(|(_, pattern)| format!("using {} now", issue(pattern, &mut random)));
    for text in shapes().map(|shape| fill(shape).0).chain(tokens) {
        let mut scanner = Scanner::new(None);
        for line in text.split_inclusive('\n').map(str::as_bytes) {
            let before = scanner.clone();
            if let Some(first) = scanner.scan(line).first() {
                let mut starts = (1..line.len()).map(|end| &line[..end]);
                let leak = starts.find(|start| before.settled_length(start) > first.range.start);
                leaks.extend(leak.map(|start| String::from_utf8_lossy(start).into_owned()));
            }
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn prompts_are_settled_at_once() {
    for prompt in [
        "Continue? ",
        "...",
        "Password: ",
        "[sudo] password for ann: ",
        "Enter passphrase (empty for none): ",
    ] {
        assert_eq!(Scanner::new(None).settled_length(prompt.as_bytes()), prompt.len(), "{prompt}");
    }
}

#[test]
fn a_pause_shows_the_last_word_unless_it_may_be_a_secret() {
    let shown = |line: &'static str| &line[..Scanner::new(None).paused_length(line.as_bytes())];
    for line in [
        "Enter code ABCD-1234",
        "Open https://shop.internal/device",
        "Building crates/some-long-crate-name",
        "Downloading",
        "Serving on http://localhost:8080",
        "Token expired. Press Enter to log in again",
        "Paste the token here: ",
        "Your token is ready, continue [y/N]",
    ] {
        assert_eq!(shown(line), line);
    }
    assert_eq!(shown("using gh"), "using ");
    assert_eq!(shown("using ghp_a8F"), "using ");
    assert_eq!(shown("password: ot"), "password: ");
    assert_eq!(shown("run --token ot"), "run --token ");
    assert_eq!(shown("at redis://ann:ot"), "at redis://ann:");
    let mut scanner = Scanner::new(None);
    scanner.scan(private_key().split_inclusive('\n').next().unwrap().as_bytes());
    assert_eq!(scanner.paused_length(b"MIIE"), 0);
    let (mut scanner, line) = (Scanner::new(None), b"Open https://shop.internal/device?user_code=WDJB-MJHT");
    scanner.scan(b"Password: \n");
    assert_eq!(scanner.paused_length(line), line.len());
}

/// Pieces of shapes in any order, to reach the corners of the parsers.
fn jumble() -> impl Strategy<Value = String> {
    let texts: Vec<_> = shapes().map(|shape| fill(shape).0).chain([private_key(), token(1)]).collect();
    let piece = (
        prop::sample::select(texts),
        0..80usize,
        0..80usize,
        prop::sample::select(&["", "", "é", "\n", "\r", "\"", " "][..]),
    );
    let piece = piece.prop_map(|(text, skipped, length, end)| {
        text.chars().skip(skipped.saturating_sub(30)).take(length).chain(end.chars()).collect::<String>()
    });
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn findings_are_in_order_and_within_lines_and_characters(text in jumble()) {
        let mut end = None;
        for Secret { range, .. } in Scanner::new(Some(Path::new("secrets/db"))).scan(text.as_bytes()) {
            prop_assert!(end < Some(range.start) && range.len() >= SHORTEST);
            prop_assert!(text.get(range.clone()).is_some_and(|value| !value.contains(['\n', '\r'])));
            end = Some(range.end);
        }
        for line in text.split(['\n', '\r']).map(str::as_bytes) {
            let scanner = Scanner::new(None);
            prop_assert!(scanner.settled_length(line) <= scanner.paused_length(line));
        }
    }

    #[test]
    fn lines_one_by_one_give_nothing_that_the_whole_does_not(text in jumble()) {
        let (whole, mut scanner, mut start) = (Scanner::new(None).scan(text.as_bytes()), Scanner::new(None), 0);
        for line in text.split_inclusive('\n') {
            for Secret { range, .. } in scanner.scan(line.as_bytes()) {
                let covers = |secret: &Secret| secret.range.start <= start + range.start && start + range.end <= secret.range.end;
                prop_assert!(whole.iter().any(covers));
            }
            start += line.len();
        }
    }
}
