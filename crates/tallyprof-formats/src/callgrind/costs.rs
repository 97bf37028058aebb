//! Makes a run of the costs and calls in a callgrind file.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{CALLS, EXECUTED_INSTRUCTIONS, INSTRUCTIONS};
use tallyprof_profile::{
    BaseUnit, Definition, Detail, Fact, Frame, FunctionId, Method, Metric, Origin, Profile, RunBuilder,
    ThreadCosts,
};
use tallyprof_symbolize::add_module;
use tallyprof_symbols::demangle;

use crate::naming::{base_name, is_mangled};

const UNKNOWN: &str = "???";
/// Cachegrind names none.
const NO_MODULE: &str = "[valgrind]";

/// A function as the file names it. A part that it does not give is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct FunctionName {
    pub object: Rc<str>,
    pub file: Rc<str>,
    pub name: Rc<str>,
}

#[derive(Default)]
pub(super) struct Costs {
    pub run: RunBuilder,
    threads: ThreadCosts,
    metrics: Vec<Metric>,
    /// Of each metric.
    pub sums: Vec<u64>,
    calls: u64,
    program: String,
    functions: FxHashMap<FunctionName, FunctionId>,
}

fn is_known(name: &str) -> bool {
    !name.is_empty() && name != UNKNOWN
}

fn metric_of(event: &str, position: usize) -> Metric {
    if event == "Ir" {
        return INSTRUCTIONS.clone();
    }
    // The prefix keeps them apart from metrics that are measured in another way.
    let name = format!(
        "callgrind_{}",
        event.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_")
    );
    // System calls are timed, and all else is simulated.
    let method = if event.ends_with("Time") { Method::Measured } else { Method::Exact };
    Metric {
        order: 100 + position as u8,
        more_is_worse: true,
        ..Metric::new(&name, BaseUnit::Count, Detail::Lines, method)
    }
}

impl Costs {
    pub fn set_command(&mut self, command: &str) {
        self.run.fact(Fact::Command, command);
        base_name(command.split(' ').next().unwrap_or_default()).clone_into(&mut self.program);
    }

    /// Whether the events differ from each other, and are those of any earlier part of the file.
    pub fn set_events(&mut self, events: &[&str]) -> bool {
        let metrics: Vec<_> =
            events.iter().enumerate().map(|(position, it)| metric_of(it, position)).collect();
        let names = |metrics: &[Metric]| metrics.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
        let new = names(&metrics);
        if self.metrics.is_empty() {
            (self.sums, self.metrics) = (vec![0; metrics.len()], metrics);
        }
        new == names(&self.metrics) && (0..new.len()).all(|at| !new[..at].contains(&new[at]))
    }

    pub fn function(&mut self, named: &FunctionName) -> FunctionId {
        if let Some(&function) = self.functions.get(named) {
            return function;
        }
        let has_object = is_known(&named.object);
        let module =
            add_module(Path::new(if has_object { &*named.object } else { NO_MODULE }), "", &mut self.run);
        if named.object.is_empty() || base_name(&named.object) == self.program {
            self.run.module_is_command(module);
        }
        // `'2` marks the depth of a recursion.
        let recursive = named.name.rsplit_once('\'').filter(|(_, depth)| depth.parse::<u32>().is_ok());
        let name = recursive.map_or(&*named.name, |(name, _)| name);
        let name = if is_mangled(name) { demangle(name) } else { name.to_owned() };
        let bare = Definition::physical(module, &name);
        // Cachegrind repeats a function under each file that it has lines from, and does not say which is its own.
        let has_file = has_object && is_known(&named.file);
        let function = self.run.function(&if has_file {
            bare.in_file(&named.file, base_name(&named.file))
        } else {
            bare
        });
        self.functions.insert(named.clone(), function);
        function
    }

    /// `None` if a sum overflows.
    pub fn add(&mut self, function: FunctionId, file: &str, line: u64, amounts: &[u64]) -> Option<()> {
        let file = is_known(file).then(|| self.run.file(file));
        let frame = Frame::new(function, file, line.try_into().unwrap_or(0));
        for ((metric, sum), &amount) in self.metrics.iter().zip(&mut self.sums).zip(amounts) {
            *sum = sum.checked_add(amount)?;
            if amount > 0 {
                self.run.count_line(&mut self.threads, metric, frame, amount);
            }
        }
        Some(())
    }

    pub fn add_calls(&mut self, pair: (FunctionId, FunctionId), calls: u64) -> Option<()> {
        self.calls = self.calls.checked_add(calls)?;
        self.run.count_pair(&mut self.threads, &CALLS, pair, calls);
        Some(())
    }

    pub fn finish(self) -> Profile {
        let Costs { mut run, threads, metrics, sums, calls, .. } = self;
        for (metric, sum) in metrics.iter().zip(sums) {
            run.declare(metric);
            run.measured(metric);
            if metric.name == INSTRUCTIONS.name {
                run.run_metric(&EXECUTED_INSTRUCTIONS, sum);
            }
        }
        if calls > 0 {
            run.measured(&CALLS);
        }
        run.end_all_threads(threads);
        run.finish(Origin::Imported)
    }
}
