//! The cost of library code goes to the user's own.

use serde_json::Value;

use crate::harness::{Folder, Report, USUAL, permissions};

const RUST: &str = "rustc -O -g --edition 2024 buried.rs -o prog";
const CPP: &str = "c++ -O2 -g buried.cpp -o prog";

fn marked_line(folder: &Folder, file: &str, mark: &str) -> usize {
    1 + folder.read(file).lines().position(|line| line.ends_with(mark)).unwrap()
}

fn sum(report: &Value, field: &str) -> u64 {
    report.rows().iter().filter_map(|row| row[field].get("sum").unwrap_or(&row[field]).as_u64()).sum()
}

fn assert_the_first_screen_names_the_hot_line(build: &str, file: &str) {
    let folder = Folder::build(build);
    let place = format!("{file}:{}", marked_line(&folder, file, "// hottest"));
    for setup in permissions() {
        let recording = folder.record(setup, "./prog");
        for text in [&recording.stderr, &folder.run("tallyprof report")] {
            let first =
                text.lines().skip_while(|line| !line.contains("hottest line")).nth(1).unwrap_or_default();
            assert!(first.contains("count_distinct") && first.ends_with(&place), "{text}");
        }
        assert!(recording.stderr.lines().count() < 24, "{recording}");
    }
}

#[test]
fn the_first_screen_names_the_hot_line_of_rust() {
    assert_the_first_screen_names_the_hot_line(RUST, "buried.rs");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_first_screen_names_the_hot_line_of_cpp() {
    assert_the_first_screen_names_the_hot_line(CPP, "buried.cpp");
}

#[test]
fn own_code_takes_all_of_each_metric_in_each_view() {
    let folder = Folder::build(RUST);
    folder.record(USUAL, "--heap ./prog");
    for (metric, field) in [("cpu", "self_ns"), ("allocations", "self_allocations")] {
        for view in ["functions", "lines", "threads"] {
            let whole = sum(&folder.view(&format!("{view} --metric {metric}")), field);
            assert!(whole > 0);
            assert_eq!(sum(&folder.view(&format!("{view} --own --metric {metric}")), field), whole, "{view}");
        }
    }
    let folded = folder.run("tallyprof export --to folded --own");
    let under_main = Vec::from_iter(folded.lines().filter(|line| line.contains("buried::main")));
    assert!(under_main.iter().any(|line| line.starts_with("buried::main;buried::count_distinct")
        || line.contains(";buried::count_distinct")));
    assert!(
        under_main.iter().flat_map(|line| line.split(';')).all(|frame| frame == "main"
            || ["buried::", "[profiler overhead]"].iter().any(|it| frame.starts_with(it))),
        "{folded}"
    );
    // Each of 16 tables grows from 3 entries to the 65,536 keys, and doubles 15 times on the way.
    let table = folder.view("functions --own").row("function", "buried::count_distinct").clone();
    assert_eq!(table["self_allocations"]["sum"], 16 * 16);
    let diff = folder.json("tallyprof diff --own profile.tally profile.tally");
    assert!(diff.rows().iter().any(|row| row["name"] == "buried::count_distinct"));
    assert!(diff.rows().iter().all(|row| !row["name"].to_string().contains("hashbrown")));
}

#[test]
fn library_sources_are_found_where_rustup_keeps_them_or_else_get_one_line() {
    let folder = Folder::build(RUST);
    folder.record(USUAL, "./prog");
    let lines = folder.view("lines --inlines");
    let in_library = |row: &&Value| row["file"].as_str().is_some_and(|file| file.starts_with("/rustc/"));
    // Code that the compiler merged from several lines has none.
    let row = lines.rows().iter().filter(in_library).find(|row| !row["line"].is_null()).unwrap();
    let report = "RUSTUP_HOME=$PWD/rustup tallyprof report --view lines --inlines --top 0";
    let annotated =
        format!("{report} --function '{}'", row["function"].as_str().unwrap().replace('\'', "'\\''"));
    assert_eq!(folder.run(&annotated).matches("rust-src").count(), 1);
    let file = row["file"].as_str().unwrap();
    let (commit, within) = file["/rustc/".len()..].split_once('/').unwrap();
    folder.run(&format!(
        "toolchain=rustup/toolchains/stable; file=$toolchain/lib/rustlib/src/rust/{within}; mkdir -p $(dirname $file)
        seq -f 'library line %g' 9000 > $file; echo 'git_commit_hash = \"{commit}\"' > $toolchain/lib/rustlib/multirust-channel-manifest.toml"
    ));
    assert!(folder.run(&annotated).contains(&format!("library line {}", row["line"])));
}

#[test]
fn a_call_through_a_library_is_in_no_pair_and_one_frame_is_a_stack() {
    let folder = Folder::build("cc -O1 -g sorting.c -o prog");
    folder.record(USUAL, "--calls ./prog");
    let pair = folder.view("graph --own").row("callee", "compare").clone();
    assert_eq!((&pair["caller"], &pair["calls"]), (&"main".into(), &Value::Null));
    assert!(folder.run("tallyprof report --own --metric wait --format svg").contains("<title>main ("));
}
