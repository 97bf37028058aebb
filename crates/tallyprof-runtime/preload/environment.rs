//! Keeps the runtime's entry in `LD_PRELOAD` right for the programs that this one starts.
//!
//! A program that makes its own environment would drop the entry, and its children's calls would go
//! uncounted. A child that cannot open the runtime would have the loader complain on its stderr.

use core::cell::Cell;
use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{self, Syscall};
use crate::kernel::{self, Pages};
use crate::libc::Strings;
use crate::session::runtime_path;
use crate::{layout, lookup};

const VARIABLE: &[u8] = b"LD_PRELOAD=";

static RUNTIME_INODE: AtomicU64 = AtomicU64::new(0);
static USER: AtomicU64 = AtomicU64::new(0);
static GROUP: AtomicU64 = AtomicU64::new(0);

/// Where a thread builds environments. It is kept, since a child of `vfork` cannot give it back.
pub struct Scratch {
    start: Cell<*mut u8>,
    bytes: Cell<usize>,
}

arch::per_thread!(Scratch, const 0);

impl Scratch {
    fn zeroed(&self, bytes: usize) -> Option<*mut u8> {
        self.free();
        let (start, bytes) = Pages::new(bytes)?.into_raw();
        self.start.set(start);
        self.bytes.set(bytes);
        Some(start)
    }

    pub fn free(&self) {
        if let bytes @ 1.. = self.bytes.take() {
            // SAFETY: `zeroed` forgot these pages, and the call that they were for has ended.
            drop(unsafe { Pages::from_raw(self.start.get(), bytes) });
        }
    }
}

pub fn prepare() {
    let (user, group) = kernel::user_and_group();
    USER.store(user, Relaxed);
    GROUP.store(group, Relaxed);
    RUNTIME_INODE.store(kernel::file_identity(lookup::own_path()).map_or(0, |(inode, _)| inode), Relaxed);
}

/// The runtime's path leads through the recorder's descriptors, which other users cannot follow.
pub fn can_children_open_runtime() -> bool {
    if ![Syscall::Openat, Syscall::Read, Syscall::Mmap].into_iter().all(kernel::allows) {
        return false;
    }
    let (user, group) = kernel::user_and_group();
    let is_allowed = user == 0 || (user, group) == (USER.load(Relaxed), GROUP.load(Relaxed));
    is_allowed
        && match kernel::allows(Syscall::Stat) {
            true => {
                kernel::file_identity(runtime_path()).is_some_and(|it| it.0 == RUNTIME_INODE.load(Relaxed))
            }
            false => lookup::own_path() == runtime_path(),
        }
}

/// # Safety
/// `strings` must be null, or an array of strings that ends in null and outlives the result.
pub unsafe fn as_slice<'a>(strings: Strings) -> &'a [*const c_char] {
    if strings.is_null() {
        return &[];
    }
    // SAFETY: passed on to the caller.
    unsafe {
        let length = (0..).take_while(|&index| !(*strings.add(index)).is_null()).count();
        core::slice::from_raw_parts(strings, length)
    }
}

/// The place and value of the variable that the loader would heed: the last.
///
/// # Safety
/// The variables must be strings.
unsafe fn find_list<'a>(variables: &[*const c_char]) -> Option<(usize, &'a [u8])> {
    variables.iter().enumerate().rev().find_map(|(index, &variable)| {
        // SAFETY: passed on to the caller.
        let text = || unsafe { CStr::from_ptr(variable) }.to_bytes();
        // SAFETY: a string has at least its NUL.
        (unsafe { *variable.cast::<u8>() } == VARIABLE[0])
            .then(text)?
            .strip_prefix(VARIABLE)
            .map(|list| (index, list))
    })
}

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    list.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty())
}

fn is_ours(entry: &[u8]) -> bool {
    [runtime_path(), lookup::own_path()].iter().any(|path| path.to_bytes() == entry)
}

/// As when tallyprof records itself.
fn is_another_recorders(entry: &[u8]) -> bool {
    let mut path = [0; layout::PATH_BYTES];
    path.iter_mut().zip(entry).take(layout::PATH_BYTES - 1).for_each(|(slot, &byte)| *slot = byte);
    let path = CStr::from_bytes_until_nul(&path).unwrap_or_default();
    let mut target = [0; 64];
    entry.starts_with(b"/proc/")
        && !is_ours(entry)
        && kernel::read_link(path, &mut target).is_some()
        && target.strip_prefix(b"/memfd:").is_some_and(|name| name.starts_with(layout::IMAGE_NAME.as_bytes()))
}

/// An environment whose `LD_PRELOAD` has the runtime as `wanted`, or not at all. `None` if this one serves.
///
/// # Safety
/// As for [`as_slice`].
pub unsafe fn environment_with(environment: Strings, wanted: Option<&CStr>) -> Option<Strings> {
    // SAFETY: passed on to the caller.
    let (variables, present) = unsafe { (as_slice(environment), find_list(as_slice(environment))) };
    let list = present.map_or(&[][..], |(_, list)| list);
    let wanted = wanted.map(CStr::to_bytes).filter(|_| !entries(list).any(is_another_recorders));
    if entries(list).filter(|entry| is_ours(entry)).eq(wanted) {
        return None;
    }
    let listed = wanted.into_iter().chain(entries(list).filter(|entry| !is_ours(entry)));
    let text = VARIABLE.iter().chain(listed.clone().flat_map(|entry| b":".iter().chain(entry)).skip(1));
    let (pointer_bytes, text_bytes) = ((variables.len() + 2) * size_of::<usize>(), text.clone().count());
    let memory = Scratch::current().zeroed(pointer_bytes + text_bytes + 1)?;
    // SAFETY: the memory is ours, zeroed, aligned and large enough for both parts.
    let (pointers, variable) = unsafe {
        let pointers = core::slice::from_raw_parts_mut(memory.cast(), variables.len() + 2);
        (pointers, core::slice::from_raw_parts_mut(memory.add(pointer_bytes), text_bytes))
    };
    variable.iter_mut().zip(text).for_each(|(slot, &byte)| *slot = byte);
    let added = (text_bytes > VARIABLE.len()).then_some(variable.as_ptr().cast::<c_char>());
    let kept = variables.iter().enumerate().filter(|&(index, _)| present.is_none_or(|it| it.0 != index));
    pointers.iter_mut().zip(kept.map(|(_, &it)| it).chain(added)).for_each(|(slot, it)| *slot = it);
    Some(pointers.as_ptr())
}

/// Blanks out the entry of a runtime that was handed over, whose descriptor will be another file's.
///
/// # Safety
/// `environment` must be the one that the process started with.
pub unsafe fn blank_own_entry(environment: Strings) {
    // SAFETY: passed on to the caller. The kernel put the strings on the stack, which is writable.
    unsafe {
        let Some((_, list)) = find_list(as_slice(environment)) else { return };
        let found = entries(list).find(|entry| is_ours(entry)).map(|it| (it.as_ptr() as usize, it.len()));
        found.inspect(|&(start, bytes)| (start as *mut u8).write_bytes(b' ', bytes));
    }
}
