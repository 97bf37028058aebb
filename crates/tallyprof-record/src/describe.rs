//! What every run says of itself, whether it was recorded or only measured.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::SystemTime;

use nix::sys::signal::Signal;
use tallyprof_profile::{Fact, RunBuilder, RunId};

use crate::program::Program;
use crate::{Error, failed_to};

/// The facts that all runs of a command share.
#[derive(Debug)]
pub struct Setting(Vec<(Fact, String)>);

impl Setting {
    pub fn new(program: &Program, labels: &[String]) -> Setting {
        let host = nix::sys::utsname::uname().ok().map(|system| system.nodename().to_string_lossy().into());
        let mut facts = vec![(Fact::Command, program.command_line())];
        facts.extend(host.map(|host| (Fact::Host, host)));
        facts.extend(cpu_model().map(|model| (Fact::Cpu, model)));
        facts.extend(labels.iter().map(|label| (Fact::Label, label.clone())));
        Setting(facts)
    }

    pub fn describe(&self, run: &mut RunBuilder, started: SystemTime) {
        run.started(started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64);
        self.0.iter().for_each(|(fact, text)| run.fact(*fact, text));
    }
}

fn cpu_model() -> Option<String> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    lines.find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().to_owned()))
}

/// How a run that did not succeed ended, in words that follow "the program".
pub fn failure(status: ExitStatus, interrupted_by: Option<Signal>) -> Option<String> {
    if let Some(number) = status.signal() {
        let name = Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |it| it.to_string());
        Some(format!("was killed by {name}"))
    } else if let Some(code @ 1..) = status.code() {
        Some(format!("exited with status {code}"))
    } else {
        interrupted_by.map(|signal| format!("was sent {signal}, and may have ended early"))
    }
}

pub fn new_run_id() -> Result<RunId, Error> {
    let mut id = [0; 16];
    getrandom::fill(&mut id)
        .map_err(|cause| io::Error::other(cause.to_string()))
        .map_err(failed_to("make a run ID"))?;
    Ok(RunId(u128::from_le_bytes(id)))
}
