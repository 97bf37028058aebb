//! Profiles of one program that was built with and without debug information.

use serde_json::json;

use crate::harness::{Folder, Report};

/// Records `prog` as `debug.tally` and as `bare.tally`. Both must give each `encode` its own `calls`.
fn assert_one_row_each(files: &[(&str, &str)], build: &str, calls: &[u64]) {
    let folder = Folder::new();
    folder.run("mkdir left right");
    files.iter().for_each(|(name, text)| folder.write(name, text));
    for (flag, name) in [("-g", "debug"), ("", "bare")] {
        folder.run(&format!("{build} {flag} -o prog; tallyprof record --calls -o {name}.tally -- ./prog"));
    }
    let is_encode = |name: &serde_json::Value| name.as_str().unwrap().contains("encode");
    folder.run("tallyprof merge bare.tally debug.tally -o both.tally");
    for inputs in ["debug.tally bare.tally", "both.tally"] {
        let report = folder.report(&format!("{inputs} --view functions --sort calls"));
        let rows = report.rows().iter().filter(|row| is_encode(&row["function"]));
        let found: Vec<_> = rows.map(|row| json!([row["calls"]["min"], row["calls"]["max"]])).collect();
        assert_eq!(found, calls.iter().map(|it| json!([it, it])).collect::<Vec<_>>(), "{inputs}");
    }
    for sides in ["debug.tally bare.tally", "bare.tally both.tally"] {
        let diff = folder.run(&format!("tallyprof diff {sides} --format json"));
        let diff: serde_json::Value = serde_json::from_str(&diff).unwrap();
        let rows = diff.rows().iter();
        let rows = rows.filter(|row| is_encode(&row["name"]) && row["metric"] == "calls");
        assert_eq!(rows.map(|row| &row["verdict"]).collect::<Vec<_>>(), vec!["same"; calls.len()], "{sides}");
    }
}

/// A global `encode`, one from a header, and two in files of one base name.
fn assert_namesakes_stay_apart(compiler: &str) {
    let encode = "int encode(int x) { return x * 3; }\n";
    let user = |name: &str, times: u32| {
        format!("void {name}(void) {{ for (int i = 0; i < {times}; i++) encode(i); }}\n")
    };
    let main = "void left(void), right(void), user(void); int main(void) { left(); right(); user(); own(); }";
    let files = [
        ("main.c", &format!("{encode}{}{main}", user("own", 40))[..]),
        ("left/util.c", &format!("static {encode}{}", user("left", 30))),
        ("right/util.c", &format!("static {encode}{}", user("right", 20))),
        ("shared.h", &format!("static {encode}")),
        ("user.c", &format!("#include \"shared.h\"\n{}", user("user", 10))),
    ];
    assert_one_row_each(
        &files,
        &format!("{compiler} main.c left/util.c right/util.c user.c"),
        &[40, 30, 20, 10],
    );
}

#[test]
fn functions_of_c_are_the_same_in_both() {
    assert_namesakes_stay_apart("cc");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn functions_of_cpp_are_the_same_in_both() {
    assert_namesakes_stay_apart("c++ -x c++");
}

#[test]
fn functions_of_rust_are_the_same_in_both() {
    let source = "fn encode(x: u32) -> u32 { x * 3 } fn main() { for i in 0..10 { encode(i); } }";
    assert_one_row_each(&[("prog.rs", source)], "rustc prog.rs", &[10]);
}
