//! Cache lines that threads fight over.

use serde_json::{Value, json};

use super::{build, rows};
use crate::harness::{Folder, USUAL};

/// Two threads take 1,000 turns each, so the line between them moves at every turn but the first.
#[test]
fn false_sharing_is_told_from_true_and_from_handing_over() {
    let folder = build("cc -O2 -pthread data_sharing.c");
    let lines = |mode: &str| {
        folder.record(USUAL, &format!("./prog {mode}"));
        rows(&folder, "sharing")
    };
    let only = |mode: &str| -> Value {
        let [line] = lines(mode).try_into().unwrap();
        // A transfer may go unseen at the moment when a page is first shared.
        assert!((1998..=1999).contains(&line["transfers"].as_u64().unwrap()), "{line}");
        let part = |it: &Value| json!([it["offset"], it["bytes"], it["field"], it["writers"]]);
        let parts: Vec<_> = line["parts"].as_array().unwrap().iter().map(part).collect();
        json!([
            line["object"],
            line["offset"],
            line["kind"],
            line["threads"],
            line["reads"],
            line["writes"],
            parts
        ])
    };
    assert_eq!(
        only("false"),
        json!(["packed", 0, "false", 2, 2002, 2001, [[0, 8, "first", 1], [8, 8, "second", 1]]])
    );
    assert_eq!(only("true"), json!(["shared", 0, "true", 2, 2001, 2000, [[0, 8, null, 2]]]));
    let on_heap = json!([
        "main (data_sharing.c:54)",
        16,
        "false",
        2,
        2000,
        2001,
        [[16, 8, "[2]", 1], [24, 8, "[3]", 1]]
    ]);
    assert_eq!(only("heap"), on_heap);
    for mode in ["padded", "stream", "over"] {
        assert_eq!(lines(mode), [Value::Null; 0], "{mode}");
    }
}

/// The parts of lines that are falsely shared, each as its field and the comment on the source line that writes it most.
fn falsely_shared(folder: &Folder, command: &str, source: &str) -> Vec<String> {
    folder.record(USUAL, &format!("--accesses {command}"));
    let (lines, text) = (rows(folder, "sharing"), folder.run(&format!("cat {source}")));
    let parts = lines
        .iter()
        .filter(|line| line["kind"] == "false")
        .flat_map(|line| line["parts"].as_array().unwrap());
    let described = |part: &Value| {
        let writer = part["written_by"]
            .get(0)
            .filter(|it| it["file"].as_str().is_some_and(|file| source.ends_with(file)))?;
        let line = text.lines().nth(writer["line"].as_u64()? as usize - 1)?;
        Some(format!("{} by {}", part["field"].as_str().unwrap_or("?"), line.rsplit_once("// ")?.1))
    };
    parts.filter_map(described).collect()
}

#[test]
#[ignore = "needs g++"]
fn false_sharing_is_found_in_plain_cpp_and_openmp_and_padding_cures_it() {
    let compile = "g++ -O2 -g -fopenmp -pthread false_sharing.cpp";
    let folder = Folder::build(&format!("{compile} -o prog; {compile} -DPADDED -o padded"));
    for (way, expected) in [
        ("global", ["hits by hits", "misses by misses"]),
        ("heap", ["hits by hits", "misses by misses"]),
        ("stack", ["main: on_stack.hits by hits", "main: on_stack.misses by misses"]),
        ("openmp", ["[0].count by count", "[1].count by count"]),
    ] {
        assert_eq!(falsely_shared(&folder, &format!("./prog {way}"), "false_sharing.cpp"), expected, "{way}");
        assert_eq!(
            falsely_shared(&folder, &format!("./padded {way}"), "false_sharing.cpp"),
            [""; 0],
            "{way}"
        );
    }
}

#[test]
#[ignore = "needs the crate rayon"]
fn false_sharing_is_found_in_plain_rust_and_padding_cures_it() {
    let folder = Folder::build(
        "cd pools; cp Cargo.toml.in Cargo.toml
         CARGO_TARGET_DIR=$PWD/target CARGO_PROFILE_RELEASE_DEBUG=2 cargo build -q --release --bin false_sharing",
    );
    let found = |way| {
        falsely_shared(
            &folder,
            &format!("pools/target/release/false_sharing {way}"),
            "pools/false_sharing.rs",
        )
    };
    assert_eq!([found("packed"), found("padded")], [vec!["hits by adds", "misses by adds"], vec![]]);
}
