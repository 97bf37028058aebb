//! The data that symbol tables name.

use std::ops::Range;

use object::elf;

use crate::binary::Binary;
use crate::demangle::demangle;
use crate::elf::{Section, Symbol, SymbolTable};
use crate::symbols::{alias_rank, source_file};

/// A global or static variable, a constant, or a whole section.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// The demangled symbol, or the section's name.
    pub name: String,
    /// Where it lies. Never empty.
    pub addresses: Range<u64>,
    /// The source file, if the variable is local to one that the symbol table names.
    pub file: Option<String>,
    /// Whether the program cannot write it.
    pub is_constant: bool,
}

impl Binary {
    /// The sections that are loaded, sorted.
    pub fn sections(&self) -> Vec<Variable> {
        // The addresses of `.tbss` are also those of the next section.
        let loaded =
            self.elf().headers.sections.iter().filter(|it| it.loaded && !it.thread_local && it.size > 0);
        let whole = |section: &Section| Variable {
            name: section.name.clone(),
            addresses: section.addresses(),
            file: None,
            is_constant: !section.writable || section.name.ends_with(".rel.ro"),
        };
        let mut sections: Vec<_> = loaded.map(whole).collect();
        sections.sort_by_key(|section| section.addresses.start);
        sections
    }

    /// The variables and constants that have a symbol: sorted, and disjoint.
    pub fn variables(&self) -> Vec<Variable> {
        let (tables, sections) = (self.layout.symbols().tables(), self.sections());
        let mut symbols: Vec<_> = tables.iter().flat_map(|table| data_symbols(table)).collect();
        // Of symbols that overlap, the outermost wins, and of aliases the plainest.
        symbols.sort_by_key(|&(symbol, name, _)| (symbol.address, !symbol.size, alias_rank(symbol, name)));
        let mut variables: Vec<Variable> = Vec::new();
        for (symbol, name, file) in symbols {
            let section = sections.iter().find(|section| section.addresses.contains(&symbol.address));
            let is_taken = variables.last().is_some_and(|last| last.addresses.end > symbol.address);
            let Some(section) = section.filter(|_| !is_taken) else { continue };
            let end = symbol.address.saturating_add(symbol.size).min(section.addresses.end);
            let (name, file) = (demangle(&String::from_utf8_lossy(name)), file.and_then(source_file));
            variables.push(Variable {
                name,
                addresses: symbol.address..end,
                file,
                is_constant: section.is_constant,
            });
        }
        variables
    }
}

/// Each with the name of the file that it is local to.
fn data_symbols(table: &SymbolTable) -> impl Iterator<Item = (&Symbol, &[u8], Option<&[u8]>)> {
    let mut file = None;
    table.symbols.iter().filter_map(move |symbol| {
        if symbol.kind == elf::STT_FILE {
            file = Some(table.name(symbol));
        }
        let is_data =
            symbol.kind == elf::STT_OBJECT && symbol.is_definition() && symbol.section != elf::SHN_ABS;
        let (name, file) = (table.name(symbol), file.filter(|_| symbol.binding == elf::STB_LOCAL));
        (is_data && symbol.size > 0 && !name.is_empty()).then_some((symbol, name, file))
    })
}
