//! The real readers of what we write, and GNU gprof beside ours.

use std::collections::BTreeMap;

use super::by_hand::overflowing_gmon;
use super::support::{FIXED_CASE, Row, flat_rows, unnumbered};
use crate::harness::{Folder, Outcome};

/// Time and calls of a program with recursion, a cycle and calls into the C library.
fn recorded() -> (Folder, BTreeMap<String, Row>) {
    let folder = Folder::new();
    folder.run(
        "cc -O1 -g \"$TESTS\"/foreign/corpus/src/calls.c -o prog; tallyprof record --calls -- ./prog 600",
    );
    let rows = folder.functions("profile.tally");
    assert!(rows["fib"].calls == Some(1973) && rows["fib"].self_ns > Some(0));
    (folder, rows)
}

/// The self and total figure of each row of `pprof -top`.
pub fn pprof_top(folder: &Folder, arguments: &str) -> BTreeMap<String, (u64, u64)> {
    let top = folder.run(&format!("go tool pprof -top -nodefraction=0 -nodecount=100000 {arguments}"));
    let row = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let number = |at: usize| words[at].trim_end_matches(char::is_alphabetic).parse().unwrap();
        (words[5..].join(" "), (number(0), number(3)))
    };
    top.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(row).collect()
}

pub fn times(rows: &BTreeMap<String, Row>) -> BTreeMap<String, (u64, u64)> {
    let sampled = rows.iter().filter(|(_, row)| row.total_ns > Some(0));
    sampled.map(|(name, row)| (name.clone(), (row.self_ns.unwrap(), row.total_ns.unwrap()))).collect()
}

#[test]
#[ignore = "needs Go"]
fn pprof_finds_our_times_calls_lines_and_build_id() {
    let (folder, rows) = recorded();
    folder.run("tallyprof export --to pprof -o out.pb.gz");
    let mut top = pprof_top(&folder, "-noinlines -unit=ns out.pb.gz");
    top.retain(|_, &mut (_, total)| total > 0);
    assert_eq!(top, times(&rows));
    let calls = pprof_top(&folder, "-sample_index=calls out.pb.gz");
    for (name, row) in rows.iter().filter(|(_, row)| row.calls > Some(0)) {
        assert_eq!(Some(calls[name].0), row.calls, "{name}");
    }
    let lines = pprof_top(&folder, "-lines -unit=ns out.pb.gz");
    let hottest = &folder.report("--view lines")["rows"][0];
    let place = format!("{} {}:{}", hottest["function"], hottest["file"], hottest["line"]).replace('"', "");
    assert_eq!(hottest["self_ns"], lines[&place].0);
    let id = folder.run("readelf -n prog | grep -o 'Build ID: .*'");
    assert!(folder.run("go tool pprof -top out.pb.gz out.pb.gz").contains(&id));
}

#[test]
#[ignore = "needs valgrind"]
fn callgrind_annotate_finds_our_times_and_calls() {
    let (folder, rows) = recorded();
    folder.run("tallyprof export --to callgrind -o out");
    let annotate = |options: &str| {
        let Outcome { stdout: text, stderr, .. } =
            folder.exits(&format!("callgrind_annotate --auto=no --threshold=100 {options} out"), 0);
        assert_eq!(stderr, "");
        text.replace(',', "")
    };
    let figure = |text: &str, label: &str| {
        let line =
            text.lines().find(|line| line.contains(label)).unwrap_or_else(|| panic!("no {label} in {text}"));
        line.split_whitespace().next().unwrap().parse().unwrap_or(0u64)
    };
    let (own, inclusive, tree) = (annotate(""), annotate("--inclusive=yes"), annotate("--tree=calling"));
    assert_eq!(figure(&own, "PROGRAM TOTALS"), rows.values().filter_map(|row| row.self_ns).sum::<u64>());
    for name in ["main", "fib", "ping", "pong", "leaf", "heavy"] {
        let label = format!("calls.c:{name} ");
        assert_eq!(Some(figure(&own, &label)), rows[name].self_ns, "{name}");
        assert!(figure(&inclusive, &label).abs_diff(rows[name].total_ns.unwrap()) <= 2, "{name}");
    }
    assert!(["fib (1972x)", "light (1000x)", "pong (51x)"].iter().all(|call| tree.contains(call)), "{tree}");
}

#[test]
#[ignore = "needs GNU gprof"]
fn gnu_gprof_finds_our_times_and_calls_even_past_its_fields() {
    let (folder, rows) = recorded();
    folder.says("tallyprof export --to gmon --exe prog -o gmon.out", 0, "wrote gmon.out");
    let theirs = flat_rows(&folder.run("gprof -b -p prog"));
    for name in ["heavy", "light", "leaf", "ping", "pong", "op_xor"] {
        let row = theirs.iter().find(|row| row.name == name).unwrap();
        assert_eq!(row.calls, rows[name].calls);
        assert!((row.seconds - rows[name].self_ns.unwrap() as f64 / 1e9).abs() < 0.0052, "{row:?}");
    }
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("big", overflowing_gmon());
    for command in
        ["tallyprof export big big --exe prog --to gmon -o gmon.sum", "tallyprof gprof -s prog big big"]
    {
        let leaf = &flat_rows(&folder.run(&format!("{command}; gprof -b -p prog gmon.sum")))[0];
        assert_eq!((&*leaf.name, leaf.seconds, leaf.calls), ("leaf", 1400.0, Some(8_589_934_602)));
    }
}

/// The label of each node, by the function's name.
fn gprof2dot(folder: &Folder, listing: &str) -> BTreeMap<String, Vec<String>> {
    let Outcome { stdout: dot, stderr, .. } =
        folder.exits(&format!("{listing} 2>/dev/null | gprof2dot -n 0 -e 0"), 0);
    assert_eq!(stderr, "", "{listing}");
    let labels =
        dot.lines().filter(|line| !line.contains("->")).filter_map(|line| line.split("label=\"").nth(1));
    let parts = labels
        .map(|label| label.split('"').next().unwrap().split("\\n").map(str::to_owned).collect::<Vec<_>>());
    parts.map(|parts| (parts[0].clone(), parts[1..].to_vec())).collect()
}

#[test]
#[ignore = "needs gprof2dot"]
fn gprof2dot_reads_our_listings_as_it_does_gnus() {
    for case in ["x86_64-pie-O0", "x86_64-cxx", "x86_64-fortran"] {
        let folder = Folder::of_case(case);
        let theirs = gprof2dot(&folder, "cat graph.txt");
        assert!(theirs.len() > 5);
        assert_eq!(gprof2dot(&folder, "tallyprof gprof prog"), theirs);
    }
    let (folder, rows) = recorded();
    let nodes = gprof2dot(&folder, "tallyprof gprof profile.tally");
    let share = |label: &str| label.trim_matches(['(', ')', '%']).parse::<f64>().unwrap() / 100.0;
    let all_ns = rows.values().filter_map(|row| row.self_ns).sum::<u64>() as f64;
    assert!(share(&nodes["main"][0]) > 0.9 && nodes["fib"][2] == "1973×", "{nodes:?}");
    // It reads seconds with two decimals, in a dozen rows.
    assert!(
        (share(&nodes["fib"][1]) * all_ns - rows["fib"].self_ns.unwrap() as f64).abs() < 2e7,
        "{nodes:?}"
    );
}

#[test]
#[ignore = "needs GNU gprof"]
fn options_work_as_in_gnu_gprof() {
    let folder = Folder::of_case("x86_64-pie-O0");
    let options = "-p|-q|-P|-Q|-p -P|-l|-l -p19|-a|-w 40|--inline-file-names|-qping -pping|-e ping|-E ping|-f ping|-F ping|\
                   -qlight|-Qlight|-Flight|-Elight|-nlight|-Nlight|-Qmain|-qlight -Qleaf|-Pleaf|-qlight/leaf|-Qping/pong|\
                   -k light/leaf|-pcalls.c|-p12|-pcalls.c:light|-pcalls.c:|-p:fib|--graph=fib --flat-profile";
    for options in options.split('|') {
        let listing = |gprof: &str| unnumbered(&folder.run(&format!("{gprof} -b {options} prog gmon.out")));
        assert_eq!(listing("tallyprof gprof"), listing("gprof"), "{options}");
    }
}

/// Each entry of a call graph as its sorted lines. Totals that are equal but for rounding may stand in
/// any order, and clones are made global for GNU gprof, which would drop them.
fn entries(listing: &str) -> Vec<Vec<String>> {
    let graph = unnumbered(listing.split("\x0c\n").nth(1).unwrap().split_once("name\n").unwrap().1);
    let lines = |entry: &str| {
        let mut lines: Vec<_> = entry.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let mut entries: Vec<_> = graph.split("--- \n").map(lines).collect();
    entries.sort();
    entries
}

#[test]
#[ignore = "needs GNU gprof and objcopy, and downloads the sources of Lua and SQLite"]
fn lua_and_sqlite_have_gnus_listings() {
    let folder = Folder::new();
    let bench =
        format!("{} run -q --manifest-path \"$TESTS\"/../../tallyprof-bench/Cargo.toml --", env!("CARGO"));
    let Outcome { stderr: said, .. } = folder
        .exits(&format!("{bench} --tallyprof \"$(command -v tallyprof)\" --only calls- --build-only"), 0);
    let workloads = said.rsplit("The workloads are in ").next().unwrap().trim();
    for (program, work) in [("lua-pg", 30), ("sqlite-pg", 100_000)] {
        folder.run(&format!("cp '{workloads}/{program}' built; ./built {work} > /dev/null"));
        // The documented differences are taken out: GNU gprof gets to see clones, and neither sees cold parts.
        folder.run("nm built | awk '$2 == \"t\" { print $3 }' > locals; grep -v cold locals > clones");
        folder.run("objcopy --globalize-symbols=clones --wildcard --strip-symbol='*.cold*' built prog");
        let [ours, theirs] =
            ["tallyprof gprof", "gprof"].map(|gprof| folder.run(&format!("{gprof} -b prog")));
        let without_stubs = |listing: &str| {
            let rows = flat_rows(listing).into_iter();
            rows.filter(|row| row.calls.is_some()).collect::<Vec<_>>()
        };
        assert!(without_stubs(&theirs).len() > 250);
        assert_eq!(without_stubs(&ours), without_stubs(&theirs), "{program}");
        let called = |listing: &str| {
            let is_stub =
                |entry: &Vec<String>| entry.iter().any(|it| it.contains("<spontaneous>")) && entry.len() <= 3;
            entries(listing).into_iter().filter(|entry| !is_stub(entry)).collect::<Vec<_>>()
        };
        let (ours, theirs) = (called(&ours), called(&theirs));
        assert_eq!(ours.len(), theirs.len(), "{program}");
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{program}"));
    }
}
