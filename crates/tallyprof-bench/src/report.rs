//! Turns a job's measurements into a section of the report.

use crate::jobs::{Job, Measure, Target, TimeLimit};
use crate::memory::Peaks;
use crate::quartiles::Quartiles;
use crate::runner::{Contender, Failure};
use crate::timing::{Timing, Timings};

pub fn time_section(job: &Job, target: &Target, timings: &Timings) -> String {
    let mut rows = vec![vec!["plain".to_owned(), milliseconds(timings.plain_milliseconds)]];
    rows.extend(contender_rows(job, &timings.contenders, |contender, timing| {
        let Quartiles { lower, median, upper } = timing.times_plain;
        let [ratio, quartiles] = match job.measure {
            // A file's date is too coarse to time the plain program.
            Measure::TimeToOutput(_) => Default::default(),
            _ => [format!("{median:.3}×"), format!("{lower:.3} to {upper:.3}")],
        };
        let mut cells = vec![milliseconds(timing.milliseconds), ratio, quartiles, size(timing.file_bytes)];
        if contender.is_tallyprof() {
            cells.extend([describe_target(target), verdict(target, timing).to_owned()]);
        }
        cells
    }));
    let header = ["Command", "Wall time", "Ratio to plain", "Quartiles", "File", "Target", "Met"];
    let method =
        format!("{}. Medians over interleaved rounds: {}.", command(job, job.arguments), timings.rounds);
    section(job, &method, &header, &rows)
}

pub fn memory_section(job: &Job, longer_arguments: &[&str], peaks: &[Result<Peaks, Failure>]) -> String {
    let rows = contender_rows(job, peaks, |_, peaks| {
        let (short, long) = (peaks.short_bytes as f64, peaks.long_bytes as f64);
        vec![size(short), size(long), format!("{:.2}×", long / short)]
    });
    let header = ["Command", &command(job, job.arguments), &command(job, longer_arguments), "Growth"];
    section(job, "`VmHWM` of the tool's process alone, from one run each.", &header, &rows)
}

pub fn section(job: &Job, method: &str, header: &[&str], rows: &[Vec<String>]) -> String {
    format!("## {} (`{}`)\n\n{method}\n\n{}", job.title, job.name, table(header, rows))
}

pub fn contender_rows<T>(
    job: &Job,
    outcomes: &[Result<T, Failure>],
    cells: impl Fn(&Contender, &T) -> Vec<String>,
) -> Vec<Vec<String>> {
    let row = |(contender, outcome): (&Contender, &Result<T, Failure>)| {
        let mut row = vec![contender.label.to_owned()];
        match outcome {
            Ok(figures) => row.extend(cells(contender, figures)),
            Err(Failure::NotInstalled) => row.push("not installed".into()),
            Err(Failure::Broken(_)) => row.push("failed".into()),
        }
        row
    };
    job.contenders.iter().zip(outcomes).map(row).collect()
}

pub fn quartiles_row(
    name: &str,
    unit: &str,
    values: impl IntoIterator<Item = f64>,
    target: &str,
) -> Vec<String> {
    let Quartiles { lower, median, upper } = Quartiles::of(values);
    vec![name.to_owned(), format!("{median:.1} {unit} ({lower:.1} to {upper:.1})"), target.to_owned()]
}

pub fn ratio(Quartiles { lower, median, upper }: &Quartiles, decimals: usize) -> String {
    format!("{median:.decimals$}× ({lower:.decimals$} to {upper:.decimals$})")
}

pub fn yes_or_no(is_met: bool) -> String {
    if is_met { "yes" } else { "no" }.to_owned()
}

fn describe_target(target: &Target) -> String {
    let time = match target.time {
        TimeLimit::TimesPlain(limit) => format!("{limit}×"),
        TimeLimit::Milliseconds(limit) => format!("{limit} ms"),
    };
    target.file_bytes.map_or(time.clone(), |limit| format!("{time}, {}", size(limit as f64)))
}

fn verdict(target: &Target, timing: &Timing) -> &'static str {
    let is_fast_enough = match target.time {
        TimeLimit::TimesPlain(limit) => timing.times_plain.median <= limit,
        TimeLimit::Milliseconds(limit) => timing.milliseconds <= limit,
    };
    let is_small_enough = target.file_bytes.is_none_or(|limit| timing.file_bytes <= limit as f64);
    match (is_fast_enough, is_small_enough) {
        (true, true) => "yes",
        (false, true) => "no: time",
        (true, false) => "no: file",
        (false, false) => "no: time, file",
    }
}

pub fn command(job: &Job, arguments: &[&str]) -> String {
    format!("`{}`", [&[job.program.name()], arguments].concat().join(" "))
}

fn milliseconds(amount: f64) -> String {
    format!("{amount:.1} ms")
}

pub fn size(bytes: f64) -> String {
    match bytes {
        ..1e3 => format!("{bytes:.0} B"),
        1e3..1e6 => format!("{:.1} kB", bytes / 1e3),
        _ => format!("{:.1} MB", bytes / 1e6),
    }
}

/// In Markdown that also lines up in a terminal. Rows shorter than the header end in empty cells.
fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column)).map(String::as_str);
        cells.chain([header[column]]).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let mut text = line(header, &widths) + &line(&rule, &widths);
    text.extend(rows.iter().map(|row| line(row, &widths)));
    text
}

fn line(cells: &[impl AsRef<str>], widths: &[usize]) -> String {
    let cells = cells.iter().map(AsRef::as_ref).chain(std::iter::repeat(""));
    let padded: Vec<String> = cells.zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
    format!("| {} |\n", padded.join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(milliseconds: f64, times_plain: f64, file_bytes: f64) -> Timing {
        Timing { milliseconds, times_plain: Quartiles::of([times_plain]), file_bytes }
    }

    #[test]
    fn the_verdict_names_what_was_missed() {
        let relative = Target { time: TimeLimit::TimesPlain(1.05), file_bytes: Some(100) };
        assert_eq!(verdict(&relative, &timing(900.0, 1.05, 100.0)), "yes");
        assert_eq!(verdict(&relative, &timing(900.0, 1.06, 100.0)), "no: time");
        assert_eq!(verdict(&relative, &timing(900.0, 1.05, 101.0)), "no: file");
        assert_eq!(verdict(&relative, &timing(900.0, 1.06, 101.0)), "no: time, file");

        let absolute = Target { time: TimeLimit::Milliseconds(50.0), file_bytes: None };
        assert_eq!(verdict(&absolute, &timing(49.0, 80.0, 1e9)), "yes");
        assert_eq!(verdict(&absolute, &timing(51.0, 1.0, 0.0)), "no: time");
    }

    #[test]
    fn sizes_use_decimal_units() {
        assert_eq!([999.0, 1500.0, 8e6].map(size), ["999 B", "1.5 kB", "8.0 MB"]);
    }

    #[test]
    fn columns_line_up_and_short_rows_are_filled() {
        let rows = [vec!["plain".into()], vec!["perf".into(), "1.02×".into()]];
        let expected = "| Tool  | Time  |\n| ----- | ----- |\n| plain |       |\n| perf  | 1.02× |\n";
        assert_eq!(table(&["Tool", "Time"], &rows), expected);
    }
}
