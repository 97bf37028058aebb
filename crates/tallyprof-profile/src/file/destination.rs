//! Writing a profile so that it is never half there, and the one before it is not lost.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::container::{FormatError, HEADER_BYTES, Header};
use crate::profile::Profile;

/// Why a profile cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}; choose another place with -o", path.display())]
pub struct WriteError {
    path: PathBuf,
    cause: io::Error,
}

/// A place that has been checked to take a profile.
#[derive(Debug)]
pub struct Destination {
    given: PathBuf,
    /// Absolute, and past any link, so that the link survives.
    target: PathBuf,
    /// A device or a pipe, which a rename would replace.
    stream: Option<File>,
}

/// Whether `path` holds nothing, or a profile.
fn is_dispensable(path: &Path) -> bool {
    let mut start = Vec::new();
    let mut read = || File::open(path)?.take(HEADER_BYTES as u64).read_to_end(&mut start);
    !path.exists()
        || (path.is_file() && read().is_ok() && Header::parse(&start).err() != Some(FormatError::NotAProfile))
}

impl Destination {
    /// Checks now that `path` can be written later, and leaves nothing behind. A pipe is opened at
    /// once, which waits for its reader.
    ///
    /// # Errors
    /// If it cannot.
    pub fn check(path: &Path) -> Result<Destination, WriteError> {
        Destination::probe(path).map_err(|cause| WriteError { path: path.to_owned(), cause })
    }

    fn probe(path: &Path) -> io::Result<Destination> {
        let given = path.to_owned();
        // Another process may move the file aside at any step.
        let present = fs::metadata(path).and_then(|found| {
            let file = OpenOptions::new().write(true).open(path)?;
            Ok(if found.is_file() { (fs::canonicalize(path)?, None) } else { (given.clone(), Some(file)) })
        });
        let target = match present {
            Ok((target, stream @ Some(_))) => return Ok(Destination { given, target, stream }),
            Ok((target, None)) => target,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.to_string_lossy().ends_with('/') => return Err(io::ErrorKind::IsADirectory.into()),
            Err(_) => match fs::read_link(path) {
                Ok(to) => Destination::probe(&path.with_file_name(to))?.target,
                Err(_) => std::path::absolute(path)?,
            },
        };
        let destination = Destination { given, target, stream: None };
        destination.temporary()?;
        let old = destination.old();
        if destination.target.exists() && !is_dispensable(&old) {
            let text =
                format!("keeping the present file would destroy {}, which is not a profile", old.display());
            return Err(io::Error::other(text));
        }
        Ok(destination)
    }

    /// Checks that the disk is not full already. An empty file can be made even then.
    ///
    /// # Errors
    /// If a byte cannot be written.
    pub fn check_room(&self) -> Result<(), WriteError> {
        if self.stream.is_some() {
            return Ok(());
        }
        let written = self.temporary().and_then(|mut file| file.as_file_mut().write_all(&[0]));
        written.map_err(|cause| WriteError { path: self.given.clone(), cause })
    }

    /// Writes the profile. A file that was there is kept, with `.old` added to its name.
    ///
    /// # Errors
    /// If writing fails. The file that was there is then untouched.
    pub fn write(&self, profile: &Profile) -> Result<(), WriteError> {
        self.replace(&profile.to_bytes()).map_err(|cause| WriteError { path: self.given.clone(), cause })
    }

    fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        // A profile past the size limit could never be read back.
        Header::parse(bytes).map_err(io::Error::other)?;
        if let Some(mut stream) = self.stream.as_ref() {
            return stream.write_all(bytes);
        }
        let mut temporary = self.temporary()?;
        temporary.as_file_mut().write_all(bytes)?;
        if self.target.exists() {
            fs::rename(&self.target, self.old())?;
        }
        temporary.persist(&self.target).map(drop).map_err(|failure| failure.error)
    }

    fn old(&self) -> PathBuf {
        self.target.with_added_extension("old")
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder = self.target.parent().unwrap_or(&self.target);
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        tempfile::Builder::new().prefix(".tally").make_in(folder, create)
    }
}
