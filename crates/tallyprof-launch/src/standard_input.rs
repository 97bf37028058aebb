//! Gives every run the same standard input, or notices that it cannot.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::error::{Error, failed_to};

pub const DRAINED_PIPE: &str =
    "standard input is a pipe that ran dry, so later runs did not get the same input; give it as < FILE";

pub enum StandardInput {
    File { file: File, start: u64 },
    Pipe { pipe: File, had_data: bool },
    Other,
}

impl StandardInput {
    pub fn as_inherited() -> StandardInput {
        let examine = || -> io::Result<StandardInput> {
            let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            Ok(match file.metadata()?.file_type() {
                kind if kind.is_file() => StandardInput::File { start: file.stream_position()?, file },
                kind if kind.is_fifo() => StandardInput::Pipe { pipe: file, had_data: false },
                _ => StandardInput::Other,
            })
        };
        examine().unwrap_or(StandardInput::Other)
    }

    /// Puts a file back where it was at first.
    pub fn rewind(&mut self) -> Result<(), Error> {
        let StandardInput::File { file, start } = self else { return Ok(()) };
        file.seek(SeekFrom::Start(*start)).map(drop).map_err(failed_to("rewind standard input"))
    }

    /// Ask before each run. A pipe that is empty or unread, as under many CI systems, does no harm.
    pub fn has_run_dry(&mut self) -> bool {
        let StandardInput::Pipe { pipe, had_data } = self else { return false };
        let mut pipe = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut pipe, PollTimeout::ZERO);
        let has_data = pipe[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN));
        *had_data |= has_data;
        *had_data && !has_data
    }
}
