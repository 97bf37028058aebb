//! The lines of a text file, without copying them.

use std::io::BufRead;

use crate::error::{Fault, Position};
use crate::input::Input;

/// Room for a folded stack of a million frames.
const LONGEST_LINE_MIB: usize = 64;

/// A line without its `\n` or `\r\n`.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    /// From 1.
    pub number: u64,
    pub bytes: &'a [u8],
    /// False for a last line without a line end, which may have been cut.
    pub is_ended: bool,
}

impl<'a> Line<'a> {
    #[inline]
    fn new(number: u64, bytes: &'a [u8], is_ended: bool) -> Self {
        Line { number, bytes: bytes.strip_suffix(b"\r").unwrap_or(bytes), is_ended }
    }

    pub fn fault(&self, problem: impl Into<String>, remedy: impl Into<String>) -> Fault {
        Fault::at(Position::Line(self.number), problem, remedy)
    }
}

impl Input {
    /// Hands over the lines of [`Input::text`], blank ones too.
    pub fn for_each_line(
        &mut self,
        mut each: impl FnMut(Line<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut text, mut number) = (self.text(), 1);
        // The part of a line that was in earlier buffers.
        let mut begun = Vec::new();
        loop {
            let buffer = text.fill_buf()?;
            if buffer.is_empty() {
                return if begun.is_empty() { Ok(()) } else { each(Line::new(number, &begun, false)) };
            }
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', buffer) {
                let mut bytes = &buffer[start..end];
                if !begun.is_empty() {
                    begun.extend_from_slice(bytes);
                    bytes = &begun;
                }
                each(Line::new(number, bytes, true))?;
                begun.clear();
                (start, number) = (end + 1, number + 1);
            }
            begun.extend_from_slice(&buffer[start..]);
            if begun.len() > LONGEST_LINE_MIB << 20 {
                let problem = format!("the line is longer than the limit of {LONGEST_LINE_MIB} MiB");
                return Err(Fault::at(
                    Position::Line(number),
                    problem,
                    "check that it is the right file, and undamaged",
                ));
            }
            let used = buffer.len();
            text.consume(used);
        }
    }
}
