//! The accesses of one run, by the site that made the memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tallyprof_profile::{ObjectUse, RegionHeat};
use tallyprof_symbolize::Globals;

use super::accessors::Accessors;
use super::keys::ObjectKey;
use super::locations::Locations;
use super::read_bytes::ReadBytes;
use super::zones::{CellCount, Zone, ZoneOffset, add, add_cells, take};
use crate::access_layout::{AccessClass, Allocations, GRANULE_BYTES, Owner, Site, SiteKind};
use crate::modules::files::ModuleFile;

#[derive(Clone)]
pub struct ModuleGlobals {
    pub file: Arc<ModuleFile>,
    pub globals: Globals,
}

/// What holds of a site's blocks, as in [`Allocations`].
#[derive(Clone, Copy, Default)]
pub struct Blocks {
    pub traits: u64,
    pub unit_bytes: u64,
    pub typed_at: u64,
}

#[derive(Clone, Default)]
pub struct Sites {
    pub locations: Locations,
    /// As last asked, which saves a lock for every cell.
    first_unknown_location: u32,
    pub regions: FxHashMap<Zone, RegionHeat>,
    /// All but the globals.
    pub objects: FxHashMap<ObjectKey, ObjectUse>,
    pub modules: FxHashMap<Site, Option<ModuleGlobals>>,
    pub blocks: FxHashMap<Site, Blocks>,
    pub accessors: Accessors,
    pub read_bytes: ReadBytes,
    pub has_any: bool,
}

impl Sites {
    pub fn new(locations: Locations) -> Sites {
        Sites { locations, ..Sites::default() }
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

    pub fn module(&mut self, site: Site) -> Option<&mut ModuleGlobals> {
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

    pub fn add_allocations(&mut self, site: Site, made: &Allocations, [count, used]: [u64; 2]) {
        let key = ObjectKey::Zone((site, false));
        if count == 0 && !self.objects.contains_key(&key) {
            return;
        }
        let object = self.object(key);
        object.waste.blocks_used.add(used);
        // Other threads have made the blocks, or the site makes none.
        if made.typed_at.load(Relaxed) == 0 {
            return;
        }
        object.allocations = object.allocations.saturating_add(count);
        object.allocated_bytes = object.allocated_bytes.saturating_add(made.bytes.load(Relaxed));
        object.bytes.record(made.largest.load(Relaxed));
        object.waste.blocks.add(if site.kind() == SiteKind::Block { count } else { 0 });
        let blocks = self.blocks.entry(site).or_default();
        blocks.traits |= made.traits.load(Relaxed);
        blocks.unit_bytes = Allocations::common_unit(blocks.unit_bytes, made.unit_bytes.load(Relaxed));
        blocks.typed_at = Allocations::agreed(blocks.typed_at, made.typed_at.load(Relaxed));
    }

    /// The heat of the zone that holds `address`, and for how many bytes from there that holds.
    pub fn region_at(&mut self, region: Owner, address: u64) -> (&mut RegionHeat, u64) {
        let (mut position, mut reach) =
            (ZoneOffset::of(region, address), ZoneOffset::zone_reach(region, address));
        if let Some(ModuleGlobals { globals, .. }) = self.module(region.site()) {
            (position.zone.1, reach) = globals.constancy(position.offset);
        }
        (self.regions.entry(position.zone).or_default(), reach)
    }

    pub fn add_to_region(
        &mut self,
        region: Owner,
        class: AccessClass,
        mut cells: &[CellCount],
        is_by_granule: bool,
    ) {
        while let Some(&(address, _)) = cells.first() {
            let (heat, reach) = self.region_at(region, address);
            heat.coarsen_to(if is_by_granule { GRANULE_BYTES.ilog2() } else { 0 });
            add_cells(heat, region, class, take(&mut cells, reach));
        }
    }

    /// The cells are by offset.
    pub fn add_to_object(&mut self, owner: Owner, class: AccessClass, mut cells: &[CellCount]) {
        self.has_any |= !cells.is_empty() && !class.is_unseen();
        if !class.is_write() && class.width() > 0 {
            self.read_bytes.add(owner.site(), cells.iter().map(|&(offset, _)| (offset, class.width())));
        }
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
            add_cells(
                &mut self.object(ObjectKey::Zone(position.zone)).heat,
                owner,
                class,
                take(&mut cells, reach),
            );
        }
    }

    pub fn key_at(&mut self, owner: Owner, address: u64) -> ObjectKey {
        let (site, position) = (owner.site(), ZoneOffset::of(owner, address));
        let global = self.module(site).and_then(|module| module.globals.index(position.offset));
        global.map_or(ObjectKey::Zone(position.zone), |index| ObjectKey::Global(site, index))
    }

    /// Not for a global.
    pub fn object(&mut self, key: ObjectKey) -> &mut ObjectUse {
        self.objects.entry(key).or_default()
    }

    pub fn touched(&mut self, key: ObjectKey) -> Option<&mut ObjectUse> {
        match key {
            ObjectKey::Global(site, index) => self.module(site)?.globals.use_of(index),
            _ => self.objects.get_mut(&key),
        }
    }
}
