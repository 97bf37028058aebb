//! How soon the terminal browser opens a very large profile, and answers a key.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use tempfile::TempDir;

use crate::jobs::{Job, Measure};
use crate::pages::folded_stacks;
use crate::report::{self, quartiles_row};
use crate::runner::{Runner, output, seconds};
use crate::workloads::Program;

pub const JOB: Job = Job {
    name: "browse",
    title: "The terminal browser, with 200,000 functions",
    program: Program::Installed("true"),
    arguments: &[],
    contenders: &[],
    measure: Measure::Custom(section),
};

const FUNCTIONS: u64 = 200_000;
const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
/// What is done, and by which key.
const STEPS: [(&str, &str); 13] = [
    ("Down a row", "j"),
    ("To the last row", "G"),
    ("Sorting by total", "S"),
    ("Sorting by name", "S"),
    ("", "/"),
    ("A letter of a search", "7"),
    ("", "\r"),
    ("Callers and callees", "c"),
    ("Back", "\x7f"),
    ("The top-down tree", "2"),
    ("The bottom-up tree", "3"),
    ("The flame graph", "4"),
    ("Help", "?"),
];
/// A screen is drawn once nothing more has come for so many milliseconds. If it stays as it was, that is a failure.
const QUIET_MS: u16 = 200;
const PATIENCE_MS: u16 = 30_000;

/// The milliseconds until the first screen, and for each step.
fn session(runner: &Runner, folder: &TempDir) -> Result<Vec<f64>> {
    let (pty, mut parser) =
        (openpty(&SIZE, None)?, vt100::Parser::new(SIZE.ws_row.try_into()?, SIZE.ws_col.try_into()?, 0));
    let (mut terminal, began) = (File::from(pty.master), Instant::now());
    let mut child = Command::new("setsid")
        .args(["--ctty", "--wait"])
        .arg(&runner.tallyprof)
        .arg("browse")
        .current_dir(folder)
        .env("TERM", "xterm-256color")
        .stdin(pty.slave.try_clone()?)
        .stdout(pty.slave)
        .spawn()?;
    let mut step = |keys: &str, began: Instant| -> Result<f64> {
        let (before, mut bytes, mut drawn) = (parser.screen().contents(), vec![0; 1 << 16], None);
        terminal.write_all(keys.as_bytes())?;
        while poll(
            &mut [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)],
            drawn.map_or(PATIENCE_MS, |_| QUIET_MS),
        )? > 0
        {
            let (length, elapsed) = (terminal.read(&mut bytes)?, began.elapsed());
            parser.process(&bytes[..length]);
            let now = parser.screen().contents();
            drawn = (now != before && !now.contains("working…")).then_some(1e3 * elapsed.as_secs_f64());
        }
        drawn.with_context(|| format!("the screen stays as it is after {keys:?}"))
    };
    let first = step("", began);
    let times = [first].into_iter().chain(STEPS.iter().map(|(_, keys)| step(keys, Instant::now()))).collect();
    child.kill().and(child.wait())?;
    times
}

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let folder = TempDir::new_in(&runner.folder)?;
    fs::write(folder.path().join("stacks"), folded_stacks(FUNCTIONS, 0))?;
    output(&mut runner.command(&folder, "merge stacks --folded-unit 1ms -o profile.tally"))?;
    let round = |_| Ok((1e3 * seconds(&mut runner.command(&folder, "report"))?, session(runner, &folder)?));
    let all = (0..rounds.get()).map(round).collect::<Result<Vec<_>>>()?;
    let times = |step: usize| all.iter().map(move |(_, times)| times[step]);
    let mut rows = vec![
        quartiles_row("`tallyprof report`", "ms", all.iter().map(|round| round.0), ""),
        quartiles_row("The first screen of `tallyprof browse`", "ms", times(0), "about the same"),
    ];
    let named = STEPS.iter().zip(1..).filter(|((name, ..), _)| !name.is_empty());
    rows.extend(named.map(|((name, ..), step)| quartiles_row(name, "ms", times(step), "50 ms")));
    let method = format!(
        "Until drawn in a pseudo-terminal of 160 by 50. Medians, with quartiles, over rounds: {rounds}."
    );
    Ok(report::section(job, &method, &["", "Measured", "Target"], &rows))
}
