use crate::support::world::{Mode, World};

in_both_modes!(smoke);

fn smoke(mode: Mode) {
    let world = World::in_mode(mode);
    world.sh("git init -q; touch a; git add a; git commit -qm first; touch b");
    let mut pi = world.start(&[]);
    pi.submit("hello").see("Answer to hello.").see("done");
    println!("{}", pi.screen().text());
    pi.send("\x1bp").see("Session");
    println!("{}", pi.screen().text());
    pi.send("gs").see("Navigate");
    println!("{}", pi.screen().text());
    pi.send("gd").see("bridge");
    println!("{}", pi.screen().text());
    pi.escape().see_no("bridge").send("\x04");
    assert!(pi.exit().success());
    println!("{}", pi.screen().everything());
    pi.assert_restored();
}
