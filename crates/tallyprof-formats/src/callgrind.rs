//! Writes callgrind's format, with nanoseconds as its one event.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use tallyprof_profile::{Arc, Fact, Figures, Function, FunctionId, Kind, Line};

use crate::exported::Exported;
use crate::naming::one_line;

const UNKNOWN: &str = "???";
const STAND_INS: &str =
    "callgrind's format needs a count for each call, so calls that were not counted stand as 1";
const UNTIMED: &str = "time was not sampled, so it stands as 0";

/// All that is written under one physical function.
struct Block<'a> {
    function: Function<'a>,
    lines: Vec<Line<'a>>,
    /// The callee, the calls and their time.
    calls: Vec<(Function<'a>, u128, u128)>,
}

pub(crate) fn write(figures: &Figures) -> Exported {
    let mut blocks = BTreeMap::new();
    for line in figures.lines().filter(|line| line.self_ns > 0) {
        block(&mut blocks, line.host).lines.push(line);
    }
    let arcs: Vec<_> = figures.arcs().filter(is_written).collect();
    for (arc, ns) in arcs.iter().zip(call_times(&arcs)) {
        block(&mut blocks, arc.caller).calls.push((arc.callee, arc.calls.unwrap_or(1), ns));
    }
    let has_stand_ins = arcs.iter().any(|arc| arc.calls.is_none());
    let notes = [(has_stand_ins, STAND_INS), (figures.timed_runs() == 0, UNTIMED)];
    let notes: Vec<_> =
        notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned()).collect();

    let mut writer = Writer::default();
    let written =
        writer.header(figures, &notes).and_then(|()| blocks.values().try_for_each(|it| writer.block(it)));
    written.expect("a string takes any text");
    Exported { bytes: writer.text.into_bytes(), notes }
}

fn block<'a, 'b>(
    blocks: &'b mut BTreeMap<FunctionId, Block<'a>>,
    function: Function<'a>,
) -> &'b mut Block<'a> {
    blocks.entry(function.id()).or_insert_with(|| Block { function, lines: Vec::new(), calls: Vec::new() })
}

/// Readers take the time of 0 calls for self time, and a stand-in must not spoil a count that is known.
fn is_written(arc: &Arc<'_>) -> bool {
    let is_physical = arc.caller.kind() != Kind::Inlined && arc.callee.kind() != Kind::Inlined;
    is_physical
        && match arc.calls {
            Some(calls) => calls > 0,
            None => arc.total_ns > Some(0) && arc.callee.over_ranks().calls.is_none(),
        }
}

/// Readers take the calls into a function for its total time, so recursion must not count twice.
fn call_times(arcs: &[Arc<'_>]) -> Vec<u128> {
    let time = |arc: &Arc<'_>| if arc.caller.id() == arc.callee.id() { 0 } else { arc.total_ns.unwrap_or(0) };
    let mut entering = FxHashMap::<FunctionId, u128>::default();
    arcs.iter().for_each(|arc| *entering.entry(arc.callee.id()).or_default() += time(arc));
    let scaled = |arc: &Arc<'_>| {
        let (total, all) =
            (arc.callee.over_ranks().total_ns.map_or(0, |it| it.sum()), entering[&arc.callee.id()]);
        if all <= total { time(arc) } else { (time(arc) as f64 * total as f64 / all as f64).round() as u128 }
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
    fn header(&mut self, figures: &Figures, notes: &[String]) -> fmt::Result {
        writeln!(
            self.text,
            "# callgrind format\nversion: 1\ncreator: tallyprof {}",
            env!("CARGO_PKG_VERSION")
        )?;
        if let Some((command, _)) = figures.facts(Fact::Command).next() {
            writeln!(self.text, "cmd: {}", one_line(command))?;
        }
        writeln!(self.text, "desc: Runs: {}", figures.runs())?;
        notes.iter().try_for_each(|note| writeln!(self.text, "desc: Note: {note}"))?;
        let total: u128 = figures.lines().map(|line| line.self_ns).sum();
        writeln!(
            self.text,
            "positions: line\nevent: ns : CPU time in nanoseconds\nevents: ns\nsummary: {total}"
        )
    }

    fn block(&mut self, Block { function, lines, calls }: &Block<'a>) -> fmt::Result {
        self.text.push('\n');
        self.function(["ob", "fl", "fn"], *function)?;
        for &(callee, count, ns) in calls {
            self.function(["cob", "cfi", "cfn"], callee)?;
            writeln!(self.text, "calls={count} 0\n0 {ns}")?;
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
            writeln!(self.text, "{} {}", line.line.unwrap_or(0), line.self_ns)?;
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
