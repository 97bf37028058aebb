//! `--calls` on programs that were not written for the tests.

use std::collections::BTreeMap;

use crate::harness::{Folder, USUAL};

fn assert_unchanged_and_counted(folder: &Folder, command: &str) {
    let alone = folder.run(command);
    let recording = folder.record(USUAL, &format!("--calls {command}"));
    assert_eq!(recording.stdout, alone, "{command}");
    let [patched, left, calls] = ["functions_patched", "functions_left_alone", "patched_calls"]
        .map(|it| recording.statistic(it).unwrap());
    assert!(
        left * 200 <= patched + left && calls > 1000,
        "{left} left of {patched}, {calls} calls: {command}"
    );
    assert_eq!(recording.statistic("modules_left_alone"), Some(0), "{recording}");
}

#[test]
fn the_c_compiler_and_its_children() {
    let folder = Folder::build("");
    assert_unchanged_and_counted(&folder, "sh -c 'cc -O2 counts.c -o prog && cksum prog'");
}

#[test]
fn cargo() {
    let command = format!(
        "{} tree --offline --depth 1 --manifest-path '{}'",
        env!("CARGO"),
        env!("CARGO_MANIFEST_PATH")
    );
    assert_unchanged_and_counted(&Folder::build(""), &command);
}

#[test]
#[ignore = "needs Debian's python3, git and gdb"]
fn python_git_and_gdb() {
    let folder = Folder::build("cc -g counts.c -o prog; git init -q; git add '*.c'");
    let python = "import difflib, json; a = open(\"counts.c\").read(); \
                  print(json.dumps(list(difflib.ndiff(a.split(), a.upper().split()))))";
    assert_unchanged_and_counted(&folder, &format!("/usr/bin/python3 -c '{python}'"));
    assert_unchanged_and_counted(&folder, "git diff --cached --stat --patch");
    // The unknown name makes gdb throw an exception.
    assert_unchanged_and_counted(&folder, "gdb -nx -batch -ex 'print nothing' -ex 'disassemble /s fib' prog");
}

/// By callee, for the functions of `prog`.
fn callgrind_calls(output: &str) -> BTreeMap<&str, u64> {
    let (mut calls, mut object, mut callee_object, mut callee) = (BTreeMap::new(), "", None, "");
    for (key, value) in output.lines().filter_map(|line| line.split_once('=')) {
        match key {
            "ob" => object = value,
            "cob" => callee_object = Some(value),
            "cfn" => callee = value,
            "calls" if callee_object.take().unwrap_or(object).ends_with("/prog") => {
                *calls.entry(callee).or_default() += value.split(' ').next().unwrap().parse::<u64>().unwrap();
            }
            _ => {}
        }
    }
    calls
}

#[test]
#[ignore = "needs valgrind and SQLite's static library"]
fn sqlite_has_callgrinds_counts() {
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/../tallyprof-bench/workloads/sqlite_main.c");
    let folder = Folder::build(&format!("cc -O2 '{driver}' -l:libsqlite3.a -lm -o prog"));
    let options = "--compress-strings=no --separate-recs=1 --show-below-main=yes --callgrind-out-file=out";
    let output = folder.run(&format!("valgrind --tool=callgrind {options} ./prog 5000 > /dev/null; cat out"));
    let (code, recording) = (folder.run("objdump -d prog"), folder.record(USUAL, "--calls ./prog 5000"));
    // Callgrind takes a jump to a function's own entry for a call.
    let loops_to_entry = |name: &str| {
        let body = code.split(&format!("<{name}>:\n")).nth(1).unwrap().split("\n\n").next().unwrap();
        body.lines().any(|line| line.contains("\tj") && line.ends_with(&format!("<{name}>")))
    };
    let mut theirs = callgrind_calls(&output);
    // It also counts what is no function, and cannot name symbols that have no size.
    theirs.retain(|&name, _| !name.starts_with("0x") && name != "_start" && !name.ends_with(".cold"));
    assert!(theirs.len() > 400);
    for (name, calls) in theirs {
        let ours = recording.calls(name).unwrap();
        assert!(ours == calls || (ours < calls && loops_to_entry(name)), "{name}: {ours}, not {calls}");
    }
}
