//! The digests of one source, kept from run to run. A cache that is wrong in any way is ignored.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::digest::Digest;
use super::listing;
use crate::base::store;

/// Raised whenever a digest changes shape or meaning. It seeds the checksum.
const FORMAT: u64 = 1;

/// By the key of each file's path, in order.
pub type Digests = Vec<(u64, Digest)>;

pub struct Cache(PathBuf);

impl Cache {
    pub fn of(source: &Path, folder: &Path) -> Self {
        Self(folder.join(format!("usage/{:016x}", listing::key(source))))
    }

    /// The digests, and the bytes that they took.
    pub fn load(&self) -> Option<(Digests, u64)> {
        let bytes = fs::read(&self.0).ok()?;
        let (body, _) = bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum)?;
        Some((postcard::from_bytes(body).ok()?, bytes.len() as u64))
    }

    /// It needs no lock: whichever writer wins has written a cache that is true of some moment.
    pub fn save(&self, digests: &Digests) -> Result<()> {
        let mut bytes = postcard::to_allocvec(digests)?;
        bytes.extend(checksum(&bytes));
        store::write(&self.0, &bytes)
    }
}

fn checksum(body: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(body, FORMAT).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::super::entry::tests::spending;
    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn a_cache_loads_as_saved_or_not_at_all(all in prop::collection::vec(spending(), 0..5), at: Index, flip in 1..=255u8) {
            let folder = tempfile::tempdir().unwrap();
            let cache = Cache::of(Path::new("/sessions"), folder.path());
            let mut digest = Digest::default();
            digest.by_model.push((None, all.iter().map(|spending| spending.charge()).collect()));
            let digests = vec![(7, digest)];
            cache.save(&digests).unwrap();
            prop_assert_eq!(cache.load().unwrap().0, digests);

            let mut bytes = fs::read(&cache.0).unwrap();
            let at = at.index(bytes.len());
            bytes[at] ^= flip;
            for damaged in [&bytes[..], &bytes[..at]] {
                fs::write(&cache.0, damaged).unwrap();
                prop_assert!(cache.load().is_none());
            }
        }
    }
}
