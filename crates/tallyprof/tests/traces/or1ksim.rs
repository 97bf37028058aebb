//! or1ksim's `sim.mprofile` as a profile.

use super::{buckets, from_big_endian_host, hex, records, sample, sample_text, statistic, sums, with_trace};
use crate::harness::Report;

const EXE: &str = "--exe $TESTS/traces/samples/or1ksim/prog.elf";

#[test]
fn buckets_are_those_of_the_original_tool_in_either_byte_order() {
    let table = sample_text("or1ksim/expected/mprofile.detail.g8.all.txt");
    let counts =
        |line: &str| [10, 23, 36].map(|column| line[column..column + 10].trim().parse().unwrap_or(0));
    let mut expected: Vec<_> = table.lines().skip(1).map(|line| (hex(&line[..8]), counts(line))).collect();
    expected.retain(|(_, counts)| *counts != [0; 3]);
    let little = sample("or1ksim/sim.mprofile");
    for trace in [with_trace(from_big_endian_host(little.clone())), with_trace(little)] {
        for report in ["tallyprof report trace", "gzip < trace | tallyprof report -"] {
            let view = trace.json(&format!("{report} --view memory --group-bits 8"));
            assert_eq!((buckets(&view), view.warnings()), (expected.clone(), String::new()));
        }
    }
}

#[test]
fn globals_and_functions_get_what_the_source_says() {
    let trace = with_trace(sample("or1ksim/sim.mprofile"));
    let objects = trace.trace_view(&format!("objects {EXE}"));
    for (name, counts) in
        [("bytes", [256, 256, 256]), ("halves", [288, 128, 256]), ("words", [288, 288, 1152])]
    {
        assert_eq!(sums(objects.row("object", name), ["reads", "writes", "bytes_written"]), counts.map(Some));
    }
    let functions = trace.trace_view(&format!("functions {EXE}"));
    let counts =
        |name| sums(functions.row("function", name), ["fetches", "reads", "writes", "calls", "self_ns"]);
    // It has four instructions, and is called 288 times.
    assert_eq!(counts("mix"), [Some(1152), Some(0), Some(0), None, None]);
    assert_eq!(counts("pack_halves")[1..3], [Some(256), Some(128)]);
    assert_eq!(functions.warnings(), "");
    assert!(trace.trace_view("functions").rows().is_empty());
}

#[test]
fn another_program_is_noticed_and_a_load_address_is_heeded() {
    let mut moved = sample("or1ksim/sim.mprofile");
    moved.chunks_mut(8).for_each(|record| record[3] = 0x80);
    let trace = with_trace(moved);
    assert!(trace.trace_view(&format!("objects {EXE}")).warnings().contains("do not fit prog.elf"));
    let objects = trace.trace_view(&format!("objects {EXE} --load-address 0x80000000"));
    assert_eq!(
        (sums(objects.row("object", "words"), ["reads"]), objects.warnings()),
        ([Some(288)], String::new())
    );
    let shifted = trace.trace_view(&format!("objects {EXE} --load-address 0x7fffff58"));
    assert!(shifted.warnings().contains("do not fit"));
}

#[test]
fn a_cut_record_is_reported_and_the_rest_kept() {
    let mut bytes = records([(8, 0x24), (12, 0x24), (u32::MAX, 0x09), (16, 0x24)]);
    bytes.pop();
    let trace = with_trace(bytes);
    let view = trace.trace_view("memory");
    assert_eq!(buckets(&view), [(8, [0, 0, 1]), (12, [0, 0, 1]), (0xffff_ffff, [1, 0, 0])]);
    assert!(view.warnings().contains("trace: its last record is cut"));
    assert_eq!(
        ["trace_records", "trace_records_cut"].map(|name| statistic(&trace, name)),
        [Some(3), Some(1)]
    );
}

#[test]
fn a_byte_order_that_nothing_shows_is_asked_for() {
    let trace = with_trace(records([(0x100, 0x21)]));
    assert!(trace.trace_view("memory").warnings().contains("--input-format or1ksim-le"));
    for (order, address) in [("le", 0x100), ("be", 0x1_0000)] {
        let view = trace.trace_view(&format!("memory --input-format or1ksim-{order}"));
        assert_eq!((buckets(&view), view.warnings()), (vec![(address, [1, 0, 0])], String::new()));
        assert!(view.rows()[0]["fetches"].is_null());
    }
}

#[test]
fn a_file_of_another_kind_is_refused_by_name() {
    let trace = with_trace("abcd\nefg");
    for file in [
        "trace",
        "$TESTS/traces/samples/or1ksim/prog.elf",
        "$TESTS/traces/samples/or1ksim/prog.c",
        "$TESTS/traces/samples/lackey/expected/symbols.tsv",
    ] {
        let name = file.rsplit('/').next().unwrap();
        trace.assert_refused(
            &format!("tallyprof report {file}"),
            &[name, if name.ends_with(".elf") { "--exe" } else { "--input-format" }],
        );
    }
    for format in ["or1ksim", "or1ksim-profile", "din"] {
        trace.assert_refused(
            &format!("tallyprof report $TESTS/traces/samples/lackey/lackey.trace --input-format {format}"),
            &["lackey.trace"],
        );
    }
    trace.assert_refused(
        "tallyprof report $TESTS/traces/samples/or1ksim/sim.mprofile --input-format lackey",
        &["sim.mprofile", "no record"],
    );
}

#[test]
fn both_files_of_a_simulation_merge_and_each_figure_is_over_its_own_runs() {
    let trace = with_trace("");
    trace.run(&format!("tallyprof merge $TESTS/traces/samples/or1ksim/sim.mprofile $TESTS/traces/samples/or1ksim/sim.profile {EXE} -o trace"));
    let functions = trace.trace_view("functions");
    let mix = functions.row("function", "mix");
    assert_eq!(
        ["fetches", "self_cycles", "calls"].map(|field| mix[field]["mean"].as_f64()),
        [1152.0, 1152.0, 288.0].map(Some)
    );
}
