//! What the dispatcher and its agents are told, and what they may do.

use super::*;

#[test]
fn the_dispatcher_has_its_instructions_and_agents_have_the_packages_skills_or_a_hint() {
    let world = crew("", &[("brewer", "skills: Coffee"), ("planner", "plan: true")]);
    world.write(".pi/agent/agents/orchestrator.md", "Never test.");
    world.write("project/.pi/agents/orchestrator.md", "Always have it tasted.\r\n");
    world.write("project/package.json", r#"{"pi": {"skills": ["./kit"]}}"#);
    world.write("project/kit/brew/SKILL.md", "---\nname: coffee\ndescription: Brews\n---\nGrind finely.");
    let pi = start_team(&world);
    plan(&world, &["Brew", "Plan"]);
    dispatch(dispatcher(&world), &[("brewer", "t0"), ("planner", "t1")]);
    dispatcher(&world).text("All reported");
    pi.submit("go").see("All reported");
    let told = last_request(&world);
    assert!(told.contains("Always have it tasted.") && !told.contains("Never test."), "{told}");
    assert!(told.contains("`plan: true` needs an extension") && !told.contains("Unknown option"), "{told}");
    assert!(requests_of(&world, "brewer")[0].to_string().contains("Grind finely."));
}

#[test]
fn a_read_only_agent_that_lists_bash_runs_only_what_reads() {
    let world = crew("", &[("checker", "skills: read-only\ntools: read, bash")]);
    let pi = start_team(&world);
    plan(&world, &["Check"]);
    let calls = agent(&world, "checker");
    for command in ["git log --format='subject: %s' | head -1", "git log --output=made", "echo a > made"] {
        calls.tool("bash", json!({ "command": command }));
    }
    drop(calls);
    dispatch(dispatcher(&world), &[("checker", "t0")]);
    dispatcher(&world).text("All reported");
    pi.submit("go").see("All reported");
    let told = requests_of(&world, "checker").pop().unwrap().to_string();
    assert!(told.contains("subject: first"), "{told}");
    assert_eq!(told.matches("You are read-only, so this command is refused").count(), 2, "{told}");
    assert!(!world.project.join("made").exists());
}

#[test]
fn the_bundled_skills_are_ordinary_skills_too() {
    let world = World::new();
    let request = |args: &[&str]| {
        assert!(world.run(args).status.success());
        last_request(&world)
    };
    let alone = request(&["-p", "/skill:read-only look around"]);
    assert!(
        alone.contains("You may look") && alone.contains("look around") && !alone.contains("workspace-notes")
    );
    world.write(".pi/agent/agents/any.md", "---\nname: any\n---\n");
    let listed = request(&["-p", "/skill:workspace-notes go"]);
    assert!(listed.contains("read-only/SKILL.md") && listed.contains("Leave a trail"), "{listed}");
    assert!(!request(&["--no-skills", "-p", "go"]).contains("read-only/SKILL.md"));
    world.write(
        ".pi/agent/skills/read-only/SKILL.md",
        "---\nname: read-only\ndescription: Mine\n---\nMy own.",
    );
    let own = request(&["-p", "/skill:read-only go"]);
    assert!(own.contains("My own.") && !own.contains("You may look"), "{own}");
}
