//! Merges any number of files on all cores. Each core holds one file at a time, and its merge so far.

mod queue;

use std::path::{Path, PathBuf};
use std::{fs, panic, thread};

use tallyprof_profile::{MergeError, Profile};

use self::queue::{FileQueue, Turn};
use crate::error::{Error, Fault};
use crate::folded::check_folded_units;
use crate::format::{Context, Options};
use crate::runs::{self, Batches, DeferredFile};

/// Less is read sooner than a thread has opened the files' program.
const FILES_PER_THREAD: usize = 8;
const BYTES_PER_THREAD: u64 = 1 << 20;

/// How to merge. The result, and the files that are blamed, are those of one pass in order.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Merging<'a> {
    /// Takes each file's single run for a rank, named by its path, and adds them up into one run.
    pub one_run: bool,
    /// Skips the files that cannot be read or merged.
    pub keep_going: bool,
    /// Called after each file, on any thread, with its number among all, from 1.
    pub progress: Option<&'a (dyn Fn(usize) + Sync)>,
}

/// What came of a merge.
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The runs of all files but the skipped ones.
    pub profile: Profile,
    /// In the order of the files.
    pub skipped: Vec<Error>,
}

/// Reads the files and merges their runs.
///
/// # Errors
/// For the first file that cannot be read or merged.
pub fn merge(paths: &[PathBuf], options: &Options) -> Result<Profile, Error> {
    Ok(Merging::default().run(paths, options)?.profile)
}

/// What one thread has made of its files. The numbers are their indices among all.
#[derive(Default)]
struct ThreadResult<'a> {
    partial: PartialMerge,
    deferred: Vec<(usize, DeferredFile<'a>)>,
    failures: Vec<(usize, Error)>,
}

impl Merging<'_> {
    /// Reads and merges the files.
    ///
    /// # Errors
    /// For the first file that cannot be read or merged, unless such files are skipped.
    pub fn run(&self, paths: &[PathBuf], options: &Options) -> Result<Merged, Error> {
        let merged = self.on_threads(threads_for(paths), paths, options)?;
        match check_folded_units(&[&merged.profile]) {
            Ok(()) => Ok(merged),
            Err(_) if !options.folded_has_fractions && paths.iter().all(|path| path.is_file()) => {
                drop(merged);
                self.run(paths, &Options { folded_has_fractions: true, ..options.clone() })
            }
            Err(fault) => Err(fault.in_file(&paths[0])),
        }
    }

    fn on_threads(&self, threads: usize, paths: &[PathBuf], options: &Options) -> Result<Merged, Error> {
        // A pipe allows no second pass.
        let mut queue = FileQueue::new(paths.len(), threads <= 1 || !paths.iter().all(|path| path.is_file()));
        let mut all = self.pass(threads, &queue, paths, options);
        if queue.needs_ordered_pass() {
            drop(all);
            queue = FileQueue::new(paths.len(), true);
            all = self.pass(threads, &queue, paths, options);
        }
        let ThreadResult { mut partial, mut deferred, mut failures } = all;
        if self.keep_going || failures.is_empty() {
            deferred.sort_by_key(|(index, _)| *index);
            self.add_deferred(deferred, options, &mut partial, &mut failures)?;
        }
        failures.sort_by_key(|(index, _)| *index);
        let mut skipped = failures.into_iter().map(|(_, error)| error);
        match if self.keep_going { None } else { skipped.next() } {
            Some(first) => Err(first),
            None => Ok(Merged { profile: partial.finish(paths)?, skipped: skipped.collect() }),
        }
    }

    fn pass<'a>(
        &self,
        threads: usize,
        queue: &FileQueue,
        paths: &'a [PathBuf],
        options: &Options,
    ) -> ThreadResult<'a> {
        let work = || self.work(queue, paths, options);
        thread::scope(|scope| {
            // The others do the work of a thread that the system refuses.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads).filter_map(start).collect();
            let mut all = work();
            for helper in helpers {
                let result = helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
                all.partial.join(result.partial, self.one_run);
                all.deferred.extend(result.deferred);
                all.failures.extend(result.failures);
            }
            all
        })
    }

    fn work<'a>(&self, queue: &FileQueue, paths: &'a [PathBuf], options: &Options) -> ThreadResult<'a> {
        let context = Context::new(options);
        let (mut result, mut batches, mut deferred) = (ThreadResult::default(), Batches::new(), Vec::new());
        while let Some(turn) = queue.take() {
            let (index, path) = (turn.index, &paths[turn.index]);
            let outcome = runs::read(path, &context, &mut batches, &mut deferred).and_then(|profile| {
                let alone = || batches.pop_if(|_| self.one_run).map(|(_, batch)| batch.finish());
                profile.or_else(alone).map_or(Ok(()), |it| self.add(it, path, turn, &mut result.partial))
            });
            result.deferred.extend(deferred.drain(..).map(|file| (index, file)));
            if let Err(fault) = outcome {
                result.failures.push((index, fault.in_file(path)));
                if !self.keep_going {
                    queue.stop();
                }
            }
            self.progress.inspect(|report| report(index + 1));
        }
        batches.into_iter().for_each(|(_, batch)| result.partial.add(batch.finish(), false));
        result
    }

    fn add(
        &self,
        mut profile: Profile,
        path: &Path,
        turn: Turn<'_>,
        to: &mut PartialMerge,
    ) -> Result<(), Fault> {
        let index = turn.index;
        let is_launched = self.one_run && profile.unfinished_jobs().next().is_some();
        if is_launched {
            profile.check_one_job().map_err(Fault::Merge)?;
        } else if self.one_run {
            profile.name_rank(&path.to_string_lossy()).map_err(Fault::Merge)?;
        }
        turn.admit(&profile).map_err(Fault::Merge)?;
        match is_launched {
            true => to.add_launched(index, profile),
            false => to.add(profile, self.one_run),
        }
        Ok(())
    }

    /// Without a file that fails, the others are read again, which a pipe does not allow.
    fn add_deferred(
        &self,
        mut deferred: Vec<(usize, DeferredFile<'_>)>,
        options: &Options,
        partial: &mut PartialMerge,
        failures: &mut Vec<(usize, Error)>,
    ) -> Result<(), Error> {
        let can_skip = self.keep_going && deferred.iter().all(|(_, file)| file.is_file());
        loop {
            let mut logs = PartialMerge::default();
            let all = deferred.iter_mut().map(|(_, file)| file.take()).collect();
            let outcome = runs::read_deferred(all, &Context::new(options), |path, mut run| {
                if self.one_run {
                    run.name_rank(&path.to_string_lossy()).map_err(|it| Fault::Merge(it).in_file(path))?;
                }
                logs.add(run, self.one_run);
                Ok::<(), Error>(())
            });
            let Err(error) = outcome else {
                partial.join(logs, self.one_run);
                return Ok(());
            };
            match deferred.iter().position(|(_, file)| can_skip && file.path == error.path) {
                Some(blamed) => failures.push((deferred.remove(blamed).0, error)),
                None => return Err(error),
            }
        }
    }
}

fn threads_for(paths: &[PathBuf]) -> usize {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    if paths.len() >= cores * FILES_PER_THREAD {
        return cores;
    }
    let bytes: u64 = paths.iter().filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum();
    let worthwhile = (paths.len() / FILES_PER_THREAD).max((bytes / BYTES_PER_THREAD) as usize);
    worthwhile.min(paths.len()).min(cores)
}

/// The merge of some of the files.
#[derive(Default)]
struct PartialMerge {
    runs: Option<Profile>,
    /// When making one run: the ranks that know their job, and so join by themselves, and the first one's index.
    launched: Option<(usize, Profile)>,
    /// Files are checked against each other first, but logs and gmon.out files are not.
    refusal: Option<MergeError>,
}

impl PartialMerge {
    fn add(&mut self, profile: Profile, as_rank: bool) {
        let outcome = match &mut self.runs {
            None => return self.runs = Some(profile),
            Some(runs) if as_rank => runs.add_rank(&profile),
            Some(runs) => runs.merge(&profile),
        };
        self.refusal = self.refusal.take().or(outcome.err());
    }

    fn add_launched(&mut self, index: usize, profile: Profile) {
        let (first, job) = self.launched.get_or_insert_with(|| (index, Profile::default()));
        *first = index.min(*first);
        self.refusal = self.refusal.take().or(job.merge(&profile).err());
    }

    fn join(&mut self, other: PartialMerge, as_ranks: bool) {
        self.refusal = self.refusal.take().or(other.refusal);
        other.runs.into_iter().for_each(|runs| self.add(runs, as_ranks));
        other.launched.into_iter().for_each(|(index, job)| self.add_launched(index, job));
    }

    fn finish(self, paths: &[PathBuf]) -> Result<Profile, Error> {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tallyprof_profile::{Origin, RunBuilder, RunId};

    use super::*;

    /// Few identities, so that files often repeat each other, wholly or in part. No member is a damaged file.
    fn file(members: &[u8]) -> Vec<u8> {
        let mut profile = Profile::default();
        for &member in members {
            let mut run = RunBuilder::default();
            run.run_metric(&tallyprof_profile::metrics::WALL, member.into());
            let origin = match member {
                0..3 => Origin::Rank { job: RunId(100), rank: member.into(), size: 3 },
                3..6 => Origin::Imported,
                _ => Origin::Recorded(RunId(member.into())),
            };
            let _ = profile.merge(&run.finish(origin));
        }
        profile
            .to_bytes()
            .split_last()
            .map(|(&last, rest)| [rest, &[last ^ u8::from(members.is_empty())]].concat())
            .unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

        #[test]
        fn threads_do_what_one_pass_in_order_does(
            files in prop::collection::vec(prop::collection::vec(0..30_u8, 0..3), 1..40),
            threads in 1..6_usize,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let (mut paths, mut expected, mut refused) = (Vec::new(), Profile::default(), Vec::new());
            for (index, bytes) in files.iter().map(|members| file(members)).enumerate() {
                let path = paths.push_mut(folder.path().join(index.to_string()));
                fs::write(&path, &bytes).unwrap();
                if !Profile::from_bytes(&bytes).is_ok_and(|profile| expected.merge(&profile).is_ok()) {
                    refused.push(path.clone());
                }
            }
            let run = |keep_going| {
                Merging { keep_going, ..Merging::default() }.on_threads(threads, &paths, &Options::default())
            };
            prop_assert_eq!(run(false).err().map(|error| error.path), refused.first().cloned());
            let merged = run(true).unwrap();
            prop_assert_eq!(merged.profile.to_bytes(), expected.to_bytes());
            prop_assert_eq!(Vec::from_iter(merged.skipped.into_iter().map(|error| error.path)), refused);
        }
    }
}
