//! From files of any formats to runs.

use std::path::{Path, PathBuf};

use tallyprof_profile::Profile;

use crate::error::{Error, Fault};
use crate::format::{Batch, Context, Format, Options, Reader};
use crate::input::Input;
use crate::registry;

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
    let mut deferred = Vec::new();
    for path in paths {
        let mut batches = Batches::new();
        let profile =
            read(path, &context, &mut batches, &mut deferred).map_err(|fault| fault.in_file(path))?;
        let batched = || batches.pop().map(|(_, batch)| batch.finish());
        profile.or_else(batched).map_or(Ok(()), |it| each(path, it))?;
    }
    read_deferred(deferred, &context, each)
}

/// A file that is read together with the others of its format.
pub(crate) struct DeferredFile<'a> {
    pub path: &'a Path,
    format: &'static Format,
    /// Files are closed meanwhile, since there may be more of them than a process can keep open.
    pipe: Option<Input>,
}

impl<'a> DeferredFile<'a> {
    pub fn is_file(&self) -> bool {
        self.pipe.is_none()
    }

    /// A file can be taken again, and a pipe cannot.
    pub fn take(&mut self) -> DeferredFile<'a> {
        DeferredFile { pipe: self.pipe.take(), ..*self }
    }
}

pub(crate) type Batches<'a> = Vec<(&'static Format, Box<dyn Batch + 'a>)>;

/// Gives the file's profile, or adds the file to `batches` or to `deferred`.
pub(crate) fn read<'a, 'c>(
    path: &'a Path,
    context: &'c Context<'_>,
    batches: &mut Batches<'c>,
    deferred: &mut Vec<DeferredFile<'a>>,
) -> Result<Option<Profile>, Fault> {
    let mut input = registry::open(path)?;
    let format = registry::choose(&mut input, context.options.format)?;
    match format.reader {
        Reader::EachFile(read) => return read(&mut input, context).map(Some),
        Reader::AllFiles(_) => {
            deferred.push(DeferredFile { path, format, pipe: (!input.is_file).then_some(input) })
        }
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

pub(crate) fn read_deferred<E: From<Error>>(
    mut deferred: Vec<DeferredFile<'_>>,
    context: &Context<'_>,
    mut each: impl FnMut(&Path, Profile) -> Result<(), E>,
) -> Result<(), E> {
    for &format in Format::ALL {
        let Reader::AllFiles(read) = format.reader else { continue };
        let own: Vec<_> = deferred.extract_if(.., |file| file.format == format).collect();
        if own.is_empty() {
            continue;
        }
        let mut inputs = own.into_iter().map(|DeferredFile { path, pipe, .. }| {
            pipe.map_or_else(|| registry::open(path), Ok).map_err(|fault| fault.in_file(path))
        });
        read(&mut inputs, context)?.into_iter().try_for_each(|(path, profile)| each(&path, profile))?;
    }
    Ok(())
}
