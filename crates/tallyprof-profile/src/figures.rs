//! A profile, ready to be read: zeros are added, and what was not measured is `None`.

mod marks;

use std::fmt;

use tallyprof_stats::Summary;

pub use self::marks::PerRun;
use crate::account::Statistic;
use crate::facts::Fact;
use crate::names::{FunctionId, Kind, ModuleId};
use crate::population::{Population, Spread};
use crate::profile::Profile;
use crate::totals::Totals;
use crate::warnings;

/// The figures of a profile. Everything is listed in an order that depends only on the contents.
#[derive(Debug)]
pub struct Figures {
    pub(crate) profile: Profile,
    warnings: Vec<String>,
    only_phase: Option<String>,
}

impl Profile {
    /// Readies the profile for reading. A job that still lacks ranks becomes a run, with a warning.
    pub fn into_figures(mut self) -> Figures {
        let mut warnings = Vec::new();
        for (id, job) in std::mem::take(&mut self.open_jobs) {
            warnings.extend(warnings::missing_ranks(id, job.size, &self.accounted_ranks(id, &job)));
            self.add_run(job.totals);
        }
        let mut figures =
            Figures { profile: self.with_builds_joined().canonical(), warnings, only_phase: None };
        let lacks_callers = figures.facts(Fact::NoCallers).next().is_some();
        figures.profile.lacks_callers = lacks_callers;
        figures.warnings.extend(warnings::about(&figures));
        figures
    }
}

/// A function, an inlined function or a placeholder.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) id: FunctionId,
}

/// One function over runs, ranks or threads. A figure that none of them measured is `None`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Spreads<'a> {
    /// Calls, recursive ones included.
    pub calls: Option<Summary>,
    /// CPU time in a physical function and the code inlined into it. 0 for an inlined function.
    pub self_ns: Option<Summary>,
    /// CPU time in the function's own source, without what was inlined into it.
    pub own_ns: Option<Summary>,
    /// CPU time with the function anywhere on the stack. `None` if any run was sampled without callers.
    pub total_ns: Option<Summary>,
    /// The thread or rank with the most self time.
    pub slowest: Option<&'a str>,
}

/// A caller and a callee, with totals over all runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Arc<'a> {
    /// The function that the callee returns to.
    pub caller: Function<'a>,
    /// The function called.
    pub callee: Function<'a>,
    /// `None` if the callee was never counted, or if either end is inlined.
    pub calls: Option<u128>,
    /// Time under this arc, with inlined functions folded into their hosts. `None` if never sampled.
    pub total_ns: Option<u128>,
    /// The same, with inlined functions as frames of their own.
    pub direct_ns: Option<u128>,
}

/// A source line in one physical function, with totals over all runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The physical function that holds the code.
    pub host: Function<'a>,
    /// The function whose source this is: the host, or one inlined into it.
    pub function: Function<'a>,
    /// The source file.
    pub file: Option<&'a str>,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// Time of the samples whose innermost line this was.
    pub self_ns: u128,
    /// Time with the line anywhere on the stack: in it, in code inlined at it, or in calls from it.
    pub total_ns: u128,
}

/// A node of the call tree, inlined functions included.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stack<'a> {
    /// The position of its parent in [`Figures::stacks`], always an earlier one.
    pub parent: Option<usize>,
    /// Its innermost function.
    pub function: Function<'a>,
    /// Time of the samples that ended here, over all runs.
    pub self_ns: u128,
}

/// A figure of whole runs, such as `wall_ns`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metric<'a> {
    /// Its ending gives the unit: `_ns`, `_bytes`, or else a count.
    pub name: &'a str,
    /// Over the runs that measured it.
    pub summary: Summary,
    /// Each run's value, earliest first. Empty past 10,000 runs.
    pub values: Vec<u64>,
}

/// One function in each run that measured it, earliest first. Empty past 100 runs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EachRun {
    /// As [`Spreads::calls`].
    pub calls: Vec<u64>,
    /// As [`Spreads::self_ns`].
    pub self_ns: Vec<u64>,
}

impl Figures {
    /// The number of runs.
    pub fn runs(&self) -> u64 {
        self.profile.runs.size.0
    }

    /// The number of runs in which time was sampled.
    pub fn timed_runs(&self) -> u64 {
        self.profile.runs.timed.0
    }

    /// When each run began, in nanoseconds since 1970, or 0 if that is not known. In the order of
    /// [`Metric::values`] and [`EachRun`]. Empty past 10,000 runs.
    pub fn run_starts(&self) -> impl Iterator<Item = u64> {
        self.profile.kept_metrics.iter().map(|run| run.started_unix_ns)
    }

    /// The number of ranks in all runs. A run that is no parallel job has one.
    pub fn ranks(&self) -> u64 {
        self.profile.ranks.size.0
    }

    /// The number of threads in all runs.
    pub fn threads(&self) -> u64 {
        self.profile.threads.size.0
    }

    /// Every reason to doubt the figures, as sentences that name the remedy.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The texts of one kind, each with the number of ranks that gave it.
    pub fn facts(&self, fact: Fact) -> impl Iterator<Item = (&str, u64)> {
        let of_this_kind = self.profile.facts.iter().filter(move |((kind, _), _)| kind == fact.key());
        of_this_kind.map(|((_, text), ranks)| (text.as_str(), ranks.0))
    }

    /// One line of the profiler's account of itself.
    pub fn statistic(&self, statistic: Statistic) -> Option<u128> {
        self.profile.account.get(statistic)
    }

    /// The run metrics, by name.
    pub fn metrics(&self) -> impl Iterator<Item = Metric<'_>> {
        self.profile.metrics.iter().map(|(name, &summary)| {
            let values = self.profile.kept_metrics.iter().filter_map(|run| run.values.get(name).copied());
            Metric { name, summary, values: values.collect() }
        })
    }

    /// Each module's name, with the number of different builds that were seen of it.
    pub fn modules(&self) -> impl Iterator<Item = (&str, usize)> {
        self.profile.names.modules.iter().map(|(name, module)| (name.as_str(), module.builds.len()))
    }

    /// The build IDs, or other marks of its contents, under which a module was seen.
    pub fn builds(&self, module: &str) -> impl Iterator<Item = &str> {
        self.profile.names.modules.get(module).into_iter().flat_map(|it| &it.builds).map(String::as_str)
    }

    /// The modules that were the recorded command's own executable.
    pub fn executables(&self) -> impl Iterator<Item = &str> {
        let modules = self.profile.names.modules.iter();
        modules.filter(|(_, module)| module.is_command).map(|(name, _)| name.as_str())
    }

    /// The number of runs that would have counted a call to a function of `module` that is not listed.
    pub fn counted_runs(&self, module: &str) -> u64 {
        let id = self.profile.names.modules.get_index_of(module).map(|index| ModuleId(index as u32));
        id.and_then(|id| self.profile.runs.counted.get(&id)).map_or(0, |runs| runs.0)
    }

    /// The functions that were called or were on a sampled stack.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        let listed = self.profile.ranks.functions.iter().filter(|(id, _)| self.profile.ranks.needs_row(**id));
        listed.map(|(&id, _)| self.function(id))
    }

    /// The functions that are not in [`Figures::functions`], but were named as counted or not counted.
    pub fn idle_functions(&self) -> impl Iterator<Item = Function<'_>> {
        let idle = self.profile.ranks.functions.iter().filter(|(id, _)| !self.profile.ranks.needs_row(**id));
        idle.map(|(&id, _)| self.function(id))
    }

    /// The arcs between physical functions, and those to and from inlined ones.
    pub fn arcs(&self) -> impl Iterator<Item = Arc<'_>> {
        self.profile.paths.arcs.iter().map(|(key, totals)| {
            let (caller, callee) = (self.function(key.caller), self.function(key.callee));
            let (counted, timed) = self.profile.ranks.measured(key.callee, &self.profile.names);
            // Nothing is known to call a function whose stack was cut: the edge is the cut itself.
            let is_call = match caller.kind() {
                Kind::Physical => true,
                Kind::Inlined => false,
                Kind::Placeholder => totals.calls.get() > 0,
            };
            Arc {
                caller,
                callee,
                calls: (counted > 0 && is_call).then_some(totals.calls.get()),
                total_ns: (timed > 0).then_some(totals.total_ns.get()),
                direct_ns: (timed > 0).then_some(totals.direct_ns.get()),
            }
        })
    }

    /// The lines that were on a sampled stack. Code without line tables has one line per function.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.profile.paths.lines.iter().map(|(key, totals)| Line {
            host: self.function(key.host),
            function: self.function(key.function),
            file: key.file.map(|file| self.profile.names.path(file)),
            line: (key.line > 0).then_some(key.line),
            self_ns: totals.self_ns.get(),
            total_ns: totals.total_ns.get(),
        })
    }

    /// Whether any sample has a caller. None in a gmon.out has.
    pub fn has_stacks(&self) -> bool {
        self.profile.has_stacks()
    }

    /// The call tree, depth first.
    pub fn stacks(&self) -> impl Iterator<Item = Stack<'_>> {
        self.profile.paths.stacks.iter().map(|(key, ns)| Stack {
            parent: key.parent.map(|parent| parent as usize),
            function: self.function(key.function),
            self_ns: ns.get(),
        })
    }

    fn function(&self, id: FunctionId) -> Function<'_> {
        Function { profile: &self.profile, id }
    }
}

impl<'a> Function<'a> {
    /// Tells it from the profile's other functions, and orders them by module, file and name.
    pub fn id(&self) -> FunctionId {
        self.id
    }

    /// The demangled name.
    pub fn name(&self) -> &'a str {
        &self.profile.names.key(self.id).name
    }

    /// Physical, inlined or a placeholder.
    pub fn kind(&self) -> Kind {
        self.profile.names.key(self.id).kind
    }

    /// The file name of its executable or library. A placeholder has none.
    pub fn module(&self) -> Option<&'a str> {
        Some(self.profile.names.module_name(self.profile.names.key(self.id).module?))
    }

    /// The path of its source file: the first by name, if it was built in several folders.
    pub fn file(&self) -> Option<&'a str> {
        let names = &self.profile.names;
        names.functions[self.id.0 as usize].paths.first().map(|&file| names.path(file))
    }

    /// The end of that path, which identifies the function wherever it was built. Empty without a path.
    pub fn file_key(&self) -> &'a str {
        &self.profile.names.key(self.id).file
    }

    /// Its [`Function::file_key`] in a build without debug information, as far as that is known.
    pub fn symbol_key(&self) -> &'a str {
        self.profile.names.functions[self.id.0 as usize]
            .symbol_keys
            .first()
            .map_or(self.file_key(), String::as_str)
    }

    /// For code that is named by its address, the one build in which that name holds.
    pub fn only_build(&self) -> Option<&'a str> {
        Some(self.profile.names.key(self.id).build.as_str()).filter(|build| !build.is_empty())
    }

    /// The values that [`Function::over_runs`] summarises.
    pub fn each_run(&self) -> EachRun {
        let Profile { kept_runs, names, .. } = self.profile;
        let amounts =
            |run: &Totals| run.functions.get(&self.id).map(|listed| listed.amounts).unwrap_or_default();
        let is_counted = |run: &&Totals| match run.functions.get(&self.id) {
            Some(listed) => listed.counted,
            None => run.counted_by_default(self.id, names).unwrap_or(false),
        };
        EachRun {
            calls: kept_runs.iter().filter(is_counted).map(|run| amounts(run).calls).collect(),
            self_ns: kept_runs.iter().filter(|run| run.timed).map(|run| amounts(run).self_ns).collect(),
        }
    }

    /// Over the runs that measured it, those that never saw it counting as 0.
    pub fn over_runs(&self) -> Spreads<'a> {
        self.over(&self.profile.runs)
    }

    /// The same, over ranks.
    pub fn over_ranks(&self) -> Spreads<'a> {
        self.over(&self.profile.ranks)
    }

    /// Over the threads, of all runs, that called it or had it on a sampled stack.
    pub fn over_threads(&self) -> Spreads<'a> {
        self.over(&self.profile.threads)
    }

    fn over(&self, population: &'a Population) -> Spreads<'a> {
        let (counted, timed) = population.measured(self.id, &self.profile.names);
        let spread = population.functions.get(&self.id);
        let padded = |members: u64, figure: fn(&Spread) -> Summary| {
            (members > 0).then(|| spread.map(figure).unwrap_or_default().padded_to(members))
        };
        Spreads {
            calls: padded(counted, |spread| spread.calls),
            self_ns: padded(timed, |spread| spread.self_ns),
            own_ns: padded(timed, |spread| spread.own_ns),
            total_ns: padded(timed, |spread| spread.total_ns).filter(|_| !self.profile.lacks_callers),
            slowest: spread.map(|spread| spread.slowest.name.as_str()).filter(|name| !name.is_empty()),
        }
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.profile.names.key(self.id).fmt(formatter)
    }
}
