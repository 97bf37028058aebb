//! `tallyprof stat` as a process.

mod endings;
mod figures;
mod options;
mod transparency;

use serde_json::Value;

use crate::harness::{Folder, Outcome, Report};

/// Sets `$n` to the number of this run, from 1, for the script that follows it.
const NUMBERED: &str = "echo >> runs; n=$(wc -l < runs);";

/// With `./subject` in it.
fn with_subject() -> Folder {
    let folder = Folder::new();
    folder.run(r#"cc "$TESTS/stat/subject.c" -o subject"#);
    folder
}

impl Folder {
    fn stat(&self, arguments: &str) -> Outcome {
        self.outcome(&format!("exec tallyprof stat {arguments}"))
    }

    /// Measures a [`NUMBERED`] script, with the summary in JSON.
    fn stat_script(&self, options: &str, script: &str) -> Outcome {
        self.stat(&format!("--format json {options} -- sh -c '{NUMBERED} {script}'"))
    }

    fn runs_started(&self) -> u64 {
        self.path("runs").metadata().map_or(0, |file| file.len())
    }
}

impl Outcome {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stderr).unwrap_or_else(|_| panic!("no JSON in {}", self.stderr))
    }

    #[track_caller]
    fn row(&self, metric: &str) -> Value {
        self.json().row("metric", metric).clone()
    }

    #[track_caller]
    fn figure(&self, metric: &str, part: &str) -> u64 {
        self.row(metric)["value"][part].as_u64().unwrap()
    }
}
