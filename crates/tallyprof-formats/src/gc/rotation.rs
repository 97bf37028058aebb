//! Finds which files are the rotated log of one JVM.
//!
//! Their names do not settle it: the numbers wrap, and a JVM that starts renames its forerunner's log
//! as if it were its own. So each file is joined to the one that its contents go on from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tallyprof_profile::{BaseUnit, MarkSource, Metric, Origin, RunBuilder};

use super::log_stats::{LogFlaw, LogStats};
use crate::error::{Error, Fault};
use crate::format::{Inputs, Run};
use crate::input::Input;

/// Threads take their time before their turn to write.
const CLOCK_SLACK_MS: u64 = 1000;
/// Files of unlike names are joined only if they are this close in time, where it is known.
const LONGEST_BREAK_MS: u64 = 600_000;

/// When a record was written, as far as it says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timestamp {
    pub uptime_ms: Option<u64>,
    pub wall_ms: Option<u64>,
    pub pid: Option<u64>,
}

impl Timestamp {
    /// Negative if `later` is not.
    fn until(self, later: Timestamp) -> Option<i128> {
        let (from, to) = self.uptime_ms.zip(later.uptime_ms).or(self.wall_ms.zip(later.wall_ms))?;
        Some(i128::from(to) - i128::from(from))
    }
}

/// What one JVM wrote to one file.
#[derive(Default)]
pub struct LogPart {
    pub log: LogStats,
    /// It holds the JVM's start, or its exit.
    pub is_first: bool,
    pub is_last: bool,
    /// The first and the highest of the numbers that the JVM gives its collections.
    pub ids: Option<(u64, u64)>,
    /// By how much two collections in a row may differ in number.
    pub id_step: u64,
    pub stamps: [Timestamp; 2],
    /// The numbers of pauses that began here and did not end, and of the first few that only ended.
    pub open_pauses: Vec<u64>,
    pub ended_pauses: Vec<u64>,
}

impl LogPart {
    pub fn saw_id(&mut self, id: u64) {
        self.ids = Some(self.ids.map_or((id, id), |(first, highest)| (first, highest.max(id))));
    }
}

/// The parts of one JVM so far, added up.
struct JvmLog {
    path: PathBuf,
    whole: LogPart,
    logged_ms: Option<u64>,
    /// Of its latest part.
    latest_ids: Option<(u64, u64)>,
}

/// How well a part goes on from a JVM's log. The less, the better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Continuity {
    has_gap: bool,
    leaves_pause_unpaired: bool,
    is_earlier: bool,
    is_named_otherwise: bool,
    ms_apart: u128,
}

impl JvmLog {
    fn fit(&self, path: &Path, part: &LogPart) -> Option<Continuity> {
        let (end, start) = (self.whole.stamps[1], part.stamps[0]);
        let is_other_process = end.pid.zip(start.pid).is_some_and(|(ours, theirs)| ours != theirs);
        let has_gap = match self.whole.ids.zip(part.ids) {
            Some(((_, ours), (_, highest))) if highest < ours => return None,
            Some(((_, ours), (first, _))) => first > ours.saturating_add(part.id_step),
            None => false,
        };
        let ms_apart = end.until(start);
        let goes_back = ms_apart.is_some_and(|ms| ms < -i128::from(CLOCK_SLACK_MS));
        let is_named_otherwise = stem(&self.path) != stem(path);
        let follows_closely =
            !has_gap && part.ids.is_some() && ms_apart.is_some_and(|ms| ms <= i128::from(LONGEST_BREAK_MS));
        let cannot_follow = is_other_process || goes_back || (self.whole.is_last && part.ids.is_some());
        (!cannot_follow && (follows_closely || !is_named_otherwise)).then(|| Continuity {
            has_gap,
            leaves_pause_unpaired: self.whole.open_pauses.last() != part.ended_pauses.first(),
            is_earlier: ms_apart.is_some_and(|ms| ms < 0),
            is_named_otherwise,
            ms_apart: ms_apart.unwrap_or(0).unsigned_abs(),
        })
    }

    fn new(path: PathBuf, part: LogPart) -> JvmLog {
        let logged_ms = duration_ms(part.stamps[0], part.stamps[1]);
        JvmLog { path, logged_ms, latest_ids: part.ids, whole: part }
    }

    fn extend(&mut self, part: LogPart, has_gap: bool) {
        let whole = &mut self.whole;
        let ends_alike = whole.stamps[1].until(part.stamps[1]).is_none_or(|ms| ms == 0);
        let has_same_ids = std::mem::replace(&mut self.latest_ids, part.ids) == part.ids;
        // A few lines may all be about two collections, one of them concurrent.
        let is_long = part.ids.is_some_and(|(first, highest)| highest - first > part.id_step);
        if ends_alike && has_same_ids && is_long {
            return whole.log.flaw(LogFlaw::Repeat);
        }
        let added = duration_ms(if has_gap { part.stamps[0] } else { whole.stamps[1] }, part.stamps[1]);
        self.logged_ms = self.logged_ms.zip(added).map(|(earlier, added)| earlier.saturating_add(added));
        if has_gap {
            whole.log.flaw(LogFlaw::Gap);
        }
        part.ids.into_iter().for_each(|(_, highest)| whole.saw_id(highest));
        whole.is_last |= part.is_last;
        whole.stamps[1] = part.stamps[1];
        whole.open_pauses.retain(|id| !part.ended_pauses.contains(id));
        whole.open_pauses.extend(part.open_pauses);
        whole.log.absorb(part.log);
    }

    fn into_run(self, source: MarkSource) -> Run {
        let LogPart { mut log, open_pauses, ids, .. } = self.whole;
        open_pauses.iter().for_each(|_| log.flaw(LogFlaw::UnfinishedPause));
        if source == MarkSource::HotSpot && ids.is_some() && open_pauses.is_empty() && !log.has_pauses() {
            log.flaw(LogFlaw::NoPauses);
        }
        let mut run = RunBuilder::default();
        log.add_to(&mut run, source);
        self.logged_ms.into_iter().for_each(|ms| {
            run.run_metric(&Metric::of_run("logged_ns", BaseUnit::Nanoseconds), ms.saturating_mul(1_000_000))
        });
        (self.path, run.finish(Origin::Imported))
    }
}

fn duration_ms(from: Timestamp, to: Timestamp) -> Option<u64> {
    from.until(to)?.try_into().ok()
}

/// The name without what rotation and gzip add: the last number in it, and what sets that off.
fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz").trim_end_matches(".current");
    let is_digit = |letter: char| letter.is_ascii_digit();
    if let Some((stem, _)) = name.rsplit_once('.').filter(|(_, suffix)| suffix.chars().all(is_digit)) {
        return stem.to_owned();
    }
    // OpenJ9 puts three digits in place of `#` or `%seq`.
    let end = name.rfind(is_digit).map_or(0, |last| last + 1);
    let start = name[..end].trim_end_matches(is_digit).len();
    if end - start == 3 { [&name[..start], &name[end..]].concat() } else { name.to_owned() }
}

pub fn read_runs(
    inputs: &mut Inputs<'_>,
    source: MarkSource,
    read: fn(&mut Input) -> Result<Vec<LogPart>, Fault>,
) -> Result<Vec<Run>, Error> {
    let mut by_folder: BTreeMap<PathBuf, Vec<(PathBuf, LogPart)>> = BTreeMap::new();
    for input in inputs {
        let mut input = input?;
        let path = input.path.clone();
        input.end_at_cut();
        let mut parts = read(&mut input).map_err(|fault| fault.in_file(&path))?;
        if let Some(last) = parts.last_mut().filter(|_| input.cut_warning().is_some()) {
            last.log.flaw(LogFlaw::Cut);
        }
        let folder = std::path::absolute(&path).unwrap_or_default().with_file_name("");
        by_folder.entry(folder).or_default().extend(parts.into_iter().map(|part| (path.clone(), part)));
    }
    Ok(by_folder.into_values().flat_map(join_parts).map(|jvm| jvm.into_run(source)).collect())
}

fn join_parts(mut parts: Vec<(PathBuf, LogPart)>) -> Vec<JvmLog> {
    // A part without collections is the start or the end of its log, unless a clock says more.
    parts.sort_by_cached_key(|(path, part)| {
        let Timestamp { uptime_ms, wall_ms, .. } = part.stamps[0];
        let ids = part.ids.map_or((u64::MAX, 0), |(first, highest)| (highest, first));
        (!part.is_first, uptime_ms.or(wall_ms), ids, path.clone())
    });
    let mut jvms: Vec<JvmLog> = Vec::new();
    for (path, part) in parts {
        let candidates = if part.is_first { &[][..] } else { &jvms }.iter().enumerate();
        match candidates.filter_map(|(index, jvm)| Some((jvm.fit(&path, &part)?, index))).min() {
            Some((fit, index)) => jvms[index].extend(part, fit.has_gap),
            None => jvms.push(JvmLog::new(path, part)),
        }
    }
    jvms
}
