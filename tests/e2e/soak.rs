//! Random keys, pastes, resizes and overlays against a streaming pi, beside a bare pi that gets the same but
//! for the overlays. `WISHCRAFT_SOAK=100000` makes it a long run.

use serde_json::json;

use crate::support::eventually;
use crate::support::model::Reply;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};

const ROUND: usize = 250;
const ROUNDS_IN_A_SESSION: usize = 20;
const LETTERS: [&str; 12] = ["a", "e", "t", "Z", "7", " ", " ", "é", "語", "🙂", "-", "."];
/// None depends on the width, which two programs may learn of at different keys.
const KEYS: [&str; 10] =
    ["\x7f", "\x1b[3~", "\x1b[D", "\x1b[C", "\x01", "\x05", "\x17", "\x1bb", "\x1bf", "\x1b[13;2u"];
const IN_THE_DECK: [&str; 12] =
    ["gh", "gs", "gr", "gu", "gy", "go", "gd", "gm", "\x1b[B", "\x1b[A", "\x1b[6~", "\x1b[5~"];
const ANSWER: [&str; 6] = [
    "plain words ",
    "**bold** and `code` ",
    "日本語 🙂 ",
    "\n\n- an item\n- another\n\n",
    "\n\n```rust\nlet x = 1;\n```\n\n",
    "[a link](https://example.com) ",
];

in_both_modes!(the_screen_and_every_prompt_are_bare_pis);

fn private_kibibytes(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))
        .unwrap()
        .trim()
        .trim_end_matches(" kB")
        .parse()
        .unwrap()
}

fn step(random: &mut fastrand::Rng, pis: &[Terminal; 2], replies: &[Reply; 2]) {
    let both = |bytes: &str| pis.iter().for_each(|pi| _ = pi.send(bytes));
    match random.u8(..100) {
        ..60 => both(random.choice(LETTERS).unwrap()),
        60..80 => both(random.choice(KEYS).unwrap()),
        80..84 => {
            let lines = (0..random.usize(1..16)).map(|_| format!("line {}", random.u32(..)));
            both(&format!("\x1b[200~{}\x1b[201~", lines.collect::<Vec<_>>().join("\n")));
        }
        84 => {
            let (columns, rows) = (random.u16(40..200), random.u16(16..50));
            pis.iter().for_each(|pi| _ = pi.resize(columns, rows));
        }
        85..88 => {
            let keys: String = (0..random.usize(..4)).map(|_| random.choice(IN_THE_DECK).unwrap()).collect();
            pis[0].send("\x1bp").send(keys);
            // Otherwise it may close before it is ever drawn.
            if random.bool() {
                pis[0].see("wishcraft ›");
            }
            replies.iter().for_each(|reply| _ = reply.text("behind the Deck "));
            pis[0].escape();
        }
        _ => {
            let text = random.choice(ANSWER).unwrap();
            replies.iter().for_each(|reply| _ = reply.text(text));
        }
    }
}

fn the_screen_and_every_prompt_are_bare_pis(mode: Mode) {
    let events = std::env::var("WISHCRAFT_SOAK").map_or(3 * ROUND, |events| events.parse().unwrap());
    let worlds = [(); 2].map(|()| World::in_mode(mode));
    worlds[0].configure(json!({ "wishcraft": { "signalEnabled": false, "cursor": "block" } }));
    let pis = [(0, WISHCRAFT), (1, "pi")]
        .map(|(index, program)| worlds[index].start_unmarked(program, &["--no-session"]));
    let (mut random, mut memory) = (fastrand::Rng::with_seed(events as u64), Vec::new());
    for round in 0..events / ROUND {
        let replies = worlds.each_ref().map(|world| world.model.reply());
        for (pi, reply) in pis.iter().zip(&replies) {
            reply.text(&format!("Round {round} begins.\n\n"));
            pi.send("go\r").see(&format!("Round {round} begins.")).send("x");
        }
        (0..ROUND).for_each(|_| step(&mut random, &pis, &replies));
        drop(replies);
        for (pi, world) in pis.iter().zip(&worlds) {
            world.model.reply().text(&format!("Round {round} is over."));
            // As a follow-up it is the next prompt, whether or not the answer has ended.
            pi.send("\x1b[200~ok\x1b[201~\x1b[13;3u")
                .see(&format!("Round {round} is over."))
                .see_no("Working");
        }
        let [ours, bare] = worlds.each_ref().map(|world| world.model.take_prompts());
        assert_eq!(ours, bare, "round {round}");
        let give_up = std::time::Instant::now() + crate::support::patience() / 2;
        eventually("the same screen", || {
            let [ours, bare] = pis.each_ref().map(|pi| pi.screen().styled());
            let [our_text, bare_text] = pis.each_ref().map(|pi| pi.screen().text());
            assert!(
                ours == bare || std::time::Instant::now() < give_up,
                "round {round}:\n{our_text}\nbare pi:\n{bare_text}"
            );
            (ours == bare).then_some(())
        });
        if (round + 1) % ROUNDS_IN_A_SESSION == 0 {
            pis.iter().for_each(|pi| pi.command("/new").see("New session").screen().raw.clear());
        }
        memory.push(private_kibibytes(pis[0].session_id()));
    }
    let (early, late) = (memory[memory.len() / 4], memory[memory.len() - 1]);
    println!("{events} events: {early} KiB of private memory after a quarter of them, {late} at the end");
    assert!(late < early + 4096, "{memory:?}");
    assert!(!worlds[0].home.join(".cache/wishcraft/panic.log").exists());
}
