//! Finds frame description entries (FDEs) in `.eh_frame` and `.debug_frame`.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Reader, UnwindContext, UnwindSection};

use crate::elf::{Elf, SectionReader};

pub(crate) type Rules = gimli::UnwindTableRow<usize>;
type CodeOf<'a> = &'a dyn Fn(&gimli::UnwindExpression<usize>) -> Option<Vec<u8>>;
type Cie = gimli::CommonInformationEntry<SectionReader>;
type Fde = gimli::FrameDescriptionEntry<SectionReader>;

/// The first address and the offset of each FDE, sorted.
type Index = Vec<(u64, usize)>;

pub(crate) struct FrameTables {
    eh_frame: FdeTable<EhFrame<SectionReader>>,
    debug_frame: FdeTable<DebugFrame<SectionReader>>,
}

/// The rules in force at one address.
pub(crate) struct UnwindRow<'a> {
    pub rules: Rules,
    pub return_address: gimli::Register,
    pub is_signal_frame: bool,
    section: &'a SectionReader,
}

struct FdeTable<S> {
    file: Arc<Elf>,
    section: S,
    bases: BaseAddresses,
    index: OnceCell<Index>,
    context: RefCell<UnwindContext<usize>>,
    /// What was parsed last. Most FDEs share a few CIEs, and questions come in the order of addresses.
    last_cie: RefCell<Option<Cie>>,
    last_fde: RefCell<Option<Fde>>,
}

impl FrameTables {
    /// `dwarf_file` is the binary or its debug file.
    pub fn new(binary: &Arc<Elf>, dwarf_file: &Arc<Elf>) -> FrameTables {
        let mut debug_frame = DebugFrame::from(dwarf_file.reader(".debug_frame"));
        debug_frame.set_address_size(binary.address_size());
        debug_frame.set_vendor(vendor(binary));
        let debug_frame = FdeTable::new(dwarf_file, debug_frame, BaseAddresses::default());
        FrameTables { eh_frame: eh_frame(binary), debug_frame }
    }

    /// The code that the FDE around `address` covers.
    pub fn extent_at(&self, address: u64) -> Option<Range<u64>> {
        self.fde_at(address).map(|fde| extent(&fde))
    }

    pub fn is_signal_frame(&self, address: u64) -> bool {
        self.fde_at(address).is_some_and(|fde| fde.is_signal_trampoline())
    }

    pub fn row_at(&self, address: u64) -> Option<UnwindRow<'_>> {
        self.eh_frame.row_at(address).or_else(|| self.debug_frame.row_at(address))
    }

    /// Asks about the rules at `address` in place, as they are large to copy.
    pub fn ask_at<T>(&self, address: u64, question: impl Fn(&Rules) -> T) -> Option<T> {
        let ask = |rules: &Rules, _: &Fde| question(rules);
        self.eh_frame.ask_at(address, ask).or_else(|| self.debug_frame.ask_at(address, ask))
    }

    /// Visits each row of the FDEs of `.eh_frame` that overlap `code`, with the end of its FDE.
    pub fn rows_in(&self, code: Range<u64>, mut visit: impl FnMut(&Rules, u64, CodeOf<'_>)) {
        let (table, index) = (&self.eh_frame, self.eh_frame.index());
        let [first, end] =
            [code.start + 1, code.end].map(|at| index.partition_point(|&(start, _)| start < at));
        for fde in
            index[first.saturating_sub(1)..end.max(first)].iter().filter_map(|&(_, at)| table.parse_fde(at))
        {
            let context = &mut table.context.borrow_mut();
            let Some(mut rows) = table.checked(fde.rows(&table.section, &table.bases, context)) else {
                continue;
            };
            while let Some(rules) = table.checked(rows.next_row()).flatten() {
                visit(rules, extent(&fde).end, &|it| code_of(gimli::Section::reader(&table.section), it));
            }
        }
    }

    /// Where the first FDE after `address` starts.
    pub fn next_start(&self, address: u64) -> Option<u64> {
        let next = |index: &Index| index.get(index.partition_point(|&(start, _)| start <= address)).copied();
        let nexts = [self.eh_frame.index(), self.debug_frame.index()].map(next);
        nexts.into_iter().flatten().map(|(start, _)| start).min()
    }

    /// Where FDEs start, in no order and perhaps repeated.
    pub fn starts(&self) -> impl Iterator<Item = u64> {
        self.eh_frame.index().iter().chain(self.debug_frame.index()).map(|&(start, _)| start)
    }

    /// The code of each FDE that has handlers for exceptions, and the address of their table.
    pub fn exception_tables(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        let fdes = self.eh_frame.index().iter().filter_map(|&(_, offset)| self.eh_frame.parse_fde(offset));
        fdes.filter_map(|fde| Some((extent(&fde), fde.lsda()?.direct().ok().filter(|&table| table != 0)?)))
    }

    fn fde_at(&self, address: u64) -> Option<Fde> {
        self.eh_frame.fde_at(address).or_else(|| self.debug_frame.fde_at(address))
    }
}

impl UnwindRow<'_> {
    pub fn expression(&self, expression: &gimli::UnwindExpression<usize>) -> Option<Vec<u8>> {
        code_of(self.section, expression)
    }
}

fn code_of(section: &SectionReader, expression: &gimli::UnwindExpression<usize>) -> Option<Vec<u8>> {
    let mut code = section.clone();
    code.skip(expression.offset).ok()?;
    Some(code.split(expression.length).ok()?.to_slice().ok()?.into_owned())
}

/// One instruction of the tables says on aarch64 that the return address is signed.
fn vendor(binary: &Elf) -> gimli::Vendor {
    if binary.headers.machine == object::elf::EM_AARCH64 {
        gimli::Vendor::AArch64
    } else {
        gimli::Vendor::Default
    }
}

fn extent(fde: &Fde) -> Range<u64> {
    fde.initial_address()..fde.initial_address().saturating_add(fde.len())
}

fn eh_frame(binary: &Arc<Elf>) -> FdeTable<EhFrame<SectionReader>> {
    let (address, reader, index) = match read_search_table(binary) {
        Some((address, reader, index)) => (address, reader, OnceCell::from(index)),
        None => {
            let address = binary.section(".eh_frame").map_or(0, |section| section.address);
            (address, binary.reader(".eh_frame"), OnceCell::new())
        }
    };
    let mut section = EhFrame::from(reader);
    section.set_address_size(binary.address_size());
    section.set_vendor(vendor(binary));
    FdeTable { index, ..FdeTable::new(binary, section, BaseAddresses::default().set_eh_frame(address)) }
}

/// The address, content and index of `.eh_frame`, as `.eh_frame_hdr` gives them.
fn read_search_table(binary: &Elf) -> Option<(u64, SectionReader, Index)> {
    let segment =
        binary.headers.segments.iter().find(|segment| segment.kind == object::elf::PT_GNU_EH_FRAME)?;
    let bytes = binary.bytes_at(segment.address, segment.size)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(segment.address);
    let header = EhFrameHdr::new(&bytes, binary.endian()).parse(&bases, binary.address_size()).ok()?;
    let address = header.eh_frame_ptr().direct().ok()?;
    let mut index = Index::new();
    for row in header.table()?.iter(&bases) {
        let (start, fde) = row.ok()?;
        index.push((start.direct().ok()?, fde.direct().ok()?.checked_sub(address)?.try_into().ok()?));
    }
    index.is_sorted_by_key(|&(start, _)| start).then_some((address, binary.reader_from(address)?, index))
}

impl<S: UnwindSection<SectionReader> + gimli::Section<SectionReader>> FdeTable<S> {
    fn new(file: &Arc<Elf>, section: S, bases: BaseAddresses) -> Self {
        let (index, context, last_cie, last_fde) = Default::default();
        FdeTable { file: file.clone(), section, bases, index, context, last_cie, last_fde }
    }

    fn parse_fde(&self, offset: usize) -> Option<Fde> {
        let cie = |section: &S, bases: &BaseAddresses, at: S::Offset| {
            let mut last = self.last_cie.borrow_mut();
            let known = last.take().filter(|cie| S::Offset::from(cie.offset()) == at);
            Ok(last.insert(known.map_or_else(|| section.cie_from_offset(bases, at), Ok)?).clone())
        };
        let mut last = self.last_fde.borrow_mut();
        if last.as_ref().is_none_or(|fde| fde.offset() != offset) {
            *last = self.checked(self.section.fde_from_offset(&self.bases, offset.into(), cie));
        }
        last.clone()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::new();
            let mut entries = self.section.entries(&self.bases);
            while let Some(entry) = self.checked(entries.next()).flatten() {
                if let CieOrFde::Fde(partial) = entry
                    && let Some(fde) = self.checked(partial.parse(S::cie_from_offset))
                    && self.file.is_live_code(&extent(&fde))
                {
                    index.push((fde.initial_address(), fde.offset()));
                }
            }
            index.sort_unstable();
            index
        })
    }

    fn fde_at(&self, address: u64) -> Option<Fde> {
        let index = self.index();
        let &(start, _) = index[..index.partition_point(|&(start, _)| start <= address)].last()?;
        // An empty function shares its address with the next one.
        let candidates = index[index.partition_point(|&(other, _)| other < start)..].iter();
        candidates
            .take_while(|&&(other, _)| other == start)
            .filter_map(|&(_, at)| self.parse_fde(at))
            .find(|fde| extent(fde).contains(&address))
    }

    fn ask_at<T>(&self, address: u64, question: impl FnOnce(&Rules, &Fde) -> T) -> Option<T> {
        let fde = self.fde_at(address)?;
        let context = &mut self.context.borrow_mut();
        let rules =
            self.checked(fde.unwind_info_for_address(&self.section, &self.bases, context, address))?;
        Some(question(rules, &fde))
    }

    fn row_at(&self, address: u64) -> Option<UnwindRow<'_>> {
        self.ask_at(address, |rules, fde| UnwindRow {
            rules: rules.clone(),
            return_address: fde.cie().return_address_register(),
            is_signal_frame: fde.is_signal_trampoline(),
            section: self.section.reader(),
        })
    }

    fn checked<T>(&self, result: gimli::Result<T>) -> Option<T> {
        result.map_err(|_| self.file.source.report_damage("unwinding table")).ok()
    }
}
