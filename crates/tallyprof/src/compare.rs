//! `tallyprof compare`.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser, UnknownArgumentValueParser};
use tallyprof_launch::{Round, Run, RunLoop, Runner, Series};
use tallyprof_profile::Profile;

use crate::recording::RecordingArguments;
use crate::repeating::{self, RepeatingArguments};
use crate::saving::Output;
use crate::stopping::Stopping;
use crate::terminal::WrongUsage;
use crate::verdict::VerdictArguments;
use crate::{command_line, run_status, terminal, values};

const SIDES: [&str; 2] = ["old", "new"];

type Runners = Vec<Box<dyn Runner<Profile>>>;

const EXAMPLES: &str = "\
Each command is one argument. A shell runs them only if one needs it, as for a pipe or a variable.

Examples:
  tallyprof compare './before input.txt' './after input.txt'
  tallyprof compare --prepare 'make clean' 'make -j2' 'make -j4'
  tallyprof compare --instructions --fail-above 1% main/bench branch/bench";

/// Record two commands in turn, and show what changed from the first to the second
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args = options_of_record_alone())]
pub struct Arguments {
    /// The command from before the change, with its arguments
    #[arg(value_name = "OLD_COMMAND", value_parser = OsStringValueParser::new().try_map(command_line::checked))]
    old: OsString,

    /// The command from after it
    #[arg(value_name = "NEW_COMMAND", value_parser = OsStringValueParser::new().try_map(command_line::checked))]
    new: OsString,

    /// Record each command this many times [default: 10, or as many as counts or --fail-above need]
    #[arg(short, long, value_name = "RUNS", value_parser = clap::value_parser!(u64).range(1..))]
    runs: Option<u64>,

    /// Without --runs, take no further pair after this long, once there are 10, or 2 of counts
    #[arg(long, value_name = "TIME", default_value = "2min", value_parser = values::duration, conflicts_with = "runs")]
    budget: Duration,

    #[command(flatten)]
    repeating: RepeatingArguments,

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

/// They are known only so as to be refused with the reason.
fn options_of_record_alone() -> [clap::Arg; 5] {
    let refused = |name: &'static str, reason: &str| {
        let advice =
            format!("{reason}; use `tallyprof record --{name}` for each side, then `tallyprof diff`");
        clap::Arg::new(name).long(name).hide(true).value_parser(UnknownArgumentValueParser::suggest(advice))
    };
    let whole_runs = "compare runs each command from its start to its end";
    let no_ranks = "compare judges the runs of one process, and makes no job of ranks";
    [
        refused("pid", whole_runs).value_name("PID").short('p'),
        refused("duration", whole_runs).value_name("TIME"),
        refused("every", whole_runs).value_name("TIME"),
        refused("job", no_ranks).value_name("NAME"),
        refused("no-job", no_ranks).action(clap::ArgAction::SetTrue),
    ]
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    if arguments.recording.emulate {
        check_emulation(arguments)?;
    }
    let destinations = destinations(arguments)?;
    let (mut runners, mut run_loop) = set_up(arguments)?;
    let (stopping, (pair, profiles)) =
        (Stopping::after(arguments.runs, arguments.budget), Default::default());
    let mut pairs = Pairs { arguments, stopping, pair, profiles, kept: 0, is_checked: false };
    let outcome = run_loop.run(&mut runners, &mut pairs);
    if let Ok(Some(interruption)) = outcome {
        repeating::print_interruption("pair", interruption);
    }
    let Pairs { profiles, kept, stopping, .. } = pairs;
    // A series that was cut short must not pass for a whole one, whatever its verdict.
    let mut statuses =
        vec![outcome.map(|interruption| interruption.map_or(0, |it| run_status::of_signal(it.signal)))];
    if kept > 0 {
        for (profile, destination) in profiles.iter().zip(destinations) {
            statuses.extend(destination.map(|it| it.save(profile).map(|_| 0)));
        }
        let runs = stopping.pairs();
        let shortfall = format!("recording ended early, so this report has only {kept} of the {runs} pairs");
        let sides = profiles.map(|profile| arguments.verdict.figures(profile));
        statuses.push(at_look(arguments, &stopping).report(&sides, (kept < runs).then_some(shortfall)));
    }
    let statuses: Vec<_> = statuses.into_iter().map(terminal::status_of).collect();
    Ok(statuses.into_iter().find(|&status| status != 0).unwrap_or(0))
}

fn at_look(arguments: &Arguments, stopping: &Stopping) -> VerdictArguments {
    let mut verdict = arguments.verdict.clone();
    verdict.share_of_risk = stopping.share_of_risk();
    verdict
}

fn check_emulation(arguments: &Arguments) -> Result<(), WrongUsage> {
    let mistake = if [&arguments.old, &arguments.new].into_iter().any(|it| command_line::needs_shell(it)) {
        "--emulate would count only the shell that a pipe, a redirection, a variable or a pattern needs; \
         give each command as a program and its arguments, and put the rest before tallyprof or in --prepare"
    } else if arguments.verdict.gates_only_time() {
        "--emulate measures no time, so --fail-above could never fail; leave out --fail-on, or name a count such as fetches"
    } else {
        return Ok(());
    };
    Err(WrongUsage(mistake.to_owned()))
}

/// The programs get the standard output that this process has meanwhile.
fn set_up(arguments: &Arguments) -> Result<(Runners, RunLoop)> {
    let mut options = arguments.recording.options()?;
    options.samples_densely = arguments.verdict.may_gate_time() && !arguments.recording.counts_instructions();
    let own_output = io::stdout().as_fd().try_clone_to_owned().context("cannot keep standard output")?;
    if !arguments.show_output {
        let nowhere = File::options().write(true).open("/dev/null");
        nix::unistd::dup2_stdout(nowhere.context("cannot open /dev/null; add --show-output")?)?;
    }
    let runners: Result<_> = command_line::words([&arguments.old, &arguments.new])
        .iter()
        .map(|it| arguments.recording.runner(it, options.clone()))
        .collect();
    let outcome = runners.and_then(|runners| Ok((runners, arguments.repeating.run_loop()?)));
    nix::unistd::dup2_stdout(own_output)?;
    outcome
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

/// Keeps whole pairs only.
struct Pairs<'a> {
    arguments: &'a Arguments,
    stopping: Stopping,
    /// The present one.
    pair: [Option<Profile>; 2],
    profiles: [Profile; 2],
    kept: u64,
    is_checked: bool,
}

impl Series<Profile> for Pairs<'_> {
    type Error = anyhow::Error;

    fn expected(&mut self, _: u64) -> u64 {
        self.stopping.pairs()
    }

    fn announce(&mut self, round: Round) {
        repeating::announce("pair", round);
    }

    fn keeps_interrupted(&self, _: Round) -> bool {
        false
    }

    fn add(&mut self, round: Round, side: usize, mut run: Run<Profile>) -> Result<()> {
        ensure!(
            run.status.success() || self.arguments.verdict.ignore_failure,
            "the {} command failed in {} ({}), which is left out; \
             fix it, or add --ignore-failure if that is how it should end",
            SIDES[side],
            repeating::name("pair", round),
            run.status
        );
        self.arguments.recording.complete_names(&mut run.output);
        self.pair[side] = Some(run.output);
        let [Some(old), Some(new)] = &self.pair else { return Ok(()) };
        if !std::mem::replace(&mut self.is_checked, true) {
            // A misspelt --fail-on should not cost all the runs.
            let (arguments, sides) =
                (self.arguments, [old, new].map(|run| self.arguments.verdict.figures(run.clone())));
            let watches_time = arguments.verdict.diff(&sides)?.watches_time();
            if arguments.runs.is_none()
                && (arguments.verdict.is_gate() || arguments.recording.counts_instructions())
            {
                self.stopping.adapt(watches_time);
            }
        }
        if !round.is_warmup {
            self.profiles.iter_mut().zip([old, new]).try_for_each(|(profile, run)| profile.merge(run))?;
            self.kept += 1;
            self.stopping.note(self.kept, |stopping| {
                let sides = self.profiles.clone().map(|profile| self.arguments.verdict.figures(profile));
                anyhow::Ok(
                    at_look(self.arguments, stopping).diff(&sides)?.needs_more_runs(stopping.most_pairs()),
                )
            })?;
        }
        self.pair = [None, None];
        Ok(())
    }
}
