//! Each way to install gives a tallyprof that works far from the checkout, for a user with few rights.

#![cfg(can_record)]

mod help_files;
mod routes;

use std::path::Path;
use std::process::Command;

/// Runs `script` in `folder`, and returns its standard output. `$CHECKOUT` is the workspace.
#[track_caller]
fn run(folder: &Path, script: &str) -> String {
    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", script]).current_dir(folder);
    shell.env("T", env!("CARGO_BIN_EXE_tallyprof"));
    shell.env("CHECKOUT", Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap());
    // The routes share what they can, and optimising would prove nothing more.
    shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
    shell.envs([("CARGO_PROFILE_DEV_OPT_LEVEL", "0"), ("CARGO_PROFILE_DEV_DEBUG", "false")]);
    let output = shell.env("CARGO_INCREMENTAL", "0").output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{script}\nended with {}:\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}
