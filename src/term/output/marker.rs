//! The private OSC strings with which the bridge marks the blank rows that pi keeps for us.
//!
//! A slot line is `OSC 7719;nonce;slot;line;width`, then `width` spaces, then `OSC 7719;nonce`.

use crate::term::sequence::number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlotLine {
    pub slot: usize,
    pub line: u16,
    pub width: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Start(SlotLine),
    End,
}

/// What every marker of one launch starts with. The nonce keeps a model or a file from forging one.
#[derive(Clone)]
pub struct MarkerTag(String);

impl MarkerTag {
    pub fn new(nonce: u64) -> Self {
        Self(format!("7719;{nonce:x}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parse(&self, content: &[u8]) -> Option<Marker> {
        let fields = content.strip_prefix(self.0.as_bytes())?;
        let mut numbers = fields.split(|byte| *byte == b';').skip(1).map(number);
        let mut next = || u16::try_from(numbers.next()??).ok();
        let line = (|| Some(SlotLine { slot: next()?.into(), line: next()?, width: next()? }))();
        Some(line.map_or(Marker::End, Marker::Start))
    }
}
