//! The guard, on any command. None is run.

use std::path::Path;

use wishcraft::features::safety::guard::{Guard, Places, Verdict};

pub fn check(data: &[u8]) {
    let (text, home) = (String::from_utf8_lossy(&data[..data.len().min(4096)]), Path::new("/home/dev"));
    let project = home.join("project");
    let (agent, bridge) = (home.join(".pi/agent"), home.join(".local/share/wishcraft"));
    let mut guard = Guard::new(Places { home: home.into(), project: project.clone(), agent, bridge });
    let mut rules = |command: &str| guard.judge_command(command, &project);

    let alone = rules(&text);
    assert!(alone.is_sorted_by(|a, b| a.verdict >= b.verdict), "the worst rule is not first");

    let after_danger = rules(&format!("rm -rf ~\ntrue\n{text}"));
    assert_eq!(after_danger.first().map(|rule| rule.verdict), Some(Verdict::Block), "it hid the line above");

    let quoted = text.replace('\0', "").replace('\'', r"'\''");
    assert_eq!(rules(&format!("git commit -m '{quoted}'")).first(), None, "data was taken for a command");

    assert_eq!(rules(&text), alone, "an earlier command changed the verdict");
}
