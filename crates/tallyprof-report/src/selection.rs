//! Finds the metric, the phase, the process and the thread that the user means.

use std::collections::BTreeSet;

use tallyprof_profile::{Figures, MetricFigures, Task};

use crate::error::Error;
use crate::options::Options;

const NAMED_AT_MOST: usize = 10;
/// The kernel keeps no more of a thread's name.
const NAME_BYTES: usize = 15;

/// The metric that `--metric` names, or else the profile's main one.
///
/// # Errors
/// If the profile did not measure it. CPU time is always accepted, since reports say why it is missing.
pub fn chosen_metric<'a>(figures: &'a Figures, name: Option<&str>) -> Result<MetricFigures<'a>, Error> {
    let Some(name) = name else { return Ok(figures.main_metric()) };
    let mut measured = figures.metrics();
    measured.retain(MetricFigures::is_measured);
    let all = || measured.iter().copied().chain([figures.cpu()]);
    let found =
        all().find(|metric| metric.name == name).or_else(|| all().find(|metric| metric.is_called(name)));
    let labels = || measured.iter().map(|metric| metric.label.clone()).collect();
    found.ok_or_else(|| Error::NotMeasured { name: name.to_owned(), metrics: labels() })
}

/// Keeps what [`Options::process`], [`Options::thread`], [`Options::own`] and [`Options::phase`] ask for.
///
/// # Errors
/// If a name does not stand for exactly one of the profile's, or the profile cannot be divided so.
pub fn select(mut figures: Figures, options: &Options) -> Result<Figures, Error> {
    if options.process.is_some() || options.thread.is_some() {
        let mut tasks: Vec<_> =
            figures.tasks().map(|(task, _)| task.clone()).filter(Task::is_named).collect();
        keep_named(&mut tasks, "process", options.process.as_deref(), |task| &task.process)?;
        keep_named(&mut tasks, "thread", options.thread.as_deref(), |task| &task.thread)?;
        figures = figures.in_tasks(|task| tasks.binary_search(task).is_ok())?;
    }
    if options.own {
        figures = figures.in_own_code();
    }
    let Some(name) = options.phase.as_deref() else { return Ok(figures) };
    let phase = phase(&figures, name)?;
    Ok(figures.in_phase(&phase))
}

fn first_few<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    names.into_iter().take(NAMED_AT_MOST).map(str::to_owned).collect()
}

/// By the whole name, by what the kernel and the profile keep of it, or by a part that no other has.
fn keep_named(
    tasks: &mut Vec<Task>,
    noun: &'static str,
    name: Option<&str>,
    of: fn(&Task) -> &str,
) -> Result<(), Error> {
    let Some(name) = name else { return Ok(()) };
    let (all, part) = (BTreeSet::from_iter(tasks.iter().map(of)), name.to_lowercase());
    let cut = &name[..name.floor_char_boundary(NAME_BYTES)];
    let whole = [name, cut, &Task::new("", cut).thread].into_iter().find_map(|name| all.get(name).copied());
    let has_part = |it: &&str| it.to_lowercase().contains(&part);
    let found = whole.map_or_else(|| all.iter().copied().filter(has_part).collect(), |it| vec![it]);
    let only = match found[..] {
        [] => return Err(Error::NoSuchTask { noun, name: name.to_owned(), names: first_few(all) }),
        [only] => only.to_owned(),
        _ => return Err(Error::AmbiguousTask { noun, name: name.to_owned(), names: first_few(found) }),
    };
    tasks.retain(|task| of(task) == only);
    Ok(())
}

/// `name` is the phase's row, such as `compact/move`, or an end of it that no other row has, such as `move`.
fn phase(figures: &Figures, name: &str) -> Result<String, Error> {
    let all = figures.phase_names();
    let ends_so = |row: &&str| row.strip_suffix(name).is_some_and(|start| start.ends_with('/'));
    let found =
        all.get(name).map_or_else(|| all.iter().copied().filter(ends_so).collect(), |&exact| vec![exact]);
    let is_sampled = figures.metrics().iter().any(|metric| metric.has_lines() && metric.runs() > 0);
    match found[..] {
        [] => Err(Error::NoSuchPhase { name: name.to_owned(), phases: first_few(all) }),
        [_] if !is_sampled => Err(Error::PhaseNotSampled),
        [only] => Ok(only.to_owned()),
        _ => Err(Error::AmbiguousPhase { name: name.to_owned(), phases: first_few(found) }),
    }
}

/// What the figures are restricted to: each option's noun, and the name that it stands for.
pub(crate) fn restrictions(figures: &Figures, options: &Options) -> Vec<(&'static str, String)> {
    let task = figures.tasks().next().map(|(task, _)| task);
    let found = |given: &Option<String>, of: fn(&Task) -> &String| {
        given.as_ref().map(|it| task.map_or(it, of).clone())
    };
    let all = [
        ("process", found(&options.process, |task| &task.process)),
        ("thread", found(&options.thread, |task| &task.thread)),
        ("phase", figures.only_phase().map(str::to_owned)),
    ];
    all.into_iter().filter_map(|(noun, name)| Some((noun, name?))).collect()
}

/// The same for a sentence, such as ` in the thread io`. Empty for a whole profile.
pub(crate) fn within(figures: &Figures, options: &Options) -> String {
    restrictions(figures, options).iter().rev().map(|(noun, name)| format!(" in the {noun} {name}")).collect()
}

/// Says so if `--thread` has a number, and stands for more threads than that one.
pub(crate) fn warning(figures: &Figures, options: &Options) -> Option<String> {
    let (given, (task, _)) = (options.thread.as_ref()?, figures.tasks().next()?);
    let name = &task.thread;
    (name.contains('#') && given.contains(|it: char| it.is_ascii_digit())).then(|| {
        format!("threads that differ only in a number share a name, so {given} stands for all of {name}")
    })
}
