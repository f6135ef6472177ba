//! What a name says about its value.

use std::ops::Range;

use super::cues::{self, LineCues};
use super::text;

pub const LONGEST: usize = 96;

/// Every sensitive name has one of these in it.
pub const STEMS: &[&str] = &[
    "pass",
    "pw",
    "psw",
    "psk",
    "secret",
    "token",
    "key",
    "auth",
    "cred",
    "cookie",
    "sessid",
    "sionid",
    "_pat",
    "salt",
    "pepper",
    "?sig",
    "signature",
    "bearer",
    "identified",
    "securestring",
    "sensitive",
    "mnemonic",
    "httpOnly",
    "sonar",
];

/// Words after a sensitive one that say which secret it is.
const QUALIFIERS: &str = "prod production prd staging stage stg dev development test testing qa uat live local \
    sandbox preview ci old new current previous primary secondary backup replica admin root ro rw readonly \
    base b hex data value plain plaintext raw v us eu east west wo";

/// Words after a sensitive one that make it the name of something else.
const PROPERTIES: &str = "file files filename path dir directory url uri endpoint host port name names id ids arn \
    ref type types kind length len size min max count limit ttl expiry expires expiration timeout lifetime age \
    at date time days field label prompt hint placeholder text message msg error title description help header \
    param prefix suffix regex regexp pattern policy rule rules format encoding encryption algorithm algo alg \
    method mode scheme hash hashed hasher digest encoder provider manager class env var command cmd enabled \
    required version address contract mint program user username email account chars charset alphabet \
    fingerprint thumbprint public pub usage code map index selector template reset input server domain \
    region issuer audience scope alias store location source exchange mechanism plugin oid guid uuid stdin with based \
    verification sha md mgr used hashers";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// Chosen by a person, so it may be short or a word.
    Password,
    /// `DB_PASSWORD_ACME` may as well be a setting about passwords.
    SomePassword,
    /// Generated. Code uses these names for many other things.
    Token,
    /// A variable such as `STRIPE_KEY`, which may as well be the key of a map.
    SomeKey,
}

/// A sensitive name, to judge a value by.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub name: &'a [u8],
    pub holds: Holds,
}

impl<'a> Label<'a> {
    pub const PASSWORD: Self = Self { name: b"password", holds: Holds::Password };
    pub const TOKEN: Self = Self { name: b"token", holds: Holds::Token };

    pub fn of(name: &'a [u8]) -> Option<Self> {
        Some(Self { name, holds: holds(name)? })
    }

    /// Whether a person may have made the value up, with any signs in it.
    pub fn may_be_chosen(self) -> bool {
        matches!(self.holds, Holds::Password | Holds::SomePassword)
            || self.holds == Holds::Token && text::ends_with_ignoring_case(self.name, "secret")
    }

    /// Whether it is also what a test runner says of a test.
    pub fn is_test_verdict(self) -> bool {
        matches!(self.name, b"PASS" | b"XPASS")
    }

    pub fn keep(self) -> KeptLabel {
        KeptLabel { name: self.name.into(), holds: self.holds }
    }
}

/// A label whose value is on a later line.
#[derive(Clone)]
pub struct KeptLabel {
    name: Box<[u8]>,
    holds: Holds,
}

impl KeptLabel {
    pub fn get(&self) -> Label<'_> {
        Label { name: &self.name, holds: self.holds }
    }
}

/// The words of a line that may be sensitive names.
pub fn candidates(line: &[u8], cues: &LineCues) -> impl Iterator<Item = Range<usize>> {
    cues.words(line, cues::NAME).map(|Range { mut start, end }| {
        // A diff's `-`, or the `file-12-` of grep's context lines, is no part of the name.
        let numbered =
            line[start..end].windows(2).rposition(|pair| pair[0].is_ascii_digit() && pair[1] == b'-');
        let is_margin = |index: &usize| {
            let digits = text::run_start(line, start + index, |byte| byte.is_ascii_digit());
            digits == 0 || line[digits - 1] == b'-'
        };
        start += numbered.filter(is_margin).map_or(0, |index| index + 2);
        start = text::run_end(&line[..end], start, |byte| byte == b'-');
        // In output for people, a name has spaces: `API key: `.
        if line[start..end].eq_ignore_ascii_case(b"key") && text::before(line, start, 1) == b" " {
            let previous = text::run_start(line, start - 1, |byte| byte.is_ascii_alphabetic());
            if text::is_among_caseless(&line[previous..start - 1], KINDS_OF_KEY) {
                start = previous;
            }
        }
        start..end
    })
}

/// The words of `snake_case`, `kebab-case`, `dotted.names` and `camelCase`, last first.
pub fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let continues = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    name.chunk_by(continues).rev().filter(|word| word[0].is_ascii_alphabetic())
}

const KINDS_OF_KEY: &str = "api access secret private priv signing encryption master license client auth account \
    app application service admin session subscription shared preshared role jwt hmac deploy unseal recovery \
    consumer";

pub fn holds(name: &[u8]) -> Option<Holds> {
    // What AWS calls the content of a stored secret.
    if text::ends_with_ignoring_case(name, "SecretString") || name == b"secret_string" {
        return Some(Holds::Password);
    }
    // Helm's `existingSecret` and `existingSecretPasswordKey` say where one is kept.
    if text::find_ignoring_case(name, "existingSecret").is_some() {
        return Some(Holds::SomeKey);
    }
    let mut words = words(name).peekable();
    let mut suffix: [&[u8]; 4] = [b""; 4];
    for length in 0..suffix.len() {
        let word = words.next()?;
        let Some(holds) = word_holds(word, words.peek().copied().unwrap_or_default(), name) else {
            suffix[length] = word;
            continue;
        };
        let suffix = &suffix[..length];
        if suffix.iter().all(|word| text::is_among_caseless(word, QUALIFIERS)) {
            return Some(holds);
        }
        // `token_url`, `password_file` and `auth.host` hold no secret.
        let is_property = suffix.iter().any(|word| text::is_among_caseless(word, PROPERTIES))
            || suffix
                .first()
                .is_some_and(|last| text::is_among_caseless(last, "json js ts py rs md yml yaml toml html"));
        let is_full_word = word.len() > 4 || word.eq_ignore_ascii_case(b"key") || is_variable(name);
        return (!is_property && is_full_word).then_some(match holds {
            Holds::Password => Holds::SomePassword,
            _ => Holds::SomeKey,
        });
    }
    None
}

fn word_holds(word: &[u8], previous: &[u8], name: &[u8]) -> Option<Holds> {
    let mut lower = [0; 24];
    let word = text::before(word, word.len(), lower.len());
    lower.iter_mut().zip(word).for_each(|(to, from)| *to = from.to_ascii_lowercase());
    let word = &lower[..word.len()];
    let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| word.ends_with(suffix.as_bytes()));
    let follows = |list| text::is_among_caseless(previous, list);
    match word {
        b"pass" | b"pwd" | b"pw" | b"psw" | b"pswd" => {
            let accounts = "db database mysql pg postgres redis mongo smtp mail email ftp admin root user auth \
                proxy ldap ssh become sudo wifi rabbitmq default store keystore vault sql imap mqtt login";
            Some(if follows(accounts) { Holds::Password } else { Holds::SomePassword })
        }
        b"requirepass" | b"masterauth" | b"storepass" | b"keypass" | b"sshpass" | b"dbpass" | b"dbpwd"
        | b"rootpw" | b"bindpw" | b"passcode" | b"mnemonic" => Some(Holds::Password),
        // After other words it is a cipher suite.
        b"psk" => (previous.is_empty() || follows("wpa wifi vpn ipsec security")).then_some(Holds::Password),
        b"login" => follows("sonar Dsonar").then_some(Holds::SomeKey),
        b"passwords" => Some(Holds::SomePassword),
        b"key" if follows(KINDS_OF_KEY) => Some(Holds::Token),
        b"keys" if follows("api access secret") => Some(Holds::SomeKey),
        b"key" => {
            let of_data = "cache gpg sort partition foreign object row idempotency routing storage map site host blob socket manager hex";
            (!previous.is_empty() && !follows(of_data) && !announces_public_value(name))
                .then_some(Holds::SomeKey)
        }
        b"auth" | b"authorization" | b"credential" | b"credentials" | b"creds" | b"bearer" | b"pepper"
        | b"jsessionid" | b"phpsessid" => Some(Holds::Token),
        // These name one of Kubernetes' objects.
        b"secret"
            if follows(
                "existing pull tls ca cert certificate external sealed from vars credentials password",
            ) =>
        {
            Some(Holds::SomeKey)
        }
        b"tokens" | b"secrets" => Some(Holds::SomeKey),
        // Django's cookie. Under its other spellings it is just an identifier.
        b"sessionid" => (name == b"sessionid").then_some(Holds::SomeKey),
        b"pat" => follows("github gh gitlab azure devops ado git docker dockerhub airtable asana jira")
            .then_some(Holds::Token),
        b"salt" => (is_variable(name) && follows("auth in nonce secret hash key token password"))
            .then_some(Holds::Token),
        _ if ends_with(&["password", "passwd", "passphrase"]) => {
            let is_about = "update generate enable allow save remember has is use no show hide need needs require requires forgot reset change ask prompt invalid";
            (!follows(is_about)).then_some(Holds::Password)
        }
        _ if ends_with(&[
            "secret",
            "apikey",
            "secretkey",
            "accesskey",
            "privatekey",
            "authkey",
            "appkey",
        ]) =>
        {
            Some(Holds::Token)
        }
        _ if ends_with(&["pass", "pwd"]) => {
            (!ends_with(&["bypass", "compass", "subpass", "renderpass", "oldpwd"]))
                .then_some(Holds::SomePassword)
        }
        _ if ends_with(&["token"]) => {
            let of_data = "request change input output page next continuation sync cancellation pagination start end eos bos pad unk key";
            (!follows(of_data)).then_some(Holds::Token)
        }
        _ => None,
    }
}

/// Whether it is written like an environment variable.
pub fn is_variable(name: &[u8]) -> bool {
    name.iter().all(|&byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// Whether the last few words of `name` say that it holds a digest, an identifier or the like.
pub fn announces_public_value(name: &[u8]) -> bool {
    let public = "hash hashes sha md h checksum sum digest integrity fingerprint thumbprint etag id ids uuid guid \
        cid kid challenge secure nonce salt iv signature sig public pub pubkey publishable ed rsa ecdsa nistp cert certificate base b \
        data encoded cursor page next continuation version revision commit name file path url x y n expected input \
        output alphabet chars";
    words(name).take(3).any(|word| text::is_among_caseless(word, public))
}

/// Whether it names one of the harmless things that are stored beside a password.
pub fn is_about_account(name: &[u8]) -> bool {
    let harmless = "user username login email host hostname server port database db name namespace region type id \
        crt cert ca pub bucket env environment level mode version readme gitkeep gitignore";
    // On its own, `db` says whose secret it is.
    name != b"db" && words(name).next().is_some_and(|word| text::is_among_caseless(word, harmless))
}
