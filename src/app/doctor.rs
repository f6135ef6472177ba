//! `ctl doctor`: starts the real pi with the real bridge, and collects every feature's findings.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::Signal;

use super::headless;
use super::launch::Launch;
use crate::api::{Finding, Severity, reports};
use crate::base::child::{Child, Cleanup};
use crate::base::runtime::block_on;
use crate::base::{store, text};
use crate::pi::program::Program;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A session that stores nothing and calls nobody.
const QUIET_RUN: [&str; 5] = ["--mode", "rpc", "--no-session", "--no-mcp", "--offline"];

pub fn findings() -> Vec<Finding> {
    ask_features().unwrap_or_else(|error| vec![Finding::new(Severity::Error, "pi", format!("{error:#}"))])
}

fn ask_features() -> Result<Vec<Finding>> {
    let args = QUIET_RUN.map(OsString::from);
    let launch = Launch::new(Program::find()?, &args);
    launch.program.check_version()?;
    let (mut pi, link) = launch.bridged(&args)?;
    let mut stderr = store::unnamed(b"")?;
    pi.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
    let mut pi = Child::spawn(pi, Cleanup::None).context("cannot run pi")?;
    let mut driver = headless::driver(&launch, link)?;
    let output = pi.stdout.take().context("no pipe")?;
    headless::run_until(&mut driver, &output, Some(Instant::now() + TIMEOUT), |driver| {
        !driver.engine.session().facts.keys.is_empty()
    });
    let findings = reports::findings(driver.engine.context());
    pi.signal(Signal::TERM);
    drop(pi.stdin.take());
    headless::run_until(&mut driver, &output, Some(Instant::now() + Duration::from_secs(2)), |_| false);
    pi.signal(Signal::KILL);
    block_on(pi.wait())?;

    if driver.engine.session().opened.is_none()
        && findings.iter().all(|finding| finding.severity != Severity::Error)
    {
        let mut errors = String::new();
        stderr.rewind()?;
        stderr.take(4096).read_to_string(&mut errors)?;
        bail!(
            "pi did not start a session with the bridge; WISHCRAFT=0 runs bare pi. {}",
            text::headline(&errors)
        );
    }
    Ok(findings)
}

pub fn status(findings: &[Finding]) -> ExitCode {
    ExitCode::from(u8::from(findings.iter().any(|finding| finding.severity == Severity::Error)))
}

pub fn table(findings: &[Finding]) -> String {
    let row = |Finding { severity, topic, text }: &Finding| {
        format!("{:<8}{topic:<12}{text}\n", format!("{severity:?}").to_lowercase())
    };
    findings.iter().map(row).collect()
}
