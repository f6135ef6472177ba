//! The fuzz targets. Each takes any bytes, and panics if an invariant is broken.
//!
//! `run.sh` runs one under cargo-fuzz. `cargo test` runs each on its seeds and on mutations of them.

pub mod guard;
pub mod input;
pub mod output;
pub mod patch;
pub mod redact;

/// `bytes` cut as reads might cut it. The places depend on the bytes alone, so a failure repeats.
fn pieces(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut random = fastrand::Rng::with_seed(bytes.iter().map(|byte| u64::from(*byte)).sum());
    let mut pieces = Vec::new();
    while let Some(piece) =
        bytes.split_off(..random.usize(1..12).min(bytes.len())).filter(|piece| !piece.is_empty())
    {
        pieces.push(piece);
    }
    pieces
}
