//! Reports of profiles that are built here, so that every figure is known.

mod formats;
mod functions;
mod graph;
mod lines;
mod members;
mod memory;
mod profiles;
mod runs;
mod summary;
mod tasks;

use serde_json::Value;
use tallyprof_profile::Figures;
use tallyprof_report::{Format, Options, Report, Screen, View};

fn view(view: View) -> Options {
    view_with(view, |_| {})
}

fn view_with(view: View, change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    options.view = view;
    change(&mut options);
    options
}

fn written(figures: &Figures, options: &Options, format: Format, screen: Screen) -> String {
    let mut options = options.clone();
    options.format = format;
    let mut out = Vec::new();
    Report::new(figures, &options).unwrap().write(&mut out, screen).unwrap();
    String::from_utf8(out).unwrap()
}

fn json(figures: &Figures, options: &Options) -> Value {
    serde_json::from_str(&written(figures, options, Format::Json, Screen::default())).unwrap()
}

fn rows(figures: &Figures, options: &Options) -> Vec<Value> {
    json(figures, options)["rows"].as_array().unwrap().clone()
}

/// The given fields of each row, with spaces between them. `calls/sum` is a part of a spread.
fn picked(figures: &Figures, options: &Options, fields: &[&str]) -> Vec<String> {
    let pick = |row: &Value, field: &str| match row.pointer(&format!("/{field}")) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => "absent".to_owned(),
    };
    let join = |row: &Value| fields.iter().map(|field| pick(row, field)).collect::<Vec<_>>().join(" ");
    rows(figures, options).iter().map(join).collect()
}

/// The lines of the text, each with single spaces between its words.
fn text(figures: &Figures, options: &Options) -> Vec<String> {
    let text = written(figures, options, Format::Text, Screen::default());
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn assert_has(lines: &[String], expected: &[&str]) {
    let found = lines.windows(expected.len()).any(|window| window == expected);
    assert!(found, "no {expected:#?} in\n{}", lines.join("\n"));
}

fn mentions(lines: &[String], part: &str) -> bool {
    lines.iter().any(|line| line.contains(part))
}
