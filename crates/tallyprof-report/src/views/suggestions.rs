//! Commands to type next. There is none where it could not be printed as it has to be typed.

use std::path::Path;

use tallyprof_profile::{Function, Kind};

use crate::options::View;
use crate::query::Query;
use crate::selection::restrictions;
use crate::source::Source;
use crate::table::Suggestion;
use crate::visible::is_hidden;

const MOST_FILES: usize = 8;
const LINES_TO_TRY: usize = 50;
const LONGEST_NAME: usize = 200;

fn quoted(word: &str) -> Option<String> {
    let is_typable = !word.contains(is_hidden) && !word.starts_with('-');
    shlex::try_quote(word).ok().filter(|_| is_typable).map(Into::into)
}

fn quoted_path(path: &Path) -> Option<String> {
    let text = path.to_str()?;
    if text.starts_with('-') { quoted(&format!("./{text}")) } else { quoted(text) }
}

impl Suggestion {
    pub(crate) fn with(mut self, option: &str, value: &str) -> Option<Suggestion> {
        self.command += &format!(" --{option} {}", quoted(value)?);
        Some(self)
    }

    fn with_flag(mut self, flag: &str, is_given: bool) -> Suggestion {
        self.command.extend(is_given.then(|| format!(" --{flag}")));
        self
    }

    /// By the shortest usual part of its name that no other function has.
    fn with_function(self, query: &Query<'_, '_>, function: Function<'_>) -> Option<Suggestion> {
        let name = function.name();
        let stem = name.split(['(', '<']).next().unwrap_or(name).trim_end_matches(':');
        let before_parameters = name.rsplit_once('(').map_or(name, |(start, _)| start);
        let parts = [stem, stem.rsplit(' ').next().unwrap_or(stem), before_parameters, name].into_iter();
        let last =
            name.rsplit("::").next().filter(|last| name.starts_with('<') && !last.contains(['<', '>', '{']));
        let mut parts =
            Vec::from_iter(parts.chain(last).filter(|part| (1..=LONGEST_NAME).contains(&part.len())));
        parts.sort_by_key(|part| part.len());
        let is_only_its = |part: &&str| query.matching(part).iter().all(|other| other.name() == name);
        self.with("function", parts.into_iter().find(is_only_its)?)
    }
}

/// `tallyprof report` with the files of this report. Standard input and pipes cannot be read again.
pub(super) fn report(query: &Query<'_, '_>, purpose: &'static str) -> Option<Suggestion> {
    let inputs = &query.options.inputs;
    let is_lasting = |path: &Path| path != "-" && !path.starts_with("/dev") && !path.starts_with("/proc");
    (inputs.len() <= MOST_FILES && inputs.iter().all(|path| is_lasting(path))).then_some(())?;
    let options = query
        .options
        .input_options
        .iter()
        .map(|(name, value)| Some(format!("{name} {}", quoted_path(value)?)));
    let mut words = inputs.iter().map(|path| quoted_path(path)).chain(options);
    let command = words
        .try_fold("tallyprof report".to_owned(), |command, word| Some(format!("{command} {}", word?)))?;
    Some(Suggestion { command, purpose })
}

pub(super) fn view(query: &Query<'_, '_>, view: View, purpose: &'static str) -> Option<Suggestion> {
    view_with(query, view, query.figures.has_only_own_code(), purpose)
}

fn view_with(query: &Query<'_, '_>, view: View, is_own: bool, purpose: &'static str) -> Option<Suggestion> {
    let start = report(query, purpose)?.with("view", view.name())?;
    if !view.has_costs() {
        return Some(start);
    }
    let start = start.with_flag("own", is_own).with_flag("inlines", query.options.inlines && !is_own);
    let metric = query.options.metric.as_ref().map(|_| ("metric", query.metric.label.clone()));
    metric
        .into_iter()
        .chain(restrictions(query.figures, query.options))
        .try_fold(start, |it, (noun, name)| it.with(noun, &name))
}

/// A view of one function. With `is_own`, or if only that gives it a row, it is one of own code.
pub(super) fn about(
    query: &Query<'_, '_>,
    (view, purpose): (View, &'static str),
    function: Function<'_>,
    is_own: bool,
) -> Option<Suggestion> {
    (function.kind() != Kind::Placeholder).then_some(())?;
    let is_own =
        query.figures.has_only_own_code() || (view != View::Asm && (is_own || !query.has_row(function)));
    view_with(query, view, is_own, purpose)?.with_function(query, function)
}

/// How to see the source around the first of `lines` that has it at hand. Each is a function and a file.
pub(super) fn source<'a>(
    query: &Query<'_, '_>,
    lines: impl Iterator<Item = (Function<'a>, &'a str)>,
    is_own: bool,
) -> Option<Suggestion> {
    let mut at_hand =
        lines.take(LINES_TO_TRY).filter(|(_, file)| Source::find(file, &query.options.source_dirs).is_file());
    let start =
        at_hand.find_map(|(function, _)| about(query, (View::Lines, "its source"), function, is_own))?;
    query.options.source_dirs.iter().try_fold(start, |it, folder| it.with("source-dir", folder.to_str()?))
}
