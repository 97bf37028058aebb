//! Lets the runtime see at once that the recorder is gone, even if it was killed.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::shared::{self, SharedMemory};
use crate::layout::OWNER_DIED;

/// The kernel's `robust_list_head`, and the list's one entry. The links are in private memory, and
/// only the futex is where the program can write.
#[repr(C)]
#[derive(Default)]
struct RobustList {
    first: usize,
    futex_offset: isize,
    pending: usize,
    entry: usize,
}

const HEAD_BYTES: usize = std::mem::offset_of!(RobustList, entry);

static LATEST: Mutex<Weak<SharedMemory>> = Mutex::new(Weak::new());

/// For a thread that cannot go on, and that the program may be waiting for.
pub fn clear_latest() {
    LATEST.lock().unwrap_or_else(PoisonError::into_inner).upgrade().inspect(|memory| clear(memory));
}

fn clear(memory: &SharedMemory) {
    memory.header().recorder_life.store(OWNER_DIED, SeqCst);
    shared::wake_all(&memory.header().rounds_done);
}

/// Holds `Header::recorder_life`. Meanwhile its thread can hold no robust mutex of the C library's.
pub struct AliveFlag {
    memory: Arc<SharedMemory>,
    _list: Box<RobustList>,
    /// A pointer, which also keeps this on its thread.
    library_list: *const u8,
}

impl AliveFlag {
    /// Where the kernel refuses, a program notices a killed recorder by its silence.
    pub fn set(memory: &SharedMemory) -> io::Result<AliveFlag> {
        let (memory, mut list) = (Arc::new(memory.another_view()?), Box::<RobustList>::default());
        let life = &memory.header().recorder_life;
        life.store(nix::unistd::gettid().as_raw() as u32, SeqCst);
        list.first = (&raw const list.entry).expose_provenance();
        list.entry = (&raw const list.first).expose_provenance();
        list.futex_offset = life.as_ptr().addr().wrapping_sub(list.first) as isize;
        let (mut library_list, mut bytes) = (std::ptr::null(), 0_usize);
        // SAFETY: the first call writes two words. The list and the view stay until `drop` has undone the second.
        unsafe {
            if libc::syscall(libc::SYS_get_robust_list, 0, &raw mut library_list, &raw mut bytes) == 0 {
                libc::syscall(libc::SYS_set_robust_list, &raw const *list, HEAD_BYTES);
            }
        }
        *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&memory);
        Ok(AliveFlag { memory, _list: list, library_list })
    }

    /// Tells the processes that are left to stop recording, and not to wait for us.
    pub fn clear(&self) {
        clear(&self.memory);
    }
}

impl Drop for AliveFlag {
    fn drop(&mut self) {
        self.clear();
        if !self.library_list.is_null() {
            // SAFETY: it is the list that this thread had before.
            unsafe { libc::syscall(libc::SYS_set_robust_list, self.library_list, HEAD_BYTES) };
        }
    }
}
