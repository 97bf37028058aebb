//! The names of code that has no file: the kernel's, and what runtimes have made.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use tallyprof_profile::{FunctionId, RunBuilder};
use tallyprof_symbolize::{JitFiles, jit_function, kernel_function, recorded_kernel};
use tallyprof_symbols::KernelSymbols;

/// What perf calls the kernel. In a mapping's name, a symbol follows.
pub(super) const KERNEL: &str = "[kernel.kallsyms]";

#[derive(Default)]
pub(super) struct GeneratedCode {
    /// By process.
    files: FxHashMap<i32, JitFiles>,
    functions: FxHashMap<String, FunctionId>,
    /// Whether samples' times are on the clock that jitdumps use.
    pub is_monotonic: bool,
    /// Whether some sample may be of other code that had its address.
    pub is_ambiguous: bool,
    pub kernel_build: String,
    /// A symbol of the kernel, and where it was.
    pub kernel_mark: Option<(String, u64)>,
    /// With how far they have moved since.
    kernel: OnceCell<Option<(KernelSymbols, u64)>>,
}

impl GeneratedCode {
    fn files(&mut self, process: i32) -> &mut JitFiles {
        self.files.entry(process).or_insert_with(|| {
            let mut files = JitFiles::new(Path::new("/tmp"), process.unsigned_abs().into(), Vec::new(), None);
            files.refresh(|_| 0);
            files.finish();
            files
        })
    }

    pub fn add_dump(&mut self, process: i32, path: PathBuf) {
        let files = self.files(process);
        files.set_dump(path);
        files.refresh(|_| 0);
    }

    pub fn is_in(&mut self, process: i32) -> bool {
        self.files(process).has_code()
    }

    pub fn function(
        &mut self,
        process: i32,
        address: u64,
        time_ns: Option<u64>,
        run: &mut RunBuilder,
    ) -> Option<FunctionId> {
        self.files(process);
        let (files, time_ns) = (&self.files[&process], time_ns.filter(|_| self.is_monotonic));
        let found = files.find(address, time_ns.unwrap_or(u64::MAX))?;
        self.is_ambiguous |=
            found.is_ambiguous || (time_ns.is_none() && files.find(address, 0) != Some(found));
        if !self.functions.contains_key(found.name) {
            self.functions.insert(found.name.to_owned(), jit_function(found.name, run));
        }
        Some(self.functions[found.name])
    }

    /// Each boot puts the kernel somewhere else, and its modules each on its own.
    pub fn kernel_function(&self, address: u64, run: &mut RunBuilder) -> Option<FunctionId> {
        let read = || {
            let (symbols, (mark, recorded)) =
                (recorded_kernel(&self.kernel_build)?, self.kernel_mark.as_ref()?);
            let moved = symbols.address_of(mark).filter(|_| *recorded != 0)?.wrapping_sub(*recorded);
            Some((symbols, moved))
        };
        let (symbols, moved) = self.kernel.get_or_init(read).as_ref()?;
        let (name, _) = symbols
            .find(address.wrapping_add(*moved))
            .filter(|&(_, is_in_module)| !is_in_module || *moved == 0)?;
        Some(kernel_function(&name, run))
    }
}
