//! Runs one command in a fresh folder, and checks that it did its work.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;

use crate::workloads::{Build, Program};

/// As the first word of a command, stands for the binary under test.
pub const TALLYPROF: &str = "tallyprof";

/// One way to profile a program.
pub struct Contender {
    pub label: &'static str,
    /// The words before the program's own command line.
    pub command: &'static [&'static str],
    pub build: Build,
    /// What it must leave in its working folder.
    pub file: &'static str,
}

impl Contender {
    pub fn is_tallyprof(&self) -> bool {
        self.command.first() == Some(&TALLYPROF)
    }
}

pub struct Runner {
    pub tallyprof: PathBuf,
    /// Holds the compiled workloads, and each command's working folder while it runs.
    pub folder: PathBuf,
}

impl Runner {
    /// tallyprof, to be run in `folder` with the words of `line`.
    pub fn command(&self, folder: &impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(&self.tallyprof);
        command.args(line.split(' ')).current_dir(folder);
        command
    }
}

/// Why a contender has no figures.
#[derive(Debug)]
pub enum Failure {
    NotInstalled,
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(reason: anyhow::Error) -> Self {
        Self::Broken(reason)
    }
}

/// A program with its arguments, and the output that every run of it has to give.
pub struct Trial<'a> {
    runner: &'a Runner,
    program: Program,
    arguments: &'a [&'a str],
    expected_output: Vec<u8>,
    /// Times end when the program last prints, and not when the command ends.
    pub ends_at_output: bool,
}

/// A contender's successful run.
#[derive(Debug)]
pub struct Run {
    pub wall: Duration,
    pub file_bytes: u64,
}

impl<'a> Trial<'a> {
    /// Runs the plain program once, which tells its output and warms the caches.
    pub fn new(runner: &'a Runner, program: Program, arguments: &'a [&'a str]) -> Result<Self> {
        let mut trial =
            Self { runner, program, arguments, expected_output: Vec::new(), ends_at_output: false };
        trial.expected_output = trial.execute_plain()?.read("stdout")?;
        Ok(trial)
    }

    pub fn run_plain(&self) -> Result<Duration> {
        let finished = self.execute_plain()?;
        self.check_output(&finished, false).context("the plain program is not repeatable")?;
        Ok(finished.wall)
    }

    /// `wait` has to wait for the contender's process, and may watch it meanwhile.
    pub fn run(
        &self,
        contender: &Contender,
        wait: impl FnOnce(&mut Child) -> io::Result<ExitStatus>,
    ) -> Result<Run, Failure> {
        Ok(self.run_in_folder(contender, wait)?.0)
    }

    /// The same, with the folder that holds the contender's file.
    pub fn run_in_folder(
        &self,
        contender: &Contender,
        wait: impl FnOnce(&mut Child) -> io::Result<ExitStatus>,
    ) -> Result<(Run, TempDir), Failure> {
        let mut words: Vec<OsString> = contender.command.iter().map(OsString::from).collect();
        if contender.is_tallyprof() {
            words[0] = self.runner.tallyprof.clone().into();
        }
        let is_outside_tool = !words.is_empty() && !contender.is_tallyprof();
        let finished = match self.execute(words, contender.build, wait) {
            Err(error) if is_outside_tool && error.kind() == io::ErrorKind::NotFound => {
                return Err(Failure::NotInstalled);
            }
            outcome => outcome.context("it could not be run")?,
        };
        finished.check_status()?;
        self.check_output(&finished, contender.command.first() == Some(&"heaptrack"))?;
        let written = bytes_under(&finished.folder.path().join(contender.file));
        let file_bytes = written.map_err(|_| anyhow!("it did not write {}", contender.file))?;
        Ok((Run { wall: finished.wall, file_bytes }, finished.folder))
    }

    fn execute_plain(&self) -> Result<Finished> {
        let context = || format!("the plain `{}` failed", self.program.name());
        let finished = self.execute(Vec::new(), Build::PLAIN, Child::wait).with_context(context)?;
        finished.check_status().with_context(context)?;
        Ok(finished)
    }

    fn execute(
        &self,
        mut words: Vec<OsString>,
        build: Build,
        wait: impl FnOnce(&mut Child) -> io::Result<ExitStatus>,
    ) -> io::Result<Finished> {
        words.push(self.program.executable(build, &self.runner.folder).into());
        let folder = TempDir::with_prefix_in("run-", &self.runner.folder)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(self.arguments).current_dir(&folder).stdin(Stdio::null());
        // Unlike pipes, files need no reader to compete with the command for a core.
        command.stdout(File::create(folder.path().join("stdout"))?);
        command.stderr(File::create(folder.path().join("stderr"))?);

        let (date, start) = (SystemTime::now(), Instant::now());
        let status = wait(&mut command.spawn()?)?;
        let mut wall = start.elapsed();
        if self.ends_at_output {
            let printed = fs::metadata(folder.path().join("stdout"))?.modified()?;
            wall = printed.duration_since(date).unwrap_or_default();
        }
        Ok(Finished { wall, status, folder })
    }

    /// heaptrack's script has its own say before and after the program.
    fn check_output(&self, finished: &Finished, is_framed: bool) -> Result<()> {
        let output = finished.read("stdout")?;
        ensure!(
            output == self.expected_output
                || (is_framed
                    && output
                        .windows(self.expected_output.len().max(1))
                        .any(|it| it == self.expected_output)),
            "it printed {:?} instead of {:?}",
            String::from_utf8_lossy(&output),
            String::from_utf8_lossy(&self.expected_output)
        );
        Ok(())
    }
}

/// What the command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// How long the command takes, with its output discarded.
pub fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    output(command.stdout(Stdio::null()))?;
    Ok(start.elapsed().as_secs_f64())
}

fn bytes_under(path: &Path) -> io::Result<u64> {
    match fs::metadata(path)? {
        found if found.is_dir() => fs::read_dir(path)?.map(|entry| bytes_under(&entry?.path())).sum(),
        found => Ok(found.len()),
    }
}

struct Finished {
    wall: Duration,
    status: ExitStatus,
    folder: TempDir,
}

impl Finished {
    fn read(&self, stream: &str) -> Result<Vec<u8>> {
        fs::read(self.folder.path().join(stream)).with_context(|| format!("cannot read back its {stream}"))
    }

    fn check_status(&self) -> Result<()> {
        let complaint = self.read("stderr")?;
        ensure!(self.status.success(), "{}\n{}", self.status, String::from_utf8_lossy(&complaint).trim_end());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_echo_under(command: &'static [&'static str]) -> Result<Run, Failure> {
        let folder = TempDir::new().unwrap();
        let runner = Runner { tallyprof: folder.path().join("absent"), folder: folder.path().into() };
        let trial = Trial::new(&runner, Program::Installed("echo"), &["hello"]).unwrap();
        trial.run(&Contender { label: "tool", command, build: Build::PLAIN, file: "out" }, Child::wait)
    }

    fn reason_for_failure(command: &'static [&'static str]) -> String {
        match run_echo_under(command) {
            Err(Failure::Broken(reason)) => reason.to_string(),
            other => panic!("expected a failure, got {other:?}"),
        }
    }

    #[test]
    fn a_sound_tool_has_its_file_measured() {
        let run = run_echo_under(&["sh", "-c", r#"printf 12345 > out; echo chatter >&2; "$@""#, "sh"]);
        assert_eq!(run.unwrap().file_bytes, 5);
    }

    #[test]
    fn a_tool_must_succeed_keep_the_output_and_write_its_file() {
        assert_eq!(reason_for_failure(&["sh", "-c", "echo denied >&2; exit 3"]), "exit status: 3\ndenied");
        assert_eq!(reason_for_failure(&["sh", "-c", ": > out"]), r#"it printed "" instead of "hello\n""#);
        assert_eq!(reason_for_failure(&["env"]), "it did not write out");
    }

    #[test]
    fn only_a_peer_may_be_missing() {
        assert!(matches!(run_echo_under(&["no-such-profiler"]), Err(Failure::NotInstalled)));
        assert_eq!(reason_for_failure(&[TALLYPROF]), "it could not be run");
    }
}
