//! or1ksim's `sim.profile`.

use super::{sample, sample_text, sums, with_trace};
use crate::harness::Report;

const FIELDS: [&str; 3] = ["calls", "self_cycles", "total_cycles"];

/// Name, calls and cycles, from a table of or1ksim's `profile`.
fn table(name: &str) -> Vec<(String, u64, u64)> {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(['|', ',']).map(str::trim).collect();
        Some((cells.get(1)?.to_string(), cells.get(3)?.parse().ok()?, cells.get(5)?.parse().ok()?))
    };
    sample_text(&format!("or1ksim/expected/{name}")).lines().filter_map(row).collect()
}

#[test]
fn calls_and_cycles_are_the_original_tools_with_recursion_counted_once() {
    let (own, cumulative) = (table("profile.self.txt"), table("profile.cumulative.txt"));
    let trace = with_trace(sample("or1ksim/sim.profile"));
    for view in ["functions", "functions --exe $TESTS/traces/samples/or1ksim/prog.elf"]
        .map(|view| trace.trace_view(view))
    {
        assert_eq!((view.rows().len(), own.len(), view.warnings()), (7, 7, String::new()));
        for (name, calls, cycles) in &own {
            // `fib` calls nothing but itself.
            let total =
                if name == "fib" { *cycles } else { cumulative.iter().find(|it| it.0 == *name).unwrap().2 };
            let row = view.row("function", name);
            assert_eq!(sums(row, FIELDS), [*calls, *cycles, total].map(Some), "{name}");
            assert!(row["self_ns"].is_null() && row["total_ns"].is_null() && row["fetches"].is_null());
        }
    }
    assert_eq!(trace.trace_view("graph").row("callee", "mix")["calls"], 288);
    assert!(
        trace
            .trace_view("functions --exe $TESTS/traces/samples/lackey/prog.elf")
            .warnings()
            .contains("does not have")
    );
}

#[test]
fn long_runs_long_names_and_unfinished_calls_work() {
    let name = "a_name_of_more_than_fifty_six_characters_that_overran_the_original";
    let trace = with_trace(format!(
        "+00000000 FFFFFFFF FFFFFFFF [outside_functions]\n+00000001 00000010 00002000 _Z4evenj\n\
         +00000002 00002010 00003000 {name}\n+00000004 00003010 00002000 _Z4evenj\n-00000008 00007777\n\
         -100000008 00002010\n+100000010 00002020 00004000 @00004000\n-100000020 00007777\n+1000000"
    ));
    let view = trace.trace_view("functions");
    let counts = |name| sums(view.row("function", name), FIELDS).map(Option::unwrap);
    assert_eq!(counts("even(unsigned int)"), [2, 1 + 0x1_0000_0004 + 8, 0x1_0000_001f]);
    assert_eq!(counts(name), [1, 2, 0x1_0000_0006]);
    assert_eq!(counts("@00004000"), [1, 16, 16]);
    for words in ["2 of its returns match no call", "ends before the simulation", "line 9, is cut short"] {
        assert!(view.warnings().contains(words), "{}", view.warnings());
    }
}

#[test]
fn two_runs_in_one_file_are_refused() {
    let trace = with_trace(sample("or1ksim/sim.profile").repeat(2));
    trace.assert_refused("tallyprof report trace", &["trace: line 945", "a file of its own"]);
}

#[test]
fn diff_judges_cycles_as_exact_counts() {
    let run =
        |end: u32| format!("+00000000 00000010 00002000 work\n-{end:08X} 00000010\n-{end:08X} FFFFFFFF\n");
    let script = format!(
        "printf -- '{}' > new; tallyprof diff trace new --format json --fail-above 5% --fail-on self_cycles",
        run(150)
    );
    let diff =
        serde_json::from_str::<serde_json::Value>(&with_trace(run(100)).exits(&script, 3).stdout).unwrap();
    for metric in ["self_cycles", "simulated_cycles"] {
        let row = diff.row("metric", metric);
        assert_eq!((row["verdict"].as_str(), row["change"].as_f64()), (Some("changed"), Some(0.5)));
    }
}

#[test]
fn functions_of_one_name_stay_apart() {
    let trace = with_trace(
        "+00000000 FFFFFFFF FFFFFFFF [outside_functions]\n+00000010 00000118 00004000 init\n\
         +00000020 00004018 00005000 init\n-00000055 00004018\n-00000057 00000118\n-00000060 FFFFFFFF\n",
    );
    let view = trace.trace_view("functions");
    let counts = |name| sums(view.row("function", name), FIELDS).map(Option::unwrap);
    assert_eq!([counts("init"), counts("init@00005000")], [[1, 18, 71], [1, 53, 53]]);
}
