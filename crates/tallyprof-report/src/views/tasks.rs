//! One row per process name and thread name.

use tallyprof_profile::metrics::WALL;
use tallyprof_profile::{BaseUnit, Detail, Spread, Task};

use super::notes;
use crate::fields::Fields;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::table::{Cell, Content, Page};
use crate::units::Unit;

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&rows(query))).into(),
    page,
};

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    match (rows(query).iter().any(|(task, _)| task.is_named()), query.is_narrowed()) {
        (true, _) => add_section(page, query, DEFAULT_ROWS),
        (false, true) => page.say("No process or thread matches --filter."),
        (false, false) => {
            page.say("The profile does not name its processes and threads; `tallyprof record` does.")
        }
    }
}

/// With its number of threads.
type Row<'a> = (&'a Task, Option<Spread>);

fn fields<'q, 'a: 'q>(query: &Query<'a, '_>) -> Fields<'q, 'a, Row<'a>> {
    let (mut fields, chosen, whole) = (Fields::<Row<'a>>::new(), query.metric, query.metric.sum());
    let name = |name: &'a str| Cell::known(Some(name).filter(|name| !name.is_empty()));
    let share = move |it: &Row<'a>| Cell::share(chosen.of_task(it.0).map(|it| it.sum()), whole);
    fields.show(0, "share", Content::Number, share).spare(1);
    fields.add("process", Content::Text, move |it| name(&it.0.process)).short("name").shown(5, "process");
    fields.add("thread", Content::Text, move |it| name(&it.0.thread)).shown(6, "thread");
    fields.spread("threads", Unit::Count, |it| it.1).shown(4, "threads").spare(2);
    for &metric in query.metrics.iter().filter(|metric| metric.adds_up()) {
        let field = fields.spread(&metric.name, metric.unit.into(), move |it| metric.of_task(it.0));
        match metric.name == chosen.name {
            true => field.short("self").shown(1, &metric.label),
            false if metric.is_on_request && metric.unit != BaseUnit::Nanoseconds => field,
            false => field.shown(2 + u8::from(metric.detail == Detail::Pairs), &metric.label).spare(0),
        };
    }
    let (cpu, wall_ns) = (query.figures.cpu(), wall_ns(query));
    let cores = move |it: &Row<'a>| {
        Some(cpu.of_task(it.0).filter(|it| it.count() == cpu.runs())?.sum() as f64 / wall_ns?)
    };
    fields
        .add("cores", Content::Number, move |it| Cell::real(cores(it), Unit::Count))
        .shown(3, "cores")
        .drawn(move |it| cores(it).map_or(Cell::Unmeasured, |cores| Cell::text(format!("{cores:.2}"))))
        .spare(1);
    fields
}

/// Of the runs whose CPU time was sampled, if those are all.
fn wall_ns(query: &Query<'_, '_>) -> Option<f64> {
    let figures = query.figures;
    let wall = figures.run_metrics().find(|it| it.metric.name == WALL.name)?.summary;
    let are_all = wall.count() == figures.runs() && figures.cpu().runs() == figures.runs();
    (are_all && wall.sum() > 0 && figures.only_phase().is_none()).then(|| wall.sum() as f64)
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Row<'a>> {
    let is_wanted = |(task, threads): &Row<'_>| {
        let has_any = threads.is_some()
            || query.metrics.iter().any(|it| it.of_task(task).is_some_and(|it| it.sum() > 0));
        has_any && (query.wants(&task.process) || query.wants(&task.thread))
    };
    let keys = query.sort.into_iter().chain(["self", "process", "thread"]);
    fields(query).sorted(query.figures.tasks().filter(is_wanted).collect(), keys)
}

/// Whether there are any to tell apart.
pub(crate) fn are_several(query: &Query<'_, '_>) -> bool {
    query.figures.tasks().filter(|(task, _)| !task.thread.is_empty()).nth(1).is_some()
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
    let table = query.top_table(&rows(query), default_rows, |shown| {
        if shown.iter().any(|(task, _)| task.thread.contains('#')) {
            page.note("# stands for any number in a thread's name.");
        }
        if shown.iter().any(|(task, _)| !task.is_named()) {
            page.note("The row without names has what no single thread is known for, such as [unsampled].");
        }
        if shown.iter().any(|(task, _)| task.is_named() && task.thread.is_empty()) {
            page.note("A row without a thread has what belongs to its process as a whole.");
        }
        fields(query).layout(.., query.sort).table(shown, query.figures.runs())
    });
    if !table.rows.is_empty() {
        page.section(notes::per_run("Processes and threads", query), table);
        let cores = wall_ns(query).map(|wall_ns| query.figures.cpu().sum() as f64 / wall_ns);
        cores.into_iter().for_each(|cores| page.say(format!("On average, {cores:.2} cores were busy.")));
    }
}
