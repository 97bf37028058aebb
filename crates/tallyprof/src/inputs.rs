//! From the paths on a command line to one profile.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::PossibleValue;
use tallyprof_formats::{Error, Fault, Format, Options};
use tallyprof_profile::Profile;

use crate::report::one_of;
use crate::terminal;

pub const DEFAULT_FILE: &str = "profile.tally";

/// What other tools' files do not say themselves.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Other tools' files")]
pub struct InputArguments {
    /// The program, for files that hold only addresses
    #[arg(long, value_name = "ELF")]
    exe: Option<PathBuf>,

    /// Where a trace has the start of that program [default: where its file, or Valgrind, puts it]
    #[arg(long, value_name = "ADDRESS", value_parser = address, requires = "exe")]
    load_address: Option<u64>,

    /// Their format [default: known by the content]
    #[arg(long, value_name = "FORMAT")]
    #[arg(value_parser = one_of(Format::ALL, |it| PossibleValue::new(it.name()).help(it.description())))]
    input_format: Option<&'static Format>,

    /// The time that a count of 1 stands for in folded stacks, such as 10ms [default: 1ns]
    #[arg(long, value_name = "TIME", value_parser = unit_ns)]
    folded_unit: Option<u64>,
}

pub fn address(text: &str) -> Result<u64> {
    let number = match text.trim().to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.trim().parse(),
    };
    number.map_err(|_| anyhow!("give a number of at most 64 bits, decimal or with 0x"))
}

fn unit_ns(text: &str) -> Result<u64> {
    let unit: Duration = humantime::parse_duration(text)?;
    ensure!(!unit.is_zero(), "it must be 1ns or more");
    Ok(unit.as_nanos().try_into()?)
}

impl InputArguments {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.exe.clone_from(&self.exe);
        options.load_address = self.load_address;
        options.format = self.input_format;
        options.folded_unit_ns = self.folded_unit;
        options
    }

    /// For commands that are suggested.
    pub fn as_given(&self) -> Vec<(&'static str, PathBuf)> {
        let format = self.input_format.map(|format| format.name().into());
        let unit = self
            .folded_unit
            .map(|ns| humantime::format_duration(Duration::from_nanos(ns)).to_string().into());
        let all = [
            ("--exe", self.exe.clone()),
            ("--input-format", format),
            ("--folded-unit", unit),
            ("--load-address", self.load_address.map(|address| format!("{address:#x}").into())),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The files that `paths` stand for: a folder stands for the profiles in it.
    pub fn files(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in paths {
            match path.is_dir() {
                true => files.extend(profiles_in(path, self.input_format)?),
                false => files.push(path.clone()),
            }
        }
        Ok(files)
    }

    /// Merges the files as runs.
    pub fn merge_runs(&self, files: &[PathBuf]) -> Result<Profile> {
        tallyprof_formats::merge(files, &self.options()).map_err(explained)
    }
}

/// The files of one format only: those of several are as a rule the same runs, converted.
fn profiles_in(folder: &Path, wanted: Option<&'static Format>) -> Result<Vec<PathBuf>> {
    let entries = entries_of(folder, wanted)?;
    let (name, found) = (folder.display(), entries.len());
    let is_present = |format: &&Format| entries.iter().any(|entry| entry.1 == Some(format));
    let present: Vec<_> = Format::ALL.iter().copied().filter(is_present).collect();
    let chosen = match (wanted.filter(is_present), &present[..]) {
        (Some(wanted), _) => Some(wanted),
        (None, [first, ..]) if first.is_native() => Some(*first),
        // The content could not settle it, which is what the option is for.
        (None, _) if wanted.is_some() => None,
        (None, []) => bail!("the folder {name} holds no profile; `tallyprof record -o FILE` writes one"),
        (None, [only]) => Some(*only),
        (None, _) => {
            bail!("the folder {name} holds files of the formats {present:?}; choose with --input-format")
        }
    };
    let is_chosen = |(path, format): &(PathBuf, _)| chosen.map_or(path.is_file(), |_| *format == chosen);
    let profiles: Vec<_> = entries.into_iter().filter(is_chosen).map(|(path, _)| path).collect();
    ensure!(!profiles.is_empty(), "the folder {name} holds no file; name the profiles themselves");
    let kind = chosen.filter(|_| present.len() > 1).map_or(String::new(), |it| format!("{} ", it.name()));
    match found - profiles.len() {
        0 => {}
        1 => terminal::print_note(format_args!("skipped 1 file in {name} that is not a {kind}profile")),
        others => {
            terminal::print_note(format_args!("skipped {others} files in {name} that are not {kind}profiles"))
        }
    }
    Ok(profiles)
}

type Entry = (PathBuf, Option<&'static Format>);

fn entries_of(folder: &Path, wanted: Option<&'static Format>) -> Result<Vec<Entry>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|cause| unreadable(folder, &cause))?;
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_gmon = |name: &OsStr| name.to_string_lossy().contains("gmon");
    paths.retain(|path| !is_hidden(path) && path.extension() != Some(OsStr::new("old")));
    paths.sort();
    // gprof's sum of the files beside it would count them twice.
    if paths.iter().filter(|path| path.file_name().is_some_and(is_gmon)).count() > 1 {
        paths.retain(|path| !path.ends_with("gmon.sum"));
    }
    let format_of = |path: &Path| match path.is_file() {
        // A file that is named as a profile but does not start as one is damaged, not foreign.
        is_file if path.extension() == Some(OsStr::new("tally")) && (is_file || !path.exists()) => {
            Ok(Format::ALL.iter().copied().find(|format| format.is_native()))
        }
        true => Format::of_file(path, wanted).map_err(explained),
        false => Ok(None),
    };
    paths.into_iter().map(|path| format_of(&path).map(|format| (path, format))).collect()
}

/// Whether `path` is a regular file that holds a profile of any format, whole or damaged.
pub fn starts_as_profile(path: &Path) -> bool {
    let has_contents = fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0);
    has_contents && Format::of_file(path, None).is_ok_and(|format| format.is_some())
}

pub fn explained(error: Error) -> anyhow::Error {
    match &error.fault {
        Fault::Io(cause) => unreadable(&error.path, cause),
        _ => error.into(),
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> anyhow::Error {
    let name = path.display();
    match cause.kind() {
        io::ErrorKind::NotFound if path == Path::new(DEFAULT_FILE) => {
            anyhow!("there is no {name} here; run `tallyprof record -- COMMAND` first, or name a profile")
        }
        io::ErrorKind::NotFound => {
            anyhow!("there is no {name}; check the name, or write it with `tallyprof record -o`")
        }
        _ => anyhow!("cannot read {name}: {cause}; check the path and its permissions"),
    }
}
