//! Valgrind's lackey.

use super::{buckets, hex, sample, sample_text, statistic, sums, with_trace};
use crate::harness::{Folder, Report};

const EXE: &str = "--exe $TESTS/traces/samples/lackey/prog.elf";

fn table(name: &str) -> Vec<Vec<String>> {
    let text = sample_text(&format!("lackey/expected/{name}"));
    text.lines().skip(1).map(|line| line.split('\t').map(str::to_owned).collect()).collect()
}

#[track_caller]
fn assert_right_buckets(trace: &Folder, bits: u32) -> String {
    let view = trace.trace_view(&format!("memory --group-bits {bits}"));
    let found = view.rows().iter().zip(buckets(&view)).map(|(row, (address, counts))| {
        let widths = ["1", "2", "4", "8", "16", "other"].map(|width| row["widths"][width].as_u64().unwrap());
        let counts = counts.into_iter().chain(widths).map(|count| count.to_string());
        [format!("{address:016x}")].into_iter().chain(counts).collect::<Vec<_>>()
    });
    assert_eq!(found.collect::<Vec<_>>(), table(&format!("buckets.g{bits}.tsv")));
    view.warnings()
}

#[test]
fn buckets_and_symbols_are_exact() {
    let trace = with_trace(sample("lackey/lackey.trace"));
    for bits in [4, 8, 16] {
        assert_eq!(assert_right_buckets(&trace, bits), "");
    }
    let [objects, functions] =
        ["objects", "functions"].map(|view| trace.trace_view(&format!("{view} {EXE}")));
    for symbol in table("symbols.tsv") {
        let [size, reads, writes, fetches] = [2, 3, 4, 5].map(|column| symbol[column].parse().ok());
        if hex(&symbol[1]) < 0x40_3000 {
            assert_eq!(sums(functions.row("function", &symbol[0]), ["fetches"]), [fetches]);
        } else {
            let object = objects.row("object", &symbol[0]);
            assert_eq!(
                (sums(object, ["reads", "writes"]), object["bytes"].as_u64()),
                ([reads, writes], size)
            );
        }
    }
    // It reads `halves`, changes a counter 128 times, and returns.
    assert_eq!(sums(functions.row("function", "count"), ["reads", "writes"]), [Some(257), Some(128)]);
}

#[test]
fn the_programs_own_output_is_skipped_and_counted() {
    let mut lines: Vec<_> = sample_text("lackey/lackey.trace").lines().map(str::to_owned).collect();
    lines[100].insert_str(0, "a prompt without a line end: ");
    lines[8].insert_str(0, "50%\r");
    lines.insert(50, "I  am the program, 12".to_owned());
    lines.insert(60, "result L 10,4".to_owned());
    lines.splice(70..70, ["i 0,0", " S 10,20"].map(str::to_owned));
    let trace = with_trace(lines.join("\n") + "\n");
    assert!(
        assert_right_buckets(&trace, 4).contains("skipped 6 lines that are no records (the first is line 9)")
    );
    assert_eq!(statistic(&trace, "trace_lines_skipped"), Some(6));
}

#[test]
fn a_log_saved_on_windows_is_the_same() {
    let text = sample_text("lackey/lackey.trace").replace('\n', "\r\n\r\n").to_uppercase();
    assert_eq!(assert_right_buckets(&with_trace(format!("\u{feff}{text}")), 4), "");
}

#[test]
fn a_cut_record_is_reported_and_the_rest_kept() {
    let whole = "I  ffffffffffffffff,1\n M fffffffffffffff0,16\n";
    for length in 2..=11 {
        let view = with_trace([whole, &" L 00001000,8"[..length]].concat()).trace_view("memory");
        assert_eq!(buckets(&view), [(u64::MAX - 15, [1, 1, 0]), (u64::MAX, [0, 0, 1])]);
        assert!(view.warnings().contains("on line 3, is cut short"));
    }
}

#[test]
fn a_log_without_a_trace_names_the_missing_option() {
    let log = sample_text("lackey/lackey.trace");
    let trace =
        with_trace(log.split_inclusive('\n').filter(|line| line.starts_with("==")).collect::<String>());
    trace.assert_refused("tallyprof report trace", &["trace: ", "--trace-mem=yes"]);
}

#[test]
#[ignore = "needs Valgrind"]
fn a_position_independent_program_is_named_straight_from_a_pipe() {
    let trace = with_trace(concat!(
        "#include <stdio.h>\nvolatile int total;\n",
        "int main(void) { for (int i = 0; i < 1000; i++) total += i; return fputs(\"done\", stderr) < 0; }\n"
    ));
    trace.run("cc -O1 -fPIE -pie -x c trace -o program");
    let report = "valgrind --tool=lackey --trace-mem=yes ./program 2>&1 | tallyprof report - --exe program";
    let objects = trace.json(&format!("{report} --view objects"));
    assert_eq!(sums(objects.row("object", "total"), ["reads", "writes"]), [Some(1000); 2]);
    assert!(objects.warnings().contains("skipped 1 line") && !objects.warnings().contains("fit"));
}
