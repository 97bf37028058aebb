//! Each released version of the file still opens, whole.
//!
//! `version-N` has profiles that hold between them all that the version can, and transcripts of what its
//! own release showed of them. A transcript names its profiles, and then has each command and its output.

use serde_json::Value;

use crate::harness::{Folder, Report};

struct Version {
    number: u32,
    transcripts: usize,
    /// Its release gave these as 0 in the runs that did not measure a function.
    once_zero: &'static [&'static str],
    /// Takes from its release's output what has changed on purpose.
    drop_changes: fn(&mut Value),
}

const VERSIONS: [Version; 2] = [
    Version {
        number: 1,
        transcripts: 37,
        once_zero: &["fetches", "reads", "writes", "self_cycles", "total_cycles"],
        drop_changes: drop_changes_since_version_1,
    },
    Version { number: 2, transcripts: 14, once_zero: &[], drop_changes: |_| {} },
];

/// Where `now` lacks what `then` has. Later releases may add fields, and break ties in another order.
fn difference(version: &Version, now: &Value, then: &Value) -> Option<String> {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().find_map(|(name, value)| {
            let is_without_zeros = match now[name].is_null() {
                true => value["sum"] == 0,
                false => {
                    now[name]["n"].as_u64() < value["n"].as_u64()
                        && value["min"] == 0
                        && ["sum", "max"].iter().all(|it| now[name][it] == value[it])
                }
            };
            let is_unmeasured = version.once_zero.contains(&name.as_str()) && is_without_zeros;
            Some(format!("/{name}{}", difference(version, &now[name], value).filter(|_| !is_unmeasured)?))
        }),
        (Value::Array(rows), Value::Array(old_rows)) if rows.len() == old_rows.len() => {
            let mut left = Vec::from_iter(rows);
            old_rows.iter().find_map(|old| {
                match left.iter().position(|row| difference(version, row, old).is_none()) {
                    Some(position) => {
                        left.remove(position);
                        None
                    }
                    None => Some(format!("{} in {old}", difference(version, left[0], old)?)),
                }
            })
        }
        _ => (now != then).then(|| format!(" is {now}, not {then}")),
    }
}

fn difference_of_output(version: &Version, now: &str, then: &str) -> Option<String> {
    let parse = |text: &str| {
        let lines = || text.lines().filter(|line| !line.starts_with("creator:")).collect();
        serde_json::from_str::<Value>(text).unwrap_or_else(|_| lines())
    };
    let [mut now, mut then] = [now, then]
        .map(|text| parse(&text.replace(", or give its debug files with --debug-dir or --debuginfod", "")));
    if then["view"] == "recorder" {
        // It lists every statistic that a release knows.
        now["rows"]
            .as_array_mut()
            .unwrap()
            .retain(|row| then.rows().iter().any(|old| old["name"] == row["name"]));
    }
    (version.drop_changes)(&mut then);
    difference(version, &now, &then)
}

fn drop_changes_since_version_1(then: &mut Value) {
    if then["view"] == "threads" {
        // The release left out the threads that never ran a function.
        then["rows"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|row| _ = row.as_object_mut().unwrap().remove("imbalance"));
    }
    if then["view"] == "diff" {
        // The release took counts for exact where threads or the clock may have a say.
        let rows = then["rows"].as_array_mut().unwrap().iter_mut().filter_map(Value::as_object_mut);
        for row in rows.filter(|row| row["low"] == row["high"] && !row["metric"].to_string().contains("_ns"))
        {
            row.retain(|field, _| !["low", "high", "verdict", "runs_needed"].contains(&field.as_str()));
        }
    }
}

/// Before each transcript, `prepare` may change `$PROFILES`.
fn assert_transcripts_hold(version: &Version, prepare: &str) {
    let (folder, mut differences) = (Folder::new(), Vec::new());
    folder.run(&format!(r#"cp "$TESTS"/formats/version-{}/* .; gunzip *.gz"#, version.number));
    let names = Vec::from_iter(folder.list(".").into_iter().filter(|name| name.ends_with(".txt")));
    assert_eq!(names.len(), version.transcripts);
    for name in names {
        let transcript = folder.read(&name);
        let mut parts = transcript.trim_end().split("\n$ ");
        let profiles =
            folder.run(&format!("PROFILES='{}'; {prepare}; echo $PROFILES", parts.next().unwrap()));
        for (command, then) in parts.map(|part| part.split_once('\n').unwrap_or((part, ""))) {
            let now = folder.run(&format!("PROFILES='{}'; tallyprof {command}", profiles.trim()));
            let difference = difference_of_output(version, now.trim_end(), then.trim_end());
            differences.extend(difference.map(|it| format!("{name}: {command}: {it:.1000}")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn each_version_shows_what_it_always_did() {
    VERSIONS.iter().for_each(|version| assert_transcripts_hold(version, ":"));
}

#[test]
fn no_version_loses_anything_when_it_is_rewritten() {
    let rewrite = "tallyprof merge $PROFILES -o new.tally; PROFILES=new.tally";
    VERSIONS.iter().for_each(|version| assert_transcripts_hold(version, rewrite));
}

#[test]
fn each_version_merges_with_what_is_written_now() {
    let rewrite_first =
        r#"set -- $PROFILES; tallyprof merge $1 -o new.tally; shift; PROFILES="new.tally $*""#;
    VERSIONS.iter().for_each(|version| assert_transcripts_hold(version, rewrite_first));
}

#[test]
#[cfg(can_record)]
fn version_1_shares_its_rows_with_a_new_recording_of_its_program() {
    let folder = Folder::build(
        r#"cp "$TESTS"/formats/version-1/hundred.tally .; cc -g -O1 -ffile-prefix-map=$PWD=. ranks.c -o ranks
        tallyprof record --calls -o new.tally ./ranks 102; tallyprof merge hundred.tally new.tally -o both.tally"#,
    );
    for profiles in ["hundred.tally new.tally", "both.tally"] {
        let report = folder.report(&format!("{profiles} --view functions --function step"));
        let calls = ["n", "min", "mean", "max"].map(|part| &report.rows()[0]["calls"][part]);
        assert_eq!(calls, [101, 1000, 2000, 102_000], "{report}");
        assert_eq!(report.rows().len(), 1, "{report}");
    }
}

#[test]
fn a_changed_figure_and_a_lost_or_added_row_are_differences() {
    let then = r#"{"rows": [{"calls": 1}, {"calls": 2, "reads": {"sum": 0}, "writes": {"sum": 3}}]}"#;
    let same = r#"{"rows": [{"calls": 2, "reads": null, "writes": {"sum": 3}}, {"calls": 1, "more": 0}]}"#;
    assert_eq!(difference_of_output(&VERSIONS[0], same, then), None);
    for (old, new) in [("2", "4"), (r#"{"sum": 3}"#, "null"), (r#"{"calls": 1},"#, ""), ("[", "[{},")] {
        assert!(difference_of_output(&VERSIONS[0], &then.replace(old, new), then).is_some(), "{old}");
    }
}
