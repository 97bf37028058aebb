//! Allows for a machine whose speed changed between two profiles that were not interleaved.

use tallyprof_profile::metrics::{CPU, SYSTEM, USER};
use tallyprof_profile::{Fact, Figures, Statistic};

use super::judge::{Row, Verdict};

/// A busy neighbour on the same core slows a thread by less than this.
const MOST_SLOWING: f64 = 2.0;
/// By how much more it may slow one function than another.
const UNEVENNESS: f64 = 1.25;
/// A host that cannot be seen from inside slows everything by less than this.
const MOST_UNSEEN_SLOWING: f64 = 1.3;
/// Of the CPUs that the program may use.
const LOAD_THAT_MATTERS: f64 = 0.15;

pub(super) const WARNING: &str = "the machine's load or speed was not the same for both, and explains some changes in \
                                  time, which are left unsure; interleave the runs with `tallyprof compare`";

fn load(figures: &Figures) -> Option<f64> {
    let capacity = figures.statistic(Statistic::MachineNs).filter(|&ns| ns > 0)?;
    Some(figures.statistic(Statistic::OthersCpuNs)? as f64 / capacity as f64)
}

/// For each second of a run.
fn preemptions(figures: &Figures) -> Option<f64> {
    let sum = |name: &str| {
        figures.run_metrics().find(|it| it.metric.name == name).map(|it| it.summary.sum() as f64)
    };
    Some(sum("involuntary_switches")? / (sum("wall_ns")? / 1e9))
}

fn has_changed([old, new]: [&Figures; 2]) -> bool {
    let [ours, theirs] = [old, new].map(|side| Vec::from_iter(side.facts(Fact::Cpu).map(|(text, _)| text)));
    let by_switches = || {
        preemptions(old)
            .zip(preemptions(new))
            .is_some_and(|(one, other)| one.max(other) > 4.0 * one.min(other) + 50.0)
    };
    load(old).zip(load(new)).map_or_else(by_switches, |(one, other)| (one - other).abs() >= LOAD_THAT_MATTERS)
        || (ours != theirs && !ours.is_empty() && !theirs.is_empty())
}

/// Widens the intervals of times by what the machine may have done. Returns whether that changes any verdict.
pub(super) fn allow_for(sides: [&Figures; 2], rows: &mut [Row<'_>]) -> bool {
    let is_part =
        |row: &Row<'_>| row.kind.has_parts && row.figure.metric == CPU.self_field && row.evidence.is_some();
    let ratio = |(at, row): (usize, &Row<'_>)| Some((at, 1.0 + row.figure.change()?));
    let parts = Vec::from_iter(rows.iter().enumerate().filter(|(_, row)| is_part(row)).filter_map(ratio));
    let (is_loaded, is_watched) = (has_changed(sides), sides.iter().all(|side| load(side).is_some()));
    let mut has_mattered = false;
    for (at, row) in
        rows.iter_mut().enumerate().filter(|(_, row)| row.figure.is_time() && !row.figure.is_counted())
    {
        let (Some([low, high]), Verdict::Worse | Verdict::Better) = (row.bounds, row.verdict) else {
            continue;
        };
        let others = parts.iter().filter(|&&(other, _)| other != at);
        let others =
            others.map(|&(_, ratio)| if row.verdict == Verdict::Worse { ratio } else { 1.0 / ratio });
        let is_on_cpu = (row.figure.is_sampled() && !row.figure.is_off_cpu)
            || [&CPU, &USER, &SYSTEM].iter().any(|it| it.name == row.figure.metric);
        let allowance = match (is_loaded, is_on_cpu) {
            (true, false) => f64::INFINITY,
            (true, true) => others
                .reduce(f64::max)
                .map_or(MOST_SLOWING, |most| (most * UNEVENNESS).clamp(1.0, MOST_SLOWING)),
            // What all functions have in common may be the host's doing.
            _ if is_watched && parts.len() > 1 => others.fold(MOST_UNSEEN_SLOWING, f64::min).max(1.0),
            _ => 1.0,
        };
        let bounds = match row.verdict {
            Verdict::Worse => [(1.0 + low) / allowance - 1.0, high],
            _ => [low, (1.0 + high) * allowance - 1.0],
        };
        row.bounds = Some(bounds);
        if bounds[0] <= 0.0 && bounds[1] >= 0.0 {
            (row.verdict, row.evidence, has_mattered) = (Verdict::Unsure, None, true);
        }
    }
    has_mattered
}
