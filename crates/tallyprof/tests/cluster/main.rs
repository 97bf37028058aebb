//! Ranks under a launcher, and tables for SQL.

mod builds;
mod collisions;
mod ranks;
mod tables;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Its standard output and error.
    #[track_caller]
    fn run(&self, script: &str, status: i32) -> (String, String) {
        let own_folder = Path::new(env!("CARGO_BIN_EXE_tallyprof")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0).env("CRATE", env!("CARGO_MANIFEST_DIR"));
        let path = format!("{}:{}", own_folder.display(), env::var("PATH").unwrap());
        let output = shell.env("PATH", path).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{script}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn says(&self, script: &str, status: i32, message: &str) {
        let stderr = self.run(script, status).1;
        assert!(stderr.contains(message), "no {message:?} in {stderr}");
    }

    #[track_caller]
    fn report(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("tallyprof report --format json {arguments}"), 0).0).unwrap()
    }
}
