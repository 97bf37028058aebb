//! The views `memory`, `objects` and `sharing`.

use tallyprof_profile::{
    Direction, Figures, ObjectKind, ObjectName, ObjectUse, Origin, Profile, Region, RegionHeat, RunBuilder,
};
use tallyprof_report::{Format, Mode, Report, Screen, View};

use super::{assert_has, json, mentions, picked, text, view, view_with, written};

/// Reads 0x1000 `reads` times, writes 0x1008 10 times and 0x9000 once.
fn run(reads: u64) -> Profile {
    let (mut run, mut heat, mut used) = (RunBuilder::default(), RegionHeat::default(), ObjectUse::default());
    heat.at(0x1000).add(Direction::Read, 4, reads);
    heat.at(0x1008).add(Direction::Write, 8, 10);
    heat.at(0x9000).add(Direction::Write, 24, 1);
    run.region(Region::named("prog"), &heat);
    used.heat.at(0).add(Direction::Read, 4, reads);
    used.heat.at(8).add(Direction::Write, 8, 10);
    used.heat.at(24).add(Direction::Write, 8, 5);
    used.fields =
        [(0, "[0].key"), (8, "[0].value"), (24, "[1].value")].map(|(at, name)| (at, name.to_owned())).into();
    run.object(ObjectName::new(ObjectKind::Global, "=rows"), &used);
    if reads > 1000 {
        run.object(ObjectName::new(ObjectKind::Global, "rows_too"), &used);
    }
    run.finish(Origin::Imported)
}

fn merged(runs: &[Profile]) -> Figures {
    let mut all = Profile::default();
    runs.iter().for_each(|run| all.merge(run).unwrap());
    all.into_figures()
}

#[test]
fn buckets_are_grouped_and_filtered() {
    let figures = merged(&[run(1000)]);
    let fields = [
        "address",
        "bucket_bytes",
        "reads",
        "writes",
        "fetches",
        "widths/8",
        "widths/other",
        "bytes_written",
    ];
    let grouped = view_with(View::Memory, |it| it.group_bits = Some(4));
    assert_eq!(
        picked(&figures, &grouped, &fields),
        ["0x1000 16 1000 10 null 10 0 80", "0x9000 16 0 1 null 0 1 24"]
    );
    let narrowed = view_with(View::Memory, |it| it.range = Some(0x1001..=0x9000));
    assert_eq!(picked(&figures, &narrowed, &["address"]), ["0x1008", "0x9000"]);
    let csv = written(&figures, &grouped, Format::Csv, Screen::default());
    assert!(
        csv.contains("fetches,widths_1,widths_2,")
            && csv.contains("prog,0x9000,16,0,1,,0,0,0,0,0,1,0,24,0,1\n"),
        "{csv}"
    );
}

#[test]
fn each_mode_has_its_columns_and_empty_space_is_folded() {
    let in_mode = |mode| {
        text(
            &merged(&[run(1000)]),
            &view_with(View::Memory, |it| (it.mode, it.group_bits) = (mode, Some(12))),
        )
    };
    assert_has(
        &in_mode(Mode::Detail),
        &["address reads writes", "0x1000 1,000 10", "(28.0 KiB empty)", "0x9000 0 1"],
    );
    assert_has(&in_mode(Mode::Access), &["address accesses", "0x1000 1,010"]);
    assert_has(&in_mode(Mode::Width), &["address 1 B 2 B 4 B 8 B 16 B other", "0x1000 0 0 1,000 10 0 0"]);
    // ln 2 is a tenth of ln 1011.
    assert_has(
        &in_mode(Mode::Pretty),
        &[&format!("0x1000 1,010 {}", "#".repeat(32)), "(28.0 KiB empty)", "0x9000 1 ####"],
    );
}

#[test]
fn a_run_that_counted_and_never_touched_an_object_is_a_zero_and_one_that_did_not_count_is_nothing() {
    let figures = merged(&[run(1000), run(3000), RunBuilder::default().finish(Origin::Imported)]);
    let rows = picked(
        &figures,
        &view(View::Objects),
        &["object", "reads/n", "reads/min", "reads/max", "allocations"],
    );
    assert_eq!(rows, ["=rows 2 1000 3000 null", "rows_too 2 0 3000 null"]);
    assert!(written(&figures, &view(View::Objects), Format::Csv, Screen::default()).contains("\n'=rows,"));
}

#[test]
fn one_object_is_shown_by_offset_and_by_field() {
    let figures = merged(&[run(3000)]);
    let chosen = |name: &str| view_with(View::Objects, |it| it.object = Some(name.to_owned()));
    let lines = text(&figures, &chosen("=ROW"));
    assert_has(&lines, &["0 [0].key 3,000 0", "8 [0].value 0 10", "24 [1].value 0 5"]);
    assert_has(&lines, &["3,000 0 [].key", "0 15 [].value"]);
    assert_eq!(Report::new(&figures, &chosen("rows")).unwrap_err().candidates(), ["=rows", "rows_too"]);
}

#[test]
fn coarse_buckets_are_owned_up_to() {
    let (mut run, mut heat) = (RunBuilder::default(), RegionHeat::default());
    (0..1 << 18).for_each(|address| heat.at(address).add(Direction::Read, 1, 1));
    run.region(Region::named("wide"), &heat);
    let figures = run.finish(Origin::Imported).into_figures();
    let warnings = |bits, from| {
        let options = view_with(View::Memory, |it| (it.group_bits, it.range) = (Some(bits), Some(from..=63)));
        json(&figures, &options)["warnings"].to_string()
    };
    assert_eq!(warnings(2, 4), "[]");
    assert!(warnings(1, 4).contains("finer buckets than were kept (4 B in wide)"));
    assert!(warnings(2, 5).contains("--range cuts through buckets"));
}

#[test]
fn a_profile_without_accesses_says_how_to_get_them() {
    let figures = RunBuilder::default().finish(Origin::Imported).into_figures();
    for memory_view in [View::Memory, View::Objects, View::Sharing] {
        assert!(mentions(&text(&figures, &view(memory_view)), "tallyprof record --accesses"));
    }
    assert!(
        tallyprof_report::Report::check(&view_with(View::Functions, |it| it.group_bits = Some(4)))
            .unwrap_err()
            .is_usage()
    );
}
