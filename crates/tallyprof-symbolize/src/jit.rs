//! Follows the files in which a runtime tells of the code that it makes, and names that code.

use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tallyprof_profile::own_code::JIT_MODULE;
use tallyprof_profile::{Definition, FunctionId, RunBuilder};
use tallyprof_symbols::{JitCode, JitName};

const CHUNK_BYTES: u64 = 4 << 20;
/// A file is given up at a line or a record that is longer.
const LONGEST_RECORD: usize = 256 << 20;
/// So much of what was read last must still be there, or the file was written anew.
const CHECKED_BYTES: usize = 64;
/// V8 starts the name of a function so, and then marks the tier that compiled it.
const V8_KINDS: [&str; 6] = ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"];
const V8_TIERS: [char; 5] = ['~', '^', '+', '*', '\''];

/// A file that grows.
#[derive(Default)]
struct Log {
    path: PathBuf,
    /// Its owner may delete it when it exits.
    file: Option<File>,
    read_bytes: u64,
    last: Vec<u8>,
    /// The start of a line or a record.
    unused: Vec<u8>,
    is_given_up: bool,
    code: JitCode,
}

impl Log {
    /// `add` gets what is new, and when the file was last written, and returns how much of that it has used.
    fn refresh(
        &mut self,
        accepts: impl Fn(&Metadata) -> bool,
        mut add: impl FnMut(&mut JitCode, &[u8], SystemTime) -> Option<usize>,
    ) -> Option<()> {
        let open = || {
            File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(&self.path).ok()
        };
        let is_sound = |file: &File| file.metadata().is_ok_and(|it| it.is_file() && accepts(&it));
        self.file = self.file.take().or_else(|| open().filter(is_sound));
        let mut file = self.file.as_ref().filter(|_| !self.is_given_up)?;
        let mut last = vec![0; self.last.len()];
        if file.read_exact_at(&mut last, self.read_bytes - self.last.len() as u64).is_err()
            || last != self.last
        {
            (self.read_bytes, self.last, self.unused) = Default::default();
        }
        let (metadata, _) = (file.metadata().ok()?, file.seek(SeekFrom::Start(self.read_bytes)).ok()?);
        while let read @ 1.. = file
            .take(metadata.len().saturating_sub(self.read_bytes).min(CHUNK_BYTES))
            .read_to_end(&mut self.unused)
            .ok()?
        {
            self.read_bytes += read as u64;
            self.last = self.unused[self.unused.len() - read.min(CHECKED_BYTES)..].to_vec();
            let used = add(&mut self.code, &self.unused, metadata.modified().ok()?)
                .filter(|used| self.unused.len() - used <= LONGEST_RECORD);
            self.is_given_up = used.is_none();
            self.unused.drain(..used?);
        }
        Some(())
    }
}

/// The `perf-PID.map` and the jitdump of one process.
#[derive(Default)]
pub struct JitFiles {
    map: Log,
    dump: Log,
    /// Anyone may write to `/tmp`, and a map may be that of an earlier process with the same ID.
    owners: Vec<u32>,
    started: Option<SystemTime>,
}

impl JitFiles {
    /// `folder` is the process's `/tmp`, and `pid` its ID as it knows it. The map counts only if it was written since
    /// `started`, and, if there are any `owners`, by one of them.
    pub fn new(folder: &Path, pid: u64, owners: Vec<u32>, started: Option<SystemTime>) -> JitFiles {
        let map = Log { path: folder.join(format!("perf-{pid}.map")), ..Log::default() };
        JitFiles { map, dump: Log::default(), owners, started }
    }

    /// Names its jitdump, which a process maps into memory so as to be found.
    pub fn set_dump(&mut self, path: PathBuf) {
        self.dump.path = path;
    }

    /// Whether that was done.
    pub fn has_dump(&self) -> bool {
        !self.dump.path.as_os_str().is_empty()
    }

    /// Whether either has told of any code.
    pub fn has_code(&self) -> bool {
        !self.map.code.is_empty() || !self.dump.code.is_empty()
    }

    /// Reads what is new. A map has no times, so its new lines get the time at which it was written, as `clock` gives that.
    pub fn refresh(&mut self, clock: impl Fn(SystemTime) -> u64) {
        let is_owned = |file: &Metadata| self.owners.is_empty() || self.owners.contains(&file.uid());
        let is_fresh = |file: &Metadata| file.modified().ok() >= self.started;
        self.map.refresh(
            |file| is_owned(file) && is_fresh(file),
            |code, text, written| Some(code.add_map(text, clock(written))),
        );
        self.dump.refresh(|_| true, |code, bytes, _| code.add_dump(bytes).ok());
    }

    /// Takes a map's last line though it lacks its end. Until the process has ended, that may be half written.
    pub fn finish(&mut self) {
        let Log { code, unused, .. } = &mut self.map;
        unused.push(b'\n');
        code.add_map(&std::mem::take(unused), code.latest_ns());
    }

    /// The code at an address at some time, as far as that is known.
    pub fn find(&self, address: u64, time_ns: u64) -> Option<JitName<'_>> {
        self.dump.code.find(address, time_ns).or_else(|| self.map.code.find(address, time_ns))
    }

    /// Whether all that was made until then has been read. Runtimes buffer a dump, and write a map by the line.
    pub fn is_complete_at(&self, time_ns: u64) -> bool {
        !self.has_dump() || self.dump.code.latest_ns() >= time_ns
    }
}

/// Whether a file is named as one.
pub fn is_jitdump(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("jit-") && name.ends_with(".dump")
}

/// The function of a piece of code. All tiers of one source function are one.
pub fn jit_function(written: &str, run: &mut RunBuilder) -> FunctionId {
    let (module, (name, path)) = (run.module(JIT_MODULE, ""), name_and_source(written));
    run.function(
        &Definition::physical(module, &name).in_file(path, path.rsplit('/').next().unwrap_or_default()),
    )
}

fn name_and_source(written: &str) -> (String, &str) {
    if let Some((name, path)) = written.strip_prefix("py::").and_then(|rest| rest.split_once(':')) {
        return (name.to_owned(), path);
    }
    let Some(rest) = V8_KINDS.iter().find_map(|kind| written.strip_prefix(kind)) else {
        return (written.to_owned(), "");
    };
    let rest = rest.trim_start_matches(V8_TIERS);
    // An accessor's name has a space, and so may a path.
    let space = [" /", " file://", " node:"]
        .iter()
        .filter_map(|start| rest.find(start))
        .min()
        .or_else(|| rest.rfind(' '));
    let (name, place) = space.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]));
    let without_number = |text: &'_ str| {
        text.rsplit_once(':')
            .filter(|(_, it)| it.parse::<u32>().is_ok())
            .map_or(text.len(), |(start, _)| start.len())
    };
    let path = &place[..without_number(&place[..without_number(place)])];
    let name = if name.is_empty() {
        format!("(anonymous at {})", place.rsplit('/').next().unwrap_or_default())
    } else {
        name.to_owned()
    };
    (name, path.strip_prefix("file://").unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiers_and_places_are_no_part_of_a_name() {
        for (written, name, path) in [
            ("JS:*hot /my app/x.js:3:14", "hot", "/my app/x.js"),
            ("LazyCompile:~get size node:internal/url:7", "get size", "node:internal/url"),
            ("JS:^ file:///a/b.mjs:9:2", "(anonymous at b.mjs:9:2)", "/a/b.mjs"),
            ("py::Grid.step:/a/grid.py", "Grid.step", "/a/grid.py"),
            ("long Loop.hot(int)", "long Loop.hot(int)", ""),
        ] {
            assert_eq!(name_and_source(written), (name.to_owned(), path));
        }
    }
}
