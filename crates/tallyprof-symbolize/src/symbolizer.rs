//! Names the code of one module.

use std::path::Path;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Definition, Frame, FunctionId, ModuleId, Symbols};
use tallyprof_symbols::{Binary, Function, Variable};

use crate::names::{Names, add_module, module_name};
use crate::own_code::is_from_c_library;

pub(crate) fn symbols_of(binary: &Binary) -> Symbols {
    match binary.has_lines() {
        true => Symbols::WithLines,
        false if binary.is_stripped() => Symbols::Exported,
        false => Symbols::All,
    }
}

/// Names the code of one module in one profile, each function once. Every call takes the module's binary,
/// which the caller may share among profiles and threads.
#[derive(Debug)]
pub struct Symbolizer {
    module: ModuleId,
    name: String,
    build: String,
    by_entry: FxHashMap<u64, FunctionId>,
    sections: Option<Vec<Variable>>,
}

impl Symbolizer {
    /// Adds the module, as [`add_module`] does.
    pub fn new(path: &Path, build: &str, names: &mut impl Names) -> Symbolizer {
        Symbolizer::of(add_module(path, build, names), path, build)
    }

    pub(crate) fn of(module: ModuleId, path: &Path, build: &str) -> Symbolizer {
        Symbolizer {
            module,
            name: module_name(path),
            build: build.to_owned(),
            by_entry: FxHashMap::default(),
            sections: None,
        }
    }

    /// Its ID in the profile.
    pub fn module(&self) -> ModuleId {
        self.module
    }

    /// The physical functions that were named so far, with their entries.
    pub fn functions(&self) -> impl Iterator<Item = (u64, FunctionId)> {
        self.by_entry.iter().map(|(&entry, &function)| (entry, function))
    }

    /// The physical function that starts at `entry`.
    pub fn function(&mut self, binary: &Binary, entry: u64, names: &mut impl Names) -> FunctionId {
        if let Some(&function) = self.by_entry.get(&entry) {
            return function;
        }
        // Not sooner, since many libraries never run, and this looks for their debug files.
        if self.by_entry.is_empty() {
            names.named_from(self.module, symbols_of(binary));
        }
        let mut function = binary.function(entry);
        if !function.named {
            // The binary may be a copy under another name.
            function.name = format!("{}+{entry:#x}", self.name);
        }
        let is_linked_in =
            function.symbol_key.is_none() && is_from_c_library(binary, &self.name, &function.name);
        let bare =
            Definition::physical(self.module, &function.name).starting_at(entry).linked_in(is_linked_in);
        let id = self.define(bare, &function, names);
        self.by_entry.insert(entry, id);
        id
    }

    /// The physical function that holds `address`. Code that neither a symbol nor an unwinding table covers
    /// is taken address by address.
    pub fn function_at(&mut self, binary: &Binary, address: u64, names: &mut impl Names) -> FunctionId {
        self.function(binary, binary.entry_at(address).unwrap_or(address), names)
    }

    /// The same for a source that sees every instruction, and so would get a row for each: such code is
    /// named after its section, like `[.plt]`. `None` outside the module's sections.
    pub fn function_or_section_at(
        &mut self,
        binary: &Binary,
        address: u64,
        names: &mut impl Names,
    ) -> Option<FunctionId> {
        if let Some(entry) = binary.entry_at(address) {
            return Some(self.function(binary, entry, names));
        }
        let sections = self.sections.get_or_insert_with(|| binary.sections());
        let section = sections.iter().find(|section| section.addresses.contains(&address))?;
        Some(names.function(&Definition::physical(self.module, &format!("[{}]", section.name))))
    }

    /// One function for all the code of a module whose binary is missing, like `[libz.so.1]`.
    pub(crate) fn whole_module(&self, names: &mut impl Names) -> FunctionId {
        let name = format!("[{}]", self.name.trim_matches(['[', ']']));
        names.function(&Definition::physical(self.module, &name))
    }

    /// The physical function that holds `address`, then those inlined there.
    pub fn frames_at(&mut self, binary: &Binary, address: u64, names: &mut impl Names) -> Box<[Frame]> {
        let physical = self.function_at(binary, address, names);
        self.frames_in(physical, binary, address, names)
    }

    /// The same, where the caller has chosen the physical function.
    pub fn frames_in(
        &self,
        physical: FunctionId,
        binary: &Binary,
        address: u64,
        names: &mut impl Names,
    ) -> Box<[Frame]> {
        let frames = binary.frames_at(address).into_iter().map(|frame| Frame {
            function: frame.inlined.map_or(physical, |inlined| {
                self.define(Definition::inlined(self.module, &inlined.name), &inlined, names)
            }),
            file: frame.path.map(|path| names.file(&path)),
            line: frame.line.unwrap_or(0),
            address,
        });
        frames.collect()
    }

    fn define(&self, bare: Definition<'_>, function: &Function, names: &mut impl Names) -> FunctionId {
        let located = bare.in_file(function.path.as_deref().unwrap_or_default(), &function.file_key);
        let located = function.symbol_key.as_deref().map_or(located, |key| located.without_dwarf(key));
        names.function(&if function.named { located } else { located.only_in_build(&self.build) })
    }
}
