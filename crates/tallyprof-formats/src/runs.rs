//! From files of any formats to runs.

use std::path::{Path, PathBuf};

use tallyprof_profile::Profile;

use crate::context::{Context, Options};
use crate::error::{Error, Fault};
use crate::format::{Format, Reader};
use crate::input::Input;

/// Reads the files and merges their runs, with few of them in memory at a time.
///
/// # Errors
/// For the first file that cannot be read or merged.
pub fn merge(paths: &[PathBuf], options: &Options) -> Result<Profile, Error> {
    let mut merged: Option<Profile> = None;
    for_each_run(paths, options, |path, profile| {
        match &mut merged {
            Some(merged) => merged.merge(&profile).map_err(|cause| Fault::Merge(cause).in_file(path))?,
            None => merged = Some(profile),
        }
        Ok::<(), Error>(())
    })?;
    Ok(merged.unwrap_or_default())
}

/// Hands over the profile of each file. Files that together are one run give one, under the first's path.
///
/// # Errors
/// For the first file that cannot be read, or the first of `each`.
pub fn for_each_run<E: From<Error>>(
    paths: &[PathBuf],
    options: &Options,
    mut each: impl FnMut(&Path, Profile) -> Result<(), E>,
) -> Result<(), E> {
    let context = Context::new(options);
    let mut parts = Vec::new();
    for path in paths {
        match read(path, &context)? {
            Contents::Runs(profile) => each(path, *profile)?,
            Contents::Part(part) => parts.push(part),
        }
    }
    read_parts(parts, &context, each)
}

enum Contents<'a> {
    Runs(Box<Profile>),
    Part(Part<'a>),
}

/// A file that is read together with the others of its format.
struct Part<'a> {
    path: &'a Path,
    format: &'static Format,
    /// Files are closed meanwhile, since there may be more of them than a process can keep open.
    pipe: Option<Input>,
}

fn read<'a>(path: &'a Path, context: &Context<'_>) -> Result<Contents<'a>, Error> {
    let contents = Input::open(path).and_then(|mut input| {
        let format = format_of(&mut input, context.options)?;
        Ok(match format.reader {
            Reader::EachFile(read) => Contents::Runs(Box::new(read(&mut input, context)?)),
            Reader::AllFiles(_) => {
                Contents::Part(Part { path, format, pipe: (!input.is_file()).then_some(input) })
            }
        })
    });
    contents.map_err(|fault| fault.in_file(path))
}

fn format_of(input: &mut Input, options: &Options) -> Result<&'static Format, Fault> {
    let found = Format::recognise(&input.start(), None);
    found
        .filter(|format| format.is_native())
        .or(options.format)
        .or(found)
        .ok_or_else(|| input.why_unrecognised())
}

fn read_parts<E: From<Error>>(
    mut parts: Vec<Part<'_>>,
    context: &Context<'_>,
    mut each: impl FnMut(&Path, Profile) -> Result<(), E>,
) -> Result<(), E> {
    for &format in Format::ALL {
        let Reader::AllFiles(read) = format.reader else { continue };
        let own: Vec<_> = parts.extract_if(.., |part| part.format == format).collect();
        if own.is_empty() {
            continue;
        }
        let mut inputs = own.into_iter().map(|Part { path, pipe, .. }| {
            pipe.map_or_else(|| Input::open(path), Ok).map_err(|fault| fault.in_file(path))
        });
        read(&mut inputs, context)?.into_iter().try_for_each(|(path, profile)| each(&path, profile))?;
    }
    Ok(())
}
