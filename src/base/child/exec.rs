//! Running a program to its end.

use std::os::fd::AsFd;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::Duration;
use std::{fmt, io};

use anyhow::{anyhow, ensure};
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{sleep, timeout};

use super::{Child, Cleanup, Options};
use crate::base::runtime::CancellationToken;
use crate::base::{process, store};

/// What a pipe holds.
const CHUNK: usize = 64 << 10;
/// How long a program that timed out has to die, and its sink to take its last output.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Why there is no exit status. The text omits the program's name, so that the caller can put it first.
#[derive(Debug)]
pub enum Failure {
    Start(io::Error),
    Io(io::Error),
    TimedOut(Duration),
    TooLong(usize),
    Cancelled,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Start(error) => write!(out, "could not start: {error}"),
            Self::Io(error) => write!(out, "was lost: {error}"),
            Self::TimedOut(timeout) => write!(out, "took longer than {timeout:?}"),
            Self::TooLong(limit) => write!(out, "printed more than {limit} bytes"),
            Self::Cancelled => write!(out, "was stopped"),
        }
    }
}

impl std::error::Error for Failure {}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Takes output as it comes. Nothing more is read until `write` returns, and an error kills the program.
pub trait Sink: Send {
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> impl Future<Output = Result<(), Failure>> + Send;
}

impl<F: FnMut(Stream, &[u8]) -> Result<(), Failure> + Send> Sink for F {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Failure> {
        self(stream, bytes)
    }
}

/// One run of a program. A failure kills its whole group, and so does dropping the future. What it leaves
/// running when it exits by itself is left alone, and not waited for.
pub struct Exec {
    command: Command,
    input: Vec<u8>,
    timeout: Duration,
    cancel: CancellationToken,
    grace: Duration,
    options: Options,
}

impl Exec {
    pub fn new(command: Command) -> Self {
        Self {
            command,
            input: Vec::new(),
            timeout: Duration::MAX,
            cancel: CancellationToken::new(),
            grace: Duration::ZERO,
            options: Options::default(),
        }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn cancel(self, token: &CancellationToken) -> Self {
        Self { cancel: token.clone(), ..self }
    }

    /// On cancellation it gets SIGTERM, and this long before SIGKILL.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    pub fn cleanup(self, cleanup: Cleanup) -> Self {
        self.options(Options { cleanup, ..Options::default() })
    }

    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    pub async fn stream(self, sink: &mut impl Sink) -> Result<ExitStatus, Failure> {
        let Self { mut command, input, cancel, grace, .. } = self;
        if cancel.is_cancelled() {
            return Err(Failure::Cancelled);
        }
        // A file, unlike a pipe, need not be fed, and it does not matter whether the program reads it.
        let stdin = match input.is_empty() {
            true => Stdio::null(),
            false => store::unnamed(&input).map_err(Failure::Start)?.into(),
        };
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn_with(command, self.options).map_err(Failure::Start)?;
        let pipes = child.stdout.take().zip(child.stderr.take()).expect("both were piped");
        let mut copying = std::pin::pin!(copy_output(&child, pipes, sink));
        let result = tokio::select! {
            result = &mut copying => result,
            // Once it has exited, the time is the sink's.
            Ok(None) = async { sleep(self.timeout).await; child.status() } => {
                child.signal(Signal::KILL);
                let _ = timeout(LAST_OUTPUT, cancel.run_until_cancelled(copying)).await;
                Err(Failure::TimedOut(self.timeout))
            }
            () = cancel.cancelled() => {
                if !grace.is_zero() {
                    child.signal(Signal::TERM);
                    let _ = timeout(grace, copying).await;
                }
                Err(Failure::Cancelled)
            }
        };
        result.inspect_err(|_| child.signal(Signal::KILL))
    }

    /// Its status, whatever that is, and the first `limit` bytes of each stream.
    pub async fn output(self, limit: usize) -> Result<Output, Failure> {
        let mut kept = [Vec::new(), Vec::new()];
        let mut keep = |stream: Stream, bytes: &[u8]| {
            let kept = &mut kept[stream as usize];
            kept.extend_from_slice(&bytes[..bytes.len().min(limit - kept.len())]);
            Ok(())
        };
        let status = self.stream(&mut keep).await?;
        let [stdout, stderr] = kept;
        Ok(Output { status, stdout, stderr })
    }

    /// All that it printed, if it succeeds and that is at most `limit` bytes. An error names the program.
    pub async fn stdout(self, limit: usize) -> anyhow::Result<Vec<u8>> {
        let (program, mut kept) = (self.command.get_program().to_string_lossy().into_owned(), Vec::new());
        let mut keep = |stream: Stream, bytes: &[u8]| {
            if stream == Stream::Stdout {
                kept.extend_from_slice(bytes);
            }
            if kept.len() > limit { Err(Failure::TooLong(limit)) } else { Ok(()) }
        };
        let status = self.stream(&mut keep).await.map_err(|failure| match failure {
            Failure::Start(error) => anyhow!(error).context(format!("cannot run {program}")),
            failure => anyhow!("{program} {failure}"),
        })?;
        ensure!(status.success(), "{program} {}", process::describe(status));
        Ok(kept)
    }
}

async fn copy_output(
    child: &Child,
    (stdout, stderr): (impl AsyncRead + AsFd + Unpin, impl AsyncRead + AsFd + Unpin),
    sink: &mut impl Sink,
) -> Result<ExitStatus, Failure> {
    let (mut stdout, mut stderr) = (Pipe::new(stdout), Pipe::new(stderr));
    let (mut exit, mut status) = (std::pin::pin!(child.wait()), None);
    loop {
        tokio::select! {
            bytes = stdout.read(), if stdout.left > 0 => sink.write(Stream::Stdout, bytes?).await?,
            bytes = stderr.read(), if stderr.left > 0 => sink.write(Stream::Stderr, bytes?).await?,
            exited = &mut exit, if status.is_none() => {
                status = Some(exited?);
                // What it left in the background may print for ever, so only what is there now is read.
                stdout.left = rustix::io::ioctl_fionread(&stdout.reader).map_err(io::Error::from)?;
                stderr.left = rustix::io::ioctl_fionread(&stderr.reader).map_err(io::Error::from)?;
            }
        }
        if let (Some(status), 0, 0) = (status, stdout.left, stderr.left) {
            return Ok(status);
        }
    }
}

struct Pipe<R> {
    reader: R,
    chunk: Vec<u8>,
    /// How much more is to be read.
    left: u64,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(reader: R) -> Self {
        Self { reader, chunk: Vec::with_capacity(CHUNK), left: u64::MAX }
    }

    /// Empty at the end of the stream.
    async fn read(&mut self) -> io::Result<&[u8]> {
        self.chunk.clear();
        let read = self.reader.read_buf(&mut self.chunk).await?;
        self.left = if read == 0 { 0 } else { self.left.saturating_sub(read as u64) };
        Ok(&self.chunk)
    }
}

#[cfg(test)]
mod tests {
    use rustix::process::Pid;

    use super::*;
    use crate::base::runtime::block_on;
    use crate::sys;

    fn sh(script: &str) -> Exec {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Exec::new(command)
    }

    fn id_in(output: &[u8]) -> Pid {
        Pid::from_raw(String::from_utf8_lossy(output).trim().parse().unwrap()).unwrap()
    }

    fn await_end(id: Pid) {
        let gone = async {
            while sys::process(id).is_some() {
                sleep(Duration::from_millis(5)).await;
            }
        };
        block_on(async { timeout(Duration::from_secs(30), gone).await }).unwrap();
    }

    #[test]
    fn stdout_is_the_output_or_names_the_failure() {
        let run = |exec: Exec| block_on(exec.stdout(1024)).map_err(|error| error.to_string());
        assert_eq!(run(sh("printf hi")).unwrap(), b"hi");
        assert_eq!(run(sh("exit 3")).unwrap_err(), "sh exited with status 3");
        assert_eq!(run(sh("kill -9 $$")).unwrap_err(), "sh was killed by SIGKILL");
        assert_eq!(run(sh("yes")).unwrap_err(), "sh printed more than 1024 bytes");
        let slow = sh("exec >&-; sleep 60").timeout(Duration::from_millis(50));
        assert_eq!(run(slow).unwrap_err(), "sh took longer than 50ms");
    }

    #[test]
    fn no_output_is_lost_and_the_background_is_not_waited_for() {
        let input = vec![b'x'; 1 << 20];
        let output = block_on(sh("yes >&2 & cat").input(input.clone()).output(2 << 20)).unwrap();
        assert!(output.status.success() && output.stdout == input);
    }

    #[test]
    fn cancelling_kills_the_group_even_if_its_leader_obeys_sigterm() {
        let (token, mut said) = (CancellationToken::new(), Vec::new());
        let exec = sh("sh -c 'trap \"\" TERM; echo $$; exec sleep 600' & wait").cancel(&token);
        let mut sink = |_: Stream, bytes: &[u8]| {
            said.extend_from_slice(bytes);
            token.cancel();
            Ok(())
        };
        let result = block_on(exec.grace(Duration::from_secs(600)).stream(&mut sink));
        assert!(matches!(result, Err(Failure::Cancelled)));
        await_end(id_in(&said));
    }

    #[test]
    fn dropping_the_future_kills_the_group() {
        let (token, mut said) = (CancellationToken::new(), Vec::new());
        let mut sink = |_: Stream, bytes: &[u8]| {
            said.extend_from_slice(bytes);
            token.cancel();
            Ok(())
        };
        assert!(
            block_on(token.run_until_cancelled(sh("sleep 600 & echo $!; wait").stream(&mut sink))).is_none()
        );
        await_end(id_in(&said));
    }

    #[test]
    fn descendants_end_even_if_they_have_left_the_session() {
        let daemon = "perl -MPOSIX -e 'exit if fork; setsid; %ENV = (); $0 = q(x) x 9999; print $$; close STDOUT; sleep 600'";
        let exec = sh(&format!("echo $({daemon})")).cleanup(Cleanup::Descendants);
        await_end(id_in(&block_on(exec.stdout(64)).unwrap()));
    }
}
