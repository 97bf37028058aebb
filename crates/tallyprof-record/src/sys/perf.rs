//! A perf event and its ring buffer.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::{self, perf_event_attr, perf_event_mmap_page};

const RECORD_HEADER_BYTES: usize = 8;
const MOST_CPUS: usize = 8192;

pub fn page_bytes() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// Those of an event, with no option set.
pub fn event(kind: u32, config: u64) -> perf_event_attr {
    perf_event_attr { size: size_of::<perf_event_attr>() as u32, type_: kind, config, ..Default::default() }
}

pub fn open(mut attributes: perf_event_attr, pid: i32, cpu: i32) -> io::Result<OwnedFd> {
    let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attributes are initialised, and a descriptor that is returned is new.
    unsafe {
        match perf_event_open_sys::perf_event_open(&raw mut attributes, pid, cpu, -1, flags) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// The CPUs that a thread may run on; none if it has ended.
pub fn affinity(thread: i32) -> impl Iterator<Item = i32> {
    let mut mask = [0_u64; MOST_CPUS / 64];
    // SAFETY: the mask outlives the call, and has the size that is given.
    unsafe { libc::sched_getaffinity(thread, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..MOST_CPUS).filter(move |cpu| mask[cpu / 64] >> (cpu % 64) & 1 == 1).map(|cpu| cpu as i32)
}

pub struct Ring {
    map: MmapRaw,
    event: OwnedFd,
    /// Holds a record that wraps around the end.
    joined: Vec<u8>,
}

impl Ring {
    /// `bytes` is a power of two, or 0 for a ring that is never read.
    pub fn map(event: OwnedFd, bytes: usize) -> io::Result<Ring> {
        let map =
            MmapOptions::new().len(page_bytes() + bytes.next_multiple_of(page_bytes())).map_raw(&event)?;
        Ok(Ring { map, event, joined: Vec::new() })
    }

    /// Has another event of the same CPU write here too.
    pub fn take_output_of(&self, event: &OwnedFd) -> io::Result<()> {
        // SAFETY: both descriptors are open, and the call takes no pointer.
        let result =
            unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), self.event.as_raw_fd()) };
        Ok(nix::errno::Errno::result(result).map(drop)?)
    }

    /// Hands each waiting record, header included, to `read`. Returns how many bytes were waiting.
    pub fn drain(&mut self, mut read: impl FnMut(&[u8])) -> u64 {
        let (page, capacity) =
            (self.map.as_mut_ptr().cast::<perf_event_mmap_page>(), self.map.len() - page_bytes());
        // SAFETY: the first page is the kernel's control page, whose two positions are aligned.
        let (head, tail) = unsafe {
            (AtomicU64::from_ptr(&raw mut (*page).data_head), AtomicU64::from_ptr(&raw mut (*page).data_tail))
        };
        let (first, end) = (tail.load(Relaxed), head.load(Acquire));
        let part = |start: usize, bytes: usize| {
            // SAFETY: used only within the data pages and between tail and head, where the kernel does not write.
            unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(page_bytes() + start), bytes) }
        };
        let mut position = first;
        while position < end {
            let start = position as usize % capacity;
            let header = part(start, RECORD_HEADER_BYTES);
            let bytes =
                usize::from(u16::from_ne_bytes([header[6], header[7]])).clamp(RECORD_HEADER_BYTES, capacity);
            if start + bytes <= capacity {
                read(part(start, bytes));
            } else {
                self.joined.clear();
                self.joined.extend_from_slice(part(start, capacity - start));
                self.joined.extend_from_slice(part(0, start + bytes - capacity));
                read(&self.joined);
            }
            position += bytes as u64;
            tail.store(position, Release);
        }
        end - first
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }
}
