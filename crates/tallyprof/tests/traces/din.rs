//! Dinero's din.

use super::{buckets, sample_text, statistic, sums, with_trace};
use crate::harness::Report;

#[test]
fn classic_din_has_no_widths() {
    let trace = with_trace("# by hand\n2 400\n0\t0x1001 a remark\n3 1001\n1 FFFFFFFFFFFFFFFF\n4 0\n");
    let view = trace.trace_view("memory");
    assert_eq!(buckets(&view), [(0x400, [0, 0, 1]), (0x1001, [2, 0, 0]), (u64::MAX, [0, 1, 0])]);
    assert!(view.rows()[1]["widths"].is_null() && view.warnings().is_empty());
    assert_eq!(statistic(&trace, "cache_commands"), Some(1));
}

#[test]
fn what_may_be_a_table_of_numbers_is_read_with_a_warning() {
    let table = with_trace("0 10\n1 25\n2 40\n");
    assert!(table.trace_view("memory").warnings().contains("read as a trace in Dinero's din"));
    assert_eq!(table.trace_view("memory --input-format din").warnings(), "");
    assert_eq!(table.json("cp trace run.din; tallyprof report run.din --view memory").warnings(), "");
    assert_eq!(with_trace("0 10\n1 2c\n2 40\n").trace_view("memory").warnings(), "");
}

#[test]
fn any_line_end_will_do() {
    for end in ["\n", "\r\n", "\r"] {
        let view = with_trace(["0 10", "0 10", "", "what", "1 20", ""].join(end)).trace_view("memory");
        assert_eq!(buckets(&view), [(0x10, [2, 0, 0]), (0x20, [0, 1, 0])]);
        assert!(view.warnings().contains("(line 4)"), "{}", view.warnings());
    }
}

#[test]
fn extended_din_has_sizes_in_hex() {
    let view = with_trace("r 10 10\nW 0x10 0x4\nm 10 a\nc 10 4\nv 0 0\n").trace_view("memory");
    assert_eq!(buckets(&view), [(0x10, [2, 1, 0])]);
    let row = &view.rows()[0];
    assert_eq!(["4", "16", "other"].map(|width| row["widths"][width].as_u64()), [Some(1); 3]);
    assert!(row["fetches"].is_null());
}

#[test]
fn lines_that_are_no_records_are_reported() {
    let trace = with_trace("label address\n0 10\n0 10000000000000000\n0 1g\nr 10\n9 10\n");
    trace.assert_refused("tallyprof report trace", &["--input-format"]);
    let view = trace.trace_view("memory --input-format din");
    assert_eq!(buckets(&view), [(0x10, [1, 0, 0])]);
    assert!(view.warnings().contains("skipped 5 lines"));
}

#[test]
fn a_last_line_without_its_end_is_judged_by_its_length() {
    let outcome = |last: &str| {
        let view = with_trace(format!("0 1000\n0 100000\n{last}")).trace_view("memory --input-format din");
        (buckets(&view).len(), view.warnings())
    };
    assert_eq!(outcome("0 200000"), (3, String::new()));
    assert!(matches!(outcome("0 2000"), (3, warning) if warning.contains("may be cut")));
    assert!(matches!(outcome("0 20"), (2, warning) if warning.contains("is cut short")));
}

#[test]
fn without_fetches_globals_are_named_and_no_function_is() {
    let log = sample_text("lackey/lackey.trace");
    let stores =
        log.lines().filter_map(|line| Some(format!("1 {}\n", line.strip_prefix(" S ")?.split(',').next()?)));
    let trace = with_trace(stores.collect::<String>());
    let objects = trace.trace_view("objects --exe $TESTS/traces/samples/lackey/prog.elf");
    assert_eq!(sums(objects.row("object", "longs"), ["writes", "bytes_written"]), [Some(32), None]);
    assert_eq!(objects.warnings(), "");
    assert!(trace.trace_view("functions --exe $TESTS/traces/samples/lackey/prog.elf").rows().is_empty());
}

#[test]
fn a_classic_line_in_an_extended_trace_is_a_stray() {
    let view = with_trace("r 10 4\nw 10 8\n2 bad lines\n4 0\n").trace_view("memory");
    assert_eq!(buckets(&view), [(0x10, [1, 1, 0])]);
    assert!(view.warnings().contains("skipped 2 of its lines"));
}
