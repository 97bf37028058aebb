//! Counting every access under QEMU, beside DHAT, which needs no rebuild either.

use crate::jobs::{DHAT, Job, Measure};
use crate::report;
use crate::runner::{Contender, TALLYPROF};
use crate::timing::Timings;
use crate::workloads::{Build, LUA, Program, SQLITE};

const EMULATE: Contender = Contender {
    label: "`tallyprof record --emulate`",
    command: &[TALLYPROF, "record", "--emulate", "-o", "profile.tally", "--"],
    build: Build::PLAIN,
    file: "profile.tally",
};

pub const LUA_JOB: Job = Job {
    name: "emulated-lua",
    title: "Memory, emulated",
    program: Program::Compiled(&LUA),
    arguments: &["20"],
    contenders: &[EMULATE, DHAT],
    measure: Measure::AgainstPeer,
};

pub const SQLITE_JOB: Job =
    Job { name: "emulated-sqlite", program: Program::Compiled(&SQLITE), arguments: &["60000"], ..LUA_JOB };

pub fn section(job: &Job, timings: &Timings) -> String {
    let peer = timings.contenders.last().and_then(|outcome| outcome.as_ref().ok());
    let rows = report::contender_rows(job, &timings.contenders, |contender, timing| {
        let ratio = &timing.times_plain;
        let mut cells = vec![format!("{:.1} s", timing.milliseconds / 1e3), report::ratio(ratio, 1)];
        if let Some(peer) = peer.filter(|_| contender.is_tallyprof()) {
            let to_peer = ratio.median / peer.times_plain.median;
            cells.extend([format!("{to_peer:.2}×"), report::yes_or_no(to_peer < 1.0)]);
        }
        cells
    });
    let (command, rounds) = (report::command(job, job.arguments), timings.rounds);
    let method = format!("{command}. Medians, with quartiles, over interleaved rounds: {rounds}.");
    report::section(job, &method, &["Command", "Wall time", "Ratio to plain", "To peer", "Faster"], &rows)
}
