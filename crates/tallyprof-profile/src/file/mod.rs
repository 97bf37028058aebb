//! The `.tally` file. `docs/file-format.md` describes it.

mod columns;
mod container;
mod decode;
mod destination;
mod encode;
mod marks;
mod memory;
mod numbers;
mod rows;
mod version1;
mod wire;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use prost::Message;

pub use container::FormatError;
pub use destination::{Destination, WriteError};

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
        container::pack(&encode::profile(&self.canonical()).encode_to_vec())
    }

    /// The inverse of [`Profile::to_bytes`].
    ///
    /// # Errors
    /// If the bytes are cut, damaged, of a newer version, or no profile at all.
    pub fn from_bytes(bytes: &[u8]) -> Result<Profile, FormatError> {
        let (version, body) = container::unpack(bytes)?;
        let read = || {
            let malformed = |error: prost::DecodeError| error.to_string();
            let mut profile = decode::profile(Message::decode(&body[..]).map_err(malformed)?, version > 1)?;
            if version <= 1 {
                version1::migrate(&mut profile, Message::decode(&body[..]).map_err(malformed)?)?;
            }
            decode::check(&profile).map(|()| profile)
        };
        read().map_err(FormatError::Inconsistent)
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
