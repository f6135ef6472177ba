//! Arguments as `getopt` reads them. Lists of options are written as in a manual: `"-r --recursive"`.

struct Flag<'a> {
    /// Without its dashes.
    name: &'a str,
    is_long: bool,
    /// It also stands for any long option that starts with it.
    is_abbreviated: bool,
    value: Option<&'a str>,
}

impl Flag<'_> {
    fn is_among(&self, list: &str) -> bool {
        let dashes = if self.is_long { "--" } else { "-" };
        let mut names = list.split_ascii_whitespace().filter_map(|item| item.strip_prefix(dashes));
        names.any(|name| name == self.name || self.is_abbreviated && name.starts_with(self.name))
    }
}

#[derive(Default)]
pub struct Options<'a> {
    flags: Vec<Flag<'a>>,
    pub operands: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// Options may follow operands. Those in `valued` take a value.
    pub fn parse(mut args: &'a [String], valued: &str) -> Self {
        let mut options = Self::default();
        while let [arg, rest @ ..] = args {
            if arg == "--" {
                options.operands.extend(rest.iter().map(String::as_str));
                break;
            }
            args = options.take(arg, rest, valued).unwrap_or_else(|| {
                options.operands.push(arg);
                rest
            });
        }
        options
    }

    /// The options before the first operand, and all from there on.
    pub fn leading(mut args: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut options = Self::default();
        while let [arg, rest @ ..] = args {
            if arg == "--" {
                return (options, rest);
            }
            let Some(rest) = options.take(arg, rest, valued) else { break };
            args = rest;
        }
        (options, args)
    }

    /// The arguments left after the option `arg`, if it is one.
    fn take(&mut self, arg: &'a str, mut rest: &'a [String], valued: &str) -> Option<&'a [String]> {
        let mut next = || rest.split_off_first().map(String::as_str);
        if let Some(long) = arg.strip_prefix("--") {
            let (name, value) =
                long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            let mut flag = Flag { name, is_long: true, is_abbreviated: false, value };
            if value.is_none() && flag.is_among(valued) {
                flag.value = next();
            }
            self.flags.push(flag);
            return Some(rest);
        }
        let letters = arg.strip_prefix('-').filter(|letters| !letters.is_empty())?;
        for (at, letter) in letters.char_indices() {
            let (name, attached) = letters[at..].split_at(letter.len_utf8());
            let mut flag = Flag { name, is_long: false, is_abbreviated: false, value: None };
            if flag.is_among(valued) {
                flag.value = if attached.is_empty() { next() } else { Some(attached) };
                self.flags.push(flag);
                break;
            }
            self.flags.push(flag);
        }
        Some(rest)
    }

    /// For Git and the GNU tools, which take `--har` for `--hard`.
    pub fn abbreviated(mut self) -> Self {
        self.flags.iter_mut().for_each(|flag| flag.is_abbreviated = flag.is_long && !flag.name.is_empty());
        self
    }

    pub fn has(&self, list: &str) -> bool {
        self.flags.iter().any(|flag| flag.is_among(list))
    }

    pub fn values(&self, list: &str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(move |flag| flag.is_among(list)).filter_map(|flag| flag.value)
    }

    pub fn value(&self, list: &str) -> Option<&'a str> {
        self.values(list).last()
    }
}
