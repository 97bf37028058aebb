//! Writes callgrind's format, with a metric as its one event.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use tallyprof_profile::{Fact, Figures, Function, FunctionId, Kind, Line, MetricFigures};

use crate::exported::Exported;
use crate::naming::one_line;

const UNKNOWN: &str = "???";
const STAND_INS: &str =
    "callgrind's format needs a count for each call, so calls that were not counted stand as 1";
const UNTIMED: &str = "time was not sampled, so it stands as 0";

struct Call<'a> {
    caller: Function<'a>,
    callee: Function<'a>,
    calls: Option<u128>,
    cost: u128,
}

/// All that is written under one physical function.
struct Block<'a> {
    function: Function<'a>,
    lines: Vec<Line<'a>>,
    /// The callee, the calls and their cost.
    calls: Vec<(Function<'a>, u128, u128)>,
}

pub(crate) fn write<'a>(figures: &'a Figures, metric: MetricFigures<'a>) -> Exported {
    let mut blocks = BTreeMap::new();
    let empty = |function| Block { function, lines: Vec::new(), calls: Vec::new() };
    for line in metric.lines().filter(|line| line.self_cost > 0) {
        blocks.entry(line.host.id()).or_insert(empty(line.host)).lines.push(line);
    }
    let call = |arc: tallyprof_profile::Arc<'a>| {
        let (calls, cost) = (figures.calls().of_arc(arc, false), metric.of_arc(arc, false).unwrap_or(0));
        Call { caller: arc.caller, callee: arc.callee, calls, cost }
    };
    let arcs: Vec<_> =
        figures.arcs().into_iter().map(call).filter(|call| is_written(figures, call)).collect();
    for (arc, cost) in arcs.iter().zip(call_costs(metric, &arcs)) {
        let block = blocks.entry(arc.caller.id()).or_insert(empty(arc.caller));
        block.calls.push((arc.callee, arc.calls.unwrap_or(1), cost));
    }
    let has_stand_ins = arcs.iter().any(|arc| arc.calls.is_none());
    let notes = [(has_stand_ins, STAND_INS), (metric.runs() == 0, UNTIMED)];
    let notes: Vec<_> =
        notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned()).collect();

    let mut writer = Writer::default();
    writer.header(figures, metric, &notes).expect("a string takes any text");
    blocks.values().try_for_each(|it| writer.block(it)).expect("a string takes any text");
    Exported { bytes: writer.text.into_bytes(), notes }
}

/// Readers take the cost of 0 calls for a self cost, and a stand-in must not spoil a count that is known.
fn is_written(figures: &Figures, arc: &Call<'_>) -> bool {
    let is_physical = arc.caller.kind() != Kind::Inlined && arc.callee.kind() != Kind::Inlined;
    is_physical
        && match arc.calls {
            Some(calls) => calls > 0,
            None => arc.cost > 0 && figures.calls().over_ranks(arc.callee).self_cost.is_none(),
        }
}

/// Readers take the calls into a function for its total cost, so recursion must not count twice.
fn call_costs(metric: MetricFigures<'_>, arcs: &[Call<'_>]) -> Vec<u128> {
    let cost = |arc: &Call<'_>| if arc.caller.id() == arc.callee.id() { 0 } else { arc.cost };
    let mut entering = FxHashMap::<FunctionId, u128>::default();
    arcs.iter().for_each(|arc| *entering.entry(arc.callee.id()).or_default() += cost(arc));
    let scaled = |arc: &Call<'_>| {
        let (total, all) =
            (metric.over_ranks(arc.callee).total_cost.map_or(0, |it| it.sum()), entering[&arc.callee.id()]);
        if all <= total { cost(arc) } else { (cost(arc) as f64 * total as f64 / all as f64).round() as u128 }
    };
    arcs.iter().map(scaled).collect()
}

#[derive(Default)]
struct Writer<'a> {
    text: String,
    /// The numbers given to objects, files and functions so far.
    numbers: [FxHashMap<&'a str, usize>; 3],
}

impl<'a> Writer<'a> {
    fn header(&mut self, figures: &Figures, metric: MetricFigures<'_>, notes: &[String]) -> fmt::Result {
        let version = env!("CARGO_PKG_VERSION");
        writeln!(self.text, "# callgrind format\nversion: 1\ncreator: tallyprof {version}")?;
        if let Some((command, _)) = figures.facts(Fact::Command).next() {
            writeln!(self.text, "cmd: {}", one_line(command))?;
        }
        writeln!(self.text, "desc: Runs: {}", figures.runs())?;
        notes.iter().try_for_each(|note| writeln!(self.text, "desc: Note: {note}"))?;
        let total: u128 = metric.lines().map(|line| line.self_cost).sum();
        let event = metric.self_field.trim_start_matches("self_");
        let unit = ["", " in nanoseconds", " in bytes"][metric.unit as usize];
        writeln!(self.text, "positions: line\nevent: {event} : {}{unit}", metric.title)?;
        writeln!(self.text, "events: {event}\nsummary: {total}")
    }

    fn block(&mut self, Block { function, lines, calls }: &Block<'a>) -> fmt::Result {
        self.text.push('\n');
        self.function(["ob", "fl", "fn"], *function)?;
        for &(callee, count, cost) in calls {
            self.function(["cob", "cfi", "cfn"], callee)?;
            writeln!(self.text, "calls={count} 0\n0 {cost}")?;
        }
        let mut file = function.file();
        for line in lines {
            if line.file.is_some() && line.file != file {
                file = line.file;
                self.name("fi", 1, file)?;
            } else if line.file.is_none() && file != function.file() {
                file = function.file();
                self.name("fe", 1, file)?;
            }
            writeln!(self.text, "{} {}", line.line.unwrap_or(0), line.self_cost)?;
        }
        Ok(())
    }

    fn function(&mut self, keys: [&str; 3], function: Function<'a>) -> fmt::Result {
        let names = [function.module(), function.file(), Some(function.name())];
        (0..3).try_for_each(|kind| self.name(keys[kind], kind, names[kind]))
    }

    /// A name is written once. With its number before it, it may hold any text.
    fn name(&mut self, key: &str, kind: usize, name: Option<&'a str>) -> fmt::Result {
        let (name, numbers) =
            (name.filter(|name| !name.is_empty()).unwrap_or(UNKNOWN), &mut self.numbers[kind]);
        let next = numbers.len() + 1;
        match *numbers.entry(name).or_insert(next) {
            number if number == next => writeln!(self.text, "{key}=({number}) {}", one_line(name)),
            number => writeln!(self.text, "{key}=({number})"),
        }
    }
}
