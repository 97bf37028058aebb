//! Runs a page of `docs/guides` as its reader would.
//!
//! Its `sh` blocks run in order, each in a shell of its own, in one copy of `docs/guides/examples`.
//! A `text` block shows what the `sh` block before it printed, and may leave lines out.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Folder, Outcome, Report, TESTS};

/// These differ from run to run, as numbers do.
const UNSTEADY_WORDS: [&str; 10] = ["ns", "µs", "ms", "s", "B", "KiB", "MiB", "same", "unsure", "to"];

/// Has Open MPI start four ranks on two cores, as any user, and talk within this machine only.
pub const OPEN_MPI: [(&str, &str); 5] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_btl", "self,vader"),
];

pub struct Session {
    folder: Folder,
    /// All `text` blocks.
    shown: String,
    /// By all `sh` blocks, on either stream.
    pub printed: String,
}

fn guides() -> PathBuf {
    Path::new(TESTS).join("../../../docs/guides")
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let all = line.split(|letter: char| !letter.is_alphabetic());
    all.filter(|word| !word.is_empty() && !UNSTEADY_WORDS.contains(word))
}

/// The first line that is shown, but whose words no printed line has in that order.
fn stale_line<'a>(shown: &'a str, printed: &str) -> Option<&'a str> {
    let is_within = |line: &str, real: &str| {
        let mut real = words(real);
        words(line).all(|word| real.any(|it| it == word))
    };
    let mut lines = shown.lines().filter(|line| !line.trim_start().starts_with('…'));
    lines.find(|line| !printed.lines().any(|real| is_within(line, real)))
}

impl Session {
    /// Fails if a command does, or if the page shows a line that was not printed.
    pub fn of(page: &str) -> Session {
        let text = fs::read_to_string(guides().join(page)).unwrap();
        let folder = Folder::new();
        for example in fs::read_dir(guides().join("examples")).unwrap().map(Result::unwrap) {
            fs::copy(example.path(), folder.path(example.file_name())).unwrap();
        }
        let mut session = Session { folder, shown: String::new(), printed: String::new() };
        let mut latest = String::new();
        for block in text.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("sh", commands) => {
                    latest = session.run(&format!("exec 2>&1\n{commands}"));
                    session.printed += &latest;
                }
                ("text", shown) => {
                    assert_eq!(stale_line(shown, &latest), None, "{page} is out of date:\n{latest}");
                    session.shown += shown;
                }
                _ => {}
            }
        }
        assert!(!session.shown.is_empty(), "{page} shows no output");
        session
    }

    /// The standard output of more commands, in the folder as the page left it.
    #[track_caller]
    pub fn run(&self, commands: &str) -> String {
        Outcome::of(self.folder.command("bash").args(["-ec", commands]).envs(OPEN_MPI)).exits(0).stdout
    }

    /// The rows of `tallyprof report ARGUMENTS`.
    #[track_caller]
    pub fn rows(&self, arguments: &str) -> Vec<Value> {
        self.folder.report(arguments).rows().to_vec()
    }

    /// For what must be the same in every run, such as an exact count.
    #[track_caller]
    pub fn assert_shown_and_printed(&self, text: &str) {
        assert!(self.shown.contains(text), "the page does not show {text:?}");
        assert!(self.printed.contains(text), "{text:?} was not printed:\n{}", self.printed);
    }
}

#[test]
fn a_page_may_differ_in_figures_but_not_in_words() {
    let printed = "calls  self  function\n1,000  3 ms  parse\n    1  9 µs  main\n";
    assert_eq!(stale_line("calls  function\n7  2.1 s  main\n… 1 more\n", printed), None);
    for stale in ["calls  own  function", "function  calls", "1,000  3 ms  lex"] {
        assert_eq!(stale_line(stale, printed), Some(stale));
    }
}
