//! Notices when repeated runs use up a pipe, which cannot be rewound.

use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::{fs, io};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub const DRAINED_PIPE: &str =
    "standard input is a pipe that ran dry, so later runs did not get the same input; give it as < FILE";

/// Standard input, if it is a pipe.
pub struct InputPipe {
    had_data: bool,
}

impl InputPipe {
    pub fn of_stdin() -> Option<InputPipe> {
        let is_pipe = fs::metadata("/dev/stdin").is_ok_and(|input| input.file_type().is_fifo());
        is_pipe.then_some(InputPipe { had_data: false })
    }

    /// Ask before each run. A pipe that is empty or unread, as under many CI systems, does no harm.
    pub fn has_run_dry(&mut self) -> bool {
        let stdin = io::stdin();
        let mut pipe = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut pipe, PollTimeout::ZERO);
        let has_data = pipe[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN));
        self.had_data |= has_data;
        self.had_data && !has_data
    }
}
