//! Finds which files are the rotated log of one JVM.
//!
//! Their names do not settle it: the numbers wrap, and a JVM that starts renames its forerunner's log
//! as if it were its own. So each file is joined to the one that its contents go on from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tallyprof_profile::{Origin, RunBuilder, Witness};

use super::ledger::{Flaw, Ledger};
use crate::error::{Error, Fault};
use crate::format::{Inputs, Run};
use crate::input::Input;

/// Threads take their time before their turn to write.
const CLOCK_SLACK_MS: u64 = 1000;
/// Files of unlike names are joined only if they are this close in time, where it is known.
const SEAM_MS: u64 = 600_000;

/// When a record was written, as far as it says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    pub uptime_ms: Option<u64>,
    pub wall_ms: Option<u64>,
    pub pid: Option<u64>,
}

impl Stamp {
    /// Negative if `later` is not.
    fn until(self, later: Stamp) -> Option<i128> {
        let (from, to) = self.uptime_ms.zip(later.uptime_ms).or(self.wall_ms.zip(later.wall_ms))?;
        Some(i128::from(to) - i128::from(from))
    }
}

/// What one JVM wrote to one file.
#[derive(Default)]
pub struct Part {
    pub ledger: Ledger,
    /// It holds the JVM's start, or its exit.
    pub is_first: bool,
    pub is_last: bool,
    /// The first and the highest of the numbers that the JVM gives its collections.
    pub ids: Option<(u64, u64)>,
    /// By how much two collections in a row may differ in number.
    pub id_step: u64,
    pub stamps: [Stamp; 2],
    /// The numbers of pauses that began here and did not end, and of the first few that only ended.
    pub open_pauses: Vec<u64>,
    pub ended_pauses: Vec<u64>,
}

impl Part {
    pub fn saw_id(&mut self, id: u64) {
        self.ids = Some(self.ids.map_or((id, id), |(first, highest)| (first, highest.max(id))));
    }
}

/// The parts of one JVM so far, added up.
struct Chain {
    path: PathBuf,
    whole: Part,
    logged_ms: Option<u64>,
    /// Of its latest part.
    latest_ids: Option<(u64, u64)>,
}

/// How well a part goes on from a chain. The less, the better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_gap: bool,
    leaves_pause_unpaired: bool,
    is_earlier: bool,
    is_named_otherwise: bool,
    ms_apart: u128,
}

impl Chain {
    fn fit(&self, path: &Path, part: &Part) -> Option<Fit> {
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
        let is_seamless =
            !has_gap && part.ids.is_some() && ms_apart.is_some_and(|ms| ms <= i128::from(SEAM_MS));
        let cannot_follow = is_other_process || goes_back || (self.whole.is_last && part.ids.is_some());
        (!cannot_follow && (is_seamless || !is_named_otherwise)).then(|| Fit {
            has_gap,
            leaves_pause_unpaired: self.whole.open_pauses.last() != part.ended_pauses.first(),
            is_earlier: ms_apart.is_some_and(|ms| ms < 0),
            is_named_otherwise,
            ms_apart: ms_apart.unwrap_or(0).unsigned_abs(),
        })
    }

    fn new(path: PathBuf, part: Part) -> Chain {
        Chain {
            path,
            logged_ms: duration_ms(part.stamps[0], part.stamps[1]),
            latest_ids: part.ids,
            whole: part,
        }
    }

    fn extend(&mut self, part: Part, has_gap: bool) {
        let whole = &mut self.whole;
        let ends_alike = whole.stamps[1].until(part.stamps[1]).is_none_or(|ms| ms == 0);
        let has_same_ids = std::mem::replace(&mut self.latest_ids, part.ids) == part.ids;
        // A few lines may all be about two collections, one of them concurrent.
        if ends_alike
            && has_same_ids
            && part.ids.is_some_and(|(first, highest)| highest - first > part.id_step)
        {
            return whole.ledger.flaw(Flaw::Repeat);
        }
        let added = duration_ms(if has_gap { part.stamps[0] } else { whole.stamps[1] }, part.stamps[1]);
        self.logged_ms = self.logged_ms.zip(added).map(|(earlier, added)| earlier.saturating_add(added));
        if has_gap {
            whole.ledger.flaw(Flaw::Gap);
        }
        part.ids.into_iter().for_each(|(_, highest)| whole.saw_id(highest));
        whole.is_last |= part.is_last;
        whole.stamps[1] = part.stamps[1];
        whole.open_pauses.retain(|id| !part.ended_pauses.contains(id));
        whole.open_pauses.extend(part.open_pauses);
        whole.ledger.absorb(part.ledger);
    }

    fn into_run(self, witness: Witness) -> Run {
        let Part { mut ledger, open_pauses, ids, .. } = self.whole;
        open_pauses.iter().for_each(|_| ledger.flaw(Flaw::UnfinishedPause));
        if witness == Witness::HotSpot && ids.is_some() && open_pauses.is_empty() && !ledger.has_pauses() {
            ledger.flaw(Flaw::NoPauses);
        }
        let mut run = RunBuilder::default();
        ledger.add_to(&mut run, witness);
        self.logged_ms.into_iter().for_each(|ms| run.metric("logged_ns", ms.saturating_mul(1_000_000)));
        (self.path, run.finish(Origin::Imported))
    }
}

fn duration_ms(from: Stamp, to: Stamp) -> Option<u64> {
    from.until(to)?.try_into().ok()
}

/// The name without what rotation and gzip add: the last number in it, and what sets that off.
fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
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
    witness: Witness,
    read: fn(&mut Input) -> Result<Vec<Part>, Fault>,
) -> Result<Vec<Run>, Error> {
    let mut by_folder: BTreeMap<PathBuf, Vec<(PathBuf, Part)>> = BTreeMap::new();
    for input in inputs {
        let mut input = input?;
        let path = input.path().to_owned();
        input.end_at_cut();
        let mut parts = read(&mut input).map_err(|fault| fault.in_file(&path))?;
        if let Some(last) = parts.last_mut().filter(|_| input.cut_warning().is_some()) {
            last.ledger.flaw(Flaw::Cut);
        }
        let folder = std::path::absolute(&path).unwrap_or_default().with_file_name("");
        by_folder.entry(folder).or_default().extend(parts.into_iter().map(|part| (path.clone(), part)));
    }
    Ok(by_folder.into_values().flat_map(chains).map(|chain| chain.into_run(witness)).collect())
}

fn chains(mut parts: Vec<(PathBuf, Part)>) -> Vec<Chain> {
    // A part without collections is the start or the end of its log, unless a clock says more.
    parts.sort_by_cached_key(|(path, part)| {
        let Stamp { uptime_ms, wall_ms, .. } = part.stamps[0];
        (
            !part.is_first,
            uptime_ms.or(wall_ms),
            part.ids.map_or((u64::MAX, 0), |(first, highest)| (highest, first)),
            path.clone(),
        )
    });
    let mut chains: Vec<Chain> = Vec::new();
    for (path, part) in parts {
        let candidates = if part.is_first { &[][..] } else { &chains }.iter().enumerate();
        match candidates.filter_map(|(place, chain)| Some((chain.fit(&path, &part)?, place))).min() {
            Some((fit, place)) => chains[place].extend(part, fit.has_gap),
            None => chains.push(Chain::new(path, part)),
        }
    }
    chains
}
