//! The `.tally` file. `docs/file-format.md` describes it.

mod check;
mod columns;
mod container;
mod destination;
mod rows;
mod version1;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use container::FormatError;
pub use destination::{Destination, WriteError};

use self::check::Checked;
use self::columns::{Packed, Reader, Writer};
use crate::profile::Profile;

/// Why a file gave no profile.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// It could not be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// Its contents are not a whole profile.
    #[error("{}: {}", .0.display(), .1)]
    Format(PathBuf, FormatError),
}

impl Profile {
    /// The contents of the profile's file. Equal profiles give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (profile, mut row) = (self.canonical(), Writer::default());
        (rows::sizes(&profile.names), profile).pack(&mut row);
        container::pack(&row.into_bytes())
    }

    /// The inverse of [`Profile::to_bytes`].
    ///
    /// # Errors
    /// If the bytes are cut, damaged, of a newer version, or no profile at all.
    pub fn from_bytes(bytes: &[u8]) -> Result<Profile, FormatError> {
        let (version, body) = container::unpack(bytes)?;
        let profile = if version > 1 { unpack(&body) } else { version1::profile(&body) };
        profile.and_then(check::consistent).map_err(FormatError::Inconsistent)
    }

    /// Reads a profile's file.
    ///
    /// # Errors
    /// As [`Profile::from_bytes`], or if the file cannot be read.
    pub fn read(path: &Path) -> Result<Profile, ReadError> {
        let io_error = |error| ReadError::Io(path.to_owned(), error);
        let format_error = |error| ReadError::Format(path.to_owned(), error);
        let mut file = File::open(path).map_err(io_error)?;
        let mut bytes = Vec::new();
        // The header first, so that a huge file of another kind is refused at once.
        file.by_ref().take(container::HEADER_BYTES as u64).read_to_end(&mut bytes).map_err(io_error)?;
        let stored = container::Header::parse(&bytes).map_err(format_error)?.stored_bytes;
        file.take(stored + 1).read_to_end(&mut bytes).map_err(io_error)?;
        Profile::from_bytes(&bytes).map_err(format_error)
    }
}

fn unpack(body: &[u8]) -> Checked<Profile> {
    let mut row = Reader::from_bytes(body)?;
    row.sizes = row.read()?;
    let profile: Profile = row.read()?;
    let is_as_stated = rows::sizes(&profile.names) == row.sizes;
    Ok(is_as_stated.then_some(profile).ok_or("its names are not as many as it states")?)
}
