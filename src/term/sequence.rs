//! The grammar of escape sequences, shared by both directions.

pub const ESC: u8 = 0x1b;
pub const BEL: u8 = 0x07;

/// How far a sequence reaches into some bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Complete(usize),
    /// A byte that cannot belong to it follows this many.
    Broken(usize),
    Partial,
}

/// The extent of the control sequence that `bytes` starts with, `ESC [` included.
pub fn csi_extent(bytes: &[u8]) -> Extent {
    match bytes[2..].iter().position(|byte| !(0x20..0x40).contains(byte)).map(|at| at + 2) {
        Some(at) if (0x40..0x7f).contains(&bytes[at]) => Extent::Complete(at + 1),
        Some(at) => Extent::Broken(at),
        None => Extent::Partial,
    }
}

/// The extent of a control string whose content starts at `bytes[from]`. `kind` is the byte after its `ESC`.
pub fn string_extent(kind: u8, bytes: &[u8], mut from: usize) -> Extent {
    while let Some(at) = memchr::memchr2(ESC, BEL, &bytes[from..]).map(|at| at + from) {
        match (bytes[at], bytes.get(at + 1)) {
            (BEL, _) if kind == b']' => return Extent::Complete(at + 1),
            (BEL, _) => from = at + 1,
            (_, Some(b'\\')) => return Extent::Complete(at + 2),
            // tmux's passthrough doubles each ESC of the sequence that it carries.
            (_, Some(&ESC)) if kind == b'P' => from = at + 2,
            (_, Some(_)) => return Extent::Broken(at),
            (_, None) => break,
        }
    }
    Extent::Partial
}

/// What a complete control string holds, without its introducer and terminator.
pub fn string_content(bytes: &[u8]) -> &[u8] {
    let content = &bytes[2..];
    content.strip_suffix(b"\x1b\\").or(content.strip_suffix(&[BEL])).unwrap_or(content)
}

/// A complete control sequence, taken apart.
#[derive(Clone, Copy)]
pub struct Csi<'a> {
    /// One of `<=>?`, for the private sequences.
    pub prefix: Option<u8>,
    params: &'a [u8],
    pub intermediate: Option<u8>,
    pub action: u8,
}

impl<'a> Csi<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut params = &bytes[2..bytes.len() - 1];
        let prefix = params.first().copied().filter(|byte| (b'<'..=b'?').contains(byte));
        params = &params[usize::from(prefix.is_some())..];
        let intermediate = params.last().copied().filter(|byte| *byte < b'0');
        params = &params[..params.len() - usize::from(intermediate.is_some())];
        Self { prefix, params, intermediate, action: bytes[bytes.len() - 1] }
    }

    /// Part `part` of parameter `index`, where `;` separates parameters and `:` their parts.
    pub fn part(&self, index: usize, part: usize) -> Option<u32> {
        number(self.params.split(|byte| *byte == b';').nth(index)?.split(|byte| *byte == b':').nth(part)?)
    }

    pub fn param(&self, index: usize) -> Option<u32> {
        self.part(index, 0)
    }

    pub fn params(&self) -> impl Iterator<Item = u32> + 'a {
        self.params.split(|byte| *byte == b';').filter_map(number)
    }

    /// A count or a position, for which nothing and zero both mean one.
    pub fn count(&self, index: usize) -> usize {
        self.param(index).unwrap_or(1).max(1) as usize
    }
}

pub fn number(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// How many bytes at the end of `bytes` start a UTF-8 character without finishing it.
pub fn unfinished_char(bytes: &[u8]) -> usize {
    let tail = &bytes[bytes.len().saturating_sub(3)..];
    let Some(lead) = tail.iter().rposition(|byte| byte & 0xc0 != 0x80) else { return 0 };
    match str::from_utf8(&tail[lead..]) {
        Err(error) if error.error_len().is_none() => tail.len() - lead,
        _ => 0,
    }
}
