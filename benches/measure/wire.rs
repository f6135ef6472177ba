//! A program's terminal with no emulator behind it, so that only the program is timed.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use wishcraft::base::poll::{Interest, wait};

use crate::support::terminal::spawn_on_pty;
use crate::support::world::World;

/// A tmux of its own, which ends with its client.
pub fn tmux(world: &World, program: &str) -> Command {
    let socket = world.home.join(format!("tmux-{}", fastrand::u32(..)));
    let mut command = world.command("tmux", &["-u", "-f", "/dev/null", "-S", socket.to_str().unwrap()]);
    command.args(["new-session", program, ";", "set", "destroy-unattached"]);
    command
}

pub struct Wire {
    pub child: Child,
    pub terminal: File,
}

impl Wire {
    pub fn spawn(command: &mut Command) -> Self {
        let (child, terminal, _) = spawn_on_pty(command, 120, 40);
        Self { child, terminal }
    }

    pub fn start(command: &mut Command, ready: &[u8]) -> Self {
        let mut wire = Self::spawn(command);
        wire.read_until(ready);
        wire.drain(Duration::from_millis(200));
        wire
    }

    /// Types, and lets all that follows from it pass.
    pub fn settle(&mut self, keys: &[u8]) {
        self.terminal.write_all(keys).unwrap();
        self.drain(Duration::from_millis(40));
    }

    pub fn drain(&mut self, quiet: Duration) {
        while wait([Interest::read(&self.terminal)], Some(Instant::now() + quiet))[0].is_readable() {
            assert_ne!(self.terminal.read(&mut [0; 16 * 1024]).unwrap(), 0);
        }
    }

    pub fn read_until(&mut self, needle: &[u8]) {
        let (mut buffer, mut kept) = ([0; 16 * 1024], 0);
        loop {
            let end = kept + self.terminal.read(&mut buffer[kept..]).unwrap();
            if memchr::memmem::find(&buffer[..end], needle).is_some() {
                return;
            }
            kept = end.min(needle.len() - 1);
            buffer.copy_within(end - kept..end, 0);
        }
    }

    /// The seconds from a key until `needle` shows.
    pub fn time(&mut self, key: &[u8], needle: &[u8]) -> f64 {
        let start = Instant::now();
        self.terminal.write_all(key).unwrap();
        self.read_until(needle);
        start.elapsed().as_secs_f64()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
