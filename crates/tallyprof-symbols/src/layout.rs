//! Divides a binary's code into physical functions, by symbols, linkage stubs and unwinding tables.

use std::cell::OnceCell;
use std::sync::Arc;

use object::elf::{SHT_DYNSYM, SHT_SYMTAB};

use crate::arch::aarch64::{self, Flow};
use crate::arch::plt::Plt;
use crate::arch::stub::{SlotTarget, slot_targets};
use crate::arch::{self, x86_64};
use crate::cpu::Cpu;
use crate::debug_files::{DebugFolders, embedded_file};
use crate::elf::{Elf, SymbolTable};
use crate::frame_tables::FrameTables;
use crate::symbols::Symbols;

pub(crate) struct CodeLayout {
    pub binary: Arc<Elf>,
    pub folders: DebugFolders,
    debug_file: OnceCell<Option<Arc<Elf>>>,
    dynamic_symbols: OnceCell<Arc<SymbolTable>>,
    own_symbols: OnceCell<Arc<SymbolTable>>,
    symbols: OnceCell<Symbols>,
    frames: OnceCell<FrameTables>,
    plt: OnceCell<Plt>,
}

impl CodeLayout {
    pub fn new(binary: Arc<Elf>, folders: DebugFolders) -> CodeLayout {
        let (debug_file, dynamic_symbols, own_symbols, symbols, frames, plt) = Default::default();
        CodeLayout { binary, folders, debug_file, dynamic_symbols, own_symbols, symbols, frames, plt }
    }

    /// The file with the DWARF: a separate one if the binary has none and one is found.
    pub fn dwarf_file(&self) -> &Arc<Elf> {
        let find = || self.folders.debug_file(&self.binary).map(Arc::new);
        let separate = self.debug_file.get_or_init(|| if self.binary.has_dwarf() { None } else { find() });
        separate.as_ref().unwrap_or(&self.binary)
    }

    pub fn dynamic_symbols(&self) -> &Arc<SymbolTable> {
        self.dynamic_symbols.get_or_init(|| Arc::new(self.binary.symbol_table(SHT_DYNSYM)))
    }

    pub fn own_symbols(&self) -> &Arc<SymbolTable> {
        self.own_symbols.get_or_init(|| Arc::new(self.binary.symbol_table(SHT_SYMTAB)))
    }

    pub fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            // Stripping may leave a table with only some of the symbols.
            let size = |file: &Elf| file.section(".symtab").map_or(0, |section| section.size);
            let embedded = || (size(&self.binary) == 0).then(|| embedded_file(&self.binary)).flatten();
            let full = if size(self.dwarf_file()) > size(&self.binary) {
                Arc::new(self.dwarf_file().symbol_table(SHT_SYMTAB))
            } else if let Some(file) = embedded() {
                Arc::new(file.symbol_table(SHT_SYMTAB))
            } else {
                self.own_symbols().clone()
            };
            Symbols::new(&self.binary, [full, self.dynamic_symbols().clone()], self.frames())
        })
    }

    pub fn frames(&self) -> &FrameTables {
        self.frames.get_or_init(|| FrameTables::new(&self.binary, self.dwarf_file()))
    }

    pub fn plt_holding(&self, address: u64) -> Option<&Plt> {
        Plt::holds(&self.binary, address).then(|| self.plt())
    }

    pub fn entry_at(&self, address: u64) -> Option<u64> {
        let section = self.binary.code_around(address)?;
        if let Some((_, piece)) = self.symbols().piece_at(address) {
            return Some(piece.entry);
        }
        if let Some(plt) = self.plt_holding(address) {
            return plt.stub_at(address).map(|(range, _)| range.start);
        }
        let extent = self.frames().extent_at(address)?;
        // A signal trampoline's FDE starts a byte early, for those who look up a return address.
        if address == extent.start
            && self.frames().is_signal_frame(address)
            && let Some((_, piece)) = self.symbols().piece_at(address + 1)
        {
            return Some(piece.entry);
        }
        Some(extent.start.max(self.symbols().gap_start(address)).max(section.start))
    }

    pub fn entries(&self) -> Vec<u64> {
        let is_nameless_function = |&start: &u64| {
            // In assembly, an FDE may start in the padding before a function's symbol.
            self.frames().extent_at(start).is_some_and(|code| self.symbols().gap_start(code.end - 1) <= start)
                && self.entry_at(start) == Some(start)
                && self.binary.cpu().is_none_or(|cpu| arch::starts_like_a_function(cpu, self.frames(), start))
        };
        let nameless = self.frames().starts().filter(is_nameless_function);
        sorted(self.symbols().entries().chain(nameless).filter(|&entry| !Plt::holds(&self.binary, entry)))
    }

    /// The symbol that the linkage stub at `entry` leads to.
    pub fn stub_symbol(&self, entry: u64) -> Option<String> {
        let (_, stub) = self.plt_holding(entry)?.stub_at(entry)?;
        let name = match stub.target? {
            SlotTarget::Binder => "_dl_runtime_resolve".into(),
            SlotTarget::Indirect(resolver) => self.symbols().indirect_name(resolver)?,
            SlotTarget::Symbol(index) => {
                let table = self.dynamic_symbols();
                String::from_utf8_lossy(table.name(table.symbols.get(index)?))
            }
        };
        (!name.is_empty()).then(|| name.into_owned())
    }

    /// Whether the kernel starts a process there. A library's entry point means nothing: linkers have set it
    /// to the start of its code.
    pub fn is_program_start(&self, address: u64) -> bool {
        let headers = &self.binary.headers;
        let is_loader = || self.dynamic_symbols().defines_any(&["_r_debug", "_dl_debug_state"]);
        address == headers.entry && (self.binary.is_program() || headers.interpreter.is_some() || is_loader())
    }

    pub fn calls_of(&self, names: &[&str]) -> Vec<u64> {
        let Some(cpu) = self.binary.cpu() else { return Vec::new() };
        let table = self.dynamic_symbols();
        let is_wanted = |target: SlotTarget| match target {
            SlotTarget::Symbol(index) => {
                table.symbols.get(index).is_some_and(|symbol| table.is_among(symbol, names))
            }
            SlotTarget::Indirect(_) | SlotTarget::Binder => false,
        };
        let slots = slot_targets(&self.binary).into_iter().filter(|&(_, target)| is_wanted(target));
        let stubs = self.plt().stubs().iter().filter(|(_, stub)| stub.target.is_some_and(is_wanted));
        let targets = sorted(stubs.map(|(range, _)| range.start).chain(self.symbols().entries_named(names)));
        let slots = sorted(slots.map(|(slot, _)| slot));
        if targets.is_empty() && slots.is_empty() {
            return Vec::new();
        }
        let is_call = |flow| matches!(flow, Flow::Call(target) if targets.contains(&target));
        sorted(match cpu {
            Cpu::X86_64 => x86_64::calls::call_sites(&self.binary, &targets, &slots).into_iter(),
            Cpu::Aarch64 => aarch64::calls::sites(&self.binary, is_call).into_iter(),
        })
    }

    fn plt(&self) -> &Plt {
        self.plt.get_or_init(|| Plt::read(&self.binary))
    }
}

pub(crate) fn sorted(addresses: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut addresses: Vec<_> = addresses.collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
