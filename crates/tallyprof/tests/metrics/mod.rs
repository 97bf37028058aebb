//! A metric that nothing but this file knows, on its way through every command.

use serde_json::{Value, json};
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{
    BaseUnit, Definition, Detail, Frame, Method, Metric, Origin, RunBuilder, RunId, ThreadCosts,
};

use crate::harness::{Folder, Report};

/// `send` sends `kib` in thread `net` of a phase, `main` sends 1 KiB, and `spin` only takes time.
fn rank(job: u128, rank: u32, kib: u64) -> Vec<u8> {
    let sent = Metric::new("sent_bytes", BaseUnit::Bytes, Detail::Stacks, Method::Exact);
    let sent = Metric { label: "sent".into(), title: "data sent".into(), ..sent };
    let (mut run, mut first, mut net) =
        (RunBuilder::default(), ThreadCosts::default(), ThreadCosts::default());
    let (module, file) = (run.module("prog", "build"), Some(run.file("/gone/prog.c")));
    let [main, send, spin] = [("main", 3), ("send", 10), ("spin", 20)].map(|(name, line)| Frame {
        address: 0,
        function: run.function(&Definition::physical(module, name).in_file("/gone/prog.c", "prog.c")),
        file,
        line,
    });
    run.sample(&mut first, &CPU, &[main, spin], 5_000_000);
    run.sample(&mut first, &sent, &[main], 1024);
    run.sample(&mut net, &sent, &[main, send], kib * 1024);
    run.sample_in_phase(&mut net, "upload", &sent, &[main, send], kib * 1024);
    run.end_thread(first, "prog", "prog", 1);
    run.end_thread(net, "prog", "net", 2);
    run.finish(Origin::Rank { job: RunId(job), rank, size: 2 }).to_bytes()
}

/// Two jobs of two ranks each. In `old` they send 10 and 30 KiB, and in `new` a tenth more.
fn folder() -> Folder {
    let folder = Folder::new();
    for (side, scale, jobs) in [("old", 10, [1, 2]), ("new", 11, [3, 4])] {
        for (job, number) in jobs.into_iter().flat_map(|job| [(job, 0), (job, 1)]) {
            folder
                .write(&format!("{side}-{job}-{number}"), rank(job, number, scale * [1, 3][number as usize]));
        }
        folder.run(&format!("tallyprof merge {side}-* -o {side}"));
    }
    folder
}

fn spread(value: &Value) -> Value {
    json!([value["n"], value["min"], value["max"]])
}

#[test]
fn every_view_has_it() {
    let folder = folder();
    let row = |view: &str, field: &str, name: &str| {
        folder.report(&format!("old --view {view}")).row(field, name).clone()
    };
    for view in ["summary", "functions", "functions --phase upload", "functions --thread net"] {
        assert_eq!(
            spread(&row(view, "function", "send")["self_sent_bytes"]),
            json!([2, 40_960, 40_960]),
            "{view}"
        );
    }
    assert_eq!(spread(&row("functions", "function", "main")["total_sent_bytes"]), json!([2, 43_008, 43_008]));
    assert_eq!(row("graph", "callee", "send")["total_sent_bytes"], 81_920);
    assert_eq!(row("lines", "function", "send")["self_sent_bytes"], 81_920);
    assert_eq!(spread(&row("threads", "function", "send")["self_sent_bytes"]), json!([4, 10_240, 30_720]));
    assert_eq!(row("ranks --metric sent", "function", "send")["slowest"], "rank 1");
    assert_eq!(spread(&row("tasks", "thread", "net")["sent_bytes"]), json!([2, 40_960, 40_960]));
    for (options, first) in [("", "spin"), ("--metric sent", "send"), ("--sort total_sent_bytes", "main")] {
        assert_eq!(folder.report(&format!("old --view functions {options}")).rows()[0]["function"], first);
    }
    for (view, expected) in [
        ("functions", "95.2% 40.0 KiB 40.0 KiB 0 send prog"),
        ("graph", "40.0 KiB → send"),
        ("lines", "95.2% 40.0 KiB prog.c:10 send"),
        ("lines --function send", "self 40.0 KiB (95.2%)"),
        ("threads", "4 10.0 KiB 20.0 KiB 30.0 KiB 200.0% net of rank 1 send"),
        ("tasks", "95.2% 40.0 KiB 0 2 prog net"),
        ("summary --format svg", "42.0 KiB of data sent"),
    ] {
        let text = folder.run(&format!("tallyprof report old --metric sent --view {view}"));
        assert!(
            Vec::from_iter(text.split_whitespace()).join(" ").contains(expected),
            "no {expected:?} in\n{text}"
        );
    }
    folder.says("tallyprof report old --metric received", 1, "no metric 'received'; choose from cpu, sent");
}

#[test]
fn diff_judges_it_as_it_is_declared() {
    let folder = folder();
    let diff = folder.json("tallyprof diff old new");
    let row =
        diff.rows().iter().find(|row| row["name"] == "send" && row["metric"] == "self_sent_bytes").unwrap();
    assert_eq!(json!([row["verdict"], row["low"], row["high"]]), json!(["worse", 0.1, 0.1]));
    assert_eq!(folder.json("tallyprof diff new old").row("name", "send")["verdict"], "better");
    for (options, status) in
        [("5% --fail-on sent", 3), ("5% --fail-on self_sent_bytes", 3), ("11% --fail-on sent", 0), ("5%", 0)]
    {
        folder.exits(&format!("tallyprof diff old new --fail-above {options}"), status);
    }
}

#[test]
fn the_page_has_its_column_and_its_flame_graph() {
    let folder = folder();
    folder.run("tallyprof report old --format html -o page.html");
    let part = |name: &str| -> Value {
        let script =
            format!(r#"sed -n 's/.*id="part-{name}">\(.*\)<.script>/\1/p' page.html | base64 -d | gunzip"#);
        serde_json::from_str(&folder.run(&script)).unwrap()
    };
    assert_eq!(
        part("head")["metrics"][1],
        json!({"label": "sent", "title": "data sent", "unit": "bytes", "isExact": true})
    );
    assert_eq!(part("functions")["columns"][2]["title"], "sent");
    assert_eq!(part("flame@1")["costs"], json!([[4096, 81_920]]));
}

#[test]
fn exports_hold_it() {
    let folder = folder();
    assert_eq!(folder.run("tallyprof export old --to folded --metric sent"), "main 4096\nmain;send 81920\n");
    assert!(
        folder
            .run("tallyprof export old --to callgrind --metric sent")
            .contains("events: sent_bytes\nsummary: 86016\n")
    );
    folder.run("tallyprof export old --to pprof -o old.pb.gz");
    let report = folder.report("old.pb.gz --view functions");
    let sums =
        ["self_sent", "total_sent", "total_ns"].map(|field| &report.row("function", "main")[field]["sum"]);
    assert_eq!(sums, [4096, 86_016, 20_000_000]);
}
