//! `tallyprof stat` as a process.

#![cfg(can_record)]

mod endings;
mod figures;
mod options;
mod transparency;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const TALLYPROF: &str = env!("CARGO_BIN_EXE_tallyprof");

/// Sets `$n` to the number of this run, from 1, for the script that follows it.
const NUMBERED: &str = "echo >> runs; n=$(wc -l < runs);";

struct Folder(TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// With `./subject` in it.
    fn with_subject() -> Folder {
        let folder = Folder::new();
        folder.compile("stat/subject.c", "subject");
        folder
    }

    fn compile(&self, source: &str, program: &str) {
        let source = format!("{}/tests/{source}", env!("CARGO_MANIFEST_DIR"));
        assert!(self.command("cc").args([&source, "-o", program]).status().unwrap().success());
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("TALLYPROF", TALLYPROF).env_remove("COLUMNS").stdin(Stdio::null());
        command
    }

    /// Runs a line of shell, in which `$TALLYPROF` is the binary.
    fn shell(&self, line: &str) -> Outcome {
        self.command("sh").args(["-c", line]).output().unwrap().into()
    }

    fn stat(&self, arguments: &str) -> Outcome {
        self.shell(&format!("exec \"$TALLYPROF\" stat {arguments}"))
    }

    /// Measures a [`NUMBERED`] script, with the summary in JSON.
    fn stat_script(&self, options: &str, script: &str) -> Outcome {
        self.stat(&format!("--format json {options} -- sh -c '{NUMBERED} {script}'"))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn runs_started(&self) -> usize {
        self.read("runs").len()
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Outcome {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stderr).unwrap_or_else(|_| panic!("no JSON in {}", self.stderr))
    }

    #[track_caller]
    fn row(&self, metric: &str) -> Value {
        let row = self.json()["rows"].as_array().unwrap().iter().find(|row| row["metric"] == metric).cloned();
        row.unwrap_or_else(|| panic!("no {metric} in {}", self.stderr))
    }

    #[track_caller]
    fn figure(&self, metric: &str, part: &str) -> u64 {
        self.row(metric)["value"][part].as_u64().unwrap()
    }

    #[track_caller]
    fn says(&self, status: i32, part: &str) -> &Outcome {
        assert!(self.stderr.contains(part), "no {part:?} in {}", self.stderr);
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }
}
