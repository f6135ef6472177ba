//! The few kitty graphics commands that an overlay needs, because images cover any text.

use crate::term::sequence::string_content;

/// Takes every image off the screen and keeps its data.
pub const HIDE_IMAGES: &[u8] = b"\x1b_Ga=d,d=a,q=2\x1b\\";

pub struct Graphics<'a> {
    bytes: &'a [u8],
    controls: &'a [u8],
}

impl<'a> Graphics<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let command = string_content(bytes).strip_prefix(b"G").filter(|_| bytes[1] == b'_')?;
        Some(Self { bytes, controls: command.split(|byte| *byte == b';').next()? })
    }

    fn controls(&self) -> impl Iterator<Item = &'a [u8]> {
        self.controls.split(|byte| *byte == b',')
    }

    fn has(&self, control: &[u8]) -> bool {
        self.controls().any(|other| other == control)
    }

    /// The command that shows this image again without sending it again, if this one shows an image.
    pub fn placement(&self) -> Option<Vec<u8>> {
        if !(self.has(b"a=T") || self.has(b"a=p")) || self.has(b"U=1") {
            return None;
        }
        let mut placement = b"\x1b_Ga=p,q=2".to_vec();
        for control in self
            .controls()
            .filter(|control| control.first().is_some_and(|key| b"iIpxywhXYcrCz".contains(key)))
        {
            placement.push(b',');
            placement.extend(control);
        }
        placement.extend(b"\x1b\\");
        Some(placement)
    }

    /// Writes what this command does apart from showing an image.
    pub fn write_unseen(&self, out: &mut Vec<u8>) {
        if self.placement().is_none() {
            out.extend(self.bytes);
        } else if let Some(at) = memchr::memmem::find(self.bytes, b"a=T") {
            out.extend([&self.bytes[..at], b"a=t", &self.bytes[at + 3..]].concat());
        }
    }
}
