//! The table of the formats that can be read, and which of them a file has.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::error::{Error, Fault};
use crate::format::Format;
use crate::gc::{hotspot, openj9};
use crate::input::{FileStart, Input, START_BYTES};
use crate::traces::{din, lackey, or1ksim, or1ksim_calls};
use crate::{callgrind, folded, gmon, native, perf, pprof, unsupported};

impl Format {
    /// Every format, tallyprof's own first.
    /// The first to recognise a file gets it, so the surer a format's signs, the earlier it stands.
    pub const ALL: &[&Format] = &[
        // Known by a magic number.
        &native::FORMAT,
        &perf::FORMAT,
        &gmon::FORMAT,
        &pprof::gperftools::FORMAT,
        // Known by their records.
        &or1ksim::FORMAT,
        &or1ksim::LITTLE_ENDIAN,
        &or1ksim::BIG_ENDIAN,
        &pprof::FORMAT,
        // Known by their text, which takes longest to try.
        &callgrind::FORMAT,
        &or1ksim_calls::FORMAT,
        &lackey::FORMAT,
        &din::FORMAT,
        &openj9::FORMAT,
        &hotspot::FORMAT,
        &folded::FORMAT,
    ];

    /// Whether this is the format of `.tally` files.
    pub fn is_native(&self) -> bool {
        *self == native::FORMAT
    }

    /// The format of the regular file at `path`, by its first bytes. `preferred` is asked first.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn of_file(
        path: &Path,
        preferred: Option<&'static Format>,
    ) -> Result<Option<&'static Format>, Error> {
        Ok(recognise(&open(path).map_err(|fault| fault.in_file(path))?.start(), preferred))
    }
}

pub(crate) fn open(path: &Path) -> Result<Input, Fault> {
    Input::open(path, is_gzip)
}

/// A `sim.mprofile` starts with an address, whose bytes may happen to be gzip's.
fn is_gzip(path: &Path, bytes: &[u8]) -> bool {
    let expands_to_a_format = || {
        let mut expanded = Vec::new();
        // What comes before an error is enough to judge by.
        let _ = MultiGzDecoder::new(bytes).take(START_BYTES).read_to_end(&mut expanded);
        recognise(&FileStart { path, bytes: &expanded, size: None }, None).is_some()
    };
    !(or1ksim::FORMAT.recognises)(&FileStart { path, bytes, size: None }) || expands_to_a_format()
}

/// `preferred` is asked first.
pub(crate) fn recognise(
    start: &FileStart<'_>,
    preferred: Option<&'static Format>,
) -> Option<&'static Format> {
    preferred.iter().chain(Format::ALL).copied().find(|format| (format.recognises)(start))
}

/// The format to read `input` in. `given` does not apply to a `.tally` file.
pub(crate) fn choose(input: &mut Input, given: Option<&'static Format>) -> Result<&'static Format, Fault> {
    let found = recognise(&input.start(), None);
    if let Some(format) = found.filter(|format| format.is_native()).or(given).or(found) {
        return Ok(format);
    }
    // Damage near the start of a gzipped file, or emptiness, says more than that nothing knew it.
    if input.is_empty()? {
        return Err(Fault::whole("it is empty", "check what was meant to write it"));
    }
    if let Some(fault) = unsupported::describe(&input.start()) {
        return Err(fault);
    }
    let names: Vec<_> = Format::ALL.iter().filter(|it| !it.is_native()).map(|it| it.name).collect();
    let problem = format!("not a tallyprof profile, and it does not start as any of {}", names.join(", "));
    Err(Fault::whole(problem, "if it is one of those, give --input-format"))
}
