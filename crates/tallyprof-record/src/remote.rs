//! Reads the memory of a running process, without stopping it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::event::Tid;
use crate::procfs;

/// Up to `bytes`, as far as they are readable. Containers that deny `process_vm_readv` allow this.
pub fn read(thread: Tid, address: u64, bytes: usize) -> Vec<u8> {
    let mut copy = vec![0; bytes];
    let copied =
        File::open(procfs::folder(thread).join("mem")).and_then(|file| file.read_at(&mut copy, address));
    copy.truncate(copied.unwrap_or(0));
    copy
}

pub fn word(thread: Tid, address: u64) -> Option<u64> {
    read(thread, address, 8).try_into().ok().map(u64::from_ne_bytes)
}
