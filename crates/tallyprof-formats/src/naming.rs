//! Names as other tools' files have them.

use std::borrow::Cow;

use tallyprof_profile::Placeholder;

/// The placeholder that was exported under `name`.
pub(crate) fn placeholder_named(name: &str) -> Option<Placeholder> {
    use Placeholder::{Kernel, Overhead, Pruned, Truncated, Unknown, Unsampled};
    [Truncated, Pruned, Unknown, Kernel, Overhead, Unsampled]
        .into_iter()
        .find(|placeholder| placeholder.name() == name)
}

/// Whether `name` is a symbol of C++ or Rust.
pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

/// The last part of a path that another machine may have written.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `text` with its control characters written out, so that it cannot break a format of lines.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let written = |it: char| if it.is_control() { it.escape_default().to_string() } else { it.to_string() };
    text.chars().map(written).collect()
}
