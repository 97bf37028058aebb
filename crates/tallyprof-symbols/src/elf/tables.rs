//! Symbol and relocation tables, in one form for both classes and byte orders.

use object::read::elf::{FileHeader, Rela, Sym};
use object::{Endianness, Pod, elf};

use super::{Class32, Class64, Elf, Section, until_nul};

#[derive(Default)]
pub(crate) struct SymbolTable {
    pub symbols: Vec<Symbol>,
    names: Vec<u8>,
}

pub(crate) struct Symbol {
    name: u32,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub section: elf::SymbolSection,
    pub address: u64,
    pub size: u64,
}

pub(crate) struct Relocation {
    pub slot: u64,
    pub kind: elf::RelocationType,
    pub symbol: usize,
    pub addend: i64,
}

impl SymbolTable {
    pub fn name(&self, symbol: &Symbol) -> &[u8] {
        until_nul(self.names.get(symbol.name as usize..).unwrap_or_default())
    }

    /// Whether `symbol` has one of `names`, in any version.
    pub fn is_among(&self, symbol: &Symbol, names: &[&str]) -> bool {
        let text = self.names.get(symbol.name as usize..).unwrap_or_default();
        names.iter().any(|name| matches!(text.strip_prefix(name.as_bytes()), Some([0 | b'@', ..])))
    }

    pub fn defines_any(&self, names: &[&str]) -> bool {
        self.symbols.iter().any(|symbol| symbol.is_definition() && self.is_among(symbol, names))
    }
}

impl Symbol {
    pub fn is_definition(&self) -> bool {
        self.section != elf::SHN_UNDEF && self.kind != elf::STT_FILE
    }
}

impl Elf {
    /// The table of this kind: `SHT_SYMTAB` or `SHT_DYNSYM`. Empty if there is none.
    pub fn symbol_table(&self, kind: elf::SectionType) -> SymbolTable {
        let Some(section) = self.headers.sections.iter().find(|section| section.kind == kind) else {
            return SymbolTable::default();
        };
        let read =
            if self.headers.is_64 { Elf::read_symbols::<Class64> } else { Elf::read_symbols::<Class32> };
        read(self, section).unwrap_or_else(|| {
            self.source.report_damage("symbol table");
            SymbolTable::default()
        })
    }

    /// The relocations with addends that the loader applies, from the sections that `wanted` names.
    /// Only for a 64-bit file.
    pub fn relocations(&self, wanted: &[&str]) -> Vec<Relocation> {
        let endian = self.headers.endian;
        let relocation = |raw: &elf::Rela64<Endianness>| Relocation {
            slot: raw.r_offset(endian),
            kind: raw.r_type(endian, false),
            symbol: raw.r_sym(endian, false) as usize,
            addend: raw.r_addend(endian),
        };
        let sections = wanted.iter().filter_map(|name| self.section(name));
        sections.filter_map(|section| self.read_records(section, relocation)).flatten().collect()
    }

    fn read_symbols<Class: FileHeader<Endian = Endianness>>(&self, section: &Section) -> Option<SymbolTable> {
        let endian = self.headers.endian;
        let names = self.headers.sections.get(section.link).filter(|names| names.kind == elf::SHT_STRTAB)?;
        let symbols = self.read_records(section, |raw: &Class::Sym| Symbol {
            name: raw.st_name(endian),
            kind: raw.st_type(),
            binding: raw.st_bind(),
            section: raw.st_shndx(endian),
            address: raw.st_value(endian).into(),
            size: raw.st_size(endian).into(),
        })?;
        Some(SymbolTable { symbols, names: self.source.read(names.offset, names.size)? })
    }

    fn read_records<Raw: Pod, T>(&self, section: &Section, convert: impl Fn(&Raw) -> T) -> Option<Vec<T>> {
        let bytes = self.source.read(section.offset, section.size)?;
        Some(object::slice_from_all_bytes(&bytes).ok()?.iter().map(convert).collect())
    }
}
