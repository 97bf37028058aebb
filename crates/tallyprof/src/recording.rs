//! The options that say how a run is recorded, for `record` and `compare` alike.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, ValueParser};
use tallyprof_emulate::Emulator;
use tallyprof_launch::Runner;
use tallyprof_profile::Profile;
use tallyprof_record::{Options, Recorder, Sampler};
use tallyprof_symbolize::{BinaryFinder, name_later};

use crate::debug_files::DebugFileArguments;
use crate::values::{by_name, label};

#[derive(clap::Args)]
pub struct RecordingArguments {
    /// Count every call, with no rebuild, in the program and its libraries outside the system's folders
    #[arg(long)]
    calls: bool,

    /// Count calls in this library too, by name (libm), path or folder; implies --calls; may be repeated
    #[arg(long, value_name = "LIBRARY")]
    calls_in: Vec<PathBuf>,

    /// Count every instruction and every call, with no rebuild, in the program and all its libraries
    #[arg(long)]
    instructions: bool,

    /// Count only while this function is on the stack, and give it a total; * stands for any text; implies
    /// --instructions; may be repeated
    #[arg(long, value_name = "FUNCTION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    within: Vec<String>,

    /// Count every allocation with its stack, and what is live at the heap's peak and at the end, with no rebuild
    #[arg(long, conflicts_with = "emulate")]
    heap: bool,

    /// Count every read and write, by object, line and address, with no rebuild; implies --instructions
    #[arg(long, conflicts_with = "emulate")]
    accesses: bool,

    /// Count every fetch, read and write, and no time: runs a program of any CPU under qemu-user
    #[arg(long, conflicts_with_all = ["calls", "calls_in", "within", "frequency", "sampler", "no_waits"])]
    pub emulate: bool,

    /// Do not measure the time for which threads are blocked, or wait for a CPU
    #[arg(long)]
    no_waits: bool,

    /// Also keep samples, waits, phases and processes in order of time, for the web page and --to firefox
    #[arg(long, conflicts_with = "emulate")]
    timeline: bool,

    /// Samples per second of CPU time [default: 999, or less where buffers are small]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    frequency: Option<u32>,

    /// How to sample
    #[arg(long, value_parser = samplers(), default_value = "auto")]
    sampler: Sampler,

    /// Store a label with the profile; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<String>,

    #[command(flatten)]
    debug_files: DebugFileArguments,
}

fn samplers() -> ValueParser {
    let timer = "A CPU timer in each thread, with ptrace between its ticks; it needs no permission";
    by_name([
        (Sampler::Auto, PossibleValue::new("auto").help("Perf where the kernel allows it, else the timer")),
        (Sampler::Perf, PossibleValue::new("perf").help("perf_event_open")),
        (Sampler::Timer, PossibleValue::new("timer").help(timer)),
    ])
}

impl RecordingArguments {
    pub fn runner(&self, command: &[OsString], options: Options) -> Result<Box<dyn Runner<Profile>>> {
        Ok(match self.emulate {
            true => Box::new(Emulator::new(command, &options.labels, options.debug_folders)?),
            false => Box::new(Recorder::new(command, options)?),
        })
    }

    /// Names what the recorder could not. Downloads and searches through folders must not hold a program up.
    pub fn complete_names(&self, profile: &mut Profile) {
        let is_wanted = self.debug_files.debuginfod || !self.debug_files.folders.is_empty();
        if let Some(search) = self.debug_files.search().ok().filter(|_| is_wanted) {
            name_later(profile, &BinaryFinder::new(search)).expect("no program was named");
        }
    }

    pub fn counts_instructions(&self) -> bool {
        self.instructions || self.accesses || self.emulate || !self.within.is_empty()
    }

    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            sampler: self.sampler,
            frequency: self.frequency.and_then(NonZeroU32::new),
            samples_densely: false,
            calls: self.calls,
            calls_in: self.calls_in.clone(),
            instructions: self.instructions,
            within: self.within.clone(),
            heap: self.heap,
            accesses: self.accesses,
            no_waits: self.no_waits,
            timeline: self.timeline,
            labels: self.labels.clone(),
            debug_folders: self.debug_files.search()?.debug_folders,
        })
    }
}
