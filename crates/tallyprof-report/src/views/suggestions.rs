//! Commands to type next.

use std::path::{Path, PathBuf};

use tallyprof_profile::{Function, Kind};

use crate::options::View;
use crate::query::Query;
use crate::selection::restrictions;
use crate::table::Suggestion;
use crate::visible::is_hidden;

const MOST_FILES: usize = 3;
const LINES_TO_TRY: usize = 50;
const LONGEST_NAME: usize = 32;

/// `None` for a word that could not be shown as it has to be typed.
pub(super) fn quoted(word: &str) -> Option<String> {
    let is_typable = !word.contains(is_hidden) && !word.starts_with('-');
    shlex::try_quote(word).ok().filter(|_| is_typable).map(Into::into)
}

fn quoted_path(path: &Path) -> Option<String> {
    let text = path.to_str()?;
    if text.starts_with('-') { quoted(&format!("./{text}")) } else { quoted(text) }
}

/// `tallyprof report` with the files of this report.
pub(super) fn report(query: &Query<'_, '_>) -> String {
    let inputs = &query.options.inputs;
    let files = inputs.iter().map(|path| quoted_path(path)).collect::<Option<Vec<_>>>();
    let files = files.filter(|_| inputs.len() <= MOST_FILES).unwrap_or_else(|| vec!["FILE...".to_owned()]);
    let option = |(name, value): &(&str, PathBuf)| {
        format!("{name} {}", quoted_path(value).as_deref().unwrap_or("..."))
    };
    let words = files.into_iter().chain(query.options.input_options.iter().map(option));
    words.fold("tallyprof report".to_owned(), |command, word| format!("{command} {word}"))
}

pub(super) fn view(query: &Query<'_, '_>, view: View, purpose: &'static str) -> Suggestion {
    let inlines = if query.options.inlines { " --inlines" } else { "" };
    let metric = query.options.metric.as_ref().map(|_| ("metric", query.metric.label.clone()));
    let chosen = metric.into_iter().chain(restrictions(query.figures, query.options));
    let chosen: String = chosen.map(|(noun, name)| option(noun, &name)).collect();
    Suggestion { command: format!("{} --view {}{inlines}{chosen}", report(query), view.name()), purpose }
}

pub(super) fn option(option: &str, name: &str) -> String {
    format!(" --{option} {}", quoted(name).as_deref().unwrap_or("NAME"))
}

/// How to see the source around the first of `lines`, each a function and a file. A system library's is seldom at hand.
pub(super) fn source<'a>(
    query: &Query<'_, '_>,
    lines: impl Iterator<Item = (Function<'a>, &'a str)> + Clone,
) -> Option<Suggestion> {
    let mut lines = lines.filter(|(function, _)| function.kind() != Kind::Placeholder);
    let at_hand = lines.clone().take(LINES_TO_TRY).find(|(_, file)| Path::new(file).is_file());
    let (function, _) = at_hand.or(lines.next())?;
    let name = function.name();
    let stem = name.split(['(', '<']).next().unwrap_or(name);
    let last = |path: &'_ str| path.rsplit([':', ' ']).next().map(str::to_owned);
    let parts = [Some(name.to_owned()), Some(stem.to_owned()), last(stem), last(name)].into_iter().flatten();
    let mut short = parts.filter(|part| (1..=LONGEST_NAME).contains(&part.len()));
    let part = short.find(|part| query.choose(part).is_ok_and(|chosen| chosen == name));
    let mut suggestion = view(query, View::Lines, "its source");
    suggestion.command += &option("function", part.as_deref().unwrap_or("NAME"));
    Some(suggestion)
}
