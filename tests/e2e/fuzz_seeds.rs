//! Runs each fuzz target on its seeds, and on seeded mutations of them. `WISHCRAFT_FUZZ` says on how many.

use std::fs;
use std::path::Path;

use crate::fuzz;
use crate::support::world::ROOT;

fn run(target: &str, check: fn(&[u8])) {
    let folder = Path::new(ROOT).join("tests/fuzz/seeds").join(target);
    let mut seeds: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    let rounds = std::env::var("WISHCRAFT_FUZZ").map_or(500, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    for data in seeds.iter().cloned().chain((0..rounds).map(|_| mutation(&seeds, &mut random))) {
        assert!(std::panic::catch_unwind(|| check(&data)).is_ok(), "the input: {}", data.escape_ascii());
    }
}

/// A seed in which a few stretches are replaced by stretches of any seed, or by any byte.
fn mutation(seeds: &[Vec<u8>], random: &mut fastrand::Rng) -> Vec<u8> {
    let stretch = |length: usize, random: &mut fastrand::Rng| {
        let start = random.usize(..=length);
        start..length.min(start + random.usize(..9))
    };
    let mut data = random.choice(seeds).unwrap().clone();
    for _ in 0..random.usize(1..6) {
        let (other, byte) = (random.choice(seeds).unwrap(), [random.u8(..)]);
        let new = if random.u8(..4) == 0 { &byte } else { &other[stretch(other.len(), random)] };
        data.splice(stretch(data.len(), random), new.iter().copied());
    }
    data
}

macro_rules! targets {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            run(stringify!($name), fuzz::$name::check);
        }
    )+};
}

targets!(guard, input, output, patch, redact);
