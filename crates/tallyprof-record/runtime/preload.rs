//! Keeps the runtime's entry in `LD_PRELOAD` right for the programs that this one starts.
//!
//! A program that makes its own environment would drop the entry, and its children's calls would go
//! uncounted. A child that cannot open the runtime would have the loader complain on its stderr.

use core::ffi::{CStr, c_char};
use core::mem::size_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::kernel::{self, Pages};
use crate::layout;
use crate::libc::{self, Strings};
use crate::session::{Session, runtime_path};

const VARIABLE: &[u8] = b"LD_PRELOAD=";
/// A child of `vfork` cannot give pages back, so ordinary environments are rebuilt on the stack.
const STACK_WORDS: usize = 512;

static RUNTIME_INODE: AtomicU64 = AtomicU64::new(0);
static USER: AtomicU64 = AtomicU64::new(0);
static GROUP: AtomicU64 = AtomicU64::new(0);

pub fn prepare() {
    let (user, group) = kernel::user_and_group();
    USER.store(user, Relaxed);
    GROUP.store(group, Relaxed);
    RUNTIME_INODE.store(kernel::file_identity(runtime_path()).map_or(0, |(inode, _)| inode), Relaxed);
}

/// The runtime's path leads through the recorder's descriptors, which other users cannot follow.
fn can_children_load_runtime() -> bool {
    let Some(session) = Session::current().filter(|session| !session.is_closed()) else { return false };
    let (user, group) = kernel::user_and_group();
    let is_allowed = user == 0 || (user, group) == (USER.load(Relaxed), GROUP.load(Relaxed));
    let inode = kernel::file_identity(runtime_path()).map(|(inode, _)| inode);
    let can_load = is_allowed && inode == Some(RUNTIME_INODE.load(Relaxed));
    if !can_load {
        session.note_mishap(layout::MISHAP_PROGRAM_MISSED);
    }
    can_load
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

/// An environment whose `LD_PRELOAD` has to gain or lose the runtime.
struct Change<'a> {
    variables: &'a [*const c_char],
    /// The place and value of the variable that the loader would heed: the last.
    present: Option<(usize, &'a [u8])>,
    add_runtime: bool,
}

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty())
}

impl Change<'_> {
    /// # Safety
    /// As for [`as_slice`].
    unsafe fn needed<'a>(environment: Strings) -> Option<Change<'a>> {
        // SAFETY: passed on to the caller.
        let variables = unsafe { as_slice(environment) };
        let present = variables.iter().enumerate().rev().find_map(|(index, &variable)| {
            // SAFETY: as above.
            Some((index, unsafe { CStr::from_ptr(variable) }.to_bytes().strip_prefix(VARIABLE)?))
        });
        let has_runtime =
            present.is_some_and(|(_, list)| entries(list).any(|it| it == runtime_path().to_bytes()));
        (has_runtime != can_children_load_runtime()).then_some(Change {
            variables,
            present,
            add_runtime: !has_runtime,
        })
    }

    fn variable_bytes(&self) -> usize {
        VARIABLE.len() + layout::PATH_BYTES + self.present.map_or(0, |(_, list)| list.len()) + 2
    }

    /// Writes the new variable into zeroed memory. Returns whether it lists anything.
    fn write_variable(&self, out: &mut [u8]) -> bool {
        let runtime = runtime_path().to_bytes();
        let others = entries(self.present.map_or(&[], |(_, list)| list)).filter(|&entry| entry != runtime);
        let listed = self.add_runtime.then_some(runtime).into_iter().chain(others);
        let separated = listed.flat_map(|entry| b":".iter().chain(entry)).skip(1);
        out.iter_mut().zip(VARIABLE.iter().chain(separated)).for_each(|(slot, &byte)| *slot = byte);
        out[VARIABLE.len()] != 0
    }

    #[inline(never)]
    fn apply<R>(&self, run: impl FnOnce(Strings) -> R) -> R {
        let pointer_bytes = (self.variables.len() + 2) * size_of::<usize>();
        let bytes = pointer_bytes + self.variable_bytes();
        let mut on_stack = [0usize; STACK_WORDS];
        let mut pages = (bytes > size_of_val(&on_stack)).then(|| Pages::new(bytes));
        let memory = match &mut pages {
            None => on_stack.as_mut_ptr().cast::<u8>(),
            Some(Some(pages)) => pages.bytes().as_mut_ptr(),
            Some(None) => return run(self.variables.as_ptr()),
        };
        // SAFETY: the memory is ours, zeroed, aligned and large enough for both parts.
        let (pointers, variable) = unsafe {
            let pointers = core::slice::from_raw_parts_mut(memory.cast(), self.variables.len() + 2);
            (pointers, core::slice::from_raw_parts_mut(memory.add(pointer_bytes), self.variable_bytes()))
        };
        let added = self.write_variable(variable).then_some(variable.as_ptr().cast::<c_char>());
        let replaced = self.present.map(|(index, _)| index);
        let kept = self.variables.iter().enumerate().filter(|&(index, _)| Some(index) != replaced);
        pointers.iter_mut().zip(kept.map(|(_, &it)| it).chain(added)).for_each(|(slot, it)| *slot = it);
        run(pointers.as_ptr())
    }
}

/// Runs `run` on the environment that a child should get in place of this one.
///
/// # Safety
/// As for [`as_slice`].
pub unsafe fn with_child_environment<R>(environment: Strings, run: impl FnOnce(Strings) -> R) -> R {
    // SAFETY: passed on to the caller.
    match unsafe { Change::needed(environment) } {
        Some(change) => change.apply(run),
        None => run(environment),
    }
}

/// For functions that take no environment: mends the entry in the process's own.
///
/// # Safety
/// No other thread may be changing the environment, as those functions require anyway.
pub unsafe fn mend_own_environment() {
    // SAFETY: passed on to the caller.
    let Some(change) = (unsafe { Change::needed(libc::environ) }) else { return };
    let (Some((index, _)), Some(mut pages)) = (change.present, Pages::new(change.variable_bytes())) else {
        return;
    };
    change.write_variable(pages.bytes());
    // SAFETY: the index is within the array, and the pages are never freed.
    unsafe { libc::environ.add(index).write(pages.bytes().as_ptr().cast()) };
    core::mem::forget(pages);
}
