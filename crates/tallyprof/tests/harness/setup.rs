//! Who records, with which sampler, and what the machine allows.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::folder::{Folder, Outcome};
use super::recording::Recording;

const NOBODY: u32 = 65_534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    /// Of `record`.
    pub options: &'static str,
    /// Root becomes `nobody`, and other users stay who they are.
    pub unprivileged: bool,
    /// A build of `deny_perf.c` to run under.
    pub filter: Option<&'static str>,
}

pub const USUAL: Setup = Setup { options: "", unprivileged: false, filter: None };
pub const TIMER: Setup = Setup { options: "--sampler timer", ..USUAL };
pub const UNPRIVILEGED: Setup = Setup { unprivileged: true, ..USUAL };
pub const PERF_DENIED: Setup = Setup { filter: Some("./deny_perf"), ..UNPRIVILEGED };
/// `ptrace` is denied too.
pub const ALL_DENIED: Setup = Setup { filter: Some("./deny_all"), ..UNPRIVILEGED };

pub fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// This user, and if that is root an ordinary one too.
pub fn users() -> impl Iterator<Item = Setup> {
    [USUAL].into_iter().chain(is_root().then_some(UNPRIVILEGED))
}

/// The default sampler and the timer, for each user.
pub fn samplers() -> impl Iterator<Item = Setup> {
    users().flat_map(|user| [user, Setup { options: TIMER.options, ..user }])
}

/// The default sampler for each user, and where perf is denied.
pub fn permissions() -> impl Iterator<Item = Setup> {
    users().chain([PERF_DENIED])
}

impl Folder {
    pub fn shell_as(&self, script: &str, unprivileged: bool) -> Command {
        let mut shell = self.shell(script);
        if unprivileged && is_root() {
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell
    }

    /// Runs a script that must write `profile.tally`.
    #[track_caller]
    pub fn record_script(&self, script: &str, unprivileged: bool) -> Recording {
        let _ = fs::remove_file(self.path("profile.tally"));
        let output = self.shell_as(script, unprivileged).output().unwrap();
        let mut recording =
            Recording::read(self, Outcome::new(format!("{script} (unprivileged: {unprivileged})"), output));
        let (folder, script) = (self.clone(), script.to_owned());
        recording.again = Some(Box::new(move || folder.record_script(&script, unprivileged)));
        recording
    }

    #[track_caller]
    pub fn record_ending(&self, setup: Setup, command: &str, status: i32) -> Recording {
        if setup.filter.is_some_and(|filter| !self.path(filter).exists()) {
            self.run("cc deny_perf.c -o deny_perf; cc -DSTRICTLY deny_perf.c -o deny_all");
        }
        let script = format!("{} tallyprof record {} {command}", setup.filter.unwrap_or(""), setup.options);
        let recording = self.record_script(&script, setup.unprivileged);
        assert_eq!(recording.status, Some(status), "{recording}");
        recording
    }

    /// `command` may start with options, and must succeed.
    #[track_caller]
    pub fn record(&self, setup: Setup, command: &str) -> Recording {
        self.record_ending(setup, command, 0)
    }

    pub fn record_with_each_sampler(&self, command: &str) -> impl Iterator<Item = Recording> {
        samplers().map(move |setup| self.record(setup, command))
    }
}
