//! The merge of some of the files.

use std::path::PathBuf;

use tallyprof_profile::{MergeError, Profile};

use crate::error::{Error, Fault};

#[derive(Default)]
pub struct PartialMerge {
    runs: Option<Profile>,
    /// When making one run: the ranks that know their job, and so join by themselves, and the first one's index.
    launched: Option<(usize, Profile)>,
    /// Files are checked against each other first, but logs and gmon.out files are not.
    refusal: Option<MergeError>,
}

impl PartialMerge {
    pub fn add(&mut self, profile: Profile, as_rank: bool) {
        let outcome = match &mut self.runs {
            None => return self.runs = Some(profile),
            Some(runs) if as_rank => runs.add_rank(&profile),
            Some(runs) => runs.merge(&profile),
        };
        self.refusal = self.refusal.take().or(outcome.err());
    }

    pub fn add_launched(&mut self, index: usize, profile: Profile) {
        let (first, job) = self.launched.get_or_insert_with(|| (index, Profile::default()));
        *first = index.min(*first);
        self.refusal = self.refusal.take().or(job.merge(&profile).err());
    }

    pub fn join(&mut self, other: PartialMerge, as_ranks: bool) {
        self.refusal = self.refusal.take().or(other.refusal);
        other.runs.into_iter().for_each(|runs| self.add(runs, as_ranks));
        other.launched.into_iter().for_each(|(index, job)| self.add_launched(index, job));
    }

    pub fn finish(self, paths: &[PathBuf]) -> Result<Profile, Error> {
        if let Some(cause) = self.refusal {
            return Err(Fault::Merge(cause).in_file(&paths[0]));
        }
        let Some((index, job)) = self.launched else { return Ok(self.runs.unwrap_or_default()) };
        let whole = match self.runs {
            Some(mut run) => run.add_rank(&job).map(|()| run),
            None => job.check_one_job().map(|()| job),
        };
        whole.map_err(|cause| Fault::Merge(cause).in_file(&paths[index]))
    }
}
