//! Each way to install gives a tallyprof that works far from the checkout, for a user with few rights.

mod help_files;
mod routes;

use std::path::Path;

use crate::harness::{Folder, Outcome};

/// Runs `script` in `folder`, and returns its standard output. `$CHECKOUT` is the workspace.
#[track_caller]
fn run(folder: &Folder, script: &str) -> String {
    let mut shell = folder.command("bash");
    shell.args(["-eo", "pipefail", "-c", script]);
    shell.env("CHECKOUT", Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap());
    // The routes share what they can, and optimising would prove nothing more.
    shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
    shell.envs([("CARGO_PROFILE_DEV_OPT_LEVEL", "0"), ("CARGO_PROFILE_DEV_DEBUG", "false")]);
    Outcome::of(shell.env("CARGO_INCREMENTAL", "0")).exits(0).stdout
}
