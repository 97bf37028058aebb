//! What is said of each object beyond its counts: who touches it, what its fields are called, and what is wasted.

use serde_json::{Value, json};

use super::{INSTRUMENT, Objects, heat};
use crate::harness::Folder;

/// With probes, without and with optimisation, and with hooks.
fn recordings() -> impl Iterator<Item = (Folder, Objects)> {
    let ways = [
        ("cc -O0".to_owned(), "--accesses"),
        ("cc -O2".to_owned(), "--accesses"),
        (format!("{INSTRUMENT} cc -O2"), ""),
    ];
    ways.into_iter().map(|(compiler, option)| {
        let folder = Folder::build(&format!("{compiler} -g data_waste.c -o prog"));
        let objects = Objects::record(&folder, &format!("{option} ./prog"));
        (folder, objects)
    })
}

#[test]
fn unread_bytes_and_unused_blocks() {
    for (_, objects) in recordings() {
        let waste = |name| json!([objects.get(name)["never_read"], objects.get(name)["unused_blocks"]]);
        assert_eq!(
            ["push", "fill", "half_read"].map(waste),
            [json!([0.75, 2000]), json!([1.0, 0]), json!([0.5, null])],
            "{}",
            objects.how
        );
        // The kernel has read a quarter. Hooks know only that the C library was given it.
        let sent = if objects.how.contains("--accesses") { json!([0.75, 0]) } else { json!([null, 0]) };
        assert_eq!(waste("send"), sent, "{}", objects.how);
    }
}

#[test]
fn the_code_that_touches_an_object_has_about_its_share() {
    for (_, objects) in recordings() {
        let accessors = objects.get("push")["accessors"].as_array().unwrap();
        let total = |function: &str, field: &str| -> f64 {
            accessors
                .iter()
                .filter(|it| it["function"] == function)
                .map(|it| it[field].as_f64().unwrap())
                .sum()
        };
        let shares = [
            total("walk", "reads") / 1_080_000.0,
            total("peek", "reads") / 540_000.0,
            total("push", "writes") / 54_000.0,
        ];
        assert!(shares.iter().all(|share| (0.85..1.15).contains(share)), "{shares:?} in {}", objects.how);
        assert_eq!(
            json!([accessors[0]["function"], accessors[0]["file"], accessors[0]["line"]]),
            json!(["walk", "data_waste.c", 30])
        );
        let seldom =
            json!([{ "function": "fill", "file": "data_waste.c", "line": 42, "reads": 0, "writes": 3 }]);
        assert_eq!(objects.get("fill")["accessors"], seldom, "{}", objects.how);
    }
}

#[test]
fn blocks_and_frames_have_the_names_of_their_fields() {
    for (folder, objects) in recordings() {
        let nodes = ["0 key 540000 18000", "8 unread 0 18000", "16 next 1080000 18000"];
        assert_eq!(heat(&folder, "push (data_waste.c:17)"), nodes, "{}", objects.how);
        assert_eq!(
            heat(&folder, "fill (data_waste.c:41)"),
            ["4 [0].right 0 1", "12 [1].right 0 1", "20 [2].right 0 1"],
            "{}",
            objects.how
        );
        if objects.how.contains("--accesses") {
            let frame = heat(&folder, "frame of locals");
            let has = |part: &str| frame.iter().any(|row| row.contains(part));
            assert!(has(" on_stack.left 1 1") && has(" on_stack.right 1000 100"), "{frame:?}");
            objects.assert(1000, &[("constants", 1, 0, "2")]);
            assert_eq!(objects.get("constants")["never_read"], Value::from(0.75));
        }
    }
}

#[test]
fn text_says_all_that() {
    let (folder, _) = recordings().nth(1).unwrap();
    let text = folder.run("tallyprof report --object 'push (data_waste.c:17)'");
    for part in [
        "Touched most by",
        "walk (data_waste.c:30)",
        "75.0% of its bytes were never read",
        "2,000 of 20,000 blocks",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
#[ignore = "needs g++ and clang"]
fn blocks_of_cpp_have_the_names_of_their_fields() {
    let source = include_str!("../../programs/typed_blocks.cpp");
    for compiler in ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"] {
        let folder = Folder::build(&format!(
            "{compiler} -g typed_blocks.cpp -o prog; tallyprof record --accesses ./prog"
        ));
        for (field, line) in
            source.lines().zip(1..).filter_map(|(text, line)| Some((text.split_once("; // ")?.1, line)))
        {
            let rows = super::rows(&folder, &format!("objects --object 'typed_blocks.cpp:{line})'"));
            let marked = rows.iter().find(|row| row["writes"].as_u64() >= Some(77));
            assert_eq!(marked.map(|row| &row["field"]), Some(&field.into()), "line {line} with {compiler}");
        }
    }
}
