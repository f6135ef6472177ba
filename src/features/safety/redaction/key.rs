//! The user's private key, under which a secret's tag gives nothing of the secret away.

use std::io::Write;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::mask::Tag;
use crate::base::log::LogError;
use crate::base::staged::Staged;
use crate::base::store;

const LENGTH: usize = 32;

pub struct Key([u8; LENGTH]);

impl Key {
    /// Makes one if there is none. Where it cannot be saved, masks last only as long as this process.
    pub fn open(file: &Path) -> Self {
        let read = || store::read(file, LENGTH as u64).ok()??.try_into().ok().map(Self);
        read().unwrap_or_else(|| {
            let mut fresh = [0; LENGTH];
            getrandom::fill(&mut fresh).expect("the system has random numbers");
            let saved = if file.exists() { store::write(file, &fresh) } else { create(file, &fresh) };
            saved.or_log("cannot save the key for masks");
            read().unwrap_or(Self(fresh))
        })
    }

    /// The first is the value's tag. The others are for the rare value whose tag is taken.
    pub fn tags(&self, value: &[u8]) -> impl Iterator<Item = Tag> {
        (0..=u8::MAX).map(move |attempt| {
            let digest = Sha256::new().chain_update(self.0).chain_update([attempt]).chain_update(value);
            let hash = digest.finalize().iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte));
            Tag::from_hash(hash)
        })
    }
}

/// Of two instances that start at once, the first one's key stays.
fn create(file: &Path, key: &[u8]) -> anyhow::Result<()> {
    let mut staged = Staged::new(store::create_parent(file)?)?;
    staged.file.write_all(key)?;
    staged.file.sync_all()?;
    Ok(staged.create(file)?)
}
