//! The system's clipboard, through arboard.
//!
//! On Linux the clipboard holds no text: whoever copied must stay to serve it. So each copy is made by a
//! process of its own, which outlives wishcraft and ends when something else is copied, as xclip does.

use std::io::{self, Write};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;

use crate::base::{process, runtime, store, terminal_env};
use crate::sys;

pub const ROLE: &str = "wishcraft-clipboard";
const TIMEOUT: Duration = Duration::from_secs(5);

pub async fn set(text: &str) -> Result<()> {
    // Copies are made in order, so that the latest wins.
    static TURN: Mutex<()> = Mutex::const_new(());
    let _turn = TURN.lock().await;
    let mut command = process::this_program(ROLE)?;
    command.current_dir("/").stdin(store::unnamed(text.as_bytes())?).stdout(Stdio::piped());
    terminal_env::apply(process::detach(command.stderr(Stdio::null())));
    let mut owner = tokio::process::Command::from(command).spawn()?;
    let mut stdout = owner.stdout.take().context("no pipe")?;
    let confirmed = tokio::time::timeout(TIMEOUT, stdout.read_u8()).await;
    if confirmed.is_err() {
        owner.start_kill()?;
    }
    runtime::spawn(async move { owner.wait().await });
    confirmed.context("the clipboard did not answer")?.map(drop).context("cannot open the clipboard")
}

/// Copies standard input, and prints a line once that has worked.
pub fn serve() -> Result<ExitCode> {
    let (text, mut clipboard) = (io::read_to_string(io::stdin())?, arboard::Clipboard::new()?);
    clipboard.set_text(&text)?;
    // If wishcraft has quit meanwhile, the text is still wanted.
    let _ = writeln!(io::stdout());
    sys::serve_clipboard(clipboard, text)?;
    Ok(ExitCode::SUCCESS)
}
