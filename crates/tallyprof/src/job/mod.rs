//! `record` as one rank of a parallel job.

mod launchers;
mod surroundings;

use std::path::Path;

use anyhow::Result;
use tallyprof_profile::{Profile, RunId};
use twox_hash::XxHash3_128;

use self::surroundings::ThisProcess;
use crate::{output_name, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Under mpirun or srun")]
pub struct JobArguments {
    /// Tell this recording from others of the same launch; give every rank the same NAME
    #[arg(long, value_name = "NAME")]
    job: Option<String>,

    /// Record a run of its own, not a rank
    #[arg(long, conflicts_with = "job")]
    no_job: bool,
}

/// This process's place in a job.
#[derive(Debug, PartialEq, Eq)]
pub struct Rank {
    pub number: u32,
    /// Not every launcher tells.
    size: Option<u32>,
    /// Together the same for all ranks, and for no other job. Empty if the launcher offers nothing of the kind.
    names: Vec<String>,
    /// Whether the ranks only share a launcher, and each is a run.
    is_own_run: bool,
}

impl JobArguments {
    /// `None` unless a launcher has started several processes, of which this is one.
    pub fn rank(&self) -> Result<Option<Rank>> {
        let found = launchers::rank(&ThisProcess).or_else(|it| if self.no_job { Ok(None) } else { Err(it) });
        let Some(mut rank) = found? else { return Ok(None) };
        rank.names.extend(self.job.clone());
        Ok(Some(Rank { is_own_run: self.no_job, ..rank }))
    }
}

/// For a command whose ranks only need files of their own, and so has no use for a job's errors.
pub fn rank_number() -> Option<u32> {
    launchers::rank(&ThisProcess).ok().flatten().map(|rank| rank.number)
}

/// Whether a launcher waits for this process, even as its only task.
pub fn is_launched() -> bool {
    launchers::launch_of(&ThisProcess).is_some()
}

impl Rank {
    /// Makes a run part of the job's. The ranks' runs with one `index` belong together.
    pub fn enlist(&self, run: &mut Profile, index: u64) -> Result<()> {
        if self.is_own_run {
            return Ok(());
        }
        Ok(run.become_rank(self.job(index), self.number, self.size)?)
    }

    /// Notes that this rank has no period after that one, though others may.
    pub fn end_periods(&self, run: &mut Profile, index: u64) {
        if !self.is_own_run {
            run.end_periods(self.job(index), self.number);
        }
    }

    fn job(&self, index: u64) -> RunId {
        let name = format!("{}\0{}", self.names.join("\0"), self.size.unwrap_or(0));
        RunId(XxHash3_128::oneshot(name.as_bytes()).wrapping_add(index.into()))
    }

    /// Only the first speaks, since there may be thousands. Each one's warnings are in its file.
    pub fn print_summary(&self, pattern: &Path) {
        if self.number != 0 {
            return;
        }
        let files = output_name::of_all_ranks(pattern);
        let size = self.size.map_or("the".to_owned(), |size| format!("the {size}"));
        terminal::print_note(format_args!(
            "each of {size} ranks writes a file; then: tallyprof report {files}"
        ));
        if self.names.is_empty() && !self.is_own_run {
            terminal::print_warning(
                "the launcher gives its job no name, so these files cannot be merged with another \
                 job's; give each job its own --job NAME",
            );
        }
    }
}
