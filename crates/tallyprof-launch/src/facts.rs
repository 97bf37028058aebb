//! What every run says of itself, whether it was recorded or only measured.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::time::SystemTime;

use tallyprof_profile::{Fact, RunBuilder, RunId};

use crate::error::Error;

/// The facts that all runs of a command share.
#[derive(Debug, Default)]
pub struct CommandFacts(Vec<(Fact, String)>);

impl CommandFacts {
    /// `words` are the program and its arguments, and `labels` have the form `KEY=VALUE`.
    pub fn new(words: &[OsString], labels: &[String]) -> CommandFacts {
        let host = nix::sys::utsname::uname().ok().map(|system| system.nodename().to_string_lossy().into());
        let mut facts = vec![(Fact::Command, command_line(words))];
        facts.extend(host.map(|host| (Fact::Host, host)));
        facts.extend(cpu_model().map(|model| (Fact::Cpu, model)));
        facts.extend(labels.iter().map(|label| (Fact::Label, label.clone())));
        CommandFacts(facts)
    }

    /// Stores them with a run, and when it started.
    pub fn add_to(&self, run: &mut RunBuilder, started: SystemTime) {
        run.started(started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64);
        self.0.iter().for_each(|(fact, text)| run.fact(*fact, text));
    }
}

/// Quoted so that a shell would read it back.
fn command_line(words: &[OsString]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}

fn cpu_model() -> Option<String> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    lines.find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().to_owned()))
}

/// A random one.
pub fn new_run_id() -> Result<RunId, Error> {
    let mut id = [0; 16];
    getrandom::fill(&mut id)
        .map_err(|it| Error::System("make a run ID", io::Error::other(it.to_string())))?;
    Ok(RunId(u128::from_le_bytes(id)))
}
