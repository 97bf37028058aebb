//! `record` as one rank of a parallel job.

mod launchers;
mod rank;
mod surroundings;

use anyhow::Result;

pub use self::rank::Rank;
use self::surroundings::ThisProcess;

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
