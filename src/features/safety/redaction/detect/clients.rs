//! Passwords on the command lines of programs whose flags do not say so.

use std::ops::Range;

use super::cues::{self, LineCues};
use super::findings::Findings;
use super::literal::{self, Literal};
use super::margin::Layout;
use super::names::Label;
use super::values::Syntax;
use super::{accounts, cookies, text};

const LONGEST_COMMAND: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    /// `-p secret`, or `-psecret`.
    Password,
    /// `-psecret` only: after a blank comes the database.
    Attached,
    /// `-u user:secret`.
    Pair,
    /// `-U user%secret`, with this sign between.
    After(u8),
    /// `-b 'a=b; c=d'`.
    Cookies,
    /// `user/secret@host`, after no flag.
    Logon,
    /// The password comes this many words after the flag or subcommand.
    Later(usize),
    /// `echo secret | program`.
    Input,
}

use Takes::{After, Attached, Cookies, Input, Later, Logon, Pair, Password};

pub struct Client {
    pub programs: &'static [&'static str],
    flags: &'static [(&'static str, Takes)],
}

pub const CLIENTS: &[Client] = &[
    Client {
        programs: &[
            "mysql",
            "mysqldump",
            "mysqladmin",
            "mysqlimport",
            "mysqlcheck",
            "mysqlsh",
            "mariadb",
            "mariadb-dump",
        ],
        flags: &[("-p", Attached)],
    },
    Client { programs: &["7z", "7za", "unrar"], flags: &[("-p", Attached)] },
    Client {
        programs: &[
            "mongo",
            "mongosh",
            "mongodump",
            "mongorestore",
            "mongoexport",
            "mongoimport",
            "cqlsh",
            "cypher-shell",
        ],
        flags: &[("-p", Password)],
    },
    Client { programs: &["sshpass"], flags: &[("-p", Password)] },
    // Of docker, podman, helm, az, oc, cf and others.
    Client { programs: &["login"], flags: &[("-p", Password), ("--password-stdin", Input)] },
    Client { programs: &["twine"], flags: &[("-p", Password)] },
    Client { programs: &["redis-cli", "valkey-cli"], flags: &[("-a", Password), ("AUTH", Later(1))] },
    Client { programs: &["SETUSER", "setuser"], flags: &[(">", Attached)] },
    Client {
        programs: &["sqlcmd", "bcp", "mosquitto_pub", "mosquitto_sub", "ipmitool", "zip", "unzip"],
        flags: &[("-P", Password)],
    },
    Client {
        programs: &["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "ldappasswd"],
        flags: &[("-w", Password)],
    },
    Client {
        programs: &["curl"],
        flags: &[("-u", Pair), ("--user", Pair), ("-U", Pair), ("--proxy-user", Pair), ("-b", Cookies)],
    },
    Client { programs: &["xh", "http"], flags: &[("-a", Pair)] },
    Client { programs: &["smbclient", "rpcclient"], flags: &[("-U", After(b'%'))] },
    Client { programs: &["lftp"], flags: &[("-u", After(b','))] },
    Client { programs: &["sqlplus", "expdp", "impdp"], flags: &[("", Logon)] },
    Client { programs: &["openssl"], flags: &[("-k", Password)] },
    Client {
        programs: &["htpasswd"],
        flags: &[("-b", Later(3)), ("-bc", Later(3)), ("-cb", Later(3)), ("-nb", Later(2))],
    },
    Client { programs: &["rabbitmqctl"], flags: &[("add_user", Later(2)), ("change_password", Later(2))] },
    Client { programs: &["sudo"], flags: &[("-S", Input)] },
    Client { programs: &["chpasswd"], flags: &[("", Input)] },
];

/// Each client that the line names, with where its name is.
pub fn named_in(line: &[u8], cues: &LineCues) -> impl Iterator<Item = (&'static Client, Range<usize>)> {
    cues.words(line, cues::CLIENT).filter_map(|word| {
        line.get(word.end).is_none_or(|&byte| b" \"'".contains(&byte)).then_some(())?;
        // Grep's context lines and diffs put a `-` before it.
        let is_named = |program: &&str| {
            let margin = line[word.clone()].strip_suffix(program.as_bytes());
            margin.is_some_and(|margin| matches!(margin, [] | [b'-'] | [.., b'0'..=b'9', b'-']))
        };
        Some((CLIENTS.iter().find(|client| client.programs.iter().any(is_named))?, word))
    })
}

/// Returns the client whose command goes on in the next line.
pub fn find(cues: &LineCues, found: &mut Findings) -> Option<&'static Client> {
    let mut clients = named_in(found.line, cues).peekable();
    let (mut crowded, mut last) = (0, None);
    while let Some((client, name)) = clients.next() {
        // A database or a host may have a client's name, but a line of nothing else must stay cheap.
        let is_close = clients.peek().is_some_and(|(_, next)| next.start < name.end + 64);
        crowded = if is_close { crowded + 1 } else { 0 };
        if crowded < 4 {
            client.find_in_command(&name, found);
        }
        last = Some(client);
    }
    last.filter(|_| found.line.ends_with(b"\\"))
}

/// The words of a command, also when it is written as a list of strings.
fn arguments(line: &[u8], mut from: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let line = text::until(line, from, LONGEST_COMMAND);
    from += usize::from(matches!(line[from..], [b'"' | b'\'', b',', ..]));
    std::iter::from_fn(move || {
        let start = text::run_end(line, from, |byte| b" \t,".contains(&byte));
        let start = start + usize::from(line[start..].starts_with(b"\\>"));
        let Literal { value, end } = literal::word(line, start)?;
        from = end;
        (!matches!(&line[start..end], b"|" | b"||" | b"&&" | b";")).then_some(value)
    })
}

impl Client {
    /// Reads a further line of its command, and returns whether there is another.
    pub fn advance(&self, found: &mut Findings) -> bool {
        // The `-` of a flag may look like a diff's.
        let start = text::run_start(found.line, Layout::of(found.line).start, |byte| byte == b'-');
        self.find_in_command(&(start..start), found);
        found.line.ends_with(b"\\")
    }

    fn find_in_command(&self, name: &Range<usize>, found: &mut Findings) {
        let line = found.line;
        if self.flags == [("", Input)] {
            return find_in_echo(name.start, true, found);
        }
        let mut arguments = arguments(line, name.end);
        while let Some(argument) = arguments.next() {
            for &(flag, takes) in self.flags {
                let Some(rest) = line[argument.clone()].strip_prefix(flag.as_bytes()) else { continue };
                let is_short = flag.len() <= 2 && !matches!(takes, Later(_) | Input);
                let value = match (takes, rest) {
                    (Input, []) => return find_in_echo(name.start, false, found),
                    (Later(count), []) => arguments.clone().nth(count - 1),
                    (Attached, []) if literal::opening(line, argument.end).is_none() => None,
                    (_, [] | [b'=']) => arguments.clone().next(),
                    (_, [b'=', ..]) => Some(argument.start + flag.len() + 1..argument.end),
                    // `-password` is a flag of its own.
                    _ if is_short && !rest.starts_with(b"ass") => {
                        Some(argument.start + flag.len()..argument.end)
                    }
                    _ => None,
                };
                if let Some(value) = value {
                    takes.find(value, found);
                    // What follows is the command that sshpass runs, or the like.
                    if takes == Password {
                        return;
                    }
                }
            }
        }
    }
}

impl Takes {
    fn find(self, value: Range<usize>, found: &mut Findings) {
        let text = &found.line[value.clone()];
        let end_at = |sign: u8| value.start + text::run_end(text, 0, |byte| byte != sign);
        let password = match self {
            Pair => return accounts::find_in_pair(value, found),
            Logon => return accounts::find_after_slash(value.start..end_at(b'@'), found),
            Cookies => {
                cookies::find_in_list(value.start, found);
                return;
            }
            After(sign) => value.end.min(end_at(sign) + 1)..value.end,
            _ => value,
        };
        // `-p 3306:3306` belongs to the `docker run` that starts the client.
        let is_port = text.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte))
            && (text.len() < 6 || text.contains(&b':'));
        if !is_port && !text.starts_with(b"-") {
            found.judge(Label::PASSWORD, password, Syntax::Apart);
        }
    }
}

/// The word that `echo` pipes into the command that is named at `program`.
fn find_in_echo(program: usize, is_pair: bool, found: &mut Findings) {
    let line = found.line;
    let floor = program.saturating_sub(256);
    let Some(pipe) = memchr::memrchr(b'|', &line[floor..program]).map(|offset| floor + offset) else {
        return;
    };
    let Some(echo) = line[floor..pipe].windows(5).rposition(|window| window == b"echo ") else { return };
    match arguments(&line[..pipe], floor + echo + 4).last() {
        Some(pair) if is_pair => accounts::find_in_pair(pair, found),
        Some(password) => Password.find(password, found),
        None => {}
    }
}
