//! Reads the memory of a running process, without stopping it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tallyprof_launch::procfs;

use crate::ids::Tid;

/// Containers that deny `process_vm_readv` allow this.
pub struct RemoteMemory(Option<File>);

impl RemoteMemory {
    pub fn of(thread: Tid) -> RemoteMemory {
        RemoteMemory(File::open(procfs::folder(thread).join("mem")).ok())
    }

    /// Up to `bytes`, as far as they are readable.
    pub fn read(&self, address: u64, bytes: usize) -> Vec<u8> {
        let mut copy = vec![0; bytes];
        let copied = self.0.as_ref().and_then(|file| file.read_at(&mut copy, address).ok());
        copy.truncate(copied.unwrap_or(0));
        copy
    }
}

pub fn read(thread: Tid, address: u64, bytes: usize) -> Vec<u8> {
    RemoteMemory::of(thread).read(address, bytes)
}

pub fn word(thread: Tid, address: u64) -> Option<u64> {
    read(thread, address, 8).try_into().ok().map(u64::from_ne_bytes)
}
