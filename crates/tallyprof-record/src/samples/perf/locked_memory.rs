//! Keeps perf's rings out of the locked memory that the program may need.
//!
//! The kernel charges a ring to the user's allowance, `perf_event_mlock_kb` for each CPU, and what does
//! not fit there to the `RLIMIT_MEMLOCK` of the process that maps it. Older kernels count the allowance
//! against the limit of every io_uring, `MSG_ZEROCOPY` and `AF_XDP` of that user. There it is filled
//! with filler while the rings are mapped, so that they are charged to the recorder alone.

use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::{fs, io};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::unistd::{SysconfVar, sysconf};
use perf_event_open_sys::bindings;

use crate::sys::perf::{self, Ring, page_bytes};

/// Another recorder of this user may let go of its filler just as we map a ring.
const MOST_TRIES: usize = 8;

/// Since Linux 7.3, and in stable kernels that took the change, whose types then show it.
static ALLOWANCE_IS_COUNTED_APART: LazyLock<bool> = LazyLock::new(|| {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version = Vec::from_iter(release.split(['.', '-']).take(2).map_while(|it| it.parse::<u32>().ok()));
    let has_field = |types: Vec<u8>| memchr::memmem::find(&types, b"\0perf_mlock\0").is_some();
    version >= vec![7, 3] || fs::read("/sys/kernel/btf/vmlinux").is_ok_and(has_field)
});

/// Whether rings in the allowance leave a program less to lock. `is_child` tells that it has our limits.
pub fn allowance_is_the_programs(is_child: bool) -> bool {
    let locks_all_or_nothing = matches!(getrlimit(Resource::RLIMIT_MEMLOCK), Ok((RLIM_INFINITY, _) | (_, 0)));
    !(is_child && locks_all_or_nothing || *ALLOWANCE_IS_COUNTED_APART)
}

/// Maps rings, with this process's limit raised as far as it goes.
pub struct Mapper {
    /// `None` if the allowance may be used.
    filler: Option<Vec<Ring>>,
    limits: (u64, u64),
}

impl Mapper {
    pub fn new(spares_allowance: bool) -> io::Result<Mapper> {
        let limits = getrlimit(Resource::RLIMIT_MEMLOCK)?;
        setrlimit(Resource::RLIMIT_MEMLOCK, limits.1, limits.1)?;
        Ok(Mapper { filler: spares_allowance.then(Vec::new), limits })
    }

    /// `None` if a ring of this size cannot be had.
    pub fn map(&mut self, open: impl Fn() -> io::Result<OwnedFd>, bytes: usize) -> io::Result<Option<Ring>> {
        let Some(filler) = &mut self.filler else { return Ok(Ring::map(open()?, bytes).ok()) };
        for attempt in 0..MOST_TRIES {
            let event = open()?;
            if attempt > 0 || filler.is_empty() {
                fill_allowance(filler)?;
            }
            match map_and_measure(event, bytes) {
                Some((ring, own_bytes)) if own_bytes >= bytes + page_bytes() => return Ok(Some(ring)),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }
}

impl Drop for Mapper {
    fn drop(&mut self) {
        let _ = setrlimit(Resource::RLIMIT_MEMLOCK, self.limits.0, self.limits.1);
    }
}

/// Takes the largest rings that still fit, down to one that is only its control page.
fn fill_allowance(filler: &mut Vec<Ring>) -> io::Result<()> {
    let mut attributes = perf::event(bindings::PERF_TYPE_SOFTWARE, bindings::PERF_COUNT_SW_DUMMY.into());
    attributes.set_disabled(1);
    attributes.set_exclude_kernel(1);
    let mut room = allowance_bytes().unwrap_or(0);
    for pages in (0..=(room / page_bytes()).max(1).ilog2()).rev().map(|power| 1 << power).chain([0]) {
        let bytes = pages * page_bytes();
        while room >= bytes + page_bytes()
            && let Some((ring, 0)) = map_and_measure(perf::open(attributes, 0, -1)?, bytes)
        {
            filler.push(ring);
            room -= bytes + page_bytes();
        }
    }
    Ok(())
}

fn allowance_bytes() -> Option<usize> {
    let each_kb: usize =
        fs::read_to_string("/proc/sys/kernel/perf_event_mlock_kb").ok()?.trim().parse().ok()?;
    Some(
        each_kb * 1024 / page_bytes() * page_bytes() * sysconf(SysconfVar::_NPROCESSORS_ONLN).ok()?? as usize,
    )
}

/// With how much of it was charged to this process.
fn map_and_measure(event: OwnedFd, bytes: usize) -> Option<(Ring, usize)> {
    let before = pinned_bytes()?;
    let ring = Ring::map(event, bytes).ok()?;
    Some((ring, pinned_bytes()?.saturating_sub(before)))
}

pub(super) fn pinned_bytes() -> Option<usize> {
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    Some(status.split_once("\nVmPin:")?.1.split_whitespace().next()?.parse::<usize>().ok()? * 1024)
}
