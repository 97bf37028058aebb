//! The part of QEMU's plugin interface that is used here, and the entry points that QEMU looks for.
//!
//! Versions 1 to 7 of the interface agree on all of it, except that up to 6 some callbacks start with
//! the plugin's ID. From 7 on they end with a value of our own instead, which can be ignored.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::layout::{Class, FILE_ARGUMENT, GREETING, PAGE_BYTES, VERSION_MARKER};
use crate::{counting, first, fork, process, shared, space, system_calls};

const FIRST_VERSION_WITHOUT_IDS: c_int = 7;
/// By then an atomic update is reported as a load and a store, and the bit for a load has other uses.
const FIRST_VERSION_WITHOUT_UPDATES: c_int = 5;
const LONGEST_INSTRUCTION: u64 = 15;
const USES_NO_REGISTERS: c_int = 0;
const LOADS_AND_STORES: c_int = 3;

/// Something of QEMU's, lent for the length of a callback.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Handle(usize);

#[repr(C)]
struct Emulator {
    cpu_name: *const c_char,
    oldest_version: c_int,
    version: c_int,
}

type OnExecution = extern "C" fn(cpu: u32, counter: usize);
type OnAccess = extern "C" fn(cpu: u32, description: u32, address: u64, counter: usize);

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(plugin: u64, callback: *const (), own: usize);
    fn qemu_plugin_register_vcpu_exit_cb(plugin: u64, callback: *const (), own: usize);
    fn qemu_plugin_register_vcpu_syscall_cb(plugin: u64, callback: *const (), own: usize);
    fn qemu_plugin_register_vcpu_syscall_ret_cb(plugin: u64, callback: *const (), own: usize);
    // These are safe since a `Handle` can only come from QEMU.
    safe fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    safe fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    safe fn qemu_plugin_insn_vaddr(instruction: Handle) -> u64;
    safe fn qemu_plugin_insn_haddr(instruction: Handle) -> u64;
    safe fn qemu_plugin_register_vcpu_tb_exec_cb(block: Handle, on: OnExecution, uses: c_int, own: usize);
    safe fn qemu_plugin_register_vcpu_insn_exec_cb(of: Handle, on: OnExecution, uses: c_int, own: usize);
    safe fn qemu_plugin_register_vcpu_mem_cb(
        instruction: Handle,
        on: OnAccess,
        uses: c_int,
        of: c_int,
        own: usize,
    );
    safe fn qemu_plugin_mem_size_shift(description: u32) -> u32;
    safe fn qemu_plugin_mem_is_store(description: u32) -> bool;
}

#[unsafe(export_name = "qemu_plugin_version")]
static CLAIMED_VERSION: u32 = VERSION_MARKER;

/// Where the description of an access has its width and its direction. Asking QEMU at each access
/// would be slower, and would not show the load of an atomic operation.
static WIDTH_POSITION: AtomicU32 = AtomicU32::new(0);
static STORE_BIT: AtomicU32 = AtomicU32::new(0);
/// The bits of a load and a store in one, or all bits if there is no such description.
static UPDATE_BITS: AtomicU32 = AtomicU32::new(u32::MAX);

fn learn_descriptions(version: c_int) -> Option<()> {
    let width = (0..29).find(|bit| (0..8).all(|width| qemu_plugin_mem_size_shift(width << bit) == width))?;
    let store = (1..32).map(|bit| 1 << bit).find(|&bit| qemu_plugin_mem_is_store(bit))?;
    WIDTH_POSITION.store(width, Relaxed);
    STORE_BIT.store(store, Relaxed);
    if version < FIRST_VERSION_WITHOUT_UPDATES {
        UPDATE_BITS.store(store | store >> 1, Relaxed);
    }
    Some(())
}

/// Each instruction here shows in the total time, so what is rarer is left to a last call. `counter` is
/// that of the instruction's reads.
extern "C" fn on_access(cpu: u32, description: u32, address: u64, counter: usize) {
    if let Some(first) = first::on(cpu)
        && let Some((counter_page, is_write)) = first.recent.find(description, address)
        && first.count_code(counter + usize::from(is_write))
    {
        return counter_page.add_one(address);
    }
    on_other_access(cpu, description, address, counter);
}

#[inline(never)]
extern "C" fn on_other_access(cpu: u32, description: u32, address: u64, counter: usize) {
    let found = counting::with_known_thread(cpu, |thread| {
        let (counter_page, is_write) = match first::on(cpu) {
            Some(first) => first.recent.find(description, address)?,
            None => thread.recent.find(description, address)?,
        };
        thread.count_known_code(counter + usize::from(is_write)).then_some(counter_page)
    });
    match found {
        Some(counter_page) => counter_page.add_one(address),
        None => on_new_access(cpu, description, address, counter),
    }
}

#[inline(never)]
extern "C" fn on_new_access(cpu: u32, description: u32, address: u64, counter: usize) {
    let width_bits = description >> WIDTH_POSITION.load(Relaxed) & 7;
    let class = Class::new(width_bits, description & STORE_BIT.load(Relaxed) != 0);
    counting::with_thread(cpu, move |thread| {
        if !description & UPDATE_BITS.load(Relaxed) == 0 {
            return thread.count_update(address, width_bits, counter);
        }
        let version = space::version();
        let found = (thread.count_access(address, class, counter), class.is_write());
        match first::on(cpu) {
            Some(first) => first.recent.remember(description, address, version, found),
            None => thread.recent.remember(description, address, version, found),
        }
    });
}

extern "C" fn on_execution(cpu: u32, counter: usize) {
    if !first::on(cpu).is_some_and(|first| first.count_code(counter)) {
        on_other_execution(cpu, counter);
    }
}

#[inline(never)]
extern "C" fn on_other_execution(cpu: u32, counter: usize) {
    counting::with_thread(cpu, move |thread| thread.count_code(counter));
}

/// Counts the accesses of instructions that run together. Returns the counter of their executions.
fn watch(instructions: &[Handle]) -> usize {
    let addresses: Vec<_> = instructions.iter().map(|&it| qemu_plugin_insn_vaddr(it)).collect();
    let first = process::lock().block(&addresses, qemu_plugin_insn_haddr(instructions[0]));
    for (&it, counter) in instructions.iter().zip((first + 1..).step_by(2)) {
        qemu_plugin_register_vcpu_mem_cb(it, on_access, USES_NO_REGISTERS, LOADS_AND_STORES, counter);
    }
    first
}

extern "C" fn on_translation(block: Handle) {
    let instructions = (0..qemu_plugin_tb_n_insns(block)).map(|index| qemu_plugin_tb_get_insn(block, index));
    let mut instructions: Vec<_> = instructions.collect();
    // QEMU 7.2 lists an x86 instruction that it then leaves for the next block, since it crosses into
    // another page. A callback of its own is left out with it.
    let may_cross =
        |last: &mut Handle| PAGE_BYTES - qemu_plugin_insn_vaddr(*last) % PAGE_BYTES < LONGEST_INSTRUCTION;
    let crossing = if instructions.len() > 1 { instructions.pop_if(may_cross) } else { None };
    if !instructions.is_empty() {
        qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, USES_NO_REGISTERS, watch(&instructions));
    }
    if let Some(last) = crossing {
        qemu_plugin_register_vcpu_insn_exec_cb(last, on_execution, USES_NO_REGISTERS, watch(&[last]));
    }
}

extern "C" fn on_thread_end(cpu: u32) {
    // Another thread will take over its counter pages.
    if first::on(cpu).is_some() {
        first::end();
    }
    counting::release(cpu);
}

extern "C" fn on_call(cpu: u32, number: i64, a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) {
    counting::with_thread(cpu, |thread| thread.call = system_calls::enter(number as u64, [a, b, c, d, e, f]));
}

extern "C" fn on_return(cpu: u32, _: i64, result: i64) {
    counting::with_thread(cpu, |thread| thread.call.take().into_iter().for_each(|call| call.leave(result)));
}

extern "C" fn old_on_translation(_: u64, block: Handle) {
    on_translation(block);
}

extern "C" fn old_on_thread_end(_: u64, cpu: u32) {
    on_thread_end(cpu);
}

extern "C" fn old_on_call(_: u64, cpu: u32, number: i64, a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) {
    on_call(cpu, number, a, b, c, d, e, f);
}

extern "C" fn old_on_return(_: u64, cpu: u32, number: i64, result: i64) {
    on_return(cpu, number, result);
}

fn register(plugin: u64, version: c_int) {
    let choose = |old: *const (), new: *const ()| if version < FIRST_VERSION_WITHOUT_IDS { old } else { new };
    let translate = choose(old_on_translation as _, on_translation as _);
    // SAFETY: each callback takes what this version passes, or the first part of it. Older versions
    // of these functions do not look at the last argument.
    unsafe {
        qemu_plugin_register_vcpu_tb_trans_cb(plugin, translate, 0);
        qemu_plugin_register_vcpu_exit_cb(plugin, choose(old_on_thread_end as _, on_thread_end as _), 0);
        qemu_plugin_register_vcpu_syscall_cb(plugin, choose(old_on_call as _, on_call as _), 0);
        qemu_plugin_register_vcpu_syscall_ret_cb(plugin, choose(old_on_return as _, on_return as _), 0);
    }
}

#[unsafe(export_name = "qemu_plugin_install")]
extern "C" fn install(
    plugin: u64,
    emulator: &Emulator,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    if learn_descriptions(emulator.version).is_none() {
        return 1;
    }
    // SAFETY: QEMU passes `count` strings.
    let argument = (count > 0).then(|| unsafe { CStr::from_ptr(*arguments) });
    let Some(path) = argument.and_then(|it| it.to_str().ok()?.strip_prefix(FILE_ARGUMENT)) else {
        println!("{GREETING}");
        std::process::exit(0);
    };
    if shared::open(path).is_none() {
        return 1;
    }
    fork::start();
    register(plugin, emulator.version);
    0
}
