//! Real programs: their figures are DHAT's, and they behave as they do alone.

use super::run_metric;
use crate::harness::{Folder, Report, USUAL};

fn assert_unchanged(folder: &Folder, command: &str) {
    let alone = folder.run(command);
    let recording = folder.record(USUAL, &format!("--heap {command}"));
    assert_eq!(recording.stdout, alone, "{command}");
    let all = run_metric(folder, "allocations").unwrap_or_else(|| panic!("{recording}"));
    let functions = folder.view("functions");
    let cut = functions.rows().iter().find(|row| row["function"] == "[truncated]");
    let cut = cut.map_or(0, |row| row["total_allocations"]["sum"].as_u64().unwrap());
    assert!(all > 100 && cut * 100 <= all, "{cut} of {all} stacks are cut short: {command}");
}

#[test]
fn cargo_and_the_c_compiler() {
    let (folder, manifest) = (Folder::build(""), env!("CARGO_MANIFEST_PATH"));
    assert_unchanged(
        &folder,
        &format!("{} tree --offline --depth 1 --manifest-path '{manifest}'", env!("CARGO")),
    );
    assert_unchanged(&folder, "sh -c 'cc -O2 counts.c -o prog && cksum prog'");
}

#[test]
#[ignore = "needs Debian's python3 and git"]
fn python_and_git() {
    let folder = Folder::build("git init -q; git add '*.c'");
    let python = "import concurrent.futures as it, json, sqlite3, subprocess; \
                  print(json.dumps(list(it.ThreadPoolExecutor(4).map(lambda n: len(str(list(range(n)))), range(2000))))); \
                  print(subprocess.check_output([\"echo\", \"child\"]), sqlite3.connect(\":memory:\").execute(\"select 1\").fetchall())";
    assert_unchanged(&folder, &format!("/usr/bin/python3 -c '{python}'"));
    assert_unchanged(&folder, "git diff --cached --stat --patch");
}

/// Lua seeds its hashes from addresses and the time, which changes no size.
#[test]
#[ignore = "needs Valgrind, and Debian's Lua and SQLite"]
fn lua_and_sqlite_have_dhats_figures() {
    let workloads = r#""$TESTS"/../../tallyprof-bench/workloads"#;
    for (source, flags, work) in
        [("lua", "-I/usr/include/lua5.4 -llua5.4", 3), ("sqlite", "-lsqlite3", 10_000)]
    {
        let folder = Folder::build(&format!("cc -O2 -g {workloads}/{source}_main.c {flags} -o prog"));
        let said = folder.run(&format!(
            "valgrind --tool=dhat --dhat-out-file=out ./prog {work} 2>&1 > /dev/null | tr -d ,"
        ));
        let numbers = |label: &str| {
            let line = said.lines().find_map(|line| line.split_once(label)).unwrap().1;
            Vec::from_iter(line.split_whitespace().filter_map(|word| word.parse::<u64>().ok()))
        };
        folder.run(&format!("tallyprof record --heap ./prog {work} > /dev/null"));
        let ours =
            ["allocated_bytes", "allocations", "peak_heap_bytes"].map(|it| run_metric(&folder, it).unwrap());
        assert_eq!(ours, [numbers("Total:")[0], numbers("Total:")[1], numbers("At t-gmax:")[0]], "{source}");
    }
}
