//! Other tools' files wherever a profile is read: by content, in folders, gzipped and piped.

use std::fs;
use std::io::Write;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const STACKS: &str = "main;parse 30\nmain;print 10\n";

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Runs a shell command in which `$T` is tallyprof. Returns stdout and stderr.
#[track_caller]
fn shell(folder: &TempDir, command: &str, status: i32) -> (String, String) {
    let mut shell = Command::new("sh");
    shell.current_dir(folder).env("T", env!("CARGO_BIN_EXE_tallyprof")).args(["-c", command]);
    let output = shell.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{stderr}");
    (String::from_utf8(output.stdout).unwrap(), stderr)
}

/// The number of runs, and the total time of `main` in all of them.
#[track_caller]
fn runs_and_time(folder: &TempDir, report: &str) -> (u64, u64) {
    let (json, _) = shell(folder, &format!("{report} --view functions --format json"), 0);
    let json: Value = serde_json::from_str(&json).unwrap();
    let main = json["rows"].as_array().unwrap().iter().find(|row| row["function"] == "main").unwrap();
    (json["runs"].as_u64().unwrap(), main["total_ns"]["sum"].as_u64().unwrap())
}

#[test]
fn a_file_is_known_by_content_also_gzipped_or_piped() {
    let folder = folder(&[("plain", STACKS.as_bytes()), ("packed", &gzipped(STACKS))]);
    assert_eq!(runs_and_time(&folder, "$T report plain packed"), (2, 80));
    assert_eq!(runs_and_time(&folder, "cat packed | $T report -"), (1, 40));
    assert_eq!(runs_and_time(&folder, "cat plain | $T report /dev/stdin --folded-unit 2ms"), (1, 80_000_000));
    shell(&folder, "$T merge --one-run plain packed -o job", 0);
    assert_eq!(runs_and_time(&folder, "cat job | $T report -"), (1, 80));
}

#[test]
fn the_option_settles_what_content_cannot() {
    let folder = folder(&[("flat", b"main 7\n")]);
    assert!(shell(&folder, "$T report flat", 1).1.contains("--input-format"));
    assert_eq!(runs_and_time(&folder, "$T report flat --input-format folded"), (1, 7));
    assert_eq!(runs_and_time(&folder, "$T report . --input-format folded"), (1, 7));
    shell(&folder, "$T merge flat --input-format folded -o own && $T diff own flat --input-format folded", 0);
}

#[test]
fn a_folder_stands_for_its_files_of_one_format() {
    let folder = folder(&[("a", STACKS.as_bytes()), ("b", STACKS.as_bytes()), ("notes", b"see page 3\n")]);
    assert_eq!(runs_and_time(&folder, "$T report ."), (2, 80));
    shell(&folder, "$T merge a -o a.tally", 0);
    assert_eq!(runs_and_time(&folder, "$T report ."), (1, 40));
    assert!(shell(&folder, "$T report .", 0).1.contains("skipped 3 files in . that are not tally profiles"));
    assert_eq!(runs_and_time(&folder, "$T report . --input-format folded"), (2, 80));
}

#[test]
fn bad_input_is_named_with_its_place() {
    let packed = gzipped(STACKS);
    let folder =
        folder(&[("cut", &packed[..packed.len() - 6]), ("empty", b""), ("comma", b"a;b 1\na;c 1,5\n")]);
    for (file, message) in [
        ("cut", "the gzip data is cut short"),
        ("empty", "empty: it is empty"),
        ("comma", "comma: line 2: the count 1,5 is ambiguous"),
    ] {
        let (_, stderr) = shell(&folder, &format!("$T report {file}"), 1);
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[test]
fn a_report_never_overwrites_another_tools_profile() {
    let folder = folder(&[("stacks", STACKS.as_bytes())]);
    assert!(shell(&folder, "$T report stacks -o stacks", 1).1.contains("would destroy"));
}
