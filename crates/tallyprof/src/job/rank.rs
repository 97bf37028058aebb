//! This process's place in a job.

use std::path::Path;

use anyhow::Result;
use tallyprof_profile::{Profile, RunId};
use twox_hash::XxHash3_128;

use crate::{output_name, terminal};

#[derive(Debug, PartialEq, Eq)]
pub struct Rank {
    pub number: u32,
    /// Not every launcher tells.
    pub(super) size: Option<u32>,
    /// Together the same for all ranks, and for no other job. Empty if the launcher offers nothing of the kind.
    pub(super) names: Vec<String>,
    /// Whether the ranks only share a launcher, and each is a run.
    pub(super) is_own_run: bool,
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
