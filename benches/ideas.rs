//! Filtering and capturing ideas in a large inbox, and what it costs to keep one.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::measure::{median, milliseconds, ours, race, report, resident, wake_ups};
use crate::support::world::World;
use serde_json::{Value, json};
use wishcraft::api::{Engine, Output};
use wishcraft::base::outbox::Outbox;
use wishcraft::pi::protocol::{ToBridge, VERSION};
use wishcraft::term::Size;
use wishcraft::term::input::Input;
use wishcraft::term::output::{MarkerTag, Screen};

const WORDS: &str = "cache the parser and retry a flaky test before we rename its config module then port \
    that fix to windows with better errors for slow startup when logs grow past one gigabyte";

pub const PARTS: crate::Parts = &[("filter", filter), ("capture", capture), ("memory", memory)];

fn world_with(count: usize) -> World {
    let world = World::new();
    fill_inbox(&world, count);
    world
}

/// Ideas of 4 to 20 words, all of this project.
pub fn fill_inbox(world: &World, count: usize) {
    let mut random = fastrand::Rng::with_seed(7);
    let words: Vec<&str> = WORDS.split(' ').collect();
    let line = |number: usize| {
        let text: Vec<&str> = (0..random.usize(4..=20)).map(|_| words[random.usize(..words.len())]).collect();
        let item = json!({
            "id": format!("{:08x}", random.u32(..)), "text": text.join(" "), "createdAt": number, "updatedAt": number,
            "source": { "cwd": world.project, "sessionId": "01a2d4eb-47b7-70b8-99d7-3ae3cb2edf23" },
            "target": { "kind": "project", "cwd": world.project }, "intent": "idea", "status": "queued", "reviewStatus": "idea",
        });
        format!("{item}\n")
    };
    let inbox =
        world.write(".pi/agent/powerline-footer/inbox.jsonl", (0..count).map(line).collect::<String>());
    File::open(inbox).unwrap().sync_all().unwrap();
}

/// The features and the painter, with no pi and no terminal around them.
struct Cockpit {
    engine: Engine,
    screen: Screen,
}

impl Cockpit {
    fn start(world: &World) -> Self {
        let (engine, screen) = crate::measure::cockpit(world, &MarkerTag::new(1), Size::new(120, 40));
        let mut cockpit = Self { engine, screen };
        cockpit.receive(json!({ "hello": { "id": 0, "protocol": VERSION, "piVersion": "1.11.0" } }));
        cockpit.receive(json!({ "facts": { "cwd": world.project, "sessionId": "one" } }));
        cockpit.receive(json!({ "event": { "type": "session_start", "reason": "startup" } }));
        cockpit
    }

    fn receive(&mut self, message: Value) {
        self.engine.receive(Ok(serde_json::from_value(message).unwrap()));
    }

    fn run_until(&mut self, is_awaited: impl Fn(&Output) -> bool) {
        let deadline = Instant::now() + crate::support::patience();
        while !self.engine.finish().iter().any(&is_awaited) {
            assert!(Instant::now() < deadline, "nothing happened");
            std::thread::sleep(Duration::from_micros(50));
            self.engine.advance(Instant::now(), true);
        }
    }

    fn press(&mut self, key: &str) {
        self.engine.offer(&Input::Key(key.parse().unwrap()), &mut Outbox::default());
        for output in self.engine.finish() {
            if let Output::Overlay(layer) = output {
                self.screen.set_overlay(layer);
            }
        }
        self.screen.paint();
        assert!(!self.screen.outbox().take().is_empty(), "{key} changed nothing");
    }
}

fn filter() {
    let world = world_with(10_000);
    let mut cockpit = Cockpit::start(&world);
    let opening = milliseconds(|| {
        cockpit.receive(json!({ "command": { "name": "ideas", "args": "" } }));
        cockpit.run_until(|output| {
            let Output::Overlay(Some(layer)) = output else { return false };
            layer.cells.content.iter().map(|cell| cell.symbol()).collect::<String>().contains(" ago")
        });
    });
    cockpit.press("f");
    let keys = ["c", "a", "c", "h", "e", "space", "p", "a", "r", "s", "e", "r"];
    let mut samples = keys.map(|_| Vec::new());
    for _ in 0..31 {
        keys.iter()
            .zip(&mut samples)
            .for_each(|(key, times)| times.push(milliseconds(|| cockpit.press(key))));
        cockpit.press("ctrl+u");
    }
    let mut by_key = samples.map(|mut times| median(&mut times));
    let (usual, slowest) = (median(&mut by_key), by_key[keys.len() - 1]);
    let figure = format!("{usual:.2} ms a key, {slowest:.2} for the slowest; listed after {opening:.0} ms");
    report("Filter and draw, 10,000 ideas", figure, "2 ms", slowest < 2.0);
}

fn capture() {
    let world = world_with(100_000);
    let mut cockpit = Cockpit::start(&world);
    let mut floor = File::create(world.home.join("floor")).unwrap();
    let [editor, shell, sync] = race(51, |contestant| {
        milliseconds(|| match contestant {
            0 => {
                cockpit.receive(
                    json!({ "edit": { "id": 1, "cause": { "key": "submit" }, "draft": { "text": "# one more" } } }),
                );
                cockpit.run_until(|output| {
                    matches!(output, Output::Bridge(ToBridge::Notify { text, .. }) if text.starts_with("Saved"))
                });
            }
            1 => assert!(world.run(&["ctl", "ideas", "add", "one more"]).status.success()),
            _ => floor.write_all(&[b'x'; 300]).and_then(|()| floor.sync_data()).unwrap(),
        })
    });
    let figure = format!("{editor:.2} ms from Enter, {shell:.2} from a shell; a synced append is {sync:.2}");
    report("Capture, 100,000 ideas stored", figure, "20 ms", editor.max(shell) < 20.0);
}

fn memory() {
    let [(none, _), (many, woken)] = [1, 100_000].map(|count| {
        let world = world_with(count);
        let pi = world.start(&[]);
        pi.see_signal(&[&format!("{count} idea")]);
        pi.send("\x1bpgi").see(" ago").escape().see_no(" ago");
        // Other features finish starting, and then nothing should stir.
        std::thread::sleep(Duration::from_secs(2));
        let (processes, before) = (ours(pi.id()), wake_ups(&ours(pi.id())));
        std::thread::sleep(Duration::from_secs(3));
        (resident(&processes), wake_ups(&processes) - before)
    });
    let figure = format!("{many:.1} MiB, against {none:.1} with one; {woken} wake-ups in 3 s");
    report("Idle after the page, 100,000 ideas", figure, "15 MiB", many < 15.0);
}
