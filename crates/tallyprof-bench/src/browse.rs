//! How soon the terminal browser opens a very large profile, and answers a key.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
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
/// What is done, by which key, and a text that is on the screen only once that is drawn.
const STEPS: [(&str, &str, &str); 13] = [
    ("Down a row", "j", " 2/"),
    ("To the last row", "G", " 200,001/"),
    ("Sorting by total", "S", "by total"),
    ("Sorting by name", "S", "by name"),
    ("", "/", "\n/"),
    ("A letter of a search", "7", "with '7'"),
    ("", "\r", "? help"),
    ("Callers and callees", "c", "Called"),
    ("Back", "\x7f", "with '7'"),
    ("The top-down tree", "2", "▾ main"),
    ("The bottom-up tree", "3", "under it its callers"),
    ("The flame graph", "4", "100.0%"),
    ("Help", "?", "this help"),
];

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
    let mut step = |keys: &str, text: &str, began: Instant| -> Result<f64> {
        terminal.write_all(keys.as_bytes())?;
        let mut bytes = vec![0; 1 << 16];
        while Some(parser.screen().contents()).is_none_or(|it| !it.contains(text) || it.contains("working…"))
        {
            let length =
                terminal.read(&mut bytes).with_context(|| format!("it ended before showing {text:?}"))?;
            parser.process(&bytes[..length]);
        }
        Ok(1e3 * began.elapsed().as_secs_f64())
    };
    let first = step("", "by self", began);
    let times = [first]
        .into_iter()
        .chain(STEPS.iter().map(|(_, keys, text)| step(keys, text, Instant::now())))
        .collect();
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
