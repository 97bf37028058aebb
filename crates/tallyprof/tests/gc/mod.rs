//! GC logs. Those in `hotspot` were written by OpenJDK 17, and a separate script worked out their answers.

mod answers;

use std::io::Write;

use serde_json::Value;

use crate::harness::{Folder, Report};

fn summary_of(files: &[&str]) -> Value {
    let folder = Folder::new();
    for (number, text) in files.iter().enumerate() {
        folder.write(&format!("gc.log.{number}"), text);
    }
    folder.report(".")
}

/// Null if there is none.
fn row<'a>(rows: &'a Value, name: &str) -> &'a Value {
    let mut rows = rows.as_array().into_iter().flatten();
    rows.find(|row| row["phase"] == name || row["name"] == name).unwrap_or(&Value::Null)
}

fn pauses(summary: &Value) -> [u64; 2] {
    ["n", "sum"].map(|part| row(&summary["phases"], "pause")["span_ns"][part].as_u64().unwrap_or(0))
}

#[test]
fn a_log_rotated_at_any_lines_is_one_run_beside_another_jvms() {
    let pause = |id| {
        format!(
            "[{id}.000s][gc] GC({id}) Pause Young (A)\n[{id}.500s][gc] GC({id}) Pause Young (A) 1.500ms\n"
        )
    };
    let log = "[0.000s][gc] Using G1\n".to_owned() + &String::from_iter((0..9).map(pause));
    let (lines, mut random) = (Vec::from_iter(log.split_inclusive('\n')), fastrand::Rng::with_seed(7));
    for _ in 0..12 {
        let (first, second) = (random.usize(1..9), random.usize(9..19));
        let parts = [&lines[..first], &lines[first..second], &lines[second..]].map(<[&str]>::concat);
        let mut files = [&parts[0], &parts[1], &parts[2], &log].map(String::as_str);
        random.shuffle(&mut files);
        let summary = summary_of(&files);
        assert_eq!((summary["runs"].as_u64(), pauses(&summary)), (Some(2), [18, 27_000_000]), "{files:?}");
        assert_eq!(summary["warnings"].to_string(), "[]", "{files:?}");
    }
}

#[test]
fn pauses_of_other_jdks_count_once() {
    let log = "GC(1) Pause Full (A) 5.000ms\r\nnoise\r\nGC(0) Pause Young (A) 6.000ms\r\n\
               GC(2) Y: Pause Mark End 0,250ms\r\nGC(2) Pause Roots (ZWorker#0) 0.100ms\r\n";
    for end in ["\r\n", "\n", "\r"] {
        assert_eq!(pauses(&summary_of(&[&log.replace("\r\n", end)])), [3, 6_250_000], "{end:?}");
    }
}

const J9: &str = r#"<verbosegc version="1">
<vmarg name="-Dsecret" /> at a.<init>() isn't < b
<exclusive-start id="2"><response-info lastname="secret" /></exclusive-start>
<gc-op type="compact" timems="0.000"><compact-info reason="forced compaction" />
<warning details="compaction prevented due to pins" /></gc-op>
<gc-op type="compact" timems="1.250"><compact-info movecount="3" movebytes="96" reason="heap fragmented" /></gc-op>
<exclusive-end id="5" durationms="2.000" />
<warning details="clock error detected" /><exclusive-end id="6" durationms="0.000" />
</verbosegc>"#;

#[test]
fn openj9_leaves_out_prevented_compactions_clock_errors_and_private_text() {
    let summary = summary_of(&[J9]);
    assert_eq!(pauses(&summary), [1, 2_000_000]);
    assert_eq!(row(&summary["phases"], "compact")["occurrences"], 1);
    for (name, sum) in
        [("moved_bytes", 96), ("compact/prevented=pins", 1), ("compact/reason=heap fragmented", 1)]
    {
        assert_eq!(row(&summary["counters"], name)["value"]["sum"], sum, "{name}");
    }
    assert!(
        summary["warnings"].to_string().contains("clock error") && !summary.to_string().contains("secret")
    );
}

const OLDER_J9: &str = r#"<verbosegc version="0">
<af type="tenured" id="1"><gc type="global" id="1" totalid="1">
<compaction movecount="3" movebytes="96" reason="low free space" />
<timesms mark="4.000" sweep="0.000" compact="1.250" /><time totalms="5.500" /></gc>
<time totalms="6.000" /></af>
<con event="kickoff"></con>
<sys id="1"><gc type="scavenger" totalid="2"><time totalms="0.750" /></gc><time totalms="1.000" /></sys>
</verbosegc>"#;

#[test]
fn an_older_j9_has_its_pauses_around_its_collections() {
    let summary = summary_of(&[OLDER_J9]);
    assert_eq!(pauses(&summary), [2, 7_000_000]);
    assert_eq!(row(&summary["phases"], "compact")["span_ns"]["sum"], 1_250_000);
    assert!(row(&summary["phases"], "sweep").is_null());
}

#[test]
fn a_cut_gives_only_what_was_finished() {
    let end = J9.find("2.000\" />").unwrap() + 9;
    for length in (30..J9.len() - 1).step_by(13).chain(end - 8..=end) {
        let summary = summary_of(&[&J9[..length]]);
        assert_eq!(pauses(&summary), if length < end { [0, 0] } else { [1, 2_000_000] }, "{length}");
        assert!(summary["warnings"].to_string().contains("cut short"), "{length}");
    }
}

#[test]
fn a_cut_gzipped_log_gives_what_was_finished() {
    let hotspot = "[0.000s][gc] Using G1\n[1.000s][gc] GC(0) Pause Young (A) 2.000ms\n";
    let cut_in_a_line = format!("{hotspot}[2.000s][gc] GC(1) Pause Young (A) 3.0");
    for log in [hotspot, &cut_in_a_line, &J9[..J9.find("<warning details=\"clock").unwrap() + 5]] {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(log.as_bytes()).and_then(|()| encoder.flush()).unwrap();
        let summary = Folder::with(&[("log", encoder.get_ref())]).report("log");
        assert_eq!(pauses(&summary), [1, 2_000_000], "{log}");
        assert!(summary["warnings"].to_string().contains("cut short"), "{log}");
    }
}

#[test]
fn a_copy_of_a_rotated_file_counts_once() {
    let pauses_of = |ids: std::ops::Range<u32>| {
        String::from_iter(ids.map(|id| format!("[0.{id:03}s][gc] GC({id}) Pause Young (A) 1.000ms\n")))
    };
    let (first, second) = ("[0.000s][gc] Using Serial\n".to_owned() + &pauses_of(0..12), pauses_of(12..24));
    let summary = summary_of(&[&first, &second, &second]);
    assert_eq!(pauses(&summary), [24, 24_000_000]);
    assert!(summary["warnings"].to_string().contains("there twice"));
}

#[test]
fn the_sum_inside_reference_processing_is_no_second_occurrence() {
    let lines = [
        "Reference Processing",
        "Reference Processing: 0.1ms",
        "Reference Processing 0.214ms",
        "Pause Young (A) 1.000ms",
    ];
    let log = String::from_iter(lines.map(|line| format!("[0.1s][gc] GC(0) {line}\n")));
    let summary =
        summary_of(&[&format!("[0.0s][gc] Using G1\n{log}[0.2s][gc] GC(1) Reference Processing: 0.3ms\n")]);
    let span = &row(&summary["phases"], "Reference Processing")["span_ns"];
    assert_eq!([&span["n"], &span["sum"]], [2, 514_000]);
}

#[test]
fn diff_finds_longer_pauses_and_other_reasons() {
    let folder = Folder::new();
    for (side, ms, cause) in [("old", 10, "A"), ("new", 20, "B")] {
        std::fs::create_dir(folder.path(side)).unwrap();
        for run in 0..5 {
            let log = format!("[0.0s][gc] Using G1\n[0.1s][gc] GC(0) Pause Young ({cause}) {ms}.{run}00ms\n");
            folder.write(&format!("{side}/jvm{run}.log"), log);
        }
    }
    let diff = |new: &str| folder.json(&format!("tallyprof diff old {new}")).rows().to_vec();
    let verdict = |rows: &[Value], name: &str, metric: &str| {
        let is_it = |it: &&Value| it["name"].as_str().unwrap().ends_with(name) && it["metric"] == metric;
        rows.iter().find(is_it).unwrap_or_else(|| panic!("no {name} in {rows:?}"))["verdict"].clone()
    };
    let changed = diff("new");
    assert_eq!(verdict(&changed, "pause", "span_ns"), "worse");
    assert_eq!(verdict(&changed, "pause", "occurrences"), "same");
    assert_eq!(verdict(&changed, "=B", "tagged"), "changed");
    assert_eq!(verdict(&diff("old"), "pause", "span_ns"), "same");
}

/// OpenJDK 8 wrote these. The answers are the count and the sum of the outermost brackets that a recursive pattern finds.
#[test]
fn logs_of_jdk_8_give_their_pauses_however_they_are_saved() {
    let folder = Folder::new();
    for (name, right, collector) in [
        ("serial", [31, 643_652_400], "Serial"),
        ("parallel", [35, 358_693_900], "Parallel"),
        ("g1", [117, 707_878_500], "G1"),
        ("g1-verbose", [108, 659_055_200], "G1"),
        ("cms-all-details", [42, 681_848_200], "Concurrent Mark Sweep"),
        ("cms-scavenge-in-remark", [21, 423_892_500], "Concurrent Mark Sweep"),
    ] {
        let log = folder.run(&format!(r#"gzip -dc "$TESTS/gc/jdk8/{name}.log.gz""#));
        let noisy =
            format!("\u{feff}[INFO] starting [1\n\n{}", log.replace("\nHeap\n", "\nsome] output\nHeap\n"));
        for text in [
            log.replace('\n', "\r\n"),
            log.replace('\n', "\r"),
            log.replace(" 0.", " 0,"),
            noisy,
            log.clone(),
        ] {
            let summary = summary_of(&[&text]);
            assert_eq!((pauses(&summary), summary.warnings()), (right, String::new()), "{name}");
            assert_eq!(
                (&summary["labels"][0]["text"], &summary["runs"]),
                (&format!("collector={collector}").into(), &1.into())
            );
        }
    }
}

#[test]
fn a_log_of_jdk_8_may_be_rotated_cut_or_of_several_jvms() {
    let header = "OpenJDK 64-Bit Server VM (25.472-b08) for linux-amd64 JRE (1.8.0_472-b08)\n";
    let pause = |uptime| {
        format!(
            "{uptime}.000: [GC (Allocation Failure) {uptime}.000: [Tenured: 3K->2K(4K), 0.0010000 secs] 3K->2K(8K), 0.0015001 secs]\n"
        )
    };
    let rotated = [1, 2]
        .map(|uptime| format!("2027-01-01 10:00:00 GC log file created gc.log\n{header}{}", pause(uptime)));
    let summary = summary_of(&[&rotated[1], &rotated[0]]);
    assert_eq!((summary["runs"].as_u64(), pauses(&summary)), (Some(1), [2, 3_000_200]));
    assert_eq!(row(&summary["counters"], "pause/Full/reason=Allocation Failure")["cycle_ns"]["n"], 2);
    let summary = summary_of(&[&format!("{header}{}{header}{}3.000: [Full GC (Ergo", pause(1), pause(1))]);
    assert_eq!((summary["runs"].as_u64(), pauses(&summary)), (Some(2), [2, 3_000_200]));
    assert!(summary.warnings().contains("has no end"), "{summary}");
}
