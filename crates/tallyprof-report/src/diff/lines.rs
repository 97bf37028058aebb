//! The source lines that account for a function's change in instructions, or for a site's in an exact metric.
//!
//! An edit renumbers the lines below it. So those that kept their count are paired first, and tell how far the others moved.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tallyprof_profile::metrics::INSTRUCTIONS;
use tallyprof_profile::{Method, Metric, MetricFigures};

use super::costs;
use super::judge::{Row, Verdict};
use super::sides::Sides;

const FUNCTIONS_AT_MOST: usize = 5;
const LINES_OF_EACH: usize = 3;

#[derive(Debug)]
pub(super) struct LineChange<'a> {
    pub metric: &'a Metric,
    pub function: &'a str,
    pub file: &'a str,
    /// On the new side, if it is there.
    pub line: u32,
    /// In a mean run.
    pub counts: [u64; 2],
}

/// By the name of a file, which may have been built in another folder: its path, and the count of each line.
type Files<'a> = BTreeMap<&'a str, (&'a str, BTreeMap<u32, u64>)>;

fn read<'a>(metric: MetricFigures<'a>, sides: &Sides<'a>, row: &Row<'a>, side: usize) -> Files<'a> {
    let hosts = FxHashSet::from_iter(
        row.figure.subject.matches.iter().filter_map(|&at| Some(sides.matches[at].functions[side]?.id())),
    );
    let of_hosts = metric
        .lines()
        .filter(|line| hosts.contains(&line.host.id()))
        .map(|it| (it.file, it.line, it.self_cost));
    let of_sites = metric
        .sites()
        .filter(|it| it.function.name() == row.figure.subject.name)
        .map(|it| (it.file, it.line, it.cost));
    let mut files = Files::new();
    for (file, line, cost) in of_hosts.chain(of_sites).filter(|&(.., cost)| cost > 0) {
        let Some((path, number)) = file.zip(line) else { continue };
        let (_, lines) =
            files.entry(path.rsplit('/').next().unwrap_or(path)).or_insert((path, BTreeMap::new()));
        *lines.entry(number).or_default() += (cost / u128::from(metric.runs().max(1))) as u64;
    }
    files
}

/// Each line that changed, with its old and new count.
fn changes(mut old: BTreeMap<u32, u64>, mut new: BTreeMap<u32, u64>) -> Vec<(u32, [u64; 2])> {
    let (mut shifts, mut shift) = (BTreeMap::new(), 0);
    new.retain(|&line, count| {
        let expected = i64::from(line) - shift;
        let same = old
            .iter()
            .filter(|(_, it)| *it == count)
            .map(|(&it, _)| it)
            .min_by_key(|&it| (i64::from(it) - expected).abs());
        // One that stands where it should has changed, whatever another line counts.
        let same = same.filter(|&it| {
            i64::from(it) == expected
                || u32::try_from(expected).is_ok_and(|it| !old.contains_key(&it))
                || old.values().filter(|it| *it == count).count() == 1
        });
        let Some(before) = same else { return true };
        old.remove(&before);
        shift = i64::from(line) - i64::from(before);
        shifts.insert(line, shift);
        false
    });
    let mut found = Vec::new();
    for (line, count) in new {
        let near = [shifts.range(..line).next_back(), shifts.range(line..).next()]
            .map(|it| it.map(|(_, &shift)| shift));
        let mut places = near
            .into_iter()
            .flatten()
            .chain([0])
            .filter_map(|shift| u32::try_from(i64::from(line) - shift).ok());
        found.push((line, [places.find_map(|before| old.remove(&before)).unwrap_or(0), count]));
    }
    found.into_iter().chain(old.into_iter().map(|(line, count)| (line, [count, 0]))).collect()
}

/// Of the functions that fail, or else changed most.
pub(super) fn of<'a>(sides: &Sides<'a>, rows: &[Row<'a>]) -> Vec<LineChange<'a>> {
    let exact = sides.figures[1].metrics().into_iter().filter(|it| it.method == Method::Exact);
    exact
        .filter_map(|it| costs::shared(sides.figures, &it))
        .flat_map(|metric| of_metric(sides, rows, metric))
        .collect()
}

fn of_metric<'a>(sides: &Sides<'a>, rows: &[Row<'a>], metric: [MetricFigures<'a>; 2]) -> Vec<LineChange<'a>> {
    let declared = metric[1].declaration();
    // The heap has several metrics, which mostly change together.
    let has_failed = rows.iter().any(|row| row.fails);
    let matters = |row: &Row<'_>| row.fails || (!has_failed && row.verdict == Verdict::Worse);
    let is_told = |it: &&Row<'a>| {
        let is_instructions =
            it.figure.metric == INSTRUCTIONS.self_field && declared.name == INSTRUCTIONS.name;
        (is_instructions || (it.kind.name == "site" && it.figure.metric == declared.name && matters(it)))
            && it.verdict.is_change()
            && !it.figure.is_excused
            && it.kind.name != "per_call"
    };
    let mut changed = Vec::from_iter(rows.iter().filter(is_told).filter(|row| !row.figure.is_minor));
    changed.sort_by_key(|row| (!row.fails, std::cmp::Reverse(row.figure.gain().abs() as u64)));
    let mut all = Vec::new();
    for row in changed.into_iter().take(FUNCTIONS_AT_MOST) {
        let ([mut old, new], function) =
            ([0, 1].map(|side| read(metric[side], sides, row, side)), row.figure.subject.name);
        let mut lines = Vec::new();
        for (name, (file, counts)) in new {
            let changes = changes(old.remove(name).unwrap_or_default().1, counts).into_iter();
            lines.extend(changes.map(|(line, counts)| LineChange {
                metric: declared,
                function,
                file,
                line,
                counts,
            }));
        }
        // In the direction of the whole.
        let part = |it: &LineChange<'_>| (it.counts[1] as f64 - it.counts[0] as f64) / row.figure.gain();
        lines.sort_by(|one, other| part(other).total_cmp(&part(one)));
        all.extend(lines.into_iter().take(LINES_OF_EACH).filter(|line| part(line) >= 0.05));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_only_moved_down_are_no_change() {
        let old = BTreeMap::from([(10, 7), (11, 500), (12, 300), (14, 2)]);
        let new = BTreeMap::from([(13, 7), (14, 500), (15, 360), (16, 40), (18, 2)]);
        assert_eq!(changes(old, new), [(15, [300, 360]), (16, [0, 40])]);
    }
}
