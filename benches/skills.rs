//! The Skills page: opening it, and each key of a search, from the key to the bytes for the terminal.

use std::time::Instant;

use crate::measure::{cockpit, median, report};
use crate::support::world::World;
use serde_json::{Value, json};
use wishcraft::api::{Engine, Output};
use wishcraft::base::outbox::Outbox;
use wishcraft::pi::protocol::{ToBridge, VERSION};
use wishcraft::term::Size;
use wishcraft::term::input::Input;
use wishcraft::term::output::{MarkerTag, Screen};

const ROUNDS: usize = 21;
const WORDS: &str = "review deploy database migration browser release notes extract tables from documents \
    when the user asks for security audit kubernetes cluster format convert images test coverage report \
    python rust frontend design search logs incident summary translate billing invoices schema";
/// A name, loose letters, words of a description, a path, and nothing at all.
const QUERIES: [&str; 5] = ["deploy-rust", "rvwdb", "extract tables user", "agent/skills/se", "zzqx"];

pub const PARTS: crate::Parts = &[("all", all)];

fn all() {
    for count in [2_000, 20_000] {
        let mut rig = Rig::new(count);
        let (mut openings, mut keys) = (Vec::new(), Vec::<Vec<f64>>::new());
        for _ in 0..ROUNDS {
            rig.press("alt+p");
            rig.press("g");
            openings.push(rig.press("k"));
            rig.press("f");
            let times = QUERIES.iter().flat_map(|query| rig.type_and_erase(query)).collect::<Vec<_>>();
            keys.resize(times.len(), Vec::new());
            keys.iter_mut().zip(times).for_each(|(samples, time)| samples.push(time));
            rig.press("escape");
        }
        let mut keys: Vec<f64> = keys.iter_mut().map(|samples| median(samples)).collect();
        let (usual, slowest) = (median(&mut keys), keys[keys.len() - 1]);
        let (limit, opening) = (count as f64 / 1_000.0, median(&mut openings));
        let target = format!("{limit} ms");
        let figure = format!("{usual:.2} ms, {slowest:.2} ms for the slowest key");
        report(&format!("Filter {count} skills, a key"), figure, &target, slowest < limit);
        report(
            &format!("Open the page on {count} skills"),
            format!("{opening:.2} ms"),
            &target,
            opening < limit,
        );
    }
}

struct Rig {
    engine: Engine,
    screen: Screen,
    body: String,
    _world: World,
}

impl Rig {
    /// Each skill has a description of about 240 characters, and a file of about 8 KB.
    fn new(count: usize) -> Self {
        let (world, words) = (World::new(), WORDS.split_whitespace().collect::<Vec<_>>());
        let mut random = fastrand::Rng::with_seed(7);
        let mut phrase = |length, gap| {
            (0..length).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(gap)
        };
        let body: String = (0..80).map(|_| format!("- {}\n", phrase(13, " "))).collect();
        let original = world.write("SKILL.md", &body);
        let skill = |number| {
            let name = format!("{}-{number}", phrase(2, "-"));
            let path = world.agent.join("skills").join(&name).join("SKILL.md");
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::hard_link(&original, &path).unwrap();
            json!({ "name": format!("skill:{name}"), "description": phrase(32, " "), "kind": "skill", "source": "auto", "path": path })
        };
        let commands: Value = (0..count).map(skill).collect();

        let (engine, screen) = cockpit(&world, &MarkerTag::new(1), Size::new(120, 40));
        let facts = json!({ "facts": { "cwd": world.project, "commands": commands } });
        let mut rig = Self { engine, screen, body, _world: world };
        rig.receive(json!({ "hello": { "id": 0, "protocol": VERSION, "piVersion": "1.11.0" } }));
        rig.receive(facts);
        rig.receive(json!({ "event": { "type": "session_start", "reason": "startup" } }));
        rig
    }

    fn receive(&mut self, message: Value) {
        self.engine.receive(Ok(serde_json::from_value(message).unwrap()));
    }

    fn type_and_erase(&mut self, query: &str) -> Vec<f64> {
        let typed = query.chars().map(|c| if c == ' ' { "space".into() } else { c.to_string() });
        typed.chain(query.chars().map(|_| "backspace".into())).map(|key| self.press(&key)).collect()
    }

    /// Milliseconds. A preview that pi has answered since the last key is laid out within them.
    fn press(&mut self, key: &str) -> f64 {
        let (input, mut invoked) = (Input::Key(key.parse().unwrap()), None);
        let start = Instant::now();
        self.engine.advance(start, false);
        assert!(self.engine.offer(&input, &mut Outbox::default()));
        for output in self.engine.finish() {
            match output {
                Output::Overlay(layer) => self.screen.set_overlay(layer),
                Output::Bridge(ToBridge::Invoke { id, .. }) => invoked = id.or(invoked),
                _ => {}
            }
        }
        self.screen.paint();
        let elapsed = start.elapsed().as_secs_f64() * 1e3;
        assert!(!self.screen.outbox().take().is_empty(), "{key} drew nothing");
        if let Some(id) = invoked {
            self.receive(json!({ "returned": { "id": id, "result": { "Ok": self.body } } }));
        }
        elapsed
    }
}
