//! Sends `tracing` events and panics to their files, with secrets masked, and prints the log for `ctl log`.

use std::backtrace::Backtrace;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::thread;

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::base::paths::Paths;
use crate::base::runtime::lock;
use crate::base::{log, store, text};
use crate::features::safety::redaction::{self, Origin, Redactor};

const VARIABLE: &str = "WISHCRAFT_LOG";
const LONGEST_RECORD: usize = 16 << 10;
const REDACTING_THREAD: &str = "panic report";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| Paths::discover(None).cache);

pub fn file() -> PathBuf {
    FOLDER.join("wishcraft.log")
}

/// Nothing is opened or built until the first record.
pub fn start() {
    let (filter, fault) = match filter() {
        Ok(filter) => (filter, None),
        Err(error) => (Targets::new().with_default(Level::WARN), Some(error)),
    };
    let layer = tracing_subscriber::fmt::layer().with_writer(|| Writer).log_internal_errors(false);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(filter).with(layer))
        .expect("it is set once");
    fault.inspect(|error| tracing::warn!("{error:#}"));
}

fn filter() -> Result<Targets> {
    let written = std::env::var(VARIABLE).unwrap_or_default().replace(' ', "");
    let parts: Vec<&str> = written.split(',').filter(|part| !part.is_empty()).collect();
    // A bare word would count as a module's name, and a misspelt level would silence the log.
    for level in parts.iter().filter_map(|part| part.rsplit('=').next()) {
        level.parse::<tracing::level_filters::LevelFilter>().ok().with_context(|| {
            format!("{VARIABLE}: {level:?} is not one of off, error, warn, info, debug and trace")
        })?;
    }
    Ok(["warn"].into_iter().chain(parts).collect::<Vec<_>>().join(",").parse()?)
}

fn mask(redactor: &mut Redactor, text: &str) -> String {
    redactor.redact(text, &Origin::default()).into_owned()
}

/// It gets each record in one write.
struct Writer;

impl Write for Writer {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        static REDACTOR: LazyLock<Mutex<Redactor>> =
            LazyLock::new(|| Mutex::new(Redactor::untagged(redaction::environment())));
        let masked = mask(&mut lock(&REDACTOR), &String::from_utf8_lossy(record));
        let (time, message) = masked.split_once(' ').unwrap_or_default();
        // Indented, a message's own lines cannot pass for records.
        let message = text::head(message.trim_end(), LONGEST_RECORD).replace('\n', "\n    ");
        log::append(&file(), &format!("{time} [{}] {message}\n", std::process::id()))?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Printed over pi's screen, a panic would wreck it and then be drawn over.
pub fn capture_panics() {
    std::panic::set_hook(Box::new(|panic| {
        if thread::current().name() == Some(REDACTING_THREAD) {
            return;
        }
        // The message may quote the very text that made redaction panic, and a second panic here would abort.
        let (message, redacting) = (panic.to_string(), thread::Builder::new().name(REDACTING_THREAD.into()));
        let masked =
            redacting.spawn(move || mask(&mut Redactor::untagged(redaction::environment()), &message));
        let message = masked.ok().and_then(|thread| thread.join().ok());
        let message = message.unwrap_or_else(|| format!("panicked at {:?}", panic.location()));
        let report =
            format!("wishcraft {} {message}\n{}", env!("CARGO_PKG_VERSION"), Backtrace::force_capture());
        // There is nowhere left to report a failure.
        drop(store::write(&FOLDER.join("panic.log"), report.as_bytes()));
    }));
}

/// Oldest first, and safe to print.
pub fn read() -> Result<String> {
    filter()?;
    let read = |file: &PathBuf| Ok(store::read(file, 8 * log::LARGEST_FILE)?.unwrap_or_default());
    let bytes = log::files(&file()).iter().map(read).collect::<Result<Vec<_>>>()?.concat();
    Ok(String::from_utf8_lossy(&bytes).lines().map(|line| format!("{}\n", text::printable(line))).collect())
}
