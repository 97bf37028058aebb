//! From the paths on a command line to one profile.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Result, anyhow, ensure};
use clap::builder::PossibleValue;
use tallyprof_formats::{Error, Fault, Format, Listing, Options, check_folded_units};
use tallyprof_profile::{LoadedModule, MachineCode, PhysicalFunction, Profile};
use tallyprof_report::CodeFinder;
use tallyprof_symbolize::BinaryFinder;

use crate::debug_files::DebugFileArguments;
use crate::terminal;
use crate::values::{address, one_of};

pub const DEFAULT_FILE: &str = "profile.tally";

/// What files do not say themselves.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Stripped code, and other tools' files")]
pub struct InputArguments {
    /// The program, if it was recorded stripped, has moved, or its file holds only addresses
    #[arg(long, value_name = "ELF")]
    pub exe: Option<PathBuf>,

    #[command(flatten)]
    debug_files: DebugFileArguments,

    /// Where a trace has the start of that program [default: where its file, or Valgrind, puts it]
    #[arg(long, value_name = "ADDRESS", value_parser = address, requires = "exe")]
    load_address: Option<u64>,

    /// Their format [default: known by the content]
    #[arg(long, value_name = "FORMAT")]
    #[arg(value_parser = one_of(Format::ALL, |it| PossibleValue::new(it.name).help(it.description)))]
    input_format: Option<&'static Format>,

    /// The time that a count of 1 stands for in folded stacks, such as 10ms [default: 1ns, or 1ms if any has a fraction]
    #[arg(long, value_name = "TIME", value_parser = unit_ns)]
    folded_unit: Option<u64>,
}

#[derive(Debug)]
struct Binaries(BinaryFinder);

impl CodeFinder for Binaries {
    fn find(&self, module: &LoadedModule, function: &PhysicalFunction) -> Option<MachineCode> {
        self.0.machine_code(module, function)
    }
}

fn unit_ns(text: &str) -> Result<u64> {
    let unit: Duration = humantime::parse_duration(text)?;
    ensure!(!unit.is_zero(), "it must be 1ns or more");
    Ok(unit.as_nanos().try_into()?)
}

impl InputArguments {
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.search = self.debug_files.search()?;
        if let Some(exe) = self.exe.as_ref().filter(|exe| !exe.exists()) {
            anyhow::bail!("there is no {}; --exe names the program that was profiled", exe.display());
        }
        options.search.exe.clone_from(&self.exe);
        options.load_address = self.load_address;
        options.format = self.input_format;
        options.folded_unit_ns = self.folded_unit;
        Ok(options)
    }

    /// Tells a report where its profile came from, and where the rest of what it may show is.
    pub fn describe(
        &self,
        paths: &[PathBuf],
        files: &[PathBuf],
        options: &mut tallyprof_report::Options,
    ) -> Result<()> {
        options.inputs = if paths == [Path::new(DEFAULT_FILE)] { Vec::new() } else { paths.to_vec() };
        options.input_options = self.as_given();
        options.profile_modified =
            files.iter().filter_map(|path| fs::metadata(path).ok()?.modified().ok()).min();
        options.code_finder = Some(Rc::new(Binaries(BinaryFinder::new(self.options()?.search))));
        Ok(())
    }

    /// For commands that are suggested.
    fn as_given(&self) -> Vec<(&'static str, PathBuf)> {
        let format = self.input_format.map(|format| format.name.into());
        let unit = self.folded_unit.map(|ns| humantime::format_duration(Duration::from_nanos(ns)));
        let all = [
            ("--exe", self.exe.clone()),
            ("--input-format", format),
            ("--folded-unit", unit.map(|unit| unit.to_string().into())),
            ("--load-address", self.load_address.map(|address| format!("{address:#x}").into())),
        ];
        let folders = self.debug_files.folders.iter().map(|folder| ("--debug-dir", folder.clone()));
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(folders).collect()
    }

    /// The files that `paths` stand for: a folder stands for the profiles in it.
    pub fn files(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                let listing = Listing::of(path, self.input_format)?;
                listing.note.iter().for_each(terminal::print_note);
                files.extend(listing.files);
            } else {
                files.push(path.clone());
            }
        }
        Ok(files)
    }

    /// Merges each side of a comparison, with one unit for the folded stacks of both.
    pub fn merge_sides(&self, sides: [&[PathBuf]; 2]) -> Result<[Profile; 2]> {
        let mut options = self.options()?;
        loop {
            let merge = |files| tallyprof_formats::merge(files, &options).map_err(explained);
            let [old, new] = [merge(sides[0])?, merge(sides[1])?];
            let Err(fault) = check_folded_units(&[&old, &new]) else { return Ok([old, new]) };
            ensure!(!options.folded_has_fractions && sides.concat().iter().all(|it| it.is_file()), "{fault}");
            options.folded_has_fractions = true;
        }
    }

    /// Merges the files as runs.
    pub fn merge_runs(&self, files: &[PathBuf]) -> Result<Profile> {
        tallyprof_formats::merge(files, &self.options()?).map_err(explained)
    }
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
        io::ErrorKind::NotFound if path.with_extension("0.tally").is_file() => {
            let all = path.with_extension("*.tally");
            anyhow!("there is no {name}, but a job's ranks wrote files; name them: {}", all.display())
        }
        io::ErrorKind::NotFound if path == Path::new(DEFAULT_FILE) => {
            anyhow!("there is no {name} here; run `tallyprof record -- COMMAND` first, or name a profile")
        }
        io::ErrorKind::NotFound => {
            anyhow!("there is no {name}; check the name, or write it with `tallyprof record -o`")
        }
        _ => anyhow!("cannot read {name}: {cause}; check the path and its permissions"),
    }
}
