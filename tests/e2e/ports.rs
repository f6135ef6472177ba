//! Listening ports. Other tests open ports too, so exact counts come only from a stand-in for `ssh`.

use std::net::{TcpListener, UdpSocket};

use serde_json::{Value, json};

use crate::support::emulator::Emulator;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, TOOLS, World};

in_both_modes!(the_page_follows_a_port_and_names_its_process);

const LISTING: &str = r#"Welcome to box.
tcp LISTEN 0 128   0.0.0.0:22   0.0.0.0:*
tcp LISTEN 0 128      [::]:22      [::]:*
tcp LISTEN 0 511 127.0.0.1:3000 0.0.0.0:* users:(("vite",pid=41,fd=3),("vite",pid=42,fd=3))
tcp LISTEN 0 511     [::1]:3000    [::]:* users:(("vite",pid=41,fd=4))
udp UNCONN 0 0     0.0.0.0:5353 0.0.0.0:* users:(("avahi",pid=7,fd=9))
"#;

/// A world whose `ssh` notes its arguments and prints the file `listing`.
fn with_ssh(options: Value) -> World {
    let mut world = World::new();
    world.write("listing", LISTING);
    world.script("bin/ssh", r#"echo "$*" >>"$HOME/asked"; cat "$HOME/listing" || exit 255"#);
    let path = format!("{}/bin:{}", world.home.display(), world.sh(r#"printf %s "$PATH""#));
    world.env("PATH", path).configure(json!({ "powerline": { "openPorts": options } }));
    world
}

fn show_segment(world: &World) {
    world.configure(json!({ "powerline": { "layout": { "right": ["open_ports"] } } }));
}

/// Shows the status where a test can see it.
fn show_status(world: &World) {
    let item =
        json!({ "id": "seen", "statusKey": "powerline.ports", "position": "right", "prefix": "status" });
    world.configure(json!({ "powerline": { "customItems": [item] } }));
}

fn number_after(label: &str, screen: &Emulator) -> Option<usize> {
    screen.signal().split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

fn rows_of(port: u16, protocol: &str, screen: &Emulator) -> usize {
    screen.text().matches(&format!(" {port} {protocol} ")).count()
}

fn the_page_follows_a_port_and_names_its_process(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&[]);
    pi.send("\x1bi").see("on this machine");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    pi.send(format!("f{port}"));
    pi.see_row(&[&format!("{port} tcp"), "127.0.0.1", "e2e", &std::process::id().to_string()])
        .see("loopback only");
    drop(listener);
    pi.until("the port to go", |screen| rows_of(port, "tcp", screen) == 0);
    pi.send("\x1bi").see_no("on this machine");
}

#[test]
fn udp_is_listed_on_request() {
    let world = World::new();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    let pi = world.start(&[]);
    pi.submit(&format!("/open-ports {port}")).see("on this machine");
    assert_eq!(rows_of(port, "udp", &pi.screen()), 0);
    world.configure(json!({ "powerline": { "segmentOptions": { "open_ports": { "includeUdp": true } } } }));
    pi.until("the UDP port", |screen| rows_of(port, "udp", screen) == 1);
}

#[test]
fn a_process_name_stays_text() {
    let world = World::new();
    let server = r#"process.title = "a\x1b]2;pwn\x07b";
        const server = require("node:net").createServer().listen(0, "127.0.0.1", () => console.log(`port ${server.address().port} open`));"#;
    let server = Terminal::start(world.command(TOOLS.join(".bin/node"), &["-e", server]), world.profile);
    let port = server.see(" open").screen().text().split(' ').nth(1).unwrap().to_owned();
    let pi = world.start(&[]);
    pi.submit(&format!("/open-ports {port}")).see_row(&[&port, "a?]2;pwn?b"]);
    assert_ne!(pi.screen().title, "pwn");
}

#[test]
fn the_segment_counts_this_machine_and_opens_the_page() {
    let world = World::new();
    show_segment(&world);
    let pi = world.start(&[]);
    // The scripted model is listening, at least.
    pi.until("a count", |screen| number_after("ports ", screen) > Some(0));
    pi.click("ports ").see("on this machine");
}

#[test]
fn without_the_segment_the_status_is_local_and_follows_each_run() {
    const MANY: usize = 150;
    let world = with_ssh(json!({ "host": "box" }));
    show_status(&world);
    let pi = world.start(&[]);
    pi.until("the status", |screen| number_after("status ", screen) > Some(0));
    let before = number_after("status ", &pi.screen()).unwrap();
    // Far more than the other tests close in the meantime.
    let _open: Vec<_> = (0..MANY).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    pi.submit("hello")
        .until("a higher count", |screen| number_after("status ", screen) > Some(before + MANY / 3));
    assert_eq!(world.read("asked"), "");
}

#[test]
fn a_host_is_asked_in_batch_mode_and_each_port_counts_once() {
    let world = with_ssh(json!({ "host": "me@box" }));
    show_segment(&world);
    show_status(&world);
    let pi = world.start(&[]);
    pi.see("ports 2 on me@box").see("status 2");
    let asked = world.read("asked");
    assert!(asked.contains("-o BatchMode=yes") && asked.contains(" -- me@box ss -lntu "), "{asked}");

    pi.send("\x1bi").see_row(&["22 tcp", "*", "unknown"]).see_row(&[
        "3000 tcp",
        "127.0.0.1 ::1",
        "vite +1",
        "41",
    ]);
    pi.see_row(&["2 on me@box", "1 exposed"]).send("\x1b[B").see_row(&["pid 42", "vite"]);
    world.write("listing", format!("{LISTING}tcp LISTEN 0 9 *:80 *:*\n"));
    pi.send("r").see("3 on me@box").see_row(&["pid 42", "vite"]);
    world.configure(json!({ "powerline": { "openPorts": { "includeUdp": true } } }));
    pi.see_row(&["5353 udp", "avahi"]).send("fvite").see_no("avahi").see("3000 tcp");
}

#[test]
fn a_host_that_fails_shows_a_question_mark_and_the_cause() {
    let world = with_ssh(json!({ "host": "box" }));
    show_segment(&world);
    world.sh("rm ../listing");
    world
        .start(&[])
        .see("ports ? on box")
        .submit("/open-ports")
        .see("cannot list the ports of box")
        .see("255");
}

#[test]
fn a_host_that_is_not_a_name_never_reaches_ssh() {
    let world = with_ssh(json!({ "host": "-oProxyCommand=true" }));
    show_segment(&world);
    let pi = world.start(&[]);
    pi.see("ports ?").send("\x1bi").see("\"-oProxyCommand=true\"; expected a host");
    world.configure(json!({ "powerline": { "openPorts": { "host": "box;true" } } }));
    pi.see("\"box;true\"; expected a host");
    assert_eq!(world.read("asked"), "");
}

#[test]
fn a_project_chooses_a_host_only_when_trusted() {
    let world = with_ssh(json!({}));
    show_segment(&world);
    // Written once pi runs, so that it has not asked about the project.
    let pi = world.start(&[]);
    let settings =
        json!({ "powerline": { "openPorts": { "host": "box" }, "segmentLabels": { "open_ports": "here" } } });
    world.write("project/.pi/settings.json", settings.to_string());
    pi.submit("/reload").until("a local count", |screen| number_after("here ", screen) > Some(0));
    assert_eq!(world.read("asked"), "");
    world.start(&["--approve"]).see("2 on box");
}

#[test]
fn the_page_fits_a_small_ascii_terminal_without_colour() {
    let mut world = with_ssh(json!({ "host": "box" }));
    (world.profile.columns, world.profile.rows) = (40, 12);
    world.env("POWERLINE_NERD_FONTS", "0").env("NO_COLOR", "1");
    let pi = world.start(&[]);
    pi.send("\x1bi").see_row(&["> ", "22 tcp", "unknown"]).see_row(&["3000 tcp", "vite +1"]).see("esc close");
    assert!(pi.screen().text().is_ascii());
}
