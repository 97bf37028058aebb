//! Two threads take 1,000 turns each, so the line between them moves at every turn but the first.

use serde_json::{Value, json};

use super::{build, rows};
use crate::harness::USUAL;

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
    let on_heap =
        json!(["main (data_sharing.c:54)", 16, "false", 2, 2000, 2001, [[16, 8, null, 1], [24, 8, null, 1]]]);
    assert_eq!(only("heap"), on_heap);
    for mode in ["padded", "stream", "over"] {
        assert_eq!(lines(mode), [Value::Null; 0], "{mode}");
    }
}
