//! The one function of the profiler's runtime that markers call. `tallyprof.h` does the same.

/// These numbers are compiled into programs, so they never change.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Kind {
    PhaseBegin = 1,
    PhaseEnd,
    CycleBegin,
    CycleEnd,
    Count,
    Peak,
    Observe,
    Tag,
    Pause,
    Resume,
    Reset,
}

/// A tag's `value` is the length of its text.
type Hook = unsafe extern "C" fn(kind: Kind, name: *const u8, name_bytes: usize, value: u64, text: *const u8);

core::cfg_select! {
    all(
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_pointer_width = "64",
        target_os = "linux",
        not(any(miri, feature = "disabled")),
    ) => {
        /// The loader leaves a weak symbol null if no library has it. Stable Rust cannot declare one.
        #[inline(always)]
        fn hook() -> Option<Hook> {
            // SAFETY: reads an entry of the offset table and a slot, each of which is null or the runtime's
            // function, and does not change once this code can run.
            unsafe {
                let address: *const ();
                #[cfg(target_arch = "aarch64")]
                core::arch::asm!(
                    ".weak tallyprof_own_mark_v1",
                    "adrp {0}, :got:tallyprof_own_mark_v1",
                    "ldr {0}, [{0}, :got_lo12:tallyprof_own_mark_v1]",
                    out(reg) address,
                    options(pure, nomem, nostack, preserves_flags),
                );
                #[cfg(target_arch = "x86_64")]
                core::arch::asm!(
                    // In a static program the entry is null for good, and the profiler fills in this slot.
                    ".pushsection .tallyprof.hooks, \"aw\", @progbits; .balign 8; 2: .quad 0; .popsection",
                    ".weak tallyprof_own_mark_v1",
                    "mov {0}, qword ptr [rip + tallyprof_own_mark_v1@GOTPCREL]",
                    "or {0}, qword ptr [rip + 2b]",
                    out(reg) address,
                    options(pure, nomem, nostack),
                );
                core::mem::transmute::<*const (), Option<Hook>>(address)
            }
        }
    }
    _ => {
        #[inline(always)]
        fn hook() -> Option<Hook> {
            None
        }
    }
}

#[inline(always)]
pub fn mark(kind: Kind, name: &str, value: u64, text: &str) {
    if let Some(hook) = hook() {
        core::hint::cold_path();
        // SAFETY: the runtime copies both strings before it returns, and only a tag's text is read.
        unsafe { hook(kind, name.as_ptr(), name.len(), value, text.as_ptr()) };
    }
}
