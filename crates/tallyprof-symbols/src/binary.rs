//! The questions that a program or library can be asked. Those about all of it have files of their own.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cpu::Cpu;
use crate::debug_files::DebugFolders;
use crate::dwarf::{Fields, Layouts, LocalsByFunction};
use crate::elf::{Elf, FileBytes, SymbolTable, hex};
use crate::error::{Error, Problems};
use crate::function::{Function, FunctionNamer, SourceFrame};
use crate::layout::{CodeLayout, sorted};
use crate::unwind::{
    FrameLayout, PROLOGUE_REACH, Registers, StackCopy, Step, UnwindRule, find_layout, find_layouts,
    find_rule, least_frame_bytes,
};

/// A program or library. It keeps what it has read, so it is `Send` but not `Sync`.
pub struct Binary {
    pub(crate) layout: CodeLayout,
    pub(crate) namer: FunctionNamer,
    /// By address, apart for program counters and return addresses.
    rules: RefCell<FxHashMap<(u64, bool), UnwindRule>>,
    pub(crate) fields: OnceCell<Fields>,
    pub(crate) types: RefCell<Layouts>,
    pub(crate) locals: RefCell<LocalsByFunction>,
}

impl Binary {
    /// Opens the file and reads its headers.
    pub fn open(path: &Path) -> Result<Binary, Error> {
        Binary::from_source(FileBytes::open(path, Problems::default())?)
    }

    /// Reads the headers of an open file. `path` names it and leads to its debug files; it may be gone.
    pub fn from_file(file: File, path: &Path) -> Result<Binary, Error> {
        Binary::from_source(FileBytes::from_file(file, path, Problems::default())?)
    }

    /// Takes a file that is in memory, such as the vDSO.
    pub fn from_bytes(bytes: Vec<u8>, path: &Path) -> Result<Binary, Error> {
        Binary::from_source(FileBytes::from_bytes(bytes, path, Problems::default()))
    }

    /// Searches `folders` for debug files, before `/usr/lib/debug`.
    #[must_use]
    pub fn with_debug_folders(self, folders: Vec<PathBuf>) -> Binary {
        Binary::new(self.layout.binary, DebugFolders(folders))
    }

    /// The same file with nothing read yet, for another thread.
    #[must_use]
    pub fn duplicate(&self) -> Binary {
        Binary::new(Arc::clone(&self.layout.binary), DebugFolders(self.layout.folders.0.clone()))
    }

    /// The GNU build ID.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.elf().headers.build_id.as_deref()
    }

    /// Tells builds apart: the build ID in hex, or else a hash of the executable segments.
    pub fn identity(&self) -> String {
        if let Some(id) = self.build_id() {
            return hex(id);
        }
        // Profiles store this, so it must not vary with the platform or a library's version.
        let (mut checksum, mut size) = (crc32fast::Hasher::new(), 0);
        let elf = self.elf();
        for (_, bytes) in elf.code_segments().flat_map(|it| elf.source.chunks(it.offset, it.size, 0)) {
            checksum.update(&bytes);
            size += bytes.len();
        }
        format!("{:08x}{size:08x}", checksum.finalize())
    }

    /// False for a debug file that was split off.
    pub fn has_code(&self) -> bool {
        let mut code = self.elf().headers.sections.iter().filter(|section| section.executable).peekable();
        code.peek().is_none() || code.any(|section| section.kind != object::elf::SHT_NOBITS)
    }

    /// Whether it has DWARF, or its debug file was found.
    pub fn has_lines(&self) -> bool {
        self.layout.dwarf_file().has_dwarf()
    }

    /// Whether it has no symbols but those that it exports, in itself or in a debug file.
    pub fn is_stripped(&self) -> bool {
        self.layout.symbols().tables()[0].symbols.is_empty()
    }

    /// False for code that only its frame pointer may unwind: no table covers it, and it is no linkage stub.
    pub fn has_unwinding_rule_at(&self, address: u64) -> bool {
        self.layout.frames().extent_at(address).is_some() || self.is_linkage(address)
    }

    /// `None` if its code cannot be unwound.
    pub fn cpu(&self) -> Option<Cpu> {
        self.elf().cpu()
    }

    /// Whether this is 64-bit code for x86-64.
    pub fn is_x86_64(&self) -> bool {
        self.elf().is_x86_64()
    }

    /// The dynamic loader that the program asks for.
    pub fn interpreter(&self) -> Option<&str> {
        self.elf().headers.interpreter.as_deref()
    }

    /// Whether it is a program that needs no loader, and is none.
    pub fn is_static_program(&self) -> bool {
        self.elf().is_static_program()
    }

    /// Whether it is one, and shows no sign of another C library than musl.
    pub fn is_static_musl(&self) -> bool {
        self.elf().is_static_musl()
    }

    /// Whether it is glibc or musl, as a shared library.
    pub fn is_c_library(&self) -> bool {
        !self.elf().is_program()
            && self.layout.dynamic_symbols().defines_any(&["gnu_get_libc_version", "_dl_debug_addr"])
    }

    /// Where the kernel starts it.
    pub fn start(&self) -> u64 {
        self.elf().headers.entry
    }

    /// The address of the byte of code at `file_offset`.
    pub fn address_of_offset(&self, file_offset: u64) -> Option<u64> {
        self.elf().code_segments().find_map(|segment| {
            let distance =
                file_offset.checked_sub(segment.offset).filter(|&distance| distance < segment.size)?;
            segment.address.checked_add(distance)
        })
    }

    /// The reverse.
    pub fn offset_of_address(&self, address: u64) -> Option<u64> {
        let segment = self.elf().code_segments().find(|segment| segment.addresses().contains(&address))?;
        segment.offset.checked_add(address - segment.address)
    }

    /// The entry of the physical function or linkage stub that holds `address`. Reads no DWARF.
    pub fn entry_at(&self, address: u64) -> Option<u64> {
        self.layout.entry_at(address)
    }

    /// Whether `address` is in a table of linkage stubs, each of which starts at a multiple of 8 bytes.
    pub fn is_linkage(&self, address: u64) -> bool {
        self.layout.plt_holding(address).is_some()
    }

    /// The entries of all physical functions, sorted, without cold parts and linkage stubs.
    pub fn entries(&self) -> Vec<u64> {
        self.layout.entries()
    }

    /// The function that starts at `entry`; a nameless one if neither symbols nor DWARF know it.
    pub fn function(&self, entry: u64) -> Function {
        self.namer.function(&self.layout, entry)
    }

    /// The place of `address` in the source: in the physical function, then in each inlined one,
    /// outermost first. Never empty.
    pub fn frames_at(&self, address: u64) -> Vec<SourceFrame> {
        self.namer.frames_at(&self.layout, address)
    }

    /// The addresses at which another line begins, in unbroken code of one function. Its start is not among them.
    pub fn line_starts(&self, code: &std::ops::Range<u64>) -> Vec<u64> {
        self.namer
            .debug_info(&self.layout, code.start)
            .and_then(|info| info.line_starts(code))
            .unwrap_or_default()
    }

    /// Whether one of `names` is an undefined dynamic symbol.
    pub fn imports_any(&self, names: &[&str]) -> bool {
        let table = self.layout.dynamic_symbols();
        table.symbols.iter().any(|symbol| !symbol.is_definition() && table.is_among(symbol, names))
    }

    /// Whether the file's own symbol tables define one of `names`.
    pub fn defines_any(&self, names: &[&str]) -> bool {
        self.layout.dynamic_symbols().defines_any(names) || self.full_symbols().defines_any(names)
    }

    /// Each function that those tables define: its entry, and its symbol without a version.
    pub fn function_symbols(&self) -> Vec<(u64, String)> {
        let tables = [self.layout.dynamic_symbols(), self.full_symbols()];
        let all = tables.into_iter().flat_map(|table| table.symbols.iter().map(|it| (it, table.name(it))));
        let functions =
            all.filter(|(symbol, _)| symbol.is_definition() && symbol.kind == object::elf::STT_FUNC);
        let unversioned = |name: &[u8]| String::from_utf8_lossy(name).split('@').take(1).collect();
        functions.map(|(symbol, name)| (symbol.address, unversioned(name))).collect()
    }

    /// The sorted entries of the functions that call one of `names`: through its slot, through its
    /// stub, or directly where it is linked in. Empty without a [`Cpu`].
    pub fn callers_of_imports(&self, names: &[&str]) -> Vec<u64> {
        sorted(self.calls_of_imports(names).into_iter().filter_map(|site| self.entry_at(site)))
    }

    /// The sorted addresses of the instructions that make those calls.
    pub fn calls_of_imports(&self, names: &[&str]) -> Vec<u64> {
        self.layout.calls_of(names)
    }

    /// Whether the file has a section of this name that is not empty.
    pub fn has_section(&self, name: &str) -> bool {
        self.elf().section(name).is_some()
    }

    /// Up to `size` bytes of what is loaded at `address`.
    pub fn bytes_at(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        self.elf().bytes_at(address, size)
    }

    /// Turns the registers of a frame in this binary into those of its caller.
    ///
    /// `address` is the stated address to look up: the program counter for the first frame and after
    /// [`Step::Interrupted`], and otherwise one less. `bias` is the run-time address minus the stated
    /// one. The registers stay as they are on [`Step::Outermost`] and [`Step::Stuck`].
    pub fn unwind(&self, address: u64, bias: u64, registers: &mut Registers, stack: &StackCopy<'_>) -> Step {
        if self.cpu() != Some(registers.cpu) {
            return Step::Stuck;
        }
        let is_return = registers.pc().wrapping_sub(bias) != address;
        let find = || find_rule(&self.layout, address, is_return);
        self.rules.borrow_mut().entry((address, is_return)).or_insert_with(find).apply(bias, registers, stack)
    }

    /// The layout of the frame whose call instruction holds `address`.
    pub fn frame_layout(&self, address: u64) -> FrameLayout {
        find_layout(&self.layout, address)
    }

    /// The same for all calls in `code` at once: each layout with the address from which it holds. Where that is `None`,
    /// only [`Binary::frame_layout`] can tell.
    pub fn frame_layouts(&self, code: std::ops::Range<u64>) -> Vec<(u64, Option<FrameLayout>)> {
        find_layouts(&self.layout, code)
    }

    /// How far above its stack pointer the frame pointer is at least, in the function that holds `address`.
    pub fn least_frame_bytes(&self, address: u64) -> u64 {
        let entry = self.entry_at(address).unwrap_or(address);
        let code = self.bytes_at(entry, address.wrapping_sub(entry).min(PROLOGUE_REACH));
        self.cpu().zip(code).map_or(0, |(cpu, code)| least_frame_bytes(cpu, &code))
    }

    /// Sentences for the user, each with a remedy, about what has gone wrong in reading so far.
    pub fn problems(&self) -> Vec<String> {
        self.elf().source.problems.sentences()
    }

    /// A static program exports nothing, so all that is known of it may be in its debug file.
    fn full_symbols(&self) -> &Arc<SymbolTable> {
        if self.is_static_program() { &self.layout.symbols().tables()[0] } else { self.layout.own_symbols() }
    }

    fn from_source(source: FileBytes) -> Result<Binary, Error> {
        Ok(Binary::new(Arc::new(Elf::new(source)?), DebugFolders::default()))
    }

    fn new(elf: Arc<Elf>, folders: DebugFolders) -> Binary {
        let (namer, rules, fields, types, locals) = Default::default();
        Binary { layout: CodeLayout::new(elf, folders), namer, rules, fields, types, locals }
    }

    pub(crate) fn elf(&self) -> &Elf {
        &self.layout.binary
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Binary").field(&self.elf().source.path).finish()
    }
}

const _: fn(Binary) -> Box<dyn Send> = |binary| Box::new(binary);
