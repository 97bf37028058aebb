//! The profiles that a folder stands for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::format::Format;
use crate::native;

/// The profiles in a folder, in name order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// Those that cannot be opened too, so that reading them says why.
    pub files: Vec<PathBuf>,
    /// A sentence on the files that were left out.
    pub note: Option<String>,
}

/// Why a folder stands for no profiles.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// The system refused to list it.
    #[error("cannot read {}: {}; check the path and its permissions", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// None of its files is one.
    #[error("the folder {} holds no profile; `tallyprof record -o FILE` writes one", .0.display())]
    NoProfile(PathBuf),
    /// It has no file to read in the wanted format.
    #[error("the folder {} holds no file; name the profiles themselves", .0.display())]
    NoFile(PathBuf),
    /// They are of several formats.
    #[error("the folder {} holds files of the formats {:?}; choose with --input-format", .0.display(), .1)]
    Mixed(PathBuf, Vec<&'static Format>),
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Profile(&'static Format),
    Unreadable,
    Other,
}

impl Listing {
    /// Takes the files of one format only: those of several are as a rule the same runs, converted.
    ///
    /// # Errors
    /// If there are none, or no format stands out.
    pub fn of(folder: &Path, wanted: Option<&'static Format>) -> Result<Listing, FolderError> {
        let paths = paths_in(folder).map_err(|cause| FolderError::Io(folder.into(), cause))?;
        let contents: Vec<_> = paths.iter().map(|path| content_of(path, wanted)).collect();
        let is_present = |format: &&'static Format| contents.contains(&Content::Profile(format));
        let present: Vec<_> = Format::ALL.iter().copied().filter(is_present).collect();
        let chosen = match (wanted.filter(is_present), &present[..]) {
            (Some(wanted), _) => Some(wanted),
            (None, [first, ..]) if first.is_native() => Some(*first),
            // The content could not settle it, which is what the option is for.
            (None, _) if wanted.is_some() => None,
            (None, []) if contents.contains(&Content::Unreadable) => Some(&native::FORMAT),
            (None, []) => return Err(FolderError::NoProfile(folder.into())),
            (None, [only]) => Some(*only),
            (None, _) => return Err(FolderError::Mixed(folder.into(), present)),
        };
        let is_chosen = |(path, content): &(PathBuf, &Content)| match chosen {
            Some(format) => [Content::Profile(format), Content::Unreadable].contains(content),
            None => path.is_file(),
        };
        let files: Vec<_> =
            paths.into_iter().zip(&contents).filter(is_chosen).map(|(path, _)| path).collect();
        if files.is_empty() {
            return Err(FolderError::NoFile(folder.into()));
        }
        let kind = chosen.filter(|_| present.len() > 1).map_or(String::new(), |it| format!("{} ", it.name));
        let note = match (contents.len() - files.len(), folder.display()) {
            (0, _) => None,
            (1, name) => Some(format!("skipped 1 file in {name} that is not a {kind}profile")),
            (others, name) => Some(format!("skipped {others} files in {name} that are not {kind}profiles")),
        };
        Ok(Listing { files, note })
    }
}

fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_gmon = |name: &OsStr| name.to_string_lossy().contains("gmon");
    paths.retain(|path| !is_hidden(path) && path.extension() != Some(OsStr::new("old")));
    paths.sort();
    // gprof's sum of the files beside it would count them twice.
    if paths.iter().filter(|path| path.file_name().is_some_and(is_gmon)).count() > 1 {
        paths.retain(|path| !path.ends_with("gmon.sum"));
    }
    Ok(paths)
}

fn content_of(path: &Path, wanted: Option<&'static Format>) -> Content {
    match path.is_file() {
        // A file that is named as a profile but does not start as one is damaged, not foreign.
        is_file if path.extension() == Some(OsStr::new("tally")) && (is_file || !path.exists()) => {
            Content::Profile(&native::FORMAT)
        }
        true => Format::of_file(path, wanted)
            .map_or(Content::Unreadable, |format| format.map_or(Content::Other, Content::Profile)),
        false => Content::Other,
    }
}
