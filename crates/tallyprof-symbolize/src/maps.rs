//! The lines of `/proc/PID/maps`, as the kernel writes them and other profilers copy them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// One mapping.
#[derive(Debug, PartialEq)]
pub struct MapsEntry {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// Whether it is executable.
    pub is_code: bool,
    /// That of `start`.
    pub file_offset: u64,
    /// 0 if no file is behind it.
    pub inode: u64,
    /// Or a name such as `[vdso]`, or empty.
    pub path: PathBuf,
}

impl MapsEntry {
    /// `None` for a line of another kind.
    pub fn parse(line: &[u8]) -> Option<MapsEntry> {
        let mut rest = line.trim_ascii_start();
        let mut field = || {
            let (field, after) =
                rest.split_at(rest.iter().take_while(|it| !it.is_ascii_whitespace()).count());
            rest = after.trim_ascii_start();
            str::from_utf8(field).ok()
        };
        let ((start, end), permissions, offset, _device, inode) =
            (field()?.split_once('-')?, field()?, field()?, field()?, field()?);
        let hex = |text| u64::from_str_radix(text, 16).ok();
        Some(MapsEntry {
            start: hex(start)?,
            end: hex(end)?,
            is_code: permissions.contains('x'),
            file_offset: hex(offset)?,
            inode: inode.parse().ok()?,
            path: OsStr::from_bytes(rest).into(),
        })
    }

    /// The executable ones of the process that has this folder in `/proc`.
    ///
    /// # Errors
    /// If it is gone, or may not be read.
    pub fn code_in(folder: &Path) -> io::Result<Vec<MapsEntry>> {
        let text = fs::read(folder.join("maps"))?;
        Ok(text.split(|&byte| byte == b'\n').filter_map(MapsEntry::parse).filter(|it| it.is_code).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_whole_and_may_be_missing() {
        let path = OsStr::from_bytes(b"/a b/\xff (deleted)").into();
        assert_eq!(
            MapsEntry::parse(b"1000-3000 r-xp 0000a000 fe:00 52      /a b/\xff (deleted)"),
            Some(MapsEntry {
                start: 0x1000,
                end: 0x3000,
                is_code: true,
                file_offset: 0xa000,
                inode: 52,
                path
            })
        );
        assert!(!MapsEntry::parse(b"1000-3000 rw-p 0000a000 fe:00 52      /a").unwrap().is_code);
        assert_eq!(MapsEntry::parse(b"1000-3000 rwxp 00000000 00:00 0").unwrap().path, Path::new(""));
        assert_eq!(MapsEntry::parse(b"build=/usr/bin/prog"), None);
    }
}
