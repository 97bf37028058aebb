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

/// With string functions of its own, which are the same under Valgrind, and a `realloc` that copies by them.
fn sqlite(flags: &str) -> Folder {
    Folder::build(&format!(
        "cc -O1 -g -fno-builtin -c plain_strings.c
         cc -O2 -g {flags} {WORKLOADS}/sqlite_main.c plain_strings.o -l:libsqlite3.a -lm -o prog"
    ))
}

#[test]
#[ignore = "needs Valgrind, and Debian's SQLite"]
fn sqlites_heap_has_dhats_bytes() {
    let folder = sqlite("");
    let (dhat, objects) =
        (dhats_bytes(&folder, "./prog 3000"), Objects::record(&folder, "--accesses ./prog 3000"));
    let ours = objects.sums("tracked_malloc", ["bytes_read", "bytes_written"]);
    assert!(ours[0] > 10_000_000);
    assert_eq!(ours, dhat("tracked_malloc"));
}

/// Reads, writes, and for a global their bytes, by the name of each row of the program's.
fn figures(rows: &[Value], name: &str) -> BTreeMap<String, [u64; 4]> {
    let counts = |row: &Value| {
        ["reads", "writes", "bytes_read", "bytes_written"].map(|it| row[it]["sum"].as_u64().unwrap_or(0))
    };
    let own = rows
        .iter()
        .filter(|row| row["module"] == "prog" && row.get("kind").is_none_or(|kind| kind == "global"));
    own.map(|row| (row[name].as_str().unwrap().to_owned(), counts(row))).filter(|it| it.1 != [0; 4]).collect()
}

/// Lackey also sees the loader, which writes a word for each relocation. And it has an access for each round of a `rep`,
/// two reads for a `lock`, and a write and a read for a `bt` of registers. Unless told, it drops loads whose value is dead.
#[test]
#[ignore = "needs Valgrind, and Debian's SQLite"]
fn sqlites_globals_and_functions_have_lackeys_counts() {
    let folder = sqlite("-no-pie");
    folder.run("valgrind --tool=lackey --vex-iropt-level=0 --trace-mem=yes --log-file=lackey.log ./prog 100");
    assert_totals_agree(&folder, &folder.record(USUAL, "--accesses ./prog 100").to_string());
    let both = |view: &str, name| {
        let lackey = folder.report(&format!("lackey.log --exe prog --view {view} --top 0"));
        (figures(&rows(&folder, view), name), figures(lackey.rows(), name))
    };
    let hexadecimal = |word: &str| u64::from_str_radix(word, 16).unwrap();
    let relocated = Vec::from_iter(
        folder.run("readelf -rW prog | awk '/R_X86_64/ { print $1 }'").lines().map(hexadecimal),
    );
    let relocations = |name: &str| {
        let place = folder.run(&format!("nm -S prog | awk '$4 == \"{name}\" {{ print $1, $2 }}'"));
        let (start, bytes) = place.trim().split_once(' ').unwrap();
        relocated.iter().filter(|it| it.wrapping_sub(hexadecimal(start)) < hexadecimal(bytes)).count() as u64
    };
    let (ours, theirs) = both("objects", "object");
    assert!(ours.len() > 30);
    for (name, &[reads, writes, read, written]) in
        ours.iter().filter(|it| !it.0.starts_with('[') && *it.1 != theirs[it.0])
    {
        let (lackeys, more) = (theirs[name], relocations(name));
        let is_by_rep =
            [lackeys[2], lackeys[3]] == [read, written] && lackeys[0] >= reads && lackeys[1] >= writes;
        assert!(
            is_by_rep || lackeys == [reads, writes + more, read, written + 8 * more],
            "{name}: {:?} and {lackeys:?}",
            ours[name]
        );
    }
    let special =
        folder.run(r"objdump -d prog | awk '/^[0-9a-f]+ </ { name = $2 } /\t(rep[nz]* [msc]|lock|bt.*%.*,%)/ { print name }'");
    let (ours, theirs) = both("functions", "function");
    // `_init` calls the runtime, and stubs that have no name lead to the loader.
    let comparable = Vec::from_iter(
        ours.iter().filter(|it| !special.contains(&format!("<{}>", it.0)) && !it.0.starts_with(['[', '_'])),
    );
    let different = Vec::from_iter(
        comparable.iter().map(|&(name, it)| (name, it, theirs.get(name))).filter(|it| Some(it.1) != it.2),
    );
    assert!(different.is_empty() && comparable.len() > 300, "of {}: {different:?}", comparable.len());
}
