//! Other tools' files wherever a profile is read: by content, in folders, gzipped and piped.

use super::support::gzipped;
use crate::harness::{Folder, Outcome, Report};

const STACKS: &[u8] = b"main;parse 30\nmain;print 10\n";

/// The number of runs, and the total time of `main` in all of them.
#[track_caller]
fn runs_and_time(folder: &Folder, report: &str) -> (u64, u64) {
    let json = folder.json(&format!("{report} --view functions"));
    let main = json.rows().iter().find(|row| row["function"] == "main").unwrap();
    (json["runs"].as_u64().unwrap(), main["total_ns"]["sum"].as_u64().unwrap())
}

#[test]
fn a_file_is_known_by_content_also_gzipped_or_piped() {
    let folder = Folder::with(&[("plain", STACKS), ("packed", &gzipped(STACKS))]);
    assert_eq!(runs_and_time(&folder, "tallyprof report plain packed"), (2, 80));
    assert_eq!(runs_and_time(&folder, "cat packed | tallyprof report -"), (1, 40));
    assert_eq!(
        runs_and_time(&folder, "cat plain | tallyprof report /dev/stdin --folded-unit 2ms"),
        (1, 80_000_000)
    );
    folder.run("tallyprof merge --one-run plain packed -o job");
    assert_eq!(runs_and_time(&folder, "cat job | tallyprof report -"), (1, 80));
}

#[test]
fn the_option_settles_what_content_cannot() {
    let folder = Folder::with(&[("flat", b"main 7\n")]);
    assert!(folder.exits("tallyprof report flat", 1).stderr.contains("--input-format"));
    assert_eq!(runs_and_time(&folder, "tallyprof report flat --input-format folded"), (1, 7));
    assert_eq!(runs_and_time(&folder, "tallyprof report . --input-format folded"), (1, 7));
    folder.run(
        "tallyprof merge flat --input-format folded -o own && tallyprof diff own flat --input-format folded",
    );
}

#[test]
fn a_folder_stands_for_its_files_of_one_format() {
    let folder = Folder::with(&[("a", STACKS), ("b", STACKS), ("notes", b"see page 3\n")]);
    assert_eq!(runs_and_time(&folder, "tallyprof report ."), (2, 80));
    folder.run("tallyprof merge a -o a.tally");
    assert_eq!(runs_and_time(&folder, "tallyprof report ."), (1, 40));
    assert!(
        folder
            .exits("tallyprof report .", 0)
            .stderr
            .contains("skipped 3 files in . that are not tally profiles")
    );
    assert_eq!(runs_and_time(&folder, "tallyprof report . --input-format folded"), (2, 80));
}

#[test]
fn bad_input_is_named_with_its_place() {
    let packed = gzipped(STACKS);
    let folder =
        Folder::with(&[("cut", &packed[..packed.len() - 6]), ("empty", b""), ("comma", b"a;b 1\na;c 1,5\n")]);
    for (file, message) in [
        ("cut", "the gzip data is cut short"),
        ("empty", "empty: it is empty"),
        ("comma", "comma: line 2: the count 1,5 is ambiguous"),
    ] {
        let Outcome { stderr, .. } = folder.exits(&format!("tallyprof report {file}"), 1);
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[test]
fn a_report_never_overwrites_another_tools_profile() {
    let folder = Folder::with(&[("stacks", STACKS)]);
    assert!(folder.exits("tallyprof report stacks -o stacks", 1).stderr.contains("would destroy"));
}

#[test]
fn folded_stacks_are_read_as_people_save_them() {
    let saved = "\u{feff}# by hand\r\n\r\nmain; parse\t20 \r\nsome warning\r\nmain;parse 10.0\rmain;print 10";
    let wide: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::with(&[("clean", STACKS), ("saved", saved.as_bytes()), ("wide", &wide)]);
    assert_eq!(folder.functions("saved"), folder.functions("clean"));
    assert_eq!(folder.functions("wide"), folder.functions("clean"));
    folder.says("tallyprof report saved", 0, "were skipped, from line 4");
}

#[test]
fn folded_stacks_that_could_be_misread_are_refused() {
    let folder =
        Folder::with(&[("two", b"a;b 1 2\na;c 3 4\n"), ("cut", b"a;b 1\na;c 2\na;d"), ("less", b"a;b -1\n")]);
    folder.says("tallyprof report two", 1, "each line ends in two counts");
    folder.says("tallyprof report cut", 1, "cut: line 3: the file is cut short");
    folder.says("tallyprof report less", 1, "line 1: the count -1 is negative");
}

#[test]
fn suggested_commands_carry_the_options_that_the_files_need() {
    let folder = Folder::of_case("aarch64");
    let summary = folder.run("tallyprof report gmon.out --exe prog");
    let suggested = summary.lines().find_map(|line| line.strip_prefix("tallyprof report")).unwrap();
    assert!(folder.run(&format!("tallyprof report {suggested}")).contains("pong"));
    assert!(
        folder
            .run("tallyprof report gmon.out --exe prog --view threads")
            .contains("do not tell threads apart")
    );
}

#[test]
fn among_many_files_the_first_bad_one_is_named() {
    let folder = Folder::with(&[("stacks", STACKS)]);
    folder.run("mkdir all; for n in $(seq 10 49); do cp stacks all/$n; done");
    assert_eq!(runs_and_time(&folder, "tallyprof report all"), (40, 1600));
    folder.run("echo 'a;b -1' | tee all/20 > all/45");
    folder.says("tallyprof report all", 1, "all/20: line 1");
}
