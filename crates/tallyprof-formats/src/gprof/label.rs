//! How a request has symbols written.

use std::fmt;

use super::command::Request;
use super::data::Symbol;
use crate::naming::{base_name, one_line};

impl Request {
    pub(super) fn file_of<'a>(&self, symbol: &'a Symbol) -> Option<&'a str> {
        symbol.path.as_deref().map(|path| if self.full_paths { path } else { base_name(path) })
    }

    /// The name, with its file and line if those are asked for.
    pub(super) fn label<'a>(&'a self, symbol: &'a Symbol) -> impl fmt::Display + 'a {
        fmt::from_fn(move |formatter| {
            formatter.write_str(&one_line(&symbol.name))?;
            let file = self.file_of(symbol).filter(|_| self.by_line || self.inline_files);
            let Some(file) = file else { return Ok(()) };
            write!(formatter, " ({}:{}", one_line(file), symbol.line.unwrap_or(0))?;
            if let Some(address) = symbol.address.filter(|_| self.by_line) {
                write!(formatter, " @ {address:x}")?;
            }
            formatter.write_str(")")
        })
    }
}
