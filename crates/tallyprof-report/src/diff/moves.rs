//! Finds code that has moved between functions: by inlining, outlining or a new name.
//!
//! A function that took over another's work is no slower for that. So the two are judged together.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tallyprof_profile::{Figures, FunctionId, Kind, Method, MetricFigures};

use super::costs::{self, is_system_library, mean_cost};
use super::figure::{LEAST_SHARE, TELLING_SAMPLES};
use super::matching::Match;

/// What moved where. The names are whole.
#[derive(Debug)]
pub(super) struct Move {
    /// `inlined`, `outlined` or `renamed`.
    pub how: &'static str,
    pub from: String,
    pub to: String,
}

/// One side, by the indices of matches.
#[derive(Default)]
struct Graph {
    work: Vec<f64>,
    calls: Vec<Option<f64>>,
    /// Each caller's callees, with their calls if those were counted.
    callees: BTreeMap<usize, BTreeMap<usize, Option<f64>>>,
    /// The functions whose code was seen inlined into each.
    inlined: BTreeMap<usize, BTreeSet<usize>>,
    /// A cost that can hardly be missed.
    telling: f64,
    whole: f64,
}

/// Debug information may lack a function's scope and parameters.
fn bare_name(name: &str) -> &str {
    name.split(['(', '.']).next().unwrap_or(name).rsplit("::").next().unwrap_or(name)
}

impl Graph {
    fn of(figures: &Figures, metric: MetricFigures<'_>, matches: &[Match<'_>], side: usize) -> Graph {
        let functions = || matches.iter().map(move |found| found.functions[side]);
        let index: FxHashMap<FunctionId, usize> =
            functions().zip(0..).filter_map(|(it, at)| Some((it?.id(), at))).collect();
        let (calls, runs) = (figures.calls(), figures.runs().max(1) as f64);
        let mut graph =
            Graph { work: functions().map(|it| mean_cost(metric, it)).collect(), ..Graph::default() };
        graph.calls = functions().map(|it| Some(calls.over_runs(it?).self_cost?.mean())).collect();
        graph.whole = graph.work.iter().sum();
        graph.telling = if metric.method == Method::Exact {
            0.0
        } else {
            TELLING_SAMPLES * metric.period().unwrap_or(0.0) / runs
        };
        for arc in figures.arcs() {
            let count = calls.of_arc(arc, false).map(|count| count as f64 / runs);
            let is_seen = count.map_or(figures.cpu().of_arc(arc, false) > Some(0), |count| count > 0.0);
            if let Some((&caller, &callee)) =
                index.get(&arc.caller.id()).zip(index.get(&arc.callee.id())).filter(|_| is_seen)
            {
                graph.callees.entry(caller).or_default().insert(callee, count);
            }
        }
        let mut by_name = FxHashMap::<_, Vec<usize>>::default();
        for (at, found) in matches.iter().enumerate() {
            by_name.entry((found.modules[side], bare_name(found.function().name()))).or_default().push(at);
        }
        let seen = metric.lines().filter(|line| line.function.kind() == Kind::Inlined && line.total_cost > 0);
        for (host, function) in
            BTreeMap::from_iter(seen.map(|it| ((it.host.id(), it.function.id()), (it.host, it.function))))
                .into_values()
        {
            let namesakes = by_name.get(&(host.module(), bare_name(function.name()))).into_iter().flatten();
            let is_it = |&&at: &&usize| matches[at].function().name().contains(function.name());
            index.get(&host.id()).into_iter().for_each(|&host| {
                graph.inlined.entry(host).or_default().extend(namesakes.clone().filter(is_it))
            });
        }
        graph
    }

    fn has_run(&self, function: usize) -> bool {
        self.work[function] > 0.0 || self.calls[function] > Some(0.0)
    }

    fn is_telling(&self, function: usize) -> bool {
        self.work[function] > self.telling || self.calls[function] > Some(0.0)
    }

    fn has_inlined(&self, host: usize, function: usize) -> bool {
        self.inlined.get(&host).is_some_and(|inlined| inlined.contains(&function))
    }
}

fn is_programs(found: &Match<'_>) -> bool {
    let function = found.function();
    function.module().is_some_and(|it| !is_system_library(it))
        && function.only_build().is_none()
        && !function.name().ends_with("@plt")
}

/// Joins the matches of renamed functions. Also returns the groups of those between which code has moved.
pub(super) fn find<'a>(
    sides: [&'a Figures; 2],
    matches: &mut Vec<Match<'a>>,
) -> (Vec<Move>, Vec<Vec<usize>>) {
    let metric = costs::of_work(sides);
    let graphs =
        |matches: &[Match<'_>]| [0, 1].map(|side| Graph::of(sides[side], metric[side], matches, side));
    let (mut both, mut moves) = (graphs(matches), Vec::new());
    let renames = renames(&both, matches);
    for &[old, new] in &renames {
        matches[new].functions[0] = matches[old].functions[0].take();
    }
    if !renames.is_empty() {
        moves.extend(renames.iter().filter_map(|&[_, new]| {
            let [old, new] = matches[new].functions;
            Some(Move { how: "renamed", from: old?.name().to_owned(), to: new?.name().to_owned() })
        }));
        matches.retain(|found| found.functions.iter().any(Option::is_some));
        both = graphs(matches);
    }
    let mut links = Vec::new();
    for (how, joined) in [("inlined", 1), ("outlined", 0)] {
        for [host, part] in parts([&both[1 - joined], &both[joined]], matches, joined == 0) {
            let [from, to] = if joined == 1 { [part, host] } else { [host, part] }
                .map(|at| matches[at].function().name().to_owned());
            moves.push(Move { how, from, to });
            links.push([host, part]);
        }
    }
    (moves, groups(&links, &both[1]))
}

/// A function that has vanished and one that has appeared, under the same caller. Callers first, as they may be renamed too.
fn renames(graphs: &[Graph; 2], matches: &[Match<'_>]) -> Vec<[usize; 2]> {
    const MOST_PAIRS: usize = 250_000;
    let lone = |side: usize| {
        let is_lone = |&at: &usize| {
            matches[at].functions[1 - side].is_none()
                && graphs[side].is_telling(at)
                && is_programs(&matches[at])
        };
        Vec::from_iter((0..matches.len()).filter(is_lone))
    };
    let ([vanished, appeared], mut found) = ([0, 1].map(lone), Vec::<[usize; 2]>::new());
    if vanished.len() * appeared.len() > MOST_PAIRS {
        return found;
    }
    let [old, new] = graphs;
    let mut callers = [0, 1].map(|_| FxHashMap::<usize, BTreeSet<usize>>::default());
    for (graph, callers) in graphs.iter().zip(&mut callers) {
        let arcs = graph
            .callees
            .iter()
            .flat_map(|(&caller, callees)| callees.keys().map(move |&callee| (caller, callee)));
        arcs.filter(|(caller, callee)| caller != callee)
            .for_each(|(caller, callee)| _ = callers.entry(callee).or_default().insert(caller));
    }
    let apart = |one: f64, other: f64| if one == other { 0.0 } else { (one - other).abs() / one.max(other) };
    let is_inlined =
        |side: usize, at: usize| graphs[1 - side].inlined.values().any(|inlined| inlined.contains(&at));
    let [vanished, appeared] = [(0, vanished), (1, appeared)]
        .map(|(side, all)| Vec::from_iter(all.into_iter().filter(|&at| !is_inlined(side, at))));
    let mut candidates = Vec::new();
    for (&from, &to) in vanished.iter().flat_map(|from| appeared.iter().map(move |to| (from, to))) {
        let calls = old.calls[from].zip(new.calls[to]).map(|(one, other)| apart(one, other));
        let work = if old.work[from].max(new.work[to]) > old.telling {
            apart(old.work[from], new.work[to])
        } else {
            0.0
        };
        if matches[from].modules == matches[to].modules && (work <= 0.5 && calls.is_none_or(|it| it <= 0.5)) {
            candidates.push((work + calls.unwrap_or(0.0), [from, to]));
        }
    }
    candidates.sort_by(|one, other| one.0.total_cmp(&other.0));
    loop {
        let (before, mut names) =
            (found.len(), FxHashMap::from_iter(found.iter().map(|&[from, to]| (from, to))));
        let mut taken = BTreeSet::from_iter(found.iter().flatten().copied());
        for &(_, [from, to]) in &candidates {
            let [ours, theirs] = [callers[0].get(&from), callers[1].get(&to)];
            let shares_caller = ours.zip(theirs).map_or(ours == theirs, |(ours, theirs)| {
                ours.iter().any(|it| theirs.contains(names.get(it).unwrap_or(it)))
            });
            if shares_caller && !taken.contains(&from) && !taken.contains(&to) {
                taken.extend([from, to]);
                names.insert(from, to);
                found.push([from, to]);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

/// Each host, with a function whose work it does on the `joined` side, and hands over on the side where they are `apart`.
fn parts([apart, joined]: [&Graph; 2], matches: &[Match<'_>], is_outlining: bool) -> BTreeSet<[usize; 2]> {
    let shrinks = |at: usize| {
        is_programs(&matches[at])
            && apart.is_telling(at)
            && (apart.work[at] > joined.work[at] || apart.calls[at] > joined.calls[at])
    };
    let has_lost_calls = |caller: usize, (&callee, &calls): (&usize, &Option<f64>)| match joined
        .callees
        .get(&caller)
        .and_then(|callees| callees.get(&callee))
    {
        Some(left) => {
            left.zip(calls).is_some_and(|(left, calls)| left < calls) && joined.has_inlined(caller, callee)
        }
        None => caller != callee,
    };
    let mut found = BTreeSet::new();
    for host in (0..matches.len())
        .filter(|&at| is_programs(&matches[at]) && apart.has_run(at) || apart.callees.contains_key(&at))
    {
        let shown = joined.inlined.get(&host).into_iter().flatten().copied();
        let mut taken =
            BTreeSet::from_iter(shown.filter(|&part| part != host && shrinks(part) && !joined.has_run(part)));
        let (mut left, mut called) = (vec![host], BTreeSet::new());
        while let Some(caller) = left.pop() {
            let lost = apart
                .callees
                .get(&caller)
                .into_iter()
                .flatten()
                .filter(|&callee| has_lost_calls(caller, callee));
            left.extend(
                lost.map(|(&callee, _)| callee)
                    .filter(|&callee| callee != host && shrinks(callee) && called.insert(callee)),
            );
        }
        // A new function is new work, unless its caller has lost about as much.
        let (gain, loss) = (
            joined.work[host] - apart.work[host],
            called.iter().map(|&it| apart.work[it] - joined.work[it]).sum::<f64>(),
        );
        let has_taken_over = gain > joined.telling && loss > 0.0 && (!is_outlining || 2.0 * gain >= loss);
        taken.extend(called.into_iter().filter(|&part| has_taken_over || joined.has_inlined(host, part)));
        found.extend(
            taken
                .into_iter()
                .filter(|_| joined.has_run(host) && is_programs(&matches[host]))
                .map(|part| [host, part]),
        );
    }
    // Without callers, as from an emulator or after a tail call, only the amounts tell.
    let is_unexplained = |&part: &usize| {
        shrinks(part)
            && !joined.has_run(part)
            && apart.work[part] >= LEAST_SHARE * apart.whole
            && found.iter().all(|link| link[1] != part)
    };
    let by_amount = (0..matches.len()).filter(is_unexplained).filter_map(|part| {
        let error = |host: usize| ((joined.work[host] - apart.work[host]) / apart.work[part] - 1.0).abs();
        let hosts = (0..matches.len()).filter(|&host| {
            apart.has_run(host) && matches[host].modules == matches[part].modules && error(host) < 0.3
        });
        Some([hosts.min_by(|&one, &other| error(one).total_cmp(&error(other)))?, part])
    });
    let by_amount = Vec::from_iter(by_amount);
    found.into_iter().chain(by_amount).collect()
}

/// The costliest on the new side comes first in each.
fn groups(links: &[[usize; 2]], new: &Graph) -> Vec<Vec<usize>> {
    let mut neighbours = BTreeMap::<usize, Vec<usize>>::new();
    for &[one, other] in links {
        neighbours.entry(one).or_default().push(other);
        neighbours.entry(other).or_default().push(one);
    }
    let mut groups = Vec::new();
    while let Some((first, mut left)) = neighbours.pop_first() {
        let mut group = vec![first];
        while let Some(next) = left.pop() {
            left.extend(neighbours.remove(&next).inspect(|_| group.push(next)).unwrap_or_default());
        }
        let is_host = |at: usize| links.iter().any(|link| link[0] == at);
        group.sort_by_cached_key(|&at| (!is_host(at), std::cmp::Reverse(new.work[at] as u64), at));
        groups.push(group);
    }
    groups
}
