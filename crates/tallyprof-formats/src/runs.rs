//! From files of any formats to runs.

use std::path::{Path, PathBuf};

use tallyprof_profile::Profile;

use crate::context::{Context, Options};
use crate::error::{Error, Fault};
use crate::format::{Batch, Format, Reader};
use crate::input::Input;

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
        let mut batches = Batches::new();
        let profile = read(path, &context, &mut batches, &mut parts).map_err(|fault| fault.in_file(path))?;
        profile
            .into_iter()
            .chain(batches.pop().map(|(_, batch)| batch.finish()))
            .try_for_each(|it| each(path, it))?;
    }
    read_parts(parts, &context, each)
}

/// A file that is read together with the others of its format.
pub(crate) struct Part<'a> {
    pub path: &'a Path,
    format: &'static Format,
    /// Files are closed meanwhile, since there may be more of them than a process can keep open.
    pipe: Option<Input>,
}

impl<'a> Part<'a> {
    pub fn is_file(&self) -> bool {
        self.pipe.is_none()
    }

    /// A file can be taken again, and a pipe cannot.
    pub fn take(&mut self) -> Part<'a> {
        Part { pipe: self.pipe.take(), ..*self }
    }
}

pub(crate) type Batches<'a> = Vec<(&'static Format, Box<dyn Batch + 'a>)>;

/// Gives the file's profile, or adds the file to `batches` or to `parts`.
pub(crate) fn read<'a, 'c>(
    path: &'a Path,
    context: &'c Context<'_>,
    batches: &mut Batches<'c>,
    parts: &mut Vec<Part<'a>>,
) -> Result<Option<Profile>, Fault> {
    let mut input = Input::open(path)?;
    let format = format_of(&mut input, context.options)?;
    match format.reader {
        Reader::EachFile(read) => return read(&mut input, context).map(Some),
        Reader::AllFiles(_) => parts.push(Part { path, format, pipe: (!input.is_file()).then_some(input) }),
        Reader::Batched(start) => match batches.iter_mut().find(|(known, _)| *known == format) {
            Some((_, batch)) => batch.add(&mut input)?,
            None => {
                let mut batch = start(context)?;
                batch.add(&mut input)?;
                batches.push((format, batch));
            }
        },
    }
    Ok(None)
}

fn format_of(input: &mut Input, options: &Options) -> Result<&'static Format, Fault> {
    let found = Format::recognise(&input.start(), None);
    found
        .filter(|format| format.is_native())
        .or(options.format)
        .or(found)
        .ok_or_else(|| input.why_unrecognised())
}

pub(crate) fn read_parts<E: From<Error>>(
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
