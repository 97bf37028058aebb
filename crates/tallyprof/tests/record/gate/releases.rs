//! Two releases of Lua, against cachegrind.

use std::collections::BTreeMap;

use super::verdict;
use crate::harness::{Folder, Report};
use crate::record::instructions::WORKLOADS;
use crate::record::instructions::cachegrind::{CACHEGRIND, by_function};

const MANIFEST: &str = r#"
    [workspace]
    [package]
    name = "sources"
    edition = "2024"
    [lib]
    path = "none.rs"
    [dependencies]
    old = { package = "lua-src", version = "=546.0.2" }
    new = { package = "lua-src", version = "=551.1.1" }
"#;

/// With its clones, whose suffixes differ between builds.
fn stem(name: &str) -> &str {
    name.split('.').next().unwrap()
}

#[test]
#[ignore = "needs valgrind, and Lua from its crate"]
fn each_functions_change_is_cachegrinds() {
    let folder = Folder::build(":");
    folder.write("Cargo.toml", MANIFEST);
    folder.run("cargo vendor -q --versioned-dirs");
    let mut theirs = BTreeMap::<String, i64>::new();
    for (side, sign, lua) in [("old", -1, "546.0.2/lua-5.4.6"), ("new", 1, "551.1.1/lua-5.4.9")] {
        // No `rep`, whose rounds cachegrind counts.
        folder.run(&format!(
            "mkdir {side}; lua=vendor/lua-src-{lua}
             cc -O1 -g -no-pie -mstringop-strategy=libcall -I$lua $lua/*.c '{WORKLOADS}/lua_main.c' same_addresses.c -lm \
                -Wl,--wrap=main,--wrap=time,--wrap=clock,--wrap=realloc,--wrap=free -o {side}/prog
             {CACHEGRIND} {side}/prog 2"
        ));
        let symbols = folder.run(&format!("nm -S --defined-only {side}/prog | awk 'NF == 4 {{ print $4 }}'"));
        let output = folder.read("out");
        for (name, count) in
            by_function(&output).into_iter().filter(|(name, _)| symbols.lines().any(|it| it == *name))
        {
            *theirs.entry(stem(name).to_owned()).or_default() += sign * count as i64;
        }
    }
    let report = verdict(&folder, "compare --instructions --fail-above 1% 'old/prog 2' 'new/prog 2'");
    let mut ours = BTreeMap::<String, i64>::new();
    let renamed = report["moves"].as_array().unwrap().iter().filter(|it| it["how"] == "renamed");
    for [from, to] in renamed.map(|it| ["from", "to"].map(|end| stem(it[end].as_str().unwrap()))) {
        let lost = theirs.remove(from).unwrap_or_else(|| panic!("{from} is not {to}: {}", report["moves"]));
        *theirs.entry(to.to_owned()).or_default() += lost;
    }
    for row in
        report.rows().iter().filter(|row| row["kind"] == "function" && row["metric"] == "self_instructions")
    {
        let name = row["name"].as_str().unwrap();
        if row["module"] == "prog" && !name.ends_with("@plt") && !name.starts_with('[') {
            let [old, new] =
                ["old", "new"].map(|side| row[side]["max"].as_i64().unwrap_or_else(|| panic!("{row}")));
            *ours.entry(stem(name).to_owned()).or_default() += new - old;
        }
    }
    [&mut ours, &mut theirs].into_iter().for_each(|changes| changes.retain(|_, change| *change != 0));
    assert_eq!(ours, theirs);
    assert!(ours.len() >= 10 && report["old_runs"] == 2, "{ours:?}");
}
