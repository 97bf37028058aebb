//! Diffs of profiles that are built here, so that every change is known.

mod counts;
mod formats;
mod gate;
mod matching;
mod times;

use serde_json::Value;
use tallyprof_profile::metrics::{CALLS, CPU, MAX_RSS, SYSTEM, USER, WALL};
use tallyprof_profile::{
    BaseUnit, Definition, Figures, Metric, Origin, Profile, RunBuilder, Statistic, ThreadCosts,
};
use tallyprof_report::{Diff, DiffOptions, Format, Screen};

const MS: u64 = 1_000_000;

/// One run of a program, sampled every millisecond.
struct Run {
    builder: RunBuilder,
    thread: ThreadCosts,
    module: &'static str,
    build: &'static str,
}

impl Run {
    fn executable(&mut self, module: &'static str, build: &'static str) -> &mut Run {
        let id = self.builder.module(module, build);
        self.builder.module_is_command(id);
        self.library(module, build)
    }

    /// The functions that follow are in this module.
    fn library(&mut self, module: &'static str, build: &'static str) -> &mut Run {
        (self.module, self.build) = (module, build);
        self
    }

    /// `name` is `function` or `function in file`. One with `+0x` has no symbol.
    fn function(&mut self, name: &str) -> tallyprof_profile::FunctionId {
        let module = self.builder.module(self.module, self.build);
        let definition = match name.split_once(" in ") {
            Some((name, file)) => Definition::physical(module, name).in_file(file, file),
            None if name.contains("+0x") => Definition::physical(module, name).only_in_build(self.build),
            None => Definition::physical(module, name),
        };
        self.builder.function(&definition)
    }

    fn time(&mut self, name: &str, ms: u64) -> &mut Run {
        let function = self.function(name);
        self.builder.measured(&CPU);
        self.builder.sample(&mut self.thread, &CPU, &[function.into()], ms * MS);
        self.builder.account(Statistic::Samples, ms);
        self.builder.account(Statistic::SampledNs, ms * MS);
        self
    }

    fn calls(&mut self, name: &str, calls: u64) -> &mut Run {
        let (module, function) = (self.builder.module(self.module, self.build), self.function(name));
        self.builder.measured_in(&CALLS, module, true);
        self.builder.count_pair(&mut self.thread, &CALLS, (function, function), calls);
        self
    }

    fn metric(&mut self, name: &str, value: u64) -> &mut Run {
        self.builder.run_metric(&run_metric(name), value);
        self
    }
}

/// Passes through the file, as a saved profile does. `fill` gets each run with its number.
fn runs(count: usize, fill: impl Fn(&mut Run, usize) -> &mut Run) -> Figures {
    let mut profile = Profile::default();
    for index in (0..count).rev() {
        let mut run =
            Run { builder: RunBuilder::default(), thread: ThreadCosts::default(), module: "prog", build: "" };
        fill(&mut run, index);
        run.builder.end_thread(run.thread, "prog", "prog", 1);
        profile.merge(&run.builder.finish(Origin::Imported)).unwrap();
    }
    Profile::from_bytes(&profile.to_bytes()).unwrap().into_figures()
}

/// As `compare` takes them. `fill` also gets the side: 0 for old, 1 for new.
fn pairs(count: usize, fill: impl Fn(&mut Run, usize, usize) -> &mut Run) -> [Figures; 2] {
    [0, 1].map(|side| {
        runs(count, |run, index| {
            run.builder.started((1 + 2 * index + (side ^ (index % 2))) as u64);
            fill(run, side, index)
        })
    })
}

fn failing_on(metrics: &[&str], threshold: f64) -> DiffOptions {
    let mut options = DiffOptions::default();
    options.threshold = threshold;
    options.fail_on = metrics.iter().map(|&metric| metric.to_owned()).collect();
    options
}

fn written([old, new]: &[Figures; 2], options: &DiffOptions, format: Format, screen: Screen) -> String {
    let mut out = Vec::new();
    Diff::new(old, new, options).unwrap().report(format, None).write(&mut out, screen).unwrap();
    String::from_utf8(out).unwrap()
}

fn json_with(sides: &[Figures; 2], options: &DiffOptions) -> Value {
    serde_json::from_str(&written(sides, options, Format::Json, Screen::default())).unwrap()
}

fn json(sides: &[Figures; 2]) -> Value {
    json_with(sides, &DiffOptions::default())
}

/// The given fields of each row, with spaces between them. `old/sum` is a part of a spread.
fn picked(report: &Value, fields: &str) -> Vec<String> {
    let pick = |row: &Value, field: &str| match row.pointer(&format!("/{field}")).unwrap_or(&Value::Null) {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let join = |row: &Value| fields.split(' ').map(|field| pick(row, field)).collect::<Vec<_>>().join(" ");
    report["rows"].as_array().unwrap().iter().map(join).collect()
}

#[track_caller]
fn assert_warns(report: &Value, part: &str) {
    assert!(report["warnings"].to_string().contains(part), "no {part:?} in {}", report["warnings"]);
}

/// As `stat` declares it.
fn run_metric(name: &str) -> Metric {
    let known = [&WALL, &USER, &SYSTEM, &MAX_RSS].into_iter().find(|metric| metric.name == name);
    let unit =
        if name.ends_with("_ns") || name == "task-clock" { BaseUnit::Nanoseconds } else { BaseUnit::Count };
    known.map_or_else(|| Metric::of_run(name, unit), |metric| Metric::clone(metric))
}
