//! From the paths on a command line to one profile.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tallyprof_profile::{FormatError, Profile, ReadError};

use crate::terminal;

pub const DEFAULT_FILE: &str = "profile.tally";
/// Enough of a file to tell whether it is meant as a profile.
const START_BYTES: u64 = 16;

/// The files that `paths` stand for: a folder stands for the profiles in it.
pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        match path.is_dir() {
            true => files.extend(profiles_in(path)?),
            false => files.push(path.clone()),
        }
    }
    Ok(files)
}

fn profiles_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|cause| unreadable(folder, &cause))?;
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| !is_hidden(path) && path.extension() != Some(OsStr::new("old")));
    paths.sort();
    let found = paths.len();
    let mut profiles = Vec::new();
    for path in paths {
        // A file that is named as a profile but does not start as one is damaged, not foreign.
        let is_named_so = path.extension() == Some(OsStr::new("tally")) && (path.is_file() || !path.exists());
        if is_named_so || starts_as_profile(&path).map_err(|cause| unreadable(&path, &cause))? {
            profiles.push(path);
        }
    }
    let name = folder.display();
    ensure!(
        !profiles.is_empty(),
        "the folder {name} holds no profile; `tallyprof record -o FILE` writes one"
    );
    match found - profiles.len() {
        0 => {}
        1 => terminal::print_note(format_args!("skipped 1 file in {name} that is not a profile")),
        others => {
            terminal::print_note(format_args!("skipped {others} files in {name} that are not profiles"))
        }
    }
    Ok(profiles)
}

/// Whether `path` is a regular file that holds a profile, whole or damaged.
pub fn starts_as_profile(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    }
    Ok(!start.is_empty() && !matches!(Profile::from_bytes(&start), Err(FormatError::NotAProfile)))
}

pub fn read(path: &Path) -> Result<Profile> {
    Profile::read(path).map_err(|error| match error {
        ReadError::Io(_, cause) => unreadable(path, &cause),
        other => other.into(),
    })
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

/// Merges the files as runs, with only one of them in memory at a time.
pub fn merge_runs(files: &[PathBuf]) -> Result<Profile> {
    let Some((first, others)) = files.split_first() else { return Ok(Profile::default()) };
    let mut merged = read(first)?;
    for path in others {
        merged.merge(&read(path)?).with_context(|| format!("cannot merge {}", path.display()))?;
    }
    Ok(merged)
}
