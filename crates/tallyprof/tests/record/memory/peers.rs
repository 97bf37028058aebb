//! The counts of `--accesses` beside those of DHAT and lackey.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Objects, assert_totals_agree, rows};
use crate::harness::{Folder, Report, USUAL};
use crate::record::instructions::WORKLOADS;

/// The bytes that were read and written in the blocks which come from a function.
fn dhats_bytes(folder: &Folder, command: &str) -> impl Fn(&str) -> [u64; 2] {
    let text = folder.run(&format!(
        "valgrind -q --tool=dhat --dhat-out-file=dhat.json {command} > /dev/null; cat dhat.json"
    ));
    let dhat: Value = serde_json::from_str(&text).unwrap();
    move |function| {
        let is_from = |frame: &Value| {
            dhat["ftbl"][frame.as_u64().unwrap() as usize]
                .as_str()
                .unwrap()
                .contains(&format!(": {function}"))
        };
        let sites = || {
            dhat["pps"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["fs"].as_array().unwrap().iter().take(2).any(is_from))
        };
        ["rb", "wb"].map(|field| sites().map(|site| site[field].as_u64().unwrap()).sum())
    }
}

/// DHAT also counts what system calls do, and replaces the string functions. So this program has one write, and none of those.
#[test]
#[ignore = "needs Valgrind"]
fn blocks_have_dhats_bytes() {
    for level in ["-O0", "-O3"] {
        let folder = Folder::build(&format!("cc {level} -g data_waste.c -o prog"));
        let (dhat, objects) = (dhats_bytes(&folder, "./prog"), Objects::record(&folder, "--accesses ./prog"));
        let ours = |function| objects.sums(function, ["bytes_read", "bytes_written"]);
        let [read, written] = ours("send");
        assert_eq!(
            [ours("push"), ours("fill"), [read + 250, written]],
            ["push", "fill", "send"].map(dhat),
            "{level}"
        );
    }
}

/// With string functions of its own, which DHAT leaves alone, and a `realloc` that copies by them.
#[test]
#[ignore = "needs Valgrind, and Debian's SQLite"]
fn sqlites_heap_has_dhats_bytes() {
    let folder = Folder::build(&format!(
        "cc -O1 -g -fno-builtin -c plain_strings.c; cc -O2 -g {WORKLOADS}/sqlite_main.c plain_strings.o -l:libsqlite3.a -lm -o prog"
    ));
    let (dhat, objects) =
        (dhats_bytes(&folder, "./prog 3000"), Objects::record(&folder, "--accesses ./prog 3000"));
    let ours = objects.sums("tracked_malloc", ["bytes_read", "bytes_written"]);
    assert!(ours[0] > 10_000_000);
    assert_eq!(ours, dhat("tracked_malloc"));
}

/// Each `rep` instruction is one access here, and lackey has one for each round.
#[test]
#[ignore = "needs Valgrind, and Debian's SQLite"]
fn sqlites_globals_and_functions_have_lackeys_counts() {
    let folder = Folder::build(&format!(
        "cc -O1 -g -fno-builtin -c plain_strings.c; cc -O2 -g -no-pie {WORKLOADS}/sqlite_main.c plain_strings.o -l:libsqlite3.a -lm -o prog
         valgrind --tool=lackey --trace-mem=yes --log-file=lackey.log ./prog 100 > /dev/null"
    ));
    let by_name = |rows: &[Value], name: &str| -> BTreeMap<String, [Option<u64>; 2]> {
        let counts = |row: &Value| {
            (row[name].as_str().unwrap().to_owned(), ["reads", "writes"].map(|it| row[it]["sum"].as_u64()))
        };
        rows.iter()
            .filter(|row| row["module"] == "prog" && row["kind"] != "stack")
            .map(counts)
            .filter(|it| it.1 != [Some(0); 2])
            .collect()
    };
    let how = folder.record(USUAL, "--accesses ./prog 100").to_string();
    assert_totals_agree(&folder, &how);
    let with_rep =
        folder.run(r"objdump -d prog | awk '/^[0-9a-f]+ </ { name = $2 } /\trep[nz]* [msc]/ { print name }'");
    for (view, name, least) in [("objects", "object", 30), ("functions", "function", 300)] {
        let theirs =
            by_name(folder.report(&format!("lackey.log --exe prog --view {view} --top 0")).rows(), name);
        let ours = by_name(&rows(&folder, view), name);
        // The loader has filled the tables of addresses in, and has read the headers.
        let is_comparable = |name: &String| {
            !with_rep.contains(&format!("<{name}>"))
                && !name.starts_with(['[', '_'])
                && !name.contains("@plt")
        };
        let different = Vec::from_iter(
            ours.iter().filter(|(name, counts)| is_comparable(name) && theirs.get(*name) != Some(counts)),
        );
        let listed = Vec::from_iter(different.iter().map(|(name, counts)| (name, counts, theirs.get(*name))));
        assert!(different.is_empty() && ours.len() > least, "of {}: {listed:?}", ours.len());
    }
}
