//! What probes and hooks read to count a thread's accesses, and the reasons for which a thread's do not count.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, compiler_fence};

use crate::access_layout::ClassCounts;
use crate::arch;
use crate::hook_interface::FIRST_VERSION_CACHE_BYTES;
use crate::link::address_of;

/// A cache that holds no page. It is only ever read, so it takes no memory.
#[repr(C, align(4096))]
pub struct Empty([AtomicU64; if arch::COUNTS_BLOCKS { FIRST_VERSION_CACHE_BYTES / 8 } else { 1 }]);

pub static EMPTY: Empty = Empty([const { AtomicU64::new(0) }; _]);

/// Whether rewritten code counts this process's accesses.
pub static HAS_PROBES: AtomicBool = AtomicBool::new(false);
/// Set once some thread's pointer cannot be trusted. No probe may follow it any more.
pub static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn has_probes() -> bool {
    arch::COUNTS_BLOCKS && HAS_PROBES.load(Relaxed)
}

#[derive(Clone, Copy)]
pub enum Muting {
    Allocator = 1,
    /// It does the runtime's work, or is outside the functions of `--within`.
    Uncounted = 2,
    /// It is the child of a fork, which the recorder cannot yet be told of.
    Forking = 4,
}

#[repr(C)]
pub struct ProbeState {
    /// The thread's own, unless it is muted.
    cache: Cell<u64>,
    /// While it is muted, its accesses are only added up, there.
    pub tally: Cell<Option<&'static ClassCounts>>,
    own_cache: Cell<u64>,
    mutings: Cell<u8>,
    allocator_tally: Cell<Option<&'static ClassCounts>>,
    unread_tally: ClassCounts,
}

arch::per_thread!(ProbeState, sym EMPTY);

/// The cache of hooks of the first version.
#[allow(dead_code, reason = "only those hooks read it")]
pub struct AlwaysEmpty(u64);

arch::per_thread!(AlwaysEmpty, sym EMPTY);

impl ProbeState {
    /// 0 for none.
    pub fn set_cache(&'static self, cache: u64) {
        self.own_cache.set(cache);
        self.update();
    }

    #[inline]
    pub fn mute(&'static self, muting: Muting, is_muted: bool) {
        self.mutings.set(self.mutings.get() & !(muting as u8) | (muting as u8 * u8::from(is_muted)));
        self.update();
    }

    #[inline]
    pub fn enter_allocator(&'static self, tally: Option<&'static ClassCounts>) {
        self.allocator_tally.set(tally);
        self.mute(Muting::Allocator, true);
    }

    #[inline]
    pub fn is_muted_by(&self, muting: Muting) -> bool {
        self.mutings.get() & muting as u8 != 0
    }

    #[inline]
    fn update(&'static self) {
        compiler_fence(SeqCst);
        let (mutings, own) = (self.mutings.get(), self.own_cache.get());
        let kept = self.allocator_tally.get().filter(|_| mutings == Muting::Allocator as u8);
        self.tally.set((mutings != 0).then(|| kept.unwrap_or(&self.unread_tally)));
        self.cache.set(if mutings == 0 && own != 0 { own } else { address_of(&EMPTY) });
        compiler_fence(SeqCst);
    }
}
