//! The tables whose rows are summaries.
//!
//! A profile has no row for a function that it never saw, yet its runs may count as zeros for it. So
//! a row names its scope, and `scopes` says how many zeros each profile has for whatever it does not list.

use std::io;

use tallyprof_profile::{CounterKind, Function, Kind, Measure, Object, Work};
use tallyprof_stats::Summary;

use super::rows::{Emit, Layout, Source, count, function, id_of, summary};
use super::table::{Row, Value};

const TIME: &str = "time";
const ACCESSES: &str = "accesses";
/// The scope of calls that no module's being counted vouches for.
const OTHER_CALLS: &str = "calls";

pub const SCOPES: Layout = Layout { name: "scopes", model: || scope(None, None), rows: scopes };
pub const FUNCTIONS: Layout =
    Layout { name: "functions", model: || scoped(function(None), None, None, None), rows: functions };
pub const OBJECTS: Layout =
    Layout { name: "objects", model: || scoped(object(None), None, None, None), rows: objects };
pub const METRICS: Layout = Layout { name: "metrics", model: || metric(None, None, None), rows: metrics };
pub const PHASES: Layout = Layout { name: "phases", model: || phase(None, None, None), rows: phases };

fn calls_in(module: &str) -> String {
    format!("calls in {module}")
}

fn scope(name: Option<&str>, runs: Option<u64>) -> Row<'_> {
    vec![("scope", Value::Text(name)), ("n", count(runs))]
}

fn scopes(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    let whole = [(TIME, figures.timed_runs()), (ACCESSES, figures.memory_runs()), (OTHER_CALLS, 0)];
    let work = Work::ALL.map(|work| (work.name(), figures.work_runs(work)));
    whole.into_iter().chain(work).try_for_each(|(name, runs)| emit(scope(Some(name), Some(runs))))?;
    let mut modules = figures.modules().map(|(module, _)| module);
    modules.try_for_each(|module| emit(scope(Some(&calls_in(module)), Some(figures.counted_runs(module)))))
}

fn scoped<'a>(
    mut row: Row<'a>,
    metric: Option<&'a str>,
    scope: Option<&'a str>,
    over: Option<Summary>,
) -> Row<'a> {
    row.extend([("metric", Value::Text(metric)), ("scope", Value::Text(scope))]);
    row.extend(summary(over));
    row
}

fn functions(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    let counting_module =
        |it: &Function<'_>| it.module().filter(|_| it.kind() == Kind::Physical).map(str::to_owned);
    let listed = figures.functions().map(|it| (it, true));
    for (it, is_listed) in listed.chain(figures.idle_functions().map(|it| (it, false))) {
        let (over, module, names) = (it.over_runs(), counting_module(&it), function(Some(it)));
        let calls_scope = module.as_deref().map_or(OTHER_CALLS.to_owned(), calls_in);
        // An exception to its scope needs a row, even one that says that no run counted it.
        let usual_runs = module.map_or(0, |module| figures.counted_runs(&module));
        let runs = over.calls.map_or(0, |calls| calls.count());
        if runs != usual_runs || (is_listed && runs > 0) {
            emit(scoped(names.clone(), Some("calls"), Some(&calls_scope), over.calls))?;
        }
        let times = [("self_ns", over.self_ns), ("own_ns", over.own_ns), ("total_ns", over.total_ns)];
        let work = Work::ALL.map(|work| (work.name(), work.name(), it.work(work)));
        for (metric, scope, over) in times.map(|(metric, over)| (metric, TIME, over)).into_iter().chain(work)
        {
            if over.is_some_and(|over| over.sum() > 0) {
                emit(scoped(names.clone(), Some(metric), Some(scope), over))?;
            }
        }
    }
    Ok(())
}

fn object<'a>(object: Option<&Object<'a>>) -> Row<'a> {
    let name = object.map(|object| object.name);
    let known = |text: Option<&'a String>| Value::Text(text.map(String::as_str).filter(|it| !it.is_empty()));
    let id = name.map(|it| {
        id_of(&[it.kind.name(), &it.name, &it.module, &it.file, &it.line.to_string()].map(str::as_bytes))
    });
    vec![
        ("object_id", Value::Integer(id)),
        ("object", known(name.map(|it| &it.name))),
        ("module", known(name.map(|it| &it.module))),
        ("file", known(name.map(|it| &it.file))),
        ("line", count(name.map(|it| it.line.into()).filter(|&line| line > 0))),
        ("kind", Value::Text(name.map(|it| it.kind.name()))),
    ]
}

fn objects(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    for it in source.figures.objects() {
        for (metric, over) in [("reads", it.reads), ("writes", it.writes)] {
            emit(scoped(object(Some(&it)), Some(metric), Some(ACCESSES), over))?;
        }
    }
    Ok(())
}

fn metric<'a>(kind: Option<&'a str>, name: Option<&'a str>, over: Option<Summary>) -> Row<'a> {
    [vec![("kind", Value::Text(kind)), ("metric", Value::Text(name))], summary(over)].concat()
}

fn metrics(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    figures.metrics().try_for_each(|it| emit(metric(Some("run"), Some(it.name), Some(it.summary))))?;
    for (name, kind, stats) in figures.counters() {
        let over_runs = |measure| figures.per_run(name, measure).map(|it| it.summary);
        let over = match kind {
            CounterKind::Counter => over_runs(Measure::Total),
            CounterKind::Peak => over_runs(Measure::Peak),
            CounterKind::Tag => over_runs(Measure::Tagged),
            CounterKind::Observation => Some(stats.values),
        };
        emit(metric(Some(kind.name()), Some(name), over))?;
    }
    Ok(())
}

fn phase<'a>(name: Option<&'a str>, metric: Option<&'a str>, over: Option<Summary>) -> Row<'a> {
    [vec![("phase", Value::Text(name)), ("metric", Value::Text(metric))], summary(over)].concat()
}

fn phases(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    for (name, it) in source.figures.phases() {
        let all = [
            ("span_ns", it.span_ns),
            ("covered_ns", it.covered_ns),
            ("busy_ns", it.busy_ns),
            ("workers", it.workers),
        ];
        let mut measured = all.into_iter().filter(|(_, over)| over.count() > 0);
        measured.try_for_each(|(metric, over)| emit(phase(Some(name), Some(metric), Some(over))))?;
    }
    Ok(())
}
