//! A program on a PTY, with a user's hands and eyes.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use portable_pty::PtySize;
use rustix::termios;
use wishcraft::base::poll::{Interest, wait};
use wishcraft::base::waker::{WakePipe, Waker};
use wishcraft::term::pty::Pty;

use super::emulator::{Emulator, Profile};
use super::{contains, eventually, patience, processes};

/// Runs `command` as the leader of a new PTY's session. Returns a blocking copy of the master too.
pub fn spawn_on_pty(command: &mut Command, columns: u16, rows: u16) -> (Child, File, Pty) {
    // A new PTY is inheritable for a moment, and another test's program would keep it from hanging up.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = wishcraft::base::runtime::lock(&TURN);
    let pty = Pty::open(window(columns, rows)).unwrap();
    rustix::io::ioctl_fionbio(&pty, false).unwrap();
    pty.attach(command).unwrap();
    (command.spawn().unwrap(), pty.as_fd().try_clone_to_owned().unwrap().into(), pty)
}

fn window(cols: u16, rows: u16) -> PtySize {
    PtySize { cols, rows, pixel_width: cols * 10, pixel_height: rows * 20 }
}

pub struct Terminal {
    child: Child,
    shared: Arc<(Mutex<Emulator>, Condvar)>,
    pty: Option<Pty>,
    slave: OwnedFd,
    /// Typing has a thread of its own, so that a large paste cannot keep us from reading.
    keyboard: Option<mpsc::Sender<Vec<u8>>>,
    reader: Option<(Waker, JoinHandle<()>)>,
    modes_at_start: String,
}

impl Terminal {
    pub fn start(mut command: Command, profile: Profile) -> Self {
        let (_, probe, _pty) = spawn_on_pty(&mut Command::new("true"), 1, 1);
        let modes_at_start = format!("{:?}", termios::tcgetattr(&probe).unwrap());
        let (child, mut master, pty) = spawn_on_pty(&mut command, profile.columns, profile.rows);
        let (keyboard, typed) = mpsc::channel::<Vec<u8>>();
        let (mut keys, slave) = (master.try_clone().unwrap(), pty.slave().try_clone_to_owned().unwrap());
        std::thread::spawn(move || typed.iter().try_for_each(|bytes| keys.write_all(&bytes)));
        let shared = Arc::new((Mutex::new(Emulator::new(profile)), Condvar::new()));
        let (wake_pipe, screen, replies) = (WakePipe::new().unwrap(), shared.clone(), keyboard.clone());
        let stop = wake_pipe.waker();
        let reader = std::thread::spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            loop {
                let [output, stop] = wait([Interest::read(&master), Interest::read(&wake_pipe)], None);
                let read = if output.is_readable() { master.read(&mut buffer).unwrap_or(0) } else { 0 };
                if stop.is_readable() || (output.is_readable() && read == 0) {
                    break;
                }
                let reply =
                    screen.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).feed(&buffer[..read]);
                if !reply.is_empty() && !profile.latency.is_zero() {
                    screen.1.notify_all();
                    std::thread::sleep(profile.latency);
                }
                let _ = replies.send(reply.into());
                screen.1.notify_all();
            }
        });
        Self {
            child,
            shared,
            pty: Some(pty),
            slave,
            keyboard: Some(keyboard),
            reader: Some((stop, reader)),
            modes_at_start,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The id of the session's process, which does the work. [`Terminal::id`] is its client.
    pub fn session_id(&self) -> u32 {
        eventually("the session's process", || Some(processes::family(self.id()).get(1)?.id))
    }

    /// The id of pi's process, which names itself.
    pub fn pi_id(&self) -> u32 {
        eventually("pi's process", || {
            processes::family(self.id()).iter().find(|each| each.command == "pi").map(|pi| pi.id)
        })
    }

    pub fn screen(&self) -> MutexGuard<'_, Emulator> {
        self.shared.0.lock().unwrap()
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) -> &Self {
        self.keyboard.as_ref().unwrap().send(bytes.as_ref().into()).unwrap();
        self
    }

    /// Makes each piece a read of its own for the program.
    pub fn send_apart(&self, pieces: &[&[u8]]) -> &Self {
        for piece in pieces {
            assert_eq!(rustix::io::write(self.pty.as_ref().unwrap(), piece), Ok(piece.len()));
            // Asking whether there is input also makes the kernel deliver what is on its way.
            while wait([Interest::read(&self.slave)], Some(Instant::now() - Duration::from_secs(1)))[0]
                .is_readable()
            {
                std::thread::yield_now();
            }
        }
        self
    }

    /// Types a line into pi's editor, sees it there, and presses Enter.
    #[track_caller]
    pub fn submit(&self, line: &str) -> &Self {
        self.paste(line)
            .until(&format!("the draft {line:?}"), |screen| screen.draft().ends_with(line.trim_end()))
            .send("\r")
    }

    /// Runs a slash command. With a space after it, pi has no suggestion for Enter to take instead.
    #[track_caller]
    pub fn command(&self, line: &str) -> &Self {
        self.submit(&format!("{line} "))
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.send(format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Presses Esc in a way that needs no timeout to be understood.
    pub fn escape(&self) -> &Self {
        self.send("\x1b[27u")
    }

    #[track_caller]
    pub fn click(&self, needle: &str) -> &Self {
        let (row, column) = self.see(needle).screen().find(needle).unwrap();
        self.send(format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1))
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        let mut screen = self.screen();
        screen.resize(columns, rows);
        self.pty.as_ref().unwrap().resize(window(columns, rows));
        self
    }

    #[track_caller]
    pub fn until(&self, what: &str, condition: impl Fn(&Emulator) -> bool) -> &Self {
        let (screen, wait) =
            self.shared.1.wait_timeout_while(self.screen(), patience(), |screen| !condition(screen)).unwrap();
        let text = screen.text();
        drop(screen);
        assert!(!wait.timed_out(), "gave up waiting for {what}. The screen:\n{text}");
        self
    }

    #[track_caller]
    pub fn see(&self, needle: &str) -> &Self {
        self.until(&format!("{needle:?}"), |screen| screen.text().contains(needle))
    }

    /// Waits for one row to hold all of `needles`.
    #[track_caller]
    pub fn see_row(&self, needles: &[&str]) -> &Self {
        self.until(&format!("a row with {needles:?}"), |screen| {
            screen.lines().iter().any(|line| needles.iter().all(|needle| line.contains(needle)))
        })
    }

    /// Waits for the row on top of the editor to hold all of `needles`.
    #[track_caller]
    pub fn see_signal(&self, needles: &[&str]) -> &Self {
        self.until(&format!("Signal with {needles:?}"), |screen| {
            needles.iter().all(|needle| screen.signal().contains(needle))
        })
    }

    #[track_caller]
    pub fn see_draft(&self, draft: &str) -> &Self {
        self.until(&format!("the draft {draft:?}"), |screen| {
            screen.editor_rules().is_some() && screen.draft() == draft
        })
    }

    /// Waits for a sentence that pi may have wrapped.
    #[track_caller]
    pub fn see_words(&self, words: &str) -> &Self {
        self.until(&format!("{words:?}"), |screen| {
            screen.everything().split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
        })
    }

    #[track_caller]
    pub fn see_no(&self, needle: &str) -> &Self {
        self.until(&format!("{needle:?} to go"), |screen| !screen.text().contains(needle))
    }

    #[track_caller]
    pub fn see_bytes(&self, needle: &str) -> &Self {
        self.until(&format!("the bytes {needle:?}"), |screen| contains(&screen.raw, needle))
    }

    /// Waits for the program to end, and for all its output.
    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        let status = eventually("the program to exit", || self.child.try_wait().unwrap());
        const END: &str = "\x1b]9999;end\x07";
        rustix::io::write(&self.slave, END.as_bytes()).unwrap();
        self.see_bytes(END);
        status
    }

    pub fn has_its_first_termios(&self) -> bool {
        format!("{:?}", termios::tcgetattr(&self.slave).unwrap()) == self.modes_at_start
    }

    /// Fails unless termios and every mode are as a shell expects them.
    #[track_caller]
    pub fn assert_restored(&self) {
        assert!(self.has_its_first_termios(), "termios was not restored");
        let screen = self.screen();
        assert_eq!(screen.mode(), Emulator::new(Profile::default()).mode());
        // Alacritty does not know these.
        let last = |sequence: &str| memchr::memmem::rfind(&screen.raw, sequence.as_bytes());
        for (set, reset) in
            [("\x1b[>4;2m", "\x1b[>4;0m"), ("\x1b[?2031h", "\x1b[?2031l"), ("\x1b[?2026h", "\x1b[?2026l")]
        {
            // vim leaves the 0 out.
            assert!(
                last(set) <= last(reset).max(last(&reset.replace(";0m", ";m"))),
                "{set:?} is still in force"
            );
        }
    }

    /// Closes the window.
    pub fn close(&mut self) {
        if let Some((stop, reader)) = self.reader.take() {
            stop.wake();
            reader.join().unwrap();
        }
        (self.keyboard, self.pty) = (None, None);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            processes::kill_family(self.id());
            let _ = self.child.wait();
        }
        self.close();
    }
}

impl Emulator {
    /// The rows of the two rules around pi's editor.
    pub fn editor_rules(&self) -> Option<(usize, usize)> {
        let lines = self.lines();
        let mut rules =
            (0..lines.len()).rev().filter(|row| lines[*row].starts_with("──") && lines[*row].ends_with('─'));
        let bottom = rules.next()?;
        Some((rules.next()?, bottom))
    }

    /// What pi's editor shows.
    pub fn draft(&self) -> String {
        self.editor_rules()
            .map(|(top, bottom)| self.lines()[top + 1..bottom].join("\n").trim().to_owned())
            .unwrap_or_default()
    }

    /// The row on top of the editor.
    pub fn signal(&self) -> String {
        self.editor_rules()
            .and_then(|(top, _)| Some(self.lines()[top.checked_sub(1)?].clone()))
            .unwrap_or_default()
    }

    /// The rows under the editor.
    pub fn footer(&self) -> String {
        self.editor_rules()
            .map(|(_, bottom)| self.lines()[bottom + 1..].join("\n").trim_end().to_owned())
            .unwrap_or_default()
    }
}
