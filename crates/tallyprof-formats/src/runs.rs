//! From files of any formats to runs.

use std::path::{Path, PathBuf};
use std::thread;

use tallyprof_profile::Profile;

use crate::context::{Context, Options};
use crate::error::{Error, Fault};
use crate::format::{Batch, Format, Reader};
use crate::input::Input;

/// Fewer are read sooner than a thread has opened their program.
const FILES_PER_THREAD: usize = 8;

/// Reads the files and merges their runs, on all cores, with few of them in memory at a time.
///
/// # Errors
/// For the first file that cannot be read or merged.
pub fn merge(paths: &[PathBuf], options: &Options) -> Result<Profile, Error> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(paths.len() / FILES_PER_THREAD);
    let in_parallel = (threads > 1 && paths.iter().all(|path| path.is_file())).then(|| {
        thread::scope(|scope| {
            let shares = paths.chunks(paths.len().div_ceil(threads));
            let workers: Vec<_> = shares.map(|share| scope.spawn(|| Merged::of(share, options))).collect();
            let mut results = workers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).ok());
            results.try_fold(Merged::default(), |all, share| all.joined(share?))
        })
    });
    // After a failure, one pass in order finds the file that is to blame.
    let Merged { mut profile, parts } =
        in_parallel.flatten().map_or_else(|| Merged::of(paths, options), Ok)?;
    read_parts(parts, &Context::new(options), |path, run| add(&mut profile, path, run))?;
    Ok(profile.unwrap_or_default())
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
        let mut batches = Batches::new();
        let profile = read(path, &context, &mut batches, &mut parts).map_err(|fault| fault.in_file(path))?;
        profile
            .into_iter()
            .chain(batches.pop().map(|(_, batch)| batch.finish()))
            .try_for_each(|it| each(path, it))?;
    }
    read_parts(parts, &context, each)
}

#[derive(Default)]
struct Merged<'a> {
    profile: Option<Profile>,
    parts: Vec<Part<'a>>,
}

/// A file that is read together with the others of its format.
struct Part<'a> {
    path: &'a Path,
    format: &'static Format,
    /// Files are closed meanwhile, since there may be more of them than a process can keep open.
    pipe: Option<Input>,
}

type Batches<'a> = Vec<(&'static Format, Box<dyn Batch + 'a>)>;

impl<'a> Merged<'a> {
    fn of(paths: &'a [PathBuf], options: &Options) -> Result<Merged<'a>, Error> {
        let context = Context::new(options);
        let (mut merged, mut batches) = (Merged::default(), Batches::new());
        for path in paths {
            let profile =
                read(path, &context, &mut batches, &mut merged.parts).map_err(|it| it.in_file(path))?;
            profile.into_iter().try_for_each(|profile| add(&mut merged.profile, path, profile))?;
        }
        batches.into_iter().try_for_each(|(_, batch)| add(&mut merged.profile, &paths[0], batch.finish()))?;
        Ok(merged)
    }

    fn joined(mut self, later: Merged<'a>) -> Option<Merged<'a>> {
        later
            .profile
            .into_iter()
            .try_for_each(|profile| add(&mut self.profile, Path::new(""), profile))
            .ok()?;
        self.parts.extend(later.parts);
        Some(self)
    }
}

fn add(merged: &mut Option<Profile>, path: &Path, profile: Profile) -> Result<(), Error> {
    match merged {
        Some(merged) => merged.merge(&profile).map_err(|cause| Fault::Merge(cause).in_file(path))?,
        None => *merged = Some(profile),
    }
    Ok(())
}

/// Gives the file's profile, or adds the file to `batches` or to `parts`.
fn read<'a, 'c>(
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
            None => batches.push_mut((format, start(context)?)).1.add(&mut input)?,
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
