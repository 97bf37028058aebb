//! x86-64: the entry from a probe, which keeps every register.

use core::arch::naked_asm;
use core::mem::offset_of;
use core::sync::atomic::AtomicU64;

use super::operands::count;
use crate::gate::{MODE, Mode};
use crate::link::Link;
use crate::probe_layout::Probe;
use crate::probe_state::{HAS_GIVEN_UP, ProbeState};

/// The header's `accesses_paused`.
pub static PAUSE_WORD: Link<AtomicU64> = Link::new();

/// A muted thread comes here for each access, so that is seen to first. The runtime is built for plain SSE2, which leaves
/// the upper parts of the vector registers alone.
#[unsafe(naked)]
#[unsafe(export_name = "tallyprof_probe")]
pub extern "C" fn probe() {
    naked_asm!(
        ".hidden tallyprof_probe",
        ".cfi_startproc",
        "push rax; .cfi_adjust_cfa_offset 8",
        "push rcx; .cfi_adjust_cfa_offset 8",
        "lahf",
        "cmp byte ptr [rip + {has_given_up}], 0",
        "jne 2f",
        "test ah, 0x41",
        "jnz 3f",
        "cmp byte ptr [rip + {mode}], {counting}",
        "jne 2f",
        "mov rcx, [rip + {pause_word}]",
        "cmp qword ptr [rcx], 0",
        "jne 2f",
        "mov rcx, [rip + tallyprof_ProbeState@gottpoff]",
        "mov rcx, fs:[rcx + {tally}]",
        "test rcx, rcx",
        "jz 3f",
        "mov rax, [rsp + 16]",
        "cmp byte ptr [rax + 2 + {kind}], 0",
        "jne 3f",
        "movzx eax, byte ptr [rax + 2 + {class}]",
        "inc qword ptr [rcx + 8 * rax]",
        "2: .cfi_remember_state",
        "pop rcx; .cfi_adjust_cfa_offset -8",
        "pop rax; .cfi_adjust_cfa_offset -8",
        "ret 128",
        ".cfi_restore_state",
        "3: push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -32",
        "mov rbp, rsp; .cfi_def_cfa rbp, 32",
        "pushfq",
        ".irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi; push \\register; .endr",
        "push qword ptr [rbp]",
        "lea rcx, [rbp + 32 + 128]; push rcx",
        "push rbx; push rdx; push qword ptr [rbp + 8]; push qword ptr [rbp + 16]",
        "mov rdi, rsp",
        "movzx esi, ah",
        "mov rdx, [rbp + 24]; add rdx, 2",
        "sub rsp, 256; and rsp, -16",
        ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movaps [rsp + 16 * \\number], xmm\\number; .endr",
        "test byte ptr [rbp - 7], 4",
        "jnz 5f",
        "call {count}",
        "4:",
        ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movaps xmm\\number, [rsp + 16 * \\number]; .endr",
        "mov rdx, [rbp - 120]; mov rsi, [rbp - 88]; mov rdi, [rbp - 80]",
        "mov r8, [rbp - 72]; mov r9, [rbp - 64]; mov r10, [rbp - 56]; mov r11, [rbp - 48]",
        ".cfi_remember_state",
        "leave; .cfi_def_cfa rsp, 24; .cfi_restore rbp",
        "jmp 2b",
        ".cfi_restore_state",
        // The direction flag is set.
        "5: cld",
        "call {count}",
        "std",
        "jmp 4b",
        ".cfi_endproc",
        has_given_up = sym HAS_GIVEN_UP,
        mode = sym MODE,
        counting = const Mode::Counting as u8,
        pause_word = sym PAUSE_WORD,
        tally = const offset_of!(ProbeState, tally),
        kind = const offset_of!(Probe, kind),
        class = const offset_of!(Probe, class),
        count = sym count,
    )
}
