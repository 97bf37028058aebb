//! How fast traces are read, beside `wc -l`, which does little more than read them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::process::Command;

use anyhow::Result;
use tempfile::NamedTempFile;

use crate::jobs::{Job, Measure};
use crate::quartiles::Quartiles;
use crate::report;
use crate::runner::{Runner, seconds};
use crate::timing::interleaved;
use crate::workloads::Program;

pub const JOB: Job = Job {
    name: "traces",
    title: "Reading traces",
    program: Program::Installed("true"),
    arguments: &[],
    contenders: &[],
    measure: Measure::Custom(section),
};

const REPORT: &[&str] = &["report", "--view", "memory"];
const MPROFILE: &[&str] = &["mprofile", "-g", "4", "-f"];

enum Target {
    MillionRecordsASecond(f64),
    MegabytesASecond(f64),
    Seconds(f64),
}

struct Trace {
    label: &'static str,
    records: u64,
    write: fn(&mut dyn Write, u64) -> io::Result<()>,
    commands: &'static [&'static [&'static str]],
    target: Target,
}

const LACKEY: Trace = Trace {
    label: "lackey",
    records: 20_000_000,
    write: |file, index| {
        let (kind, address) = of_program(index);
        writeln!(file, "{}{address:08x},4", ["I  ", " L ", " S "][kind])
    },
    commands: &[REPORT],
    target: Target::MegabytesASecond(500.0),
};

const TRACES: [Trace; 6] = [
    Trace {
        label: "or1ksim, a small loop",
        records: 50_000_000,
        write: |file, index| write_or1ksim(file, of_loop(index)),
        commands: &[MPROFILE, REPORT],
        target: Target::MillionRecordsASecond(200.0),
    },
    Trace {
        label: "or1ksim, scattered over 64 MiB",
        records: 5_000_000,
        write: |file, index| write_or1ksim(file, (1, (scrambled(index) % (64 << 20)) & !3)),
        commands: &[MPROFILE, REPORT],
        target: Target::Seconds(1.0),
    },
    LACKEY,
    Trace {
        label: "din",
        write: |file, index| {
            let (kind, address) = of_program(index);
            writeln!(file, "{} {address:x}", [2, 0, 1][kind])
        },
        ..LACKEY
    },
    Trace {
        label: "extended din",
        write: |file, index| {
            let (kind, address) = of_program(index);
            writeln!(file, "{} {address:x} 4", ["i", "r", "w"][kind])
        },
        ..LACKEY
    },
    Trace {
        label: "`sim.profile`",
        records: 10_000_000,
        write: |file, index| {
            let (cycle, callee) = (index * 9, 0x2000 + scrambled(index / 2 % 1000) % 100 * 64);
            match index % 2 {
                0 => writeln!(file, "+{cycle:08X} {:08x} {callee:08x} function_{callee:x}", callee + 0x8000),
                _ => writeln!(file, "-{cycle:08X} {:08x}", callee + 0x8000),
            }
        },
        commands: &[&["report"]],
        ..LACKEY
    },
];

fn scrambled(number: u64) -> u64 {
    let mixed = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32
}

/// The kind (fetch, read or write) and address of a record. Six instructions copy a small array.
fn of_loop(index: u64) -> (usize, u64) {
    match (index % 8, index / 8 % 1024 * 4) {
        (6, offset) => (1, 0x1_0000 + offset),
        (7, offset) => (2, 0x1_1000 + offset),
        (instruction, _) => (0, 0x2000 + instruction * 4),
    }
}

/// The same, for blocks in 32 KiB of code that use a stack and sweep 4 MiB of data.
fn of_program(index: u64) -> (usize, u64) {
    let block = scrambled(index / 16 % 5000) % 512;
    match index % 16 {
        3 | 9 => (1, 0x7fff_f000 + block % 64 * 8),
        6 => (2, 0x7fff_f000 + block % 64 * 8),
        13 => (1, 0x1000_0000 + index / 16 * 4 % (4 << 20)),
        instruction => (0, 0x40_0000 + block * 64 + instruction * 4),
    }
}

fn write_or1ksim(file: &mut dyn Write, (kind, address): (usize, u64)) -> io::Result<()> {
    file.write_all(&(address | [0x24, 0x21, 0x22][kind] << 32).to_le_bytes())
}

fn row(trace: &Trace, command: &[&str], bytes: u64, [own, peer]: [&[f64]; 2]) -> Vec<String> {
    let median = Quartiles::of(own.iter().copied()).median;
    let ratio = Quartiles::of(own.iter().zip(peer).map(|(own, peer)| own / peer));
    let (records, megabytes) = (trace.records as f64 / 1e6 / median, bytes as f64 / 1e6 / median);
    let (target, is_met) = match trace.target {
        Target::MillionRecordsASecond(least) => (format!("{least} M/s"), records >= least),
        Target::MegabytesASecond(least) => (format!("{least} MB/s"), megabytes >= least),
        Target::Seconds(most) => (format!("{most} s"), median <= most),
    };
    vec![
        trace.label.to_owned(),
        format!("`{}`", command[0]),
        format!("{median:.2} s"),
        format!("{records:.0} M/s"),
        format!("{megabytes:.0} MB/s"),
        report::ratio(&ratio, 1),
        target,
        report::yes_or_no(is_met),
    ]
}

fn measure_trace(trace: &Trace, runner: &Runner, rounds: NonZeroUsize) -> Result<Vec<Vec<String>>> {
    let file = NamedTempFile::new_in(&runner.folder)?;
    let mut writer = BufWriter::new(file.as_file());
    (0..trace.records).try_for_each(|index| (trace.write)(&mut writer, index))?;
    // Otherwise the kernel writes it out while it is being timed.
    writer.into_inner().map_err(io::IntoInnerError::into_error).and_then(File::sync_all)?;
    let peer = trace.commands.len();
    let mut times = vec![Vec::new(); peer + 1];
    for place in interleaved(peer + 1, rounds) {
        times[place].push(match trace.commands.get(place) {
            Some(command) => seconds(Command::new(&runner.tallyprof).args(*command).arg(file.path()))?,
            None => seconds(Command::new("wc").arg("-l").arg(file.path()))?,
        });
    }
    let bytes = file.as_file().metadata()?.len();
    let timed = trace.commands.iter().zip(&times);
    Ok(timed.map(|(command, own)| row(trace, command, bytes, [own, &times[peer]])).collect())
}

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let rows: Result<Vec<_>> = TRACES.iter().map(|trace| measure_trace(trace, runner, rounds)).collect();
    let header = ["Trace", "Command", "Wall time", "Records", "Bytes", "To `wc -l`", "Target", "Met"];
    let method =
        format!("The whole command, with its output discarded. Medians over interleaved rounds: {rounds}.");
    Ok(report::section(job, &method, &header, &rows?.concat()))
}
