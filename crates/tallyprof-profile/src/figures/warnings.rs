//! The warnings that follow from a profile's own figures, and those stored with its runs.

use std::collections::BTreeSet;

use super::spread::Costs;
use super::whole::Figures;
use crate::account::Statistic;
use crate::facts::Fact;
use crate::profile::RunId;

/// Sampled and accounted time may differ by this share, plus `SLACK_PER_RUN_NS`.
const TOLERANCE: f64 = 0.10;
/// A few kernel ticks, for the start and end of a process, which no sampler sees.
const SLACK_PER_RUN_NS: f64 = 20e6;
/// The row for the rest speaks for itself, up to this.
const UNSAMPLED_SHARE: f64 = 0.5;
const LOST_SHARE: f64 = 0.01;
const TRUNCATED_SHARE: f64 = 0.01;
/// Any program starts and ends in a little code without unwinding tables.
const STRAY_STACKS_PER_RUN: f64 = 2.0;
const NAMED_AT_MOST: usize = 5;

pub(super) fn missing_ranks(id: RunId, size: Option<u32>, accounted: &BTreeSet<u32>) -> Option<String> {
    let arrived = || accounted.iter().map(|&rank| u64::from(rank));
    let starts = [0].into_iter().chain(arrived().map(|rank| rank + 1));
    let gaps = starts.zip(arrived().chain(size.map(u64::from))).filter(|(start, end)| start < end);
    let name =
        |(start, end)| if start + 1 == end { format!("{start}") } else { format!("{start}-{}", end - 1) };
    let gaps: Vec<_> = gaps.map(name).collect();
    let (named, last) = (some_of(gaps.iter().cloned(), gaps.len()), arrived().next_back().unwrap_or(0));
    let too_low = "so its totals are too low; add their files";
    Some(match size {
        Some(_) if gaps.is_empty() => return None,
        Some(size) => {
            format!(
                "job {id} lacks {} of its {size} ranks ({named}), {too_low}",
                size as usize - accounted.len()
            )
        }
        None if gaps.is_empty() => {
            format!("the launcher did not tell the size of job {id}; check that rank {last} was its last")
        }
        None => format!("job {id} lacks some ranks ({named}) and perhaps those after {last}, {too_low}"),
    })
}

fn some_of(names: impl Iterator<Item = String>, count: usize) -> String {
    let named = names.take(NAMED_AT_MOST).collect::<Vec<_>>().join(", ");
    if count > NAMED_AT_MOST { format!("{named}, ...") } else { named }
}

pub(super) fn about(figures: &Figures) -> Vec<String> {
    let all = figures.ranks();
    let members = if all > figures.runs() { "ranks" } else { "runs" };
    let failures = figures.facts(Fact::Failure).map(|(how, count)| match all {
        1 => format!("the program {how}"),
        _ => format!("in {count} of {all} {members} the program {how}; their figures are included"),
    });
    let stored = figures.facts(Fact::Warning).map(|(text, count)| match count == all {
        true => text.to_owned(),
        false => format!("in {count} of {all} {members}: {text}"),
    });
    let derived = [
        lost_calls,
        saturated_total,
        lost_accesses,
        time_disagrees,
        lost_samples,
        truncated_stacks,
        partly_stackless,
        mixed_builds,
        partial_jobs,
        dropped_timelines,
    ];
    failures.chain(stored).chain(derived.iter().filter_map(|check| check(figures))).collect()
}

fn amount(figures: &Figures, statistic: Statistic) -> f64 {
    figures.statistic(statistic).unwrap_or(0) as f64
}

fn lost_calls(figures: &Figures) -> Option<String> {
    let lost = figures.statistic(Statistic::Overflows).filter(|&lost| lost > 0)?;
    Some(format!(
        "{lost} calls were not counted for lack of memory, so counts are left out or too low; \
         raise the limits on address space and file size (ulimit -v, ulimit -f)"
    ))
}

fn saturated_total(figures: &Figures) -> Option<String> {
    let name = figures.saturated_total()?;
    Some(format!(
        "a run's total of '{name}' does not fit 64 bits, and is too low; check it for negative values"
    ))
}

fn lost_accesses(figures: &Figures) -> Option<String> {
    let lost = figures.statistic(Statistic::AccessesLost).filter(|&lost| lost > 0)?;
    Some(format!(
        "{lost} accesses were not counted for lack of memory, so counts are too low; \
         raise the limits on address space and file size (ulimit -v, ulimit -f)"
    ))
}

/// In nanoseconds.
struct Times {
    accounted: f64,
    sampled: f64,
    slack: f64,
}

fn times(figures: &Figures) -> Option<Times> {
    let period = 1e9 / amount(figures, Statistic::SamplingRate).max(1.0);
    Some(Times {
        accounted: figures.statistic(Statistic::CpuNs)? as f64,
        sampled: amount(figures, Statistic::SampledNs) - amount(figures, Statistic::UncheckedNs)
            + amount(figures, Statistic::PausedNs),
        slack: (SLACK_PER_RUN_NS + period) * figures.ranks() as f64,
    })
}

fn time_disagrees(figures: &Figures) -> Option<String> {
    let Times { accounted, sampled, slack } = times(figures)?;
    let has_row = sampled < accounted && amount(figures, Statistic::UnsampledNs) > 0.0;
    if (sampled - accounted).abs() <= accounted * if has_row { UNSAMPLED_SHARE } else { TOLERANCE } + slack {
        return None;
    }
    let cause = if has_row {
        "the rest is [unsampled]: it went to starting and ending threads and processes, or to programs and \
         threads that the runtime cannot enter"
    } else if sampled < accounted {
        "the rest went where the sampler could not see: to starting, ending and switching threads and processes, \
         or to programs and threads that the runtime cannot enter"
    } else {
        "the kernel's figure leaves out children that nobody waited for, and time that a virtual machine's \
         host took away"
    };
    Some(format!(
        "samples stand for {:.3} s of CPU time but the kernel accounts {:.3} s; {cause}",
        sampled / 1e9,
        accounted / 1e9
    ))
}

fn lost_samples(figures: &Figures) -> Option<String> {
    let lost = amount(figures, Statistic::SamplesLost);
    let share = lost / (lost + amount(figures, Statistic::Samples));
    (share > LOST_SHARE).then(|| {
        format!(
            "{:.1}% of samples were lost because the recorder fell behind; lower -F, or raise ulimit -l",
            share * 100.0
        )
    })
}

fn truncated_stacks(figures: &Figures) -> Option<String> {
    let truncated = amount(figures, Statistic::SamplesTruncated);
    let share = truncated / amount(figures, Statistic::Samples);
    (share > TRUNCATED_SHARE && truncated > STRAY_STACKS_PER_RUN * figures.ranks() as f64).then(|| {
        let is_java = figures.modules().any(|(name, _)| name.starts_with("libjvm."));
        let advice = if is_java { "; Java needs -XX:+PreserveFramePointer" } else { "" };
        format!(
            "{:.1}% of stacks are truncated, so outer functions' total time is too low (see [truncated]); \
             they pass through code without unwinding tables, or are deeper than a sample copies in a process \
             whose memory could not be read{advice}",
            share * 100.0
        )
    })
}

fn partly_stackless(figures: &Figures) -> Option<String> {
    let stackless = amount(figures, Statistic::StacklessNs);
    (stackless > 0.0 && figures.cpu().has_stacks()).then(|| {
        let all: f64 = figures.cpu().stacks().iter().map(|stack| stack.self_cost as f64).sum();
        format!(
            "{:.1}% of the time is from files without stacks, so flame graphs and exported stacks show it \
             without callers, whose time is too low there; read those files apart",
            stackless / all * 100.0
        )
    })
}

fn partial_jobs(figures: &Figures) -> Option<String> {
    let sums =
        |over: Costs<'_>| [over.self_cost, over.total_cost].map(|it| it.map_or(0, |spread| spread.sum()));
    let metrics = if figures.ranks() > figures.runs() { figures.metrics() } else { Vec::new() };
    let differs =
        |function| metrics.iter().any(|it| sums(it.over_ranks(function)) != sums(it.over_runs(function)));
    figures.functions().any(differs).then(|| {
        "the ranks of a job did not all measure the same things, so it has no total for those, and arcs and \
         lines hold only some ranks' share; see --view ranks, and record every rank the same way"
            .to_owned()
    })
}

fn mixed_builds(figures: &Figures) -> Option<String> {
    let mixed: Vec<_> = figures.modules().filter(|&(_, builds)| builds.len() > 1).collect();
    let names = some_of(mixed.iter().map(|(name, _)| (*name).to_owned()), mixed.len());
    (!mixed.is_empty()).then(|| {
        format!("different builds of {names} are merged by the names of functions and of their files; keep them apart to compare them")
    })
}

fn dropped_timelines(figures: &Figures) -> Option<String> {
    (figures.profile.timelines.0 > 0 && figures.ranks() > 1).then(|| {
        "timelines are dropped where runs or ranks are merged; to see one, read that run's file alone"
            .to_owned()
    })
}
