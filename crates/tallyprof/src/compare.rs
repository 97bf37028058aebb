//! `tallyprof compare`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use tallyprof_profile::Profile;
use tallyprof_record::Recorder;

use crate::recording::RecordingArguments;
use crate::saving::Output;
use crate::standard_input::{DRAINED_PIPE, StandardInput};
use crate::verdict::VerdictArguments;
use crate::{command_line, run_status, terminal};

const SIDES: [&str; 2] = ["old", "new"];

const EXAMPLES: &str = "\
Each command is one argument. A shell runs them only if one needs it, as for a pipe or a variable.

Examples:
  tallyprof compare './before input.txt' './after input.txt'
  tallyprof compare --fail-above 5% --format markdown -o comment.md main/bench branch/bench";

/// Record two commands in turn, and show what changed from the first to the second
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The command from before the change, with its arguments
    #[arg(value_name = "OLD_COMMAND", value_parser = OsStringValueParser::new().try_map(command_line::checked))]
    old: OsString,

    /// The command from after it
    #[arg(value_name = "NEW_COMMAND", value_parser = OsStringValueParser::new().try_map(command_line::checked))]
    new: OsString,

    /// Record each command this many times
    #[arg(short, long, value_name = "RUNS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,

    /// Run each command this many times first, and leave those runs out
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,

    /// Write the old command's profile to FILE
    #[arg(long, value_name = "FILE")]
    save_old: Option<PathBuf>,

    /// Write the new command's profile to FILE
    #[arg(long, value_name = "FILE")]
    save_new: Option<PathBuf>,

    /// Let the commands write to standard output, which is otherwise kept for the report
    #[arg(long)]
    show_output: bool,

    #[command(flatten)]
    verdict: VerdictArguments,

    #[command(flatten)]
    recording: RecordingArguments,
}

pub fn run(arguments: &Arguments) -> ExitCode {
    run_status::exit_code(Ok(terminal::status_of(compare(arguments))))
}

fn compare(arguments: &Arguments) -> Result<u8> {
    let destinations = destinations(arguments)?;
    let recorders = recorders(arguments)?;
    let mut pairs = Pairs::new(arguments, recorders);
    let outcome = pairs.record();
    let Pairs { profiles, kept, pipe_ran_dry, .. } = pairs;
    // A series that was cut short must not pass for a whole one, whatever its verdict.
    let mut statuses = vec![outcome.map(|signal| signal.map_or(0, run_status::of_signal))];
    if kept > 0 {
        for (profile, destination) in profiles.iter().zip(destinations) {
            statuses.extend(destination.map(|it| it.save(profile).map(|_| 0)));
        }
        let runs = arguments.runs;
        let shortfall = format!("recording ended early, so this report has only {kept} of the {runs} pairs");
        let sides = profiles.map(Profile::into_figures);
        let warnings = [(kept < runs).then_some(shortfall), pipe_ran_dry.then(|| DRAINED_PIPE.to_owned())];
        statuses.push(arguments.verdict.report(&sides, warnings.into_iter().flatten()));
    }
    let statuses: Vec<_> = statuses.into_iter().map(terminal::status_of).collect();
    Ok(statuses.into_iter().find(|&status| status != 0).unwrap_or(0))
}

/// The programs get the standard output that this process has while their recorders are made.
fn recorders(arguments: &Arguments) -> Result<[Recorder; 2]> {
    let [old, new] = command_line::words([&arguments.old, &arguments.new]);
    let options = arguments.recording.options()?;
    let own_output = io::stdout().as_fd().try_clone_to_owned().context("cannot keep standard output")?;
    if !arguments.show_output {
        let nowhere = File::options().write(true).open("/dev/null");
        nix::unistd::dup2_stdout(nowhere.context("cannot open /dev/null; add --show-output")?)?;
    }
    let recorders = Recorder::pair([&old, &new], options);
    nix::unistd::dup2_stdout(own_output)?;
    Ok(recorders?)
}

/// Finds now what would otherwise fail after all the runs.
fn destinations(arguments: &Arguments) -> Result<[Option<Output>; 2]> {
    let paths =
        [arguments.save_old.as_deref(), arguments.save_new.as_deref(), arguments.verdict.output.path()];
    let places: Vec<_> =
        paths.into_iter().flatten().filter_map(|path| std::path::absolute(path).ok()).collect();
    for (position, place) in places.iter().enumerate() {
        let name = place.display();
        ensure!(
            !places[..position].contains(place),
            "{name} is named twice; give --save-old, --save-new and -o a file each"
        );
    }
    arguments.verdict.check_output()?;
    let [old, new] = [paths[0], paths[1]].map(|path| path.map(Output::open).transpose());
    Ok([old?, new?])
}

struct Pairs<'a> {
    arguments: &'a Arguments,
    recorders: [Recorder; 2],
    input: StandardInput,
    pipe_ran_dry: bool,
    profiles: [Profile; 2],
    kept: u64,
}

impl<'a> Pairs<'a> {
    fn new(arguments: &'a Arguments, recorders: [Recorder; 2]) -> Self {
        Pairs {
            arguments,
            recorders,
            input: StandardInput::as_inherited(),
            pipe_ran_dry: false,
            profiles: Default::default(),
            kept: 0,
        }
    }

    /// Keeps whole pairs only. Returns the signal that interrupted it, if one did.
    fn record(&mut self) -> Result<Option<i32>> {
        let Arguments { warmup, runs, .. } = *self.arguments;
        for index in 0..warmup.saturating_add(runs) {
            let name = match index.checked_sub(warmup) {
                Some(kept) => format!("pair {} of {runs}", kept + 1),
                None => format!("warm-up pair {} of {warmup}", index + 1),
            };
            if io::stderr().is_terminal() {
                terminal::print_note(&name);
            }
            let Some(pair) = self.record_pair(index, &name)? else {
                terminal::print_note(format_args!("{name} was interrupted, and is left out"));
                return Ok(self.interruption());
            };
            if index == 0 {
                // A misspelt --fail-on should not cost all the runs.
                self.arguments.verdict.diff(&pair.clone().map(Profile::into_figures))?;
            }
            if index >= warmup {
                self.profiles.iter_mut().zip(&pair).try_for_each(|(profile, run)| profile.merge(run))?;
                self.kept += 1;
            }
        }
        Ok(None)
    }

    /// The sides take turns to lead, so that neither gains from a steady drift or from going second.
    fn record_pair(&mut self, index: u64, name: &str) -> Result<Option<[Profile; 2]>> {
        let mut pair: [Profile; 2] = Default::default();
        for side in if index.is_multiple_of(2) { [0, 1] } else { [1, 0] } {
            if self.interruption().is_some() {
                return Ok(None);
            }
            self.input.rewind()?;
            self.pipe_ran_dry |= self.input.has_run_dry();
            let run = self.recorders[side].run()?;
            if self.interruption().is_some() {
                return Ok(None);
            }
            if !run.status.success() && !self.arguments.verdict.ignore_failure {
                bail!(
                    "the {} command failed in {name} ({}), which is left out; \
                     fix it, or add --ignore-failure if that is how it should end",
                    SIDES[side],
                    run.status
                );
            }
            pair[side] = run.profile;
        }
        Ok(Some(pair))
    }

    fn interruption(&mut self) -> Option<i32> {
        self.recorders.iter_mut().find_map(Recorder::interruption)
    }
}
