//! The corpus of gmon.out files, and readers of listings.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::harness::{Folder, Report};

pub const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/foreign/corpus");
/// The case that files made by hand belong to.
pub const FIXED_CASE: &str = "x86_64-nopie-O0";

pub fn cases() -> Vec<String> {
    let names = fs::read_dir(CORPUS).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let cases: Vec<_> = names.filter(|name| corpus(name, "prog").exists()).collect();
    assert_eq!(cases.len(), 17);
    cases
}

pub fn corpus(case: &str, file: &str) -> PathBuf {
    Path::new(CORPUS).join(case).join(file)
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The sums over all runs of one row of `--view functions`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub calls: Option<u64>,
    pub self_ns: Option<u64>,
    pub total_ns: Option<u64>,
}

impl Folder {
    pub fn of_case(case: &str) -> Folder {
        let folder = Folder::new();
        folder.run(&format!("cp '{CORPUS}'/{case}/* ."));
        folder
    }

    /// By name. Namesakes are added up.
    #[track_caller]
    pub fn functions(&self, arguments: &str) -> BTreeMap<String, Row> {
        let mut rows = BTreeMap::<_, Row>::new();
        for row in self.report(&format!("{arguments} --view functions")).rows() {
            let Row { calls, self_ns, total_ns } =
                rows.entry(row["function"].as_str().unwrap().to_owned()).or_default();
            for (sum, field) in [(calls, "calls"), (self_ns, "self_ns"), (total_ns, "total_ns")] {
                *sum = row[field]["sum"].as_u64().map(|value| value + sum.unwrap_or(0)).or(*sum);
            }
        }
        rows
    }
}

/// One row of a flat profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Flat {
    pub name: String,
    pub seconds: f64,
    pub calls: Option<u64>,
}

pub fn flat_rows(text: &str) -> Vec<Flat> {
    let lines = text.lines().skip_while(|line| !line.starts_with(" time ")).skip(1);
    let row = |line: &str| {
        let mut rest = line;
        let mut number = || {
            let (word, after) = rest.trim_start().split_once(' ')?;
            word.parse::<f64>().ok().inspect(|_| rest = after)
        };
        let numbers: Vec<_> = std::iter::from_fn(&mut number).collect();
        Flat { name: rest.trim().to_owned(), seconds: numbers[2], calls: numbers.get(3).map(|&it| it as u64) }
    };
    lines.take_while(|line| !line.trim().is_empty()).map(row).collect()
}

/// Blanks the numbers of entries, and the padding that follows from their width.
pub fn unnumbered(text: &str) -> String {
    let is_reference = |word: &str| {
        let digits = word.strip_prefix(['[', '(']).and_then(|it| it.strip_suffix([']', ')']));
        digits.is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    let mut is_index = false;
    let mut line = |line: &str| {
        is_index |= line.starts_with("Index");
        let mut blanked = String::new();
        for (position, word) in line.split(' ').enumerate() {
            match is_reference(word) {
                true if is_index => blanked = format!("{} {} ", blanked.trim_end(), &word[..1]),
                true if position == 0 => blanked += &format!("{:1$} ", "[", word.len()),
                true => blanked += &word[..1],
                false => blanked += &format!("{word} "),
            }
        }
        blanked + "\n"
    };
    text.split('\n').map(&mut line).collect()
}
