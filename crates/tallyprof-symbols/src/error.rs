//! What can go wrong: errors on opening a file, and problems met later.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Why a file could not be opened as a binary.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused to open or read the file.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// The file is something else, such as a script.
    #[error("{} is not an ELF file", .0.display())]
    NotElf(PathBuf),
    /// The file starts as ELF, but its headers make no sense.
    #[error("{} is damaged: {}", .0.display(), .1)]
    Damaged(PathBuf, String),
}

/// Sentences for the user, each kept once. Clones share one list.
#[derive(Clone, Default)]
pub(crate) struct Problems(Arc<Mutex<Vec<String>>>);

impl Problems {
    pub fn report(&self, sentence: String) {
        let mut sentences = lock(&self.0);
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }

    pub fn sentences(&self) -> Vec<String> {
        lock(&self.0).clone()
    }
}

/// The locks of this crate guard lists that only grow, which a panic cannot leave inconsistent.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
