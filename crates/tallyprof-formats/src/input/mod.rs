//! A file or a pipe, gzipped or not, whose first bytes can be seen before it is read.

mod gzip;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use self::gzip::{Expander, Expansion, Stream};
use crate::error::{Fault, Position};

/// The path that stands for standard input.
pub const STANDARD_INPUT: &str = "-";
pub(crate) const START_BYTES: u64 = 16 << 10;
/// Some editors end lines with a carriage return alone.
pub(crate) const LINE_ENDS: [char; 2] = ['\n', '\r'];
const BUFFER_BYTES: usize = 128 << 10;
/// Room for a folded stack of a million frames.
const LONGEST_LINE_MIB: usize = 64;
const WRONG_FILE: &str = "check that it is the right file, and undamaged";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

/// Reads from the first byte. `?` turns its errors into faults that name the position.
pub(crate) struct Input {
    pub path: PathBuf,
    start: Vec<u8>,
    size: Option<u64>,
    /// Whether opening the path again gives the same bytes, as it does not for a pipe.
    pub is_file: bool,
    is_gzipped: bool,
    expansion: Arc<Expansion>,
    pub stream: BufReader<Stream>,
}

/// What is known of a file before it is read.
pub(crate) struct FileStart<'a> {
    pub path: &'a Path,
    /// The first 16 KiB, or all of a shorter file. Already expanded, if the file is gzipped.
    pub bytes: &'a [u8],
    /// The length of the contents. Unknown for a pipe or a gzipped file that is longer than `bytes`.
    pub size: Option<u64>,
}

impl FileStart<'_> {
    /// Whether any part of the name after a dot is one of `extensions`, in any case.
    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.split('.').skip(1).any(|extension| extensions.contains(&extension))
    }

    /// The start as text, up to its last whole line if it has one.
    pub fn text(&self) -> Cow<'_, str> {
        let mut text = encoding_rs::UTF_8.decode(self.bytes).0;
        if let Some(end) = text.rfind(LINE_ENDS).filter(|_| self.size != Some(self.bytes.len() as u64)) {
            text.to_mut().truncate(end + 1);
        }
        text
    }
}

impl Input {
    /// `is_gzip` judges a file that starts with gzip's magic number.
    pub fn open(path: &Path, is_gzip: fn(&Path, &[u8]) -> bool) -> Result<Input, Fault> {
        let (mut rest, file_size): (Stream, _) = if path == Path::new(STANDARD_INPUT) {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(path)?;
            let found = file.metadata()?;
            (Box::new(file), found.is_file().then_some(found.len()))
        };
        let mut start = Vec::with_capacity(START_BYTES as usize);
        rest.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        let is_gzipped = start.starts_with(GZIP_MAGIC) && is_gzip(path, &start);
        let mut is_whole = start.len() < START_BYTES as usize;
        let expansion = Arc::default();
        if is_gzipped {
            let packed = Box::new(Cursor::new(std::mem::take(&mut start)).chain(rest));
            rest = Box::new(Expander::new(packed, Arc::clone(&expansion)));
            // Damage is reported when the reader gets there.
            let outcome = rest.by_ref().take(START_BYTES).read_to_end(&mut start);
            is_whole = outcome.is_ok() && start.len() < START_BYTES as usize;
        }
        let size = if is_whole { Some(start.len() as u64) } else { file_size.filter(|_| !is_gzipped) };
        let stream: Stream = Box::new(Cursor::new(start.clone()).chain(rest));
        let stream = BufReader::with_capacity(BUFFER_BYTES, stream);
        let is_file = file_size.is_some();
        Ok(Input { path: path.to_owned(), start, size, is_file, is_gzipped, expansion, stream })
    }

    pub fn start(&self) -> FileStart<'_> {
        FileStart { path: &self.path, bytes: &self.start, size: self.size }
    }

    /// Whether it holds nothing. Reads its start, and so finds damage there if it is gzipped.
    pub fn is_empty(&mut self) -> Result<bool, Fault> {
        Ok(io::copy(&mut self.stream.by_ref().take(START_BYTES), &mut io::sink())? == 0)
    }

    /// For a format that never compresses as well as a trace of one loop does.
    pub fn refuse_endless_expansion(&self) {
        self.expansion.is_limited.store(true, Ordering::Relaxed);
    }

    /// For a format whose beginning is of use alone: cut gzip data then ends without an error.
    pub fn end_at_cut(&self) {
        self.expansion.ends_at_cut.store(true, Ordering::Relaxed);
    }

    /// To be asked once all is read.
    pub fn cut_warning(&self) -> Option<String> {
        let text = "the gzip data is cut short; what comes before the cut is counted";
        self.expansion.is_cut.load(Ordering::Relaxed).then(|| text.to_owned())
    }

    /// The contents as a file, for a format that is not read in order. Call it before reading any.
    pub fn seekable(&mut self) -> Result<File, Fault> {
        if self.is_file && !self.is_gzipped {
            return Ok(File::open(&self.path)?);
        }
        let copied = tempfile::tempfile().and_then(|mut copy| {
            io::copy(&mut self.stream, &mut copy)?;
            copy.rewind().map(|()| copy)
        });
        copied.map_err(|error| match error.into() {
            Fault::Io(cause) => {
                Fault::whole(format!("it cannot be copied to a temporary file: {cause}"), "set TMPDIR")
            }
            other => other,
        })
    }

    /// All that is left, for a format that cannot be streamed.
    pub fn read_all(&mut self, limit_mib: u64) -> Result<Vec<u8>, Fault> {
        let limit = limit_mib << 20;
        let too_large = |verb: &str| {
            let problem = format!("it {verb} more than {limit_mib} MiB, the limit for its format");
            Fault::whole(problem, WRONG_FILE)
        };
        if self.size.is_some_and(|size| size > limit) {
            return Err(too_large("holds"));
        }
        let mut bytes = Vec::with_capacity(self.size.unwrap_or(0) as usize);
        self.stream.by_ref().take(limit + 1).read_to_end(&mut bytes)?;
        match bytes.len() as u64 > limit {
            true => Err(too_large(if self.is_gzipped { "expands to" } else { "holds" })),
            false => Ok(bytes),
        }
    }

    /// The contents as UTF-8, without a byte-order mark.
    pub fn text(&mut self) -> impl BufRead + Send + '_ {
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        decoder.utf8_passthru(true).strip_bom(true);
        BufReader::with_capacity(BUFFER_BYTES, decoder.build(&mut self.stream))
    }

    /// Hands over the lines of [`Input::text`], blank ones too.
    pub fn for_each_line(
        &mut self,
        mut each: impl FnMut(Line<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut text, mut number) = (self.text(), 1);
        // The part of a line that was in earlier buffers.
        let mut begun = Vec::new();
        let mut follows_return = false;
        loop {
            let buffer = text.fill_buf()?;
            if buffer.is_empty() {
                return if begun.is_empty() {
                    Ok(())
                } else {
                    each(Line { number, bytes: &begun, is_ended: false })
                };
            }
            let mut start = 0;
            for end in memchr::memchr2_iter(b'\n', b'\r', buffer) {
                let mut bytes = &buffer[start..end];
                let was_return = std::mem::replace(&mut follows_return, buffer[end] == b'\r');
                if was_return && !follows_return && bytes.is_empty() && begun.is_empty() {
                    start = end + 1;
                    continue;
                }
                if !begun.is_empty() {
                    begun.extend_from_slice(bytes);
                    bytes = &begun;
                }
                each(Line { number, bytes, is_ended: true })?;
                begun.clear();
                (start, number) = (end + 1, number + 1);
            }
            begun.extend_from_slice(&buffer[start..]);
            if begun.len() > LONGEST_LINE_MIB << 20 {
                let problem = format!("the line is longer than the limit of {LONGEST_LINE_MIB} MiB");
                return Err(Fault::at(Position::Line(number), problem, WRONG_FILE));
            }
            let used = buffer.len();
            text.consume(used);
        }
    }
}

/// A line without its `\n`, `\r\n` or `\r`.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    /// From 1.
    pub number: u64,
    pub bytes: &'a [u8],
    /// False for a last line without a line end, which may have been cut.
    pub is_ended: bool,
}

impl Line<'_> {
    pub fn fault(&self, problem: impl Into<String>, remedy: impl Into<String>) -> Fault {
        Fault::at(Position::Line(self.number), problem, remedy)
    }
}

pub(crate) fn is_blank_or_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}
