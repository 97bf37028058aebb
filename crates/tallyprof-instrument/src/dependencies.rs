//! Keeps the hooks out of the list of inputs that a linker writes for make. Their path is gone by the next
//! build, which would therefore link again.

use std::ffi::OsString;
use std::{fs, io};

const OPTION: &str = "--dependency-file";

fn file(arguments: &[OsString]) -> Option<&str> {
    let texts = arguments.iter().filter_map(|argument| argument.to_str()).filter(|&text| text != "-Xlinker");
    let mut words = texts.flat_map(|text| text.split(',')).skip_while(|word| !word.starts_with(OPTION));
    words.next()?.strip_prefix(OPTION)?.strip_prefix('=').or_else(|| words.next())
}

/// Does nothing unless `arguments` ask for that list.
pub fn remove_files_in(folder: &str, arguments: &[OsString]) -> io::Result<()> {
    let Some((path, Ok(list))) = file(arguments).map(|path| (path, fs::read(path))) else { return Ok(()) };
    // A line that stays may now be continued by an empty one, which make accepts.
    let is_kept = |line: &&[u8]| !line.trim_ascii_start().starts_with(folder.as_bytes());
    fs::write(path, list.split_inclusive(|&byte| byte == b'\n').filter(is_kept).collect::<Vec<_>>().concat())
}
