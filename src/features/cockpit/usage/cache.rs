//! The summaries of one source, kept from run to run. A cache that is wrong in any way is ignored.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::listing;
use super::summary::FileSummary;
use crate::base::store;

/// Raised whenever a summary changes shape or meaning. It seeds the checksum.
const FORMAT: u64 = 1;

/// By the key of each file's path, in order.
pub type FileSummaries = Vec<(u64, FileSummary)>;

pub struct Cache(PathBuf);

impl Cache {
    pub fn of(source: &Path, folder: &Path) -> Self {
        Self(folder.join(format!("usage/{:016x}", listing::key(source))))
    }

    /// The summaries, and the bytes that they took.
    pub fn load(&self) -> Option<(FileSummaries, u64)> {
        let bytes = fs::read(&self.0).ok()?;
        let (body, _) = bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum)?;
        Some((postcard::from_bytes(body).ok()?, bytes.len() as u64))
    }

    /// It needs no lock: whichever writer wins has written a cache that is true of some moment.
    pub fn save(&self, summaries: &FileSummaries) -> Result<()> {
        let mut bytes = postcard::to_allocvec(summaries)?;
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
            let mut summary = FileSummary::default();
            summary.by_model.push((None, all.iter().map(|spending| spending.charge()).collect()));
            let summaries = vec![(7, summary)];
            cache.save(&summaries).unwrap();
            prop_assert_eq!(cache.load().unwrap().0, summaries);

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
