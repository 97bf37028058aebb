//! The goal, the forms of the summary, the profile, and mistakes in asking for them.

use crate::harness::Folder;

#[test]
fn a_precision_out_of_reach_stops_at_the_limit() {
    let folder = Folder::new();
    let outcome = folder.stat_script("--precision 0.000001% --max-runs 12 --max-time 1h", "true");
    outcome.says(0, "--precision 0.000001% was not reached: the 95% confidence interval reaches ");
    assert_eq!((folder.runs_started(), outcome.figure("wall_ns", "n")), (12, 12));
}

#[test]
fn a_precision_that_is_reached_holds_for_the_reported_runs() {
    let outcome = Folder::new().stat_script("--precision 90% --max-time 1h", "[ $n != 1 ]");
    assert!(outcome.row("wall_ns")["relative_ci95"].as_f64().unwrap() <= 0.9);
    assert!((10..10_000).contains(&outcome.figure("wall_ns", "n")), "{}", outcome.stderr);
}

#[test]
fn a_separator_that_is_in_a_field_is_quoted() {
    let folder = Folder::new();
    folder.stat("-r 2 -x ';' true").says(0, "status\nwall_ns;2;");
    folder.stat(r"-x '\t' true").says(0, "metric\tvalue_n\tvalue_sum\t");
    folder.stat("-x _ true").says(0, "\n\"wall_ns\"_1_");
}

#[test]
fn the_summary_is_the_runs_view_of_the_profile() {
    let folder = Folder::new();
    for format in ["text", "json", "csv"] {
        let stat = folder.stat(&format!("-r 3 -e cycles -o p --format {format} --summary - true"));
        let report = folder.outcome(&format!("tallyprof report p --view runs --format {format}"));
        assert!(stat.stdout.contains("cycles"));
        assert_eq!((stat.stdout, stat.stderr), (report.stdout, report.stderr));
    }
}

#[test]
fn profiles_merge_as_runs_but_not_with_themselves() {
    let folder = Folder::new();
    folder.stat("-r 2 -o p true");
    folder.stat("-r 3 -o p --label side=new true");
    folder.outcome("tallyprof merge p p.old -o both").says(0, "5 runs");
    folder.outcome("cp p copy; tallyprof merge p copy -o twice").says(1, "counted twice");
    assert!(folder.outcome("tallyprof report both").stdout.contains("side=new (3 runs)"));
}

#[test]
fn nothing_is_written_unless_asked_for() {
    let folder = Folder::new();
    folder.stat("true").says(0, "Metrics of 1 run");
    folder.stat("--summary out --prepare false true").says(125, "--prepare");
    assert_eq!(folder.list(".").len(), 0);
}

#[test]
fn mistakes_are_found_before_any_run() {
    let folder = Folder::new();
    folder.stat("-o old true");
    let mistakes = [
        ("-r 0", "--runs"),
        (
            "-e cycles,cylces",
            "'cylces' for '--event <EVENTS>': there is no such event; the events are cycles,",
        ),
        ("-x ab", "one ASCII character"),
        ("--precision 0.01", "with its sign"),
        ("--max-runs 5", "--precision"),
        ("--precision 1% -r 9 --max-runs 5", "raise --max-runs"),
        ("-o no/folder", "cannot write no/folder"),
        ("--summary no/folder", "cannot write the summary to no/folder"),
        ("--summary .", "cannot write the summary to ."),
        ("--summary old", "would destroy the profile old"),
        ("--summary new -o ./new", "would destroy the profile new"),
    ];
    for (options, message) in mistakes {
        folder.stat(&format!("{options} -- sh -c 'echo >> runs'")).says(125, message);
    }
    assert_eq!(folder.runs_started(), 0);
}

#[test]
fn a_summary_that_cannot_be_written_does_not_cost_the_profile() {
    let folder = Folder::new();
    folder.stat("-o p --summary /dev/full true").says(125, "cannot write the summary to /dev/full");
    assert!(folder.path("p").exists());
}
