//! Passwords that stand beside an account: in URLs and other addresses, and in files such as `.pgpass`.

use std::ops::Range;

use super::findings::Findings;
use super::names::Label;
use super::values::{self, Syntax};
use super::{Style, entropy, harmless, margin, text};

const LONGEST_ACCOUNT: usize = 1024;

pub fn find_in_addresses(found: &mut Findings) {
    let line = found.line;
    let mut from = 0;
    while let Some(offset) = memchr::memchr(b'@', &line[from..]) {
        let floor = (from + offset).saturating_sub(LONGEST_ACCOUNT).max(from);
        let start = floor + text::run_start(&line[floor..], from + offset - floor, is_inside);
        // A password may have an `@` of its own.
        let window = text::until(line, from + offset, LONGEST_ACCOUNT);
        let end = text::run_end(window, from + offset, |byte| is_inside(byte) && !b"/,".contains(&byte));
        let at = text::run_start(line, end, |byte| byte != b'@') - 1;
        from = match far_account(window, start, at) {
            Some(account) => {
                find_in_pair(account.clone(), found);
                account.end + 1
            }
            None => {
                find_before(start..at, found);
                end
            }
        };
    }
}

/// The account of a database's URL, up to its last `@`. A password may have any sign, where on the web a later
/// `@` belongs to the path.
fn far_account(line: &[u8], start: usize, at: usize) -> Option<Range<usize>> {
    let scheme_end = start + line[start..at].windows(3).rposition(|window| window == b"://")?;
    let scheme = &line[text::run_start(line, scheme_end, text::is_token).max(start)..scheme_end];
    let schemes = [
        "postgres",
        "mysql",
        "maria",
        "mongo",
        "redis",
        "amqp",
        "mssql",
        "sqlserver",
        "clickhouse",
        "smtp",
        "ftp",
        "ldap",
    ];
    schemes.iter().find(|name| text::find_ignoring_case(scheme, name).is_some())?;
    let user = scheme_end + 3;
    let colon = text::run_end(line, user, |byte| text::is_name(byte) || byte == b'%');
    let port_end = text::run_end(line, line.len().min(colon + 1), |byte| byte.is_ascii_digit());
    if line[colon] != b':'
        || line[colon..].starts_with(b":port/")
        || port_end > colon + 1 && b"/?,;".contains(&line[port_end])
    {
        return None;
    }
    let rest = &line[at..text::run_end(line, at, |byte| is_inside(byte) && byte != b',')];
    let is_beyond = |&index: &usize| {
        let is_query = b"?;".contains(&rest[index])
            && rest.get(text::run_end(rest, index + 1, text::is_name)) == Some(&b'=');
        is_query || rest[index..].starts_with(b"://")
    };
    let rest = &rest[..(0..rest.len()).find(is_beyond).unwrap_or(rest.len())];
    Some(user..at + memchr::memrchr(b'@', rest)?)
}

fn is_inside(byte: u8) -> bool {
    byte > b' ' && !b"\"'`<>\\".contains(&byte)
}

/// `account` is what comes before an `@`.
fn find_before(account: Range<usize>, found: &mut Findings) {
    let (line, at) = (found.line, account.end);
    let before = &line[account.clone()];
    if let Some(scheme) = before.windows(3).rposition(|window| window == b"://") {
        let start = account.start + scheme + 3;
        // A password may have a `/`, but then what comes before it is no port.
        let slash = text::run_end(&line[..at], start, |byte| byte != b'/');
        let colon = text::run_end(line, start, text::is_name);
        let is_password = line[colon] == b':'
            && colon < slash
            && line[colon + 1].is_ascii_alphanumeric()
            && !line[colon + 1..slash].iter().all(u8::is_ascii_digit)
            && values::is_distinctive(&line[colon + 1..at])
            && !line[colon + 1..slash].iter().any(|byte| b".:".contains(byte))
            && !text::is_among_caseless(&line[colon + 1..slash], "port");
        if slash == at || is_password {
            find_in_pair(start..at, found);
        }
    } else if line[at..].starts_with(b"@tcp(")
        || line[at..].starts_with(b"@unix(")
        || line[at..].starts_with(b"@/") && before.last().is_some_and(u8::is_ascii_alphanumeric)
    {
        // Go's MySQL driver.
        let start = account.start.max(margin::length(line)).min(at);
        let name = text::run_end(line, start, text::is_name);
        find_in_pair(if line[name] == b'=' { name + 1 } else { start }..at, found);
    } else if let Some(driver) = text::find_ignoring_case(before, "oracle:thin:") {
        find_after_slash(account.start + driver..at, found);
    }
}

/// Oracle's `user/password`.
pub fn find_after_slash(pair: Range<usize>, found: &mut Findings) {
    if let Some(slash) = memchr::memchr(b'/', &found.line[pair.clone()]).filter(|&slash| slash > 0) {
        found.judge(Label::PASSWORD, pair.start + slash + 1..pair.end, Syntax::Variable);
    }
}

/// `user:password`, or a token in the place of the user.
pub fn find_in_pair(pair: Range<usize>, found: &mut Findings) {
    let line = found.line;
    let colon = text::run_end(&line[..pair.end], pair.start, |byte| byte != b':');
    let (user, password) = (&line[pair.start..colon], pair.end.min(colon + 1)..pair.end);
    if password.len() < 2 || text::is_among_caseless(&line[password.clone()], "x-oauth-basic api_token") {
        let is_token = user.len() >= 16
            && user.iter().all(|&byte| text::is_token(byte) || b"%=".contains(&byte))
            && values::is_distinctive(user)
            && !entropy::is_words(user);
        if is_token {
            found.judge(Label::TOKEN, pair.start..colon, Syntax::Variable);
        }
        return;
    }
    // `postgres:postgres@` is a default, and `host:8080?to=a@b` has no password.
    let is_port = line.get(text::run_end(line, password.start, |byte| byte.is_ascii_digit())) == Some(&b'?');
    if !is_port && line[password.clone()] != *user {
        found.judge(Label::PASSWORD, password, Syntax::Variable);
    }
}

/// A line of `.pgpass`, `.htpasswd` or `/etc/shadow`.
pub fn find_in_list(found: &mut Findings) {
    let line = found.line.trim_ascii_end();
    if line.len() > 512 {
        return;
    }
    let start = text::run_start(line, line.len(), |byte| !text::is_blank(byte)).max(margin::after_bom(line));
    if !line[start..].contains(&b':') {
        return;
    }
    let content = margin::Layout::of(line).start;
    if start > content {
        // Postfix has a relay, then its account.
        let relay = line[content..start].trim_ascii_end();
        if !relay.contains(&b' ') && [":587", ":465"].iter().any(|port| relay.ends_with(port.as_bytes())) {
            find_in_pair(start..line.len(), found);
        }
        return;
    }
    let mut fields = Vec::new();
    let mut from = start;
    for colon in (start..line.len()).filter(|&at| line[at] == b':' && text::before(line, at, 1) != b"\\") {
        fields.push(from..colon);
        from = colon + 1;
    }
    fields.push(from..line.len());
    if let Some(hash) = fields[1..].iter().find(|field| is_password_hash(&line[(*field).clone()])) {
        return found.add(hash.clone(), Style::Named);
    }
    let [grep @ .., host, port, database, user, password] = &fields[..] else { return };
    let [host, port, database, user] = [host, port, database, user].map(|field| &line[field.clone()]);
    let is_number = |field: &[u8]| field.iter().all(u8::is_ascii_digit);
    let is_name = |field: &[u8]| {
        field == b"*"
            || field.iter().all(|&byte| text::is_name(byte) || byte == b'@')
                && !field.iter().all(u8::is_ascii_hexdigit)
    };
    let is_port = port == b"*" || (4..=5).contains(&port.len()) && is_number(port);
    // A line number from grep can look like a port, after a file's name.
    let is_host = !host.is_empty()
        && !is_number(host)
        && host.iter().all(|&byte| text::is_token(byte) || byte == b'*')
        && (port == b"*" || text::contains(port, "543") || port.ends_with(b"432") || !is_file_name(host));
    let has_margin_only = grep.len() < 2 || grep.len() == 2 && is_number(&line[grep[1].clone()]);
    if has_margin_only && is_host && is_port && (is_name(database) || database == b"db") && is_name(user) {
        found.judge(Label::PASSWORD, password.clone(), Syntax::Variable);
    }
}

fn is_file_name(name: &[u8]) -> bool {
    let ending = &name[text::run_start(name, name.len(), |byte| byte != b'.')..];
    name.contains(&b'/')
        || ending.len() < name.len()
            && ending.len() <= 4
            && ending.iter().any(u8::is_ascii_alphabetic)
            && !text::is_among_caseless(ending, "com net org io co dev app lan tech")
}

fn is_password_hash(field: &[u8]) -> bool {
    let schemes = ["$apr1$", "$2a$", "$2b$", "$2y$", "$1$", "$5$", "$6$", "$y$", "$argon2"];
    field.len() >= 30
        && schemes.iter().any(|scheme| field.starts_with(scheme.as_bytes()))
        && !harmless::is_placeholder(field)
}
