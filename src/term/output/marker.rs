//! The private OSC strings with which the bridge marks places in pi's output.
//!
//! A slot line is `OSC 7719;nonce;slot;line;width`, then `width` spaces, then `OSC 7719;nonce`.
//! A cue is `OSC 7719;nonce;word`.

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
    Cue(Cue),
}

/// Something that happens at this very place in pi's output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cue {
    /// pi is about to start its interface.
    Opening { is_fullscreen: bool },
    /// It takes prompts from here on.
    Ready,
    /// It is about to stop its interface, start it again and draw it all.
    Restarting,
    /// The drawing that we asked for is complete, or will not come.
    Drawn,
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
        let cue = match fields {
            b";fullscreen" | b";regular" => Some(Cue::Opening { is_fullscreen: fields == b";fullscreen" }),
            b";ready" => Some(Cue::Ready),
            b";restarting" => Some(Cue::Restarting),
            b";drawn" => Some(Cue::Drawn),
            _ => None,
        };
        let mut numbers = fields.split(|byte| *byte == b';').skip(1).map(number);
        let mut next = || u16::try_from(numbers.next()??).ok();
        let line = (|| Some(SlotLine { slot: next()?.into(), line: next()?, width: next()? }))();
        Some(cue.map(Marker::Cue).or(line.map(Marker::Start)).unwrap_or(Marker::End))
    }
}
