//! Names functions and their places in the source, from symbols and DWARF together.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use crate::demangle::{demangle, stable_symbol};
use crate::dwarf::{DebugInfo, DwarfFunction};
use crate::layout::CodeLayout;
use crate::paths;

/// A physical or inlined function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// The demangled name, or `<file name>+0x<entry>` for code without one.
    pub name: String,
    /// False if `name` is made from an address, and so means nothing in another build.
    pub named: bool,
    /// The source file that defines the function, lexically normalised.
    pub path: Option<String>,
    /// The end of `path` that identifies the function wherever it was built: the base name, with
    /// folders only as far as a namesake in this binary requires. Without DWARF, such a namesake
    /// gets a number instead, as in `util.c#2`.
    pub file_key: String,
    /// If DWARF gave the file, the `file_key` that a physical function has in a build without DWARF.
    pub symbol_key: Option<String>,
}

/// A place in the source of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    /// The function, unless it is the physical one.
    pub inlined: Option<Function>,
    /// The file of the place: of the code itself in the innermost frame, and else of the call.
    pub path: Option<String>,
    /// The line of the place, from 1.
    pub line: Option<u32>,
}

/// As Rust's newer mangling gives them. That of `drop_in_place` has them already.
fn with_type_arguments(name: String, arguments: &str) -> String {
    if name.ends_with('>') { name } else { format!("{name}::{arguments}") }
}

#[derive(Default)]
pub(crate) struct FunctionNamer {
    debug_info: OnceCell<Option<DebugInfo>>,
    /// The files that define a physical function of each symbol.
    namesake_paths: RefCell<FxHashMap<String, Vec<String>>>,
    /// By entry, for functions that are local to a file.
    symbol_keys: RefCell<FxHashMap<u64, String>>,
    inlined: RefCell<FxHashMap<DwarfFunction, Function>>,
}

impl FunctionNamer {
    pub fn function(&self, layout: &CodeLayout, entry: u64) -> Function {
        if let Some(symbol) = layout.symbols().name(entry).filter(|symbol| !symbol.is_empty()) {
            let (mut name, key) = (demangle(&symbol), self.symbol_key(layout, entry, &symbol));
            let definition = self
                .debug_info(layout, entry)
                .and_then(|info| info.definition(entry, Some(&symbol)))
                .unwrap_or_default();
            // A function that has only one instance keeps the name that it has without DWARF.
            if let Some(arguments) =
                definition.type_arguments.filter(|_| layout.symbols().has_other_instance(&symbol))
            {
                name = with_type_arguments(name, &arguments);
            }
            let Some(path) = definition.path else {
                let path = layout.symbols().file(entry);
                return Function { name, named: true, path, file_key: key, symbol_key: None };
            };
            return Function { symbol_key: Some(key), ..self.named(layout, &symbol, name, Some(path)) };
        }
        if let Some(symbol) = layout.stub_symbol(entry) {
            return self.named(layout, &symbol, demangle(&symbol) + "@plt", None);
        }
        let definition = self.debug_info(layout, entry).and_then(|info| info.definition(entry, None));
        definition.and_then(|definition| self.defined(layout, &definition)).unwrap_or_else(|| {
            let file = layout.binary.source.path.file_name().unwrap_or_default().to_string_lossy();
            Function { name: format!("{file}+{entry:#x}"), named: false, ..Function::default() }
        })
    }

    pub fn frames_at(&self, layout: &CodeLayout, address: u64) -> Vec<SourceFrame> {
        let found = self.debug_info(layout, address).and_then(|info| {
            let symbol = layout.entry_at(address).and_then(|entry| layout.symbols().name(entry));
            info.frames(address, symbol.as_deref())
        });
        let Some(found) = found else { return vec![SourceFrame::default()] };
        let mut frames = Vec::new();
        for frame in found {
            let inlined = match frame.inlined.map(|definition| self.inlined(layout, definition)) {
                // The frames so far are right without the rest: the last one's place is this call.
                Some(None) => break,
                inlined => inlined.flatten(),
            };
            frames.push(SourceFrame { inlined, path: frame.path, line: frame.line });
        }
        frames
    }

    /// No DWARF describes a linkage stub, and finding that out can take a pass over all of it.
    pub fn debug_info(&self, layout: &CodeLayout, address: u64) -> Option<&DebugInfo> {
        if layout.binary.code_around(address).is_none() || layout.plt_holding(address).is_some() {
            return None;
        }
        self.whole_debug_info(layout)
    }

    pub fn whole_debug_info(&self, layout: &CodeLayout) -> Option<&DebugInfo> {
        let read = || DebugInfo::new(&layout.binary, layout.dwarf_file(), &layout.folders);
        self.debug_info.get_or_init(read).as_ref()
    }

    fn dwarf_path(&self, layout: &CodeLayout, entry: u64, symbol: &str) -> Option<String> {
        self.debug_info(layout, entry)?.definition(entry, Some(symbol))?.path
    }

    /// Symbol tables give only a base name, and no file at all after link-time optimisation. Namesakes
    /// that this leaves alike are numbered.
    fn symbol_key(&self, layout: &CodeLayout, entry: u64, symbol: &str) -> String {
        let symbols = layout.symbols();
        if symbols.file(entry).is_none() && !symbol.contains(".lto_priv.") {
            return String::new();
        }
        let mut known = self.symbol_keys.borrow_mut();
        if !known.contains_key(&entry) {
            let entries = symbols.namesakes(symbol);
            let files: Vec<_> = entries.iter().map(|&it| symbols.file(it).unwrap_or_default()).collect();
            let mut seen = FxHashMap::<&str, u32>::default();
            for (entry, file) in entries.into_iter().zip(&files) {
                let key = paths::distinguishing_tail(file, &files);
                let number = *seen.entry(key).and_modify(|it| *it += 1).or_insert(1);
                known.insert(entry, if number == 1 { key.to_owned() } else { format!("{key}#{number}") });
            }
        }
        known.get(&entry).cloned().unwrap_or_default()
    }

    fn inlined(&self, layout: &CodeLayout, definition: DwarfFunction) -> Option<Function> {
        if let Some(function) = self.inlined.borrow().get(&definition) {
            return Some(function.clone());
        }
        let function = self.defined(layout, &definition)?;
        self.inlined.borrow_mut().insert(definition, function.clone());
        Some(function)
    }

    fn defined(&self, layout: &CodeLayout, definition: &DwarfFunction) -> Option<Function> {
        let (symbol, name) = match (&definition.symbol, &definition.name) {
            (Some(symbol), _) => (symbol, demangle(symbol)),
            (None, name) => (name.as_ref()?, name.clone()?),
        };
        Some(self.named(layout, symbol, name, definition.path.clone()))
    }

    fn named(&self, layout: &CodeLayout, symbol: &str, name: String, path: Option<String>) -> Function {
        let file_key = path.as_deref().map(|path| self.file_key(layout, symbol, path)).unwrap_or_default();
        Function { name, named: true, path, file_key, symbol_key: None }
    }

    fn file_key(&self, layout: &CodeLayout, symbol: &str, path: &str) -> String {
        let mut known = self.namesake_paths.borrow_mut();
        let rivals = known.entry(stable_symbol(symbol).into_owned()).or_insert_with(|| {
            let namesakes = layout.symbols().namesakes(symbol).into_iter();
            let path =
                |entry| self.dwarf_path(layout, entry, symbol).or_else(|| layout.symbols().file(entry));
            namesakes.filter_map(path).collect()
        });
        paths::distinguishing_tail(path, rivals).to_owned()
    }
}
