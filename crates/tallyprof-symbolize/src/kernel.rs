//! Names the kernel's code.

use std::fs;
use std::sync::LazyLock;

use tallyprof_profile::own_code::KERNEL_MODULE;
use tallyprof_profile::{Definition, FunctionId, RunBuilder};
use tallyprof_symbols::{KernelSymbols, hex};

use crate::finder::perfs_folder;

/// Those of this machine, which take some tens of milliseconds to read. Empty if the user may not see them.
pub fn running_kernel() -> &'static KernelSymbols {
    static SYMBOLS: LazyLock<KernelSymbols> =
        LazyLock::new(|| KernelSymbols::parse(fs::read("/proc/kallsyms").unwrap_or_default()));
    &SYMBOLS
}

/// Those of the kernel with a build ID, in hex: from perf's copy, or from this machine if it runs that one.
pub fn recorded_kernel(build_id: &str) -> Option<KernelSymbols> {
    let is_running = || {
        fs::read("/sys/kernel/notes")
            .is_ok_and(|notes| build_id.len() >= 16 && hex(&notes).contains(build_id))
    };
    let copy = perfs_folder(build_id).and_then(|folder| fs::read(folder.join("kallsyms")).ok());
    copy.or_else(|| is_running().then(|| fs::read("/proc/kallsyms").ok())?).map(KernelSymbols::parse)
}

/// The kernel and its loadable modules are one module, of no particular build.
pub fn kernel_function(name: &str, run: &mut RunBuilder) -> FunctionId {
    let module = run.module(KERNEL_MODULE, "");
    run.function(&Definition::physical(module, name))
}
