//! `tallyprof record`.

mod arguments;
mod period_files;
mod service;

use anyhow::Result;
use tallyprof_launch::{Round, Run, Series};
use tallyprof_profile::Profile;

pub use self::arguments::Arguments;
use crate::job::Rank;
use crate::saving::Output;
use crate::{output_name, repeating, run_status, terminal};

pub fn run(arguments: &Arguments) -> Result<u8> {
    let rank = arguments.job.rank()?;
    let number = rank.as_ref().map(|rank| rank.number);
    let output = output_name::prepare(&arguments.output, number, arguments.service.every.is_some())?;
    if arguments.service.is_wanted() {
        return service::record(arguments, &output, rank.as_ref());
    }
    // First, since it may wait for a pipe's reader, and the recorder blocks signals.
    let destination = Output::open(&output)?;
    let runner = arguments.recording.runner(&arguments.command, arguments.recording.options()?)?;
    let mut run_loop = arguments.repeating.run_loop()?;
    let mut runs = Runs { arguments, rank: rank.as_ref(), profile: Profile::default(), kept: 0 };
    let outcome = run_loop.run(&mut [runner], &mut runs);
    if let Ok(Some(interruption)) = outcome {
        repeating::print_interruption("run", interruption);
    }
    if runs.kept > 0 {
        let written = destination.save(&runs.profile)?;
        arguments.print_summary(runs.profile, &written, runs.rank);
    }
    Ok(run_status::of_series(&run_loop, outcome?))
}

struct Runs<'a> {
    arguments: &'a Arguments,
    rank: Option<&'a Rank>,
    profile: Profile,
    kept: u64,
}

impl Series<Profile> for Runs<'_> {
    type Error = anyhow::Error;

    fn expected(&mut self, _: u64) -> u64 {
        self.arguments.runs
    }

    fn announce(&mut self, round: Round) {
        if self.arguments.runs > 1 || self.arguments.repeating.warmup > 0 {
            repeating::announce("run", round);
        }
    }

    /// Even an interrupted warm-up, since it is all that there will be.
    fn keeps_interrupted(&self, _: Round) -> bool {
        self.kept == 0
    }

    fn add(&mut self, round: Round, _: usize, mut run: Run<Profile>) -> Result<()> {
        if !round.is_warmup {
            self.arguments.recording.complete_names(&mut run.output);
            self.rank.iter().try_for_each(|rank| rank.enlist(&mut run.output, self.kept))?;
            match self.kept {
                0 => self.profile = run.output,
                _ => self.profile.merge(&run.output)?,
            }
            self.kept += 1;
        } else if !run.status.success() {
            let name = repeating::name("run", round);
            terminal::print_warning(format_args!("{name} failed ({})", run.status));
        }
        Ok(())
    }
}
