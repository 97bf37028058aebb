//! Code as perf and the runtime tell of it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_launch::files::FileIdentity;

use super::files::{ModuleFile, ModuleFiles};
use crate::layout::{self, Segment};
use crate::runtime::message::Received;
use crate::sys::shared::SharedMemory;

const LONGEST_PATH: u64 = 16 << 10;

pub type Mapping = tallyprof_symbolize::Mapping<Arc<ModuleFile>>;

/// Code as the runtime lists it.
pub struct LoadedCode {
    pub mapping: Mapping,
    pub bias: u64,
    /// Where the module's trampolines start, if it was patched.
    pub trampolines: Option<u64>,
    /// Its loading was cut short by a fork, so it cannot run here.
    pub is_unfinished: bool,
    pub is_unloaded: bool,
    /// It has its own code back, and so counts no more.
    pub is_restored: bool,
}

/// Reads a segment and its path, and moves `offset` past them.
pub fn read_segment<'a>(
    memory: &'a SharedMemory,
    message: &Received,
    offset: &mut u64,
    files: &mut ModuleFiles,
) -> Option<(&'a Segment, PathBuf, Option<Arc<ModuleFile>>)> {
    let segment = memory.get::<Segment>(*offset)?;
    *offset += size_of::<Segment>() as u64;
    let room = (message.body + message.body_bytes).checked_sub(*offset)?;
    let path_bytes = Some(segment.path_bytes.load(Relaxed))
        .filter(|bytes| (1..=room.min(LONGEST_PATH)).contains(bytes))?;
    let path = PathBuf::from(OsString::from_vec(memory.copy(*offset, path_bytes)?));
    *offset += path_bytes.next_multiple_of(8);
    let (inode, modified_ns) = (segment.inode.load(Relaxed), Some(segment.modified_ns.load(Relaxed)));
    let file = files.open(message.task.pid, &path, FileIdentity { inode, modified_ns });
    Some((segment, path, file))
}

/// `None` if the message is damaged.
pub fn read_list(
    memory: &SharedMemory,
    message: &Received,
    files: &mut ModuleFiles,
) -> Option<Vec<LoadedCode>> {
    let (mut offset, mut code) = (message.body, Vec::new());
    while offset < message.body + message.body_bytes {
        let (segment, _, file) = read_segment(memory, message, &mut offset, files)?;
        let Segment { start, end, file_offset, bias, trampolines, .. } = segment;
        let [start, end, file_offset, bias, trampolines] =
            [start, end, file_offset, bias, trampolines].map(|field| field.load(Relaxed));
        let stage = segment.stage.load(Relaxed);
        code.push(LoadedCode {
            mapping: Mapping { start, end, file_offset, file },
            bias,
            trampolines: (trampolines != 0).then_some(trampolines),
            is_unfinished: stage == layout::JUST_MAPPED,
            is_unloaded: stage == layout::UNLOADED,
            is_restored: stage == layout::RESTORED,
        });
    }
    Some(code)
}
