//! or1ksim's `sim.profile`: `+CYCLE RETURN CALLEE NAME` for a call, and `-CYCLE TARGET` for a return.

mod stack;

use std::path::Path;

use tallyprof_profile::metrics::{CALLS, CYCLES, SIMULATED, SIMULATED_CYCLES};
use tallyprof_profile::{
    Definition, FunctionId, ModuleId, Origin, Profile, RunBuilder, Statistic, ThreadCosts,
};
use tallyprof_symbolize::{Symbolizer, add_module};
use tallyprof_symbols::demangle;

use self::stack::{OUTSIDE, Stack};
use super::loaded_program;
use super::profile::TraceNotes;
use super::text::{self, LineFormat, Parsed, hex_field};
use super::window::{LineWindow, word_at};
use crate::error::Fault;
use crate::format::{Context, Format, Program, Reader};
use crate::input::{FileStart, Input, LINE_ENDS, Line};

pub(crate) static FORMAT: Format = Format {
    name: "or1ksim-profile",
    description: "or1ksim's sim.profile",
    recognises,
    reader: Reader::EachFile(read),
};

/// The format names no modules.
const MODULE: &str = "[or1ksim]";
const CYCLE_DIGITS: usize = 8;

enum Event {
    Call { returns_to: u64, callee: u64, name_at: usize },
    Return { target: u64 },
}

/// The cycle and what happened in it.
#[inline]
fn record(line: &[u8]) -> Option<(u64, Event)> {
    let (&sign, fields) = line.trim_ascii_start().split_first()?;
    let (cycle, rest) = hex_field(fields).filter(|(_, rest)| fields.len() - rest.len() >= CYCLE_DIGITS)?;
    let (address, rest) = hex_field(rest)?;
    match sign {
        b'+' => {
            let (callee, name) = hex_field(rest).filter(|(_, name)| !name.trim_ascii().is_empty())?;
            Some((cycle, Event::Call { returns_to: address, callee, name_at: line.len() - name.len() }))
        }
        b'-' if rest.trim_ascii().is_empty() => Some((cycle, Event::Return { target: address })),
        _ => None,
    }
}

fn recognises(start: &FileStart<'_>) -> bool {
    let text = start.text();
    let lines = || text.split(LINE_ENDS).map(str::as_bytes).filter(|line| !line.trim_ascii().is_empty());
    let events = || lines().filter_map(record);
    events().count() * 2 >= lines().count() && events().any(|(_, event)| matches!(event, Event::Call { .. }))
}

struct Calls {
    stack: Stack,
    unmatched_returns: u64,
}

impl LineFormat for Calls {
    type Record = (u64, Event);
    const REMEDY: &'static str = "run or1ksim with --enable-profile";
    const FOREIGN: &'static str = "check that nothing else wrote to the file";

    #[inline(always)]
    fn parse_quickly(text: &[u8]) -> Option<(Self::Record, usize)> {
        let window: &LineWindow = text.first_chunk()?;
        let (cycle, address) = (word_at(window, 1)?, word_at(window, 10)?);
        match [0, 9, 18, 27].map(|at| window[at]) {
            [b'-', b' ', b'\n', _] => Some(((cycle, Event::Return { target: address }), 18)),
            [b'+', b' ', b' ', b' '] if !window[28].is_ascii_whitespace() => {
                let call = Event::Call { returns_to: address, callee: word_at(window, 19)?, name_at: 28 };
                let end = 28 + memchr::memchr2(b'\n', b'\r', &text[28..])?;
                (text[end] == b'\n').then_some(((cycle, call), end))
            }
            _ => None,
        }
    }

    fn parse(&mut self, line: &[u8]) -> Parsed<Self::Record> {
        record(line).map_or(Parsed::Foreign, Parsed::Record)
    }

    #[inline(always)]
    fn count(&mut self, (cycle, event): Self::Record, line: &Line<'_>) -> Result<(), Fault> {
        if !self.stack.advance_to(cycle) {
            let problem = format!("cycle {cycle:X} is earlier than that of the record before");
            return Err(line.fault(problem, "give each run of the simulator as a file of its own"));
        }
        match event {
            Event::Call { returns_to, callee, name_at } => {
                self.stack.call(callee, returns_to, line.bytes[name_at..].trim_ascii());
            }
            Event::Return { target } => self.unmatched_returns += u64::from(!self.stack.return_to(target)),
        }
        Ok(())
    }
}

/// Names each function as the program does, or else as the file does.
struct CallNamer<'a> {
    module: ModuleId,
    program: Option<(&'a Program, Symbolizer, u64)>,
    strangers: u64,
}

impl<'a> CallNamer<'a> {
    fn new(program: Option<&'a Program>, load_address: Option<u64>, run: &mut RunBuilder) -> Self {
        let program = program.map(|program| {
            let bias = load_address.map_or(0, |address| loaded_program::bias(program, address));
            (program, Symbolizer::new(&program.path, &program.binary.identity(), run), bias)
        });
        let module =
            program.as_ref().map_or_else(|| add_module(Path::new(MODULE), "", run), |it| it.1.module());
        run.module_is_command(module);
        [&CALLS, &CYCLES].iter().for_each(|metric| run.measured_in(metric, module, true));
        SIMULATED.iter().for_each(|metric| run.declare(metric));
        CallNamer { module, program, strangers: 0 }
    }

    fn function(&mut self, address: u64, name: &[u8], is_repeat: bool, run: &mut RunBuilder) -> FunctionId {
        if let Some((Program { binary, .. }, symbolizer, bias)) =
            self.program.as_mut().filter(|_| address != OUTSIDE)
        {
            let stated = address.wrapping_sub(*bias);
            if binary.entry_at(stated) == Some(stated) {
                return symbolizer.function(binary, stated, run);
            }
            // Code may call a label that has no symbol, to learn its own address.
            self.strangers += u64::from(!name.starts_with(b"@"));
        }
        let name = demangle(&String::from_utf8_lossy(name));
        let name = if is_repeat { format!("{name}@{address:08x}") } else { name };
        run.function(&Definition::physical(self.module, &name))
    }
}

fn add_warnings(notes: &mut TraceNotes, calls: &Calls) {
    let unmatched = calls.unmatched_returns;
    notes.statistics.push((Statistic::UnmatchedReturns, unmatched));
    if unmatched > 0 {
        notes.warnings.push(format!(
            "{unmatched} of its returns match no call. or1ksim logs jumps through a register as returns, and no \
             call through a pointer: such calls are missing, and their cycles are the caller's"
        ));
    }
    if !calls.stack.has_ended {
        let text = "it ends before the simulation does, so the calls under way are closed at its last record";
        notes.warnings.push(text.to_owned());
    }
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let mut namer = CallNamer::new(context.program()?, context.options.load_address, &mut run);
    let mut calls = Calls { stack: Stack::new(), unmatched_returns: 0 };
    let mut notes = text::read(input, &mut calls)?;
    add_warnings(&mut notes, &calls);
    let (functions, arcs) = calls.stack.finish();
    let mut seen = rustc_hash::FxHashSet::default();
    // Static functions may share a name.
    let names = functions.iter().map(|it| (it.address, &it.name, !seen.insert(&it.name)));
    let ids: Vec<_> =
        names.map(|(address, name, is_repeat)| namer.function(address, name, is_repeat, &mut run)).collect();
    for (function, &id) in functions.iter().zip(&ids) {
        run.count(&mut thread, &CYCLES, id, function.self_cycles);
        run.count_total(&mut thread, &CYCLES, id, function.total_cycles);
    }
    // The run starts in a function that has no caller.
    run.count(&mut thread, &CALLS, ids[0], 1);
    arcs.into_iter().for_each(|((caller, callee), count)| {
        run.count_pair(&mut thread, &CALLS, (ids[caller], ids[callee]), count)
    });
    run.end_thread(thread, "", "", 0);
    run.run_metric(&SIMULATED_CYCLES, functions[0].total_cycles);
    if namer.strangers > 0 {
        let text =
            "it calls functions that the program does not have; give --exe the very program that was run";
        notes.warnings.push(text.to_owned());
    }
    notes.add_to(&mut run, &input.path);
    Ok(run.finish(Origin::Imported))
}
