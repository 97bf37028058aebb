//! A stripped program that is named after it was recorded.

use serde_json::Value;

use crate::harness::{Folder, Report};

pub const BUILD: &str = "mkdir full debug; cc -O2 -g -Wl,--build-id inlining.c -o full/prog
    objcopy --only-keep-debug full/prog debug/prog.debug; strip full/prog -o prog";

/// The fields of the program's rows that have one of these starts, for the rows that cost anything.
fn rows(folder: &Folder, arguments: &str, starts: &[&str]) -> Vec<String> {
    let report = folder.report(arguments);
    let is_wanted = |(key, _): &(&String, &Value)| starts.iter().any(|start| key.starts_with(start));
    let has_cost = |(_, value): &(&String, &Value)| value.get("sum").unwrap_or(value).as_u64() > Some(0);
    let wanted =
        report.rows().iter().filter(|row| [&row["module"], &row["callee_module"]].contains(&&"prog".into()));
    // Without symbols, the C runtime's start-up code is not found, as it has no unwind tables.
    let start_up = ["_init", "_fini", "frame_dummy", "tm_clones", "_dtors_aux"];
    let is_start_up = |row: &Value| {
        let name = row["function"].as_str().or(row["callee"].as_str());
        start_up.iter().any(|it| name.is_some_and(|name| name.ends_with(it)))
    };
    let wanted = wanted
        .filter(|row| !is_start_up(row))
        .map(|row| row.as_object().unwrap())
        .filter(|row| row.iter().filter(is_wanted).any(|it| has_cost(&it)));
    let names = ["function", "file", "line", "caller", "callee", "inlined", "address", "text"];
    let text = |row: &serde_json::Map<_, _>| {
        format!("{:?}", Vec::from_iter(row.iter().filter(|it| is_wanted(it) || names.contains(&&**it.0))))
    };
    let mut rows: Vec<_> = wanted.map(text).collect();
    rows.sort();
    assert!(!rows.is_empty(), "{report}");
    rows
}

#[test]
fn exact_figures_are_those_of_a_recording_with_the_debug_file() {
    let folder = Folder::build(BUILD);
    for (option, starts, views) in [
        (
            "--heap",
            &["self_alloc", "total_alloc"][..],
            &[
                "functions",
                "functions --inlines",
                "lines --inlines",
                "graph",
                "graph --inlines",
                "threads --inlines --metric allocations",
                "functions --own",
            ][..],
        ),
        (
            "--instructions",
            &["self_instructions"],
            &["functions", "functions --inlines", "lines --inlines", "asm --function descend", "lines --own"],
        ),
        ("--calls", &["calls"], &["functions", "graph"]),
    ] {
        folder.run(&format!("tallyprof record {option} -o bare.tally ./prog; tallyprof record {option} -o full.tally full/prog"));
        assert!(!folder.run("tallyprof report bare.tally --view functions --top 0").contains("descend"));
        for (view, later) in
            views.iter().flat_map(|view| ["--exe full/prog", "--debug-dir debug"].map(|later| (view, later)))
        {
            let [named, right] = [format!("bare.tally {later}"), "full.tally".to_owned()]
                .map(|file| rows(&folder, &format!("{file} --view {view}"), starts));
            assert_eq!(named, right, "{option} {view} {later}");
        }
    }
}

#[test]
fn time_gets_its_inlined_frames_and_lines_where_the_program_is_gone() {
    let folder = Folder::build(&format!("{BUILD}; tallyprof record --timeline ./prog spin; rm -r prog full"));
    assert!(folder.run("tallyprof report").contains("Stripped code in prog is named by address"));
    let report = folder.view("functions --inlines --debug-dir debug");
    let ms = |name, field: &str| report.row("function", name)[field]["sum"].as_u64().unwrap() / 1_000_000;
    assert!(
        ms("spin", "total_ns") >= 60
            && ms("main", "total_ns") >= ms("spin", "total_ns")
            && ms("main", "self_ns") < 20,
        "{report}"
    );
    let line = folder.view("lines --debug-dir debug").rows()[0].clone();
    assert!(
        folder
            .read("inlining.c")
            .lines()
            .nth(line["line"].as_u64().unwrap() as usize - 1)
            .unwrap()
            .contains("BURN(100)"),
        "{line}"
    );
    assert!(folder.run("tallyprof export --to firefox --debug-dir debug").contains("\"spin\""));
    folder.run("tallyprof merge profile.tally --debug-dir debug -o named.tally; rm -r debug");
    assert_eq!(folder.report("named.tally --view functions --inlines").rows(), report.rows());
}

#[test]
fn of_several_runs_what_depends_on_inlined_frames_keeps_only_its_sum() {
    let folder = Folder::build(&format!("{BUILD}; tallyprof record --heap -r 3 ./prog"));
    let [plain, inlined] =
        ["", "--inlines"].map(|option| folder.view(&format!("functions --exe full/prog {option}")));
    let parts = |cost: &Value| ["n", "sum", "max"].map(|part| cost[part].as_u64());
    assert_eq!(parts(&plain.row("function", "descend")["self_allocations"]), [Some(3), Some(42), Some(14)]);
    assert_eq!(parts(&inlined.row("function", "fresh")["self_allocations"]), [Some(3), Some(42), None]);
}

#[test]
fn another_build_is_an_error_or_is_passed_over() {
    let folder = Folder::build(&format!(
        "{BUILD}; mkdir other; cc -O1 -g inlining.c -o other/prog; tallyprof record --calls ./prog"
    ));
    folder.says("tallyprof report --exe other/prog", 1, "but other/prog is build");
    folder.says("tallyprof report --exe missing", 1, "missing");
    assert!(!folder.run("tallyprof report --debug-dir other --view functions --top 0").contains("descend"));
    assert!(
        folder
            .run("tallyprof report --debug-dir other --debug-dir full --view functions --top 0")
            .contains("descend")
    );
}
