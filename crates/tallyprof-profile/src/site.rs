//! A place in the user's own code that a cost is put down to, wherever under it that arose.

use crate::ids::{FileId, FunctionId, Rename, Renaming};

/// Such as the line that takes a lock.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// Physical or inlined.
    pub function: FunctionId,
    /// The file of the line.
    pub file: Option<FileId>,
    /// 0 when unknown.
    pub line: u32,
    /// A word for the kind of cost, or empty.
    pub reason: String,
    /// The variable that it is about, or empty.
    pub object: String,
    /// Whether the cost only shows that there was nothing to do.
    pub is_idle: bool,
}

impl Site {
    pub(crate) fn renamed(&self, renaming: &Renaming) -> Site {
        let (function, file) = (self.function, self.file).renamed(renaming);
        Site { function, file, ..self.clone() }
    }
}
