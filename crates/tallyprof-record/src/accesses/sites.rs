//! The accesses of one run by the site that made the memory, and the names that those get.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tallyprof_profile::{
    Accesses, Direction, Fact, Heat, ObjectKind, ObjectName, ObjectUse, Region, RegionHeat, RunBuilder,
};
use tallyprof_rewrite::has_memory_hooks;
use tallyprof_symbolize::{AccessesSeen, Globals};

use super::locations::Locations;
use super::wide_vectors::function_with_unseen_vectors;
use crate::access_layout::{ADDRESS_BITS, AccessClass, Owner, Site, SiteKind, UNPLACED, ZEROED};
use crate::modules::files::ModuleFile;

/// An address and its count. Lists of them are in order.
pub type CellCount = (u64, u64);

/// The second of a site's regions holds a module's constants, or what lies above a stack.
type Zone = (Site, bool);

/// Where an address is in its zone.
#[derive(Clone, Copy)]
struct ZoneOffset {
    zone: Zone,
    offset: u64,
    /// Whether offsets fall as addresses rise.
    is_depth: bool,
}

impl ZoneOffset {
    fn of(owner: Owner, address: u64) -> ZoneOffset {
        let (site, offset) = (owner.site(), owner.offset(address));
        let (is_below, depth) = (offset >> (ADDRESS_BITS - 1) != 0, !offset % (1 << ADDRESS_BITS));
        let is_depth = site == Site::OTHER || (site.kind() == SiteKind::Stack && is_below);
        let is_above = site.kind() == SiteKind::Stack && !is_below;
        ZoneOffset { zone: (site, is_above), offset: if is_depth { depth } else { offset }, is_depth }
    }

    /// For how many bytes from `address` on the zone stays the same.
    fn zone_reach(owner: Owner, address: u64) -> u64 {
        (1 << ADDRESS_BITS) - owner.offset(address)
    }

    /// For how many bytes from here addresses stay in one bucket of 2^`bits` bytes.
    fn reach(self, bits: u32) -> u64 {
        let within = self.offset % (1 << bits);
        if self.is_depth { within + 1 } else { (1 << bits) - within }
    }
}

/// Takes the first cell, and those that are less than `reach` bytes after it.
fn take<'a>(cells: &mut &'a [CellCount], reach: u64) -> &'a [CellCount] {
    let is_beyond = |&(address, _): &CellCount| address - cells[0].0 >= reach.max(1);
    let count = cells.last().filter(|last| is_beyond(last)).and_then(|_| cells.iter().position(is_beyond));
    cells.split_off(..count.unwrap_or(cells.len())).unwrap_or_default()
}

fn add(accesses: &mut Accesses, class: AccessClass, cells: &[CellCount]) {
    let count = cells.iter().map(|&(_, count)| count).fold(0, u64::saturating_add);
    let direction = if class.is_write() { Direction::Write } else { Direction::Read };
    match class.width() {
        0 if class.is_unseen() => accesses.add_unseen(direction, count),
        0 if class.counts_bytes() => accesses.add_other(direction, 0, count),
        0 => accesses.add_other(direction, count, 0),
        width => accesses.add(direction, width, count),
    }
}

fn add_cells<const MOST: usize>(
    heat: &mut Heat<MOST>,
    owner: Owner,
    class: AccessClass,
    mut cells: &[CellCount],
) {
    while let Some(&(address, _)) = cells.first() {
        let position = ZoneOffset::of(owner, address);
        let in_bucket = take(&mut cells, position.reach(heat.bits()));
        add(heat.at(position.offset), class, in_bucket);
    }
}

#[derive(Clone)]
struct ModuleGlobals {
    file: Arc<ModuleFile>,
    globals: Globals,
}

#[derive(Clone)]
pub struct Sites {
    locations: Locations,
    /// As last asked, which saves a lock for every cell.
    first_unknown_location: u32,
    regions: FxHashMap<Zone, RegionHeat>,
    objects: FxHashMap<Zone, ObjectUse>,
    modules: FxHashMap<Site, Option<ModuleGlobals>>,
    /// Of the sites that allocated.
    traits: FxHashMap<Site, u64>,
}

impl Sites {
    pub fn new(locations: Locations) -> Sites {
        let (regions, objects, modules, traits) = Default::default();
        Sites { locations, first_unknown_location: Site::FIRST_LOCATION, regions, objects, modules, traits }
    }

    /// Whether the recorder has given the site's number to any location.
    #[inline]
    pub fn knows_site(&mut self, site: Site) -> bool {
        if site.location() >= self.first_unknown_location {
            self.first_unknown_location = self.locations.first_unknown();
        }
        site.location() < self.first_unknown_location
    }

    #[inline]
    pub fn knows(&mut self, owner: Owner) -> bool {
        owner.0.is_multiple_of(2) && self.knows_site(owner.site())
    }

    fn module(&mut self, site: Site) -> Option<&mut ModuleGlobals> {
        let open = || {
            let (file, _) = self.locations.get(site.location())?;
            let globals = Globals::of(&*file.binary().ok()?, &file.path);
            Some(ModuleGlobals { file, globals })
        };
        (site.kind() == SiteKind::Module).then(|| self.modules.entry(site).or_insert_with(open))?.as_mut()
    }

    pub fn is_constant(&mut self, region: Owner, address: u64) -> bool {
        self.module(region.site()).is_some_and(|it| it.globals.constancy(region.offset(address)).0)
    }

    pub fn note_traits(&mut self, site: Site, traits: u64) {
        *self.traits.entry(site).or_default() |= traits;
    }

    /// A block from `malloc` that was read has been written, whether or not that was seen.
    fn note_gaps(&self, site: Site, used: &mut ObjectUse) {
        let Some(traits) = self.traits.get(&site).filter(|_| site.kind() == SiteKind::Block) else { return };
        let all = used.heat.total();
        let is_only_read = all.count(Direction::Read) > 0 && all.count(Direction::Write) == 0;
        used.lacks_reads = traits & UNPLACED != 0;
        used.lacks_writes = traits & UNPLACED != 0 || (is_only_read && traits & ZEROED == 0);
    }

    pub fn add_to_region(&mut self, region: Owner, class: AccessClass, mut cells: &[CellCount]) {
        while let Some(&(address, _)) = cells.first() {
            let (mut position, mut reach) =
                (ZoneOffset::of(region, address), ZoneOffset::zone_reach(region, address));
            if let Some(ModuleGlobals { globals, .. }) = self.module(region.site()) {
                (position.zone.1, reach) = globals.constancy(position.offset);
            }
            add_cells(self.regions.entry(position.zone).or_default(), region, class, take(&mut cells, reach));
        }
    }

    pub fn add_to_object(&mut self, owner: Owner, class: AccessClass, mut cells: &[CellCount]) {
        while let Some(&(address, _)) = cells.first() {
            let (position, mut reach) =
                (ZoneOffset::of(owner, address), ZoneOffset::zone_reach(owner, address));
            if let Some(ModuleGlobals { globals, .. }) = self.module(owner.site()) {
                reach = globals.reach(position.offset);
                if let Some(accesses) = globals.at(position.offset) {
                    add(accesses, class, take(&mut cells, reach));
                    continue;
                }
            }
            let heat = &mut self.objects.entry(position.zone).or_default().heat;
            add_cells(heat, owner, class, take(&mut cells, reach));
        }
    }

    pub fn object(&mut self, site: Site) -> &mut ObjectUse {
        self.objects.entry((site, false)).or_default()
    }

    /// The object at `address`, the offset in it, and the name of the field there.
    pub fn locate(&mut self, owner: Owner, address: u64) -> (ObjectName, u64, String) {
        let position = ZoneOffset::of(owner, address);
        let global = self.module(owner.site()).and_then(|ModuleGlobals { file, globals }| {
            let (name, offset) = globals.locate(position.offset)?;
            let binary = file.binary().ok().filter(|it| has_memory_hooks(it));
            Some((name, offset, binary.and_then(|it| it.field_at(position.offset)).unwrap_or_default()))
        });
        global.unwrap_or_else(|| (self.object_name(position.zone), position.offset, String::new()))
    }

    fn object_name(&self, (site, is_above): Zone) -> ObjectName {
        let of_place = |kind| self.locations.name(site.location(), kind);
        let allocated = |kind| of_place(kind).unwrap_or(ObjectName::new(kind, "[unknown site]"));
        let stack = |name: &str| ObjectName::new(ObjectKind::Stack, name);
        match (site, site.kind()) {
            (Site::HEAP | Site::THREAD_HEAPS, _) => ObjectName::new(ObjectKind::Heap, "[unknown block]"),
            (Site::MAIN_STACK, _) => stack(if is_above { "[arguments and environment]" } else { "[stack]" }),
            (Site::THREAD_LOCALS, _) => stack("[thread-local variables]"),
            (_, SiteKind::Stack) => {
                let routine = of_place(ObjectKind::Stack).map_or("a thread".to_owned(), |it| it.name);
                stack(&format!("[stack of {routine}]"))
            }
            (_, SiteKind::Block) => allocated(ObjectKind::Heap),
            (_, SiteKind::Mapping) => allocated(ObjectKind::Mapping),
            (_, SiteKind::Module) => {
                let name = self.locations.get(site.location()).map_or("other".to_owned(), |it| it.0.name());
                ObjectName::new(ObjectKind::Mapping, format!("[{name}]"))
            }
        }
    }

    fn region(&self, zone @ (site, is_second): Zone) -> Region {
        let mut region = Region::named(match (site, site.kind(), self.locations.get(site.location())) {
            (Site::HEAP, ..) => "[heap]".to_owned(),
            (Site::THREAD_HEAPS, ..) => "[thread heaps]".to_owned(),
            (_, SiteKind::Module, Some((file, _))) if is_second => format!("{} (constants)", file.name()),
            (_, SiteKind::Module, Some((file, _))) => file.name(),
            (_, SiteKind::Block, _) => format!("block from {}", self.object_name(zone)),
            (_, SiteKind::Mapping, _) => format!("mapping from {}", self.object_name(zone)),
            _ => self.object_name(zone).name,
        });
        region.has_all_reads = !(is_second && site.kind() == SiteKind::Module);
        region
    }

    /// `instrumented` are the modules with hooks, whose constants have rows even if nothing was touched.
    pub fn finish(mut self, instrumented: Vec<Site>, run: &mut RunBuilder) {
        for site in instrumented {
            self.module(site);
        }
        let lacks_any = self.warn_of_unseen_vectors(run);
        self.regions.values_mut().filter(|_| lacks_any).for_each(mark_every_bucket_unseen);
        self.regions.iter().for_each(|(&zone, heat)| run.region(self.region(zone), heat));
        for (zone, mut used) in std::mem::take(&mut self.objects) {
            if zone.0.kind() == SiteKind::Stack {
                let deepest = used.heat.grouped(0).into_keys().next_back().unwrap_or(0);
                used.bytes.record(deepest + (1 << used.heat.bits()));
            }
            self.note_gaps(zone.0, &mut used);
            used.lacks_reads |= lacks_any;
            used.lacks_writes |= lacks_any;
            run.object(self.object_name(zone), &used);
        }
        for ModuleGlobals { file, globals } in self.modules.into_values().flatten() {
            let Ok(binary) = file.binary() else { continue };
            let seen = match (has_memory_hooks(&binary), lacks_any) {
                (false, _) => AccessesSeen::OthersHooks,
                (true, false) => AccessesSeen::OwnHooks,
                (true, true) => AccessesSeen::SomeHooks,
            };
            globals.finish(&binary, seen, run);
        }
    }

    /// Returns whether there are any. They may have moved any data.
    fn warn_of_unseen_vectors(&self, run: &mut RunBuilder) -> bool {
        let mut has_any = false;
        for ModuleGlobals { file, .. } in self.modules.values().flatten() {
            let Some(function) = file.binary().ok().and_then(|it| function_with_unseen_vectors(&it)) else {
                continue;
            };
            let text = format!(
                "{} moves vectors of more than 16 bytes, as in {function}, and clang reports none of those \
                 accesses, so counts are lower bounds; they come from intrinsics, or from structures passed by \
                 value; instrument with gcc",
                file.name()
            );
            run.fact(Fact::Warning, &text);
            has_any = true;
        }
        has_any
    }
}

/// By an amount that grows with the counts, so that each period has some of it.
fn mark_every_bucket_unseen(heat: &mut RegionHeat) {
    for (start, accesses) in heat.grouped(0) {
        heat.at(start).add_unseen(Direction::Read, accesses.total());
        heat.at(start).add_unseen(Direction::Write, accesses.total());
    }
}
