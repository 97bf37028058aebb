//! Finds the region that the plugin's owner and offset stand for.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use tallyprof_profile::{ObjectKind, RunBuilder};
use tallyprof_symbolize::MapsEntry;
use tallyprof_symbols::Binary;

use crate::area::Area;
use crate::layout::{PAGE_BYTES, owner};
use crate::records::MappedFile;

/// The indices of the areas that every run has.
const STACK: usize = 0;
const THREAD_STACKS: usize = 1;
const HEAP: usize = 2;
const ANONYMOUS: usize = 3;
const OTHER: usize = 4;

/// A line of `/proc/PID/maps`, with the program's addresses.
struct InitialMapping {
    addresses: Range<u64>,
    offset: u64,
    path: PathBuf,
}

fn mapping(line: &[u8], host_base: u64) -> Option<InitialMapping> {
    let MapsEntry { start, end, file_offset, path, .. } = MapsEntry::parse(line)?;
    let addresses = start.saturating_sub(host_base)..end.saturating_sub(host_base);
    Some(InitialMapping { addresses, offset: file_offset, path })
}

/// An area, and what to take from an address to get its offset there.
#[derive(Clone, Copy)]
struct AreaBase {
    area: usize,
    origin: u64,
}

pub struct Areas<'a> {
    pub all: Vec<Area>,
    debug_folders: &'a [PathBuf],
    by_owner: FxHashMap<u64, AreaBase>,
    /// What QEMU had mapped before the first instruction. Taken once the stack is found in it.
    initial: Option<Vec<InitialMapping>>,
    /// What has no owner. The first that holds an address has it.
    by_address: Vec<(Range<u64>, AreaBase)>,
    heap: Range<u64>,
}

impl<'a> Areas<'a> {
    pub fn new(heap: Range<u64>, debug_folders: &'a [PathBuf]) -> Self {
        let all = [
            (ObjectKind::Stack, "[stack]"),
            (ObjectKind::Stack, "[thread stacks]"),
            (ObjectKind::Heap, "[heap]"),
            (ObjectKind::Mapping, "[anonymous]"),
            (ObjectKind::Mapping, "[other]"),
        ];
        let by_owner = [(owner::THREAD_STACK, THREAD_STACKS), (owner::ANONYMOUS, ANONYMOUS)];
        Areas {
            all: all.into_iter().map(|(kind, name)| Area::object(kind, name)).collect(),
            debug_folders,
            by_owner: FxHashMap::from_iter(
                by_owner.map(|(owner, area)| (owner, AreaBase { area, origin: 0 })),
            ),
            initial: None,
            by_address: Vec::new(),
            heap,
        }
    }

    fn add_initial(&mut self, area: Area, first: &InitialMapping) {
        let Some(image) = area.binary().map(Binary::image) else { return };
        let origin = first.addresses.start.wrapping_sub(first.offset).wrapping_sub(image.file_start);
        // A loader allocates from the rest of its last page.
        let end = (image.addresses.end.wrapping_sub(1) | (PAGE_BYTES - 1)).wrapping_add(1);
        let addresses = image.addresses.start.wrapping_add(origin)..end.wrapping_add(origin);
        self.by_address.push((addresses, AreaBase { area: self.all.len(), origin }));
        self.all.push(area);
    }

    /// Places the program, and its loader if the first instruction is in another file.
    pub fn start(
        &mut self,
        maps: &[u8],
        [host_base, first_address]: [u64; 2],
        program: (&Path, Area),
        run: &mut RunBuilder,
    ) {
        let mappings: Vec<_> =
            maps.split(|&byte| byte == b'\n').filter_map(|line| mapping(line, host_base)).collect();
        let entered = mappings.iter().find(|it| it.addresses.contains(&first_address));
        // QEMU may have the same loader as the program, for its own use.
        let lowest = |of: &InitialMapping| {
            let is_before =
                |it: &&InitialMapping| it.path == of.path && it.addresses.start <= of.addresses.start;
            mappings.iter().rfind(|it| is_before(it) && it.offset == 0).or(mappings.iter().find(is_before))
        };
        if let Some(first) = mappings.iter().find(|it| it.path == program.0) {
            self.add_initial(program.1, first);
        }
        if let Some(first) = entered.filter(|it| it.path != program.0).and_then(lowest) {
            let loader = MappedFile { is_module: true, identity: None, path: first.path.clone() };
            self.add_initial(Area::file(&loader, self.debug_folders, run), first);
        }
        self.initial = Some(mappings);
    }

    pub fn add_file(&mut self, owner: u64, file: &MappedFile, run: &mut RunBuilder) {
        let area = Area::file(file, self.debug_folders, run);
        let origin = area.binary().map_or(0, |binary| binary.image().file_start.wrapping_neg());
        self.by_owner.insert(owner, AreaBase { area: self.all.len(), origin });
        self.all.push(area);
    }

    /// A program starts with no memory but its modules and its stack, so the first other that it
    /// touches is the stack.
    fn find_stack(&mut self, address: u64) -> Option<AreaBase> {
        let stack = self.initial.take()?.into_iter().find(|it| it.addresses.contains(&address))?.addresses;
        let base = AreaBase { area: STACK, origin: stack.end };
        self.by_address.push((stack, base));
        Some(base)
    }

    fn by_address(&mut self, address: u64) -> Option<AreaBase> {
        let known = self.by_address.iter().find(|(addresses, _)| addresses.contains(&address));
        let heap = self.heap.contains(&address).then_some(AreaBase { area: HEAP, origin: self.heap.start });
        heap.or(known.map(|&(_, base)| base)).or_else(|| self.find_stack(address))
    }

    /// The area, and the offset in it.
    pub fn locate(&mut self, owner: u64, offset: u64) -> (&mut Area, u64) {
        let base =
            if owner == owner::NONE { self.by_address(offset) } else { self.by_owner.get(&owner).copied() };
        let AreaBase { area, origin } = base.unwrap_or(AreaBase { area: OTHER, origin: 0 });
        let offset = offset.wrapping_sub(origin);
        // Stacks are counted down from their top.
        (&mut self.all[area], if matches!(area, STACK | THREAD_STACKS) { !offset } else { offset })
    }
}
