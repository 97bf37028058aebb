//! A temporary folder in which to build the test programs and record them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::recording::Recording;

const NOBODY: u32 = 65_534;

/// Who records, and with which options.
#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub options: &'static str,
    pub as_nobody: bool,
}

pub const USUAL: Way = Way { options: "", as_nobody: false };

pub fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Both samplers, as far as the machine has perf. Root tries each as an ordinary user too.
pub fn ways() -> Vec<Way> {
    let users = if is_root() { &[false, true][..] } else { &[false] };
    let samplers = |&as_nobody| ["", "--sampler timer"].map(|options| Way { options, as_nobody });
    users.iter().flat_map(samplers).collect()
}

/// What a user's machine may be like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    Usual,
    AsNobody,
    PerfDenied,
    /// `ptrace` is denied too.
    AllDenied,
}

/// Root tries the others as an ordinary user.
pub fn machines() -> impl Iterator<Item = Machine> {
    [Machine::Usual, Machine::PerfDenied].into_iter().chain(is_root().then_some(Machine::AsNobody))
}

/// If this names a conda environment with another glibc, the programs are built and run with that.
pub const SYSROOT: &str = "TALLYPROF_TEST_SYSROOT";
const CC_FOR_SYSROOT: &str = r#"gcc=$TALLYPROF_TEST_SYSROOT/lib; r=$TALLYPROF_TEST_SYSROOT/x86_64-conda-linux-gnu/sysroot; mkdir bin
    printf '#!/bin/sh\nexec %s "$@" %s\n' "$(command -v cc)" "--sysroot=$r -B$r/usr/lib64 -L$r/lib64 -L$r/usr/lib64 -L$gcc -w \
        -Wl,--dynamic-linker=$r/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath=$r/lib64:$gcc" > bin/cc
    chmod +x bin/cc"#;

/// What programs that include `chores.h` need.
pub const FOR_CHORES: &str =
    "./tallyprof header > tallyprof.h; cc -shared -fPIC -DWORK=first plugin.c -o libfirst.so";

pub struct Lab(TempDir);

impl Lab {
    /// Runs `script` among copies of the programs.
    pub fn build(script: &str) -> Lab {
        let lab = Lab(tempfile::tempdir().unwrap());
        // An ordinary user may not be able to reach the build folder.
        let setup = r#"cp -R "$1/tests/programs/." .; chmod -R a+rwX .; ln "$2" . || cp "$2" ."#;
        let places = ["sh", env!("CARGO_MANIFEST_DIR"), env!("CARGO_BIN_EXE_tallyprof")];
        assert!(lab.shell(setup).args(places).output().unwrap().status.success());
        if std::env::var_os(SYSROOT).is_some() {
            lab.run(CC_FOR_SYSROOT);
        }
        lab.run(script);
        lab
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        let folders = [self.path("bin").into_os_string(), std::env::var_os("PATH").unwrap_or_default()];
        shell.args(["-ec", script]).current_dir(&self.0).env("PATH", folders.join(":".as_ref()));
        shell
    }

    pub fn shell_as(&self, script: &str, as_nobody: bool) -> Command {
        let mut shell = self.shell(script);
        if as_nobody {
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell
    }

    /// Returns what it printed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.shell(script).output().unwrap();
        assert!(status.success(), "{script}: {status}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Runs a script that is expected to write `profile.tally`.
    #[track_caller]
    pub fn observe(&self, script: &str, as_nobody: bool) -> Recording {
        let mut shell = self.shell_as(script, as_nobody);
        let _ = fs::remove_file(self.path("profile.tally"));
        let output = shell.output().unwrap();
        Recording::read(self, format!("{script} (as nobody: {as_nobody})"), output)
    }

    #[track_caller]
    pub fn record_ending(&self, way: Way, command: &str, status: i32) -> Recording {
        let recording = self.observe(&format!("./tallyprof record {} {command}", way.options), way.as_nobody);
        assert_eq!(recording.status, Some(status), "{recording}");
        recording
    }

    /// `command` may start with options.
    #[track_caller]
    pub fn record(&self, way: Way, command: &str) -> Recording {
        self.record_ending(way, command, 0)
    }

    /// The program must succeed.
    #[track_caller]
    pub fn record_on(&self, machine: Machine, command: &str) -> Recording {
        let launcher = match machine {
            Machine::Usual | Machine::AsNobody => "",
            Machine::PerfDenied => "./deny_perf",
            Machine::AllDenied => "./deny_all",
        };
        if !launcher.is_empty() && !self.path(launcher).exists() {
            self.run("cc deny_perf.c -o deny_perf; cc -DSTRICTLY deny_perf.c -o deny_all");
        }
        let script = format!("{launcher} ./tallyprof record {command}");
        let recording = self.observe(&script, machine != Machine::Usual && is_root());
        assert_eq!(recording.status, Some(0), "{recording}");
        recording
    }

    pub fn record_every_way(&self, command: &str) -> impl Iterator<Item = Recording> {
        ways().into_iter().map(move |way| self.record(way, command))
    }
}
