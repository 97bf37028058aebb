//! Hands a run's regions and objects to its profile, with what is known to be missing from them.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Direction, Fact, ObjectUse, Region, RegionHeat, RunBuilder};
use tallyprof_rewrite::has_memory_hooks;
use tallyprof_stats::Merge;
use tallyprof_symbolize::AccessesSeen;

use super::accessors;
use super::keys::ObjectKey;
use super::sites::{ModuleGlobals, Sites};
use super::unprobed::BlockRuns;
use super::wide_vectors::function_with_unseen_vectors;
use crate::access_layout::{Site, SiteKind, UNPLACED, ZEROED};

/// What has counted the accesses.
#[derive(Clone, Copy)]
pub enum Counters<'a> {
    Hooks,
    Probes {
        blocks: &'a BlockRuns,
        /// Whether some code ran without them, and may have touched any data.
        has_gaps: bool,
    },
}

impl Sites {
    pub fn finish(mut self, counters: Counters<'_>, run: &mut RunBuilder) {
        let mut samples = std::mem::take(&mut self.accessors);
        samples
            .0
            .iter_mut()
            .for_each(|(&key, counts)| accessors::scale(counts, self.touched(key).as_deref()));
        self.accessors = samples;
        let (has_probes, lacks_any) = match counters {
            Counters::Probes { blocks, has_gaps } => {
                blocks.add_to(&mut self);
                (true, has_gaps)
            }
            Counters::Hooks => (false, self.open_instrumented_modules(run)),
        };
        self.name_accessors();
        self.finish_regions(has_probes, lacks_any, run);
        for key in Vec::from_iter(self.objects.keys().copied()) {
            let fields =
                if let ObjectKey::Zone((site, false)) = key { self.block_fields(site) } else { None };
            let Some((name, mut used)) = self.object_name(key).zip(self.objects.remove(&key)) else {
                continue;
            };
            if let ObjectKey::Zone((site, _)) = key {
                self.complete(site, &mut used, has_probes);
            }
            if let Some(field_at) = fields {
                used.fields =
                    used.heat.grouped(0).into_keys().filter_map(|it| Some((it, field_at(it)?))).collect();
            }
            // No other code reaches a function's frame from its own registers.
            let may_lack = lacks_any && matches!(key, ObjectKey::Zone(_));
            (used.lacks_reads, used.lacks_writes) =
                (used.lacks_reads || may_lack, used.lacks_writes || may_lack);
            run.object(name, &used);
        }
        for (site, ModuleGlobals { file, mut globals }) in
            self.modules.into_iter().filter_map(|(site, it)| Some((site, it?)))
        {
            let Ok(binary) = file.binary() else { continue };
            for (variable, used) in globals.touched() {
                used.waste.bytes.add(variable.addresses.end - variable.addresses.start);
                used.waste.bytes_read.add(self.read_bytes.count(site, variable.addresses.clone()));
            }
            let seen = match (has_probes, lacks_any) {
                (true, true) => AccessesSeen::Most,
                (true, false) if file.is_the_systems() => AccessesSeen::EverythingInLibrary,
                (true, false) => AccessesSeen::Everything,
                (false, _) if !has_memory_hooks(&binary) => AccessesSeen::OthersHooks,
                (false, false) => AccessesSeen::OwnHooks,
                (false, true) => AccessesSeen::SomeHooks,
            };
            globals.finish(&binary, seen, run);
        }
    }

    fn name_accessors(&mut self) {
        let mut names = FxHashMap::default();
        for (key, all) in std::mem::take(&mut self.accessors).0 {
            for (code, counts) in accessors::busiest(all) {
                let name = names.entry(code).or_insert_with(|| self.accessor(code)).clone();
                let Some((name, used)) = name.zip(self.touched(key)) else { continue };
                used.accessors
                    .entry(name)
                    .or_default()
                    .iter_mut()
                    .zip(counts)
                    .for_each(|(total, more)| total.add(more));
            }
        }
    }

    fn finish_regions(&mut self, has_probes: bool, lacks_any: bool, run: &mut RunBuilder) {
        let region = |name: String, has_all_reads: bool| {
            let mut region = Region::named(name);
            (region.has_all_reads, region.has_fetches) = (has_all_reads, has_probes);
            region
        };
        self.regions.values_mut().filter(|_| lacks_any).for_each(mark_every_bucket_unseen);
        for (&zone, heat) in &self.regions {
            let (site, is_second) = zone;
            let is_constant = is_second && site.kind() == SiteKind::Module;
            run.region(region(self.region_name(zone), has_probes || !is_constant), heat);
        }
        let mut without_addresses = FxHashMap::<String, RegionHeat>::default();
        for (&key, used) in &self.objects {
            let name = match key {
                ObjectKey::Frame(..) => Some("[frames]".to_owned()),
                ObjectKey::Pushed | ObjectKey::Allocator => self.object_name(key).map(|it| it.name),
                ObjectKey::Zone(_) | ObjectKey::Global(..) => None,
            };
            let Some(heat) = name.map(|name| without_addresses.entry(name).or_default()) else { continue };
            heat.coarsen_to(used.heat.bits());
            used.heat.grouped(0).iter().for_each(|(&offset, accesses)| heat.at(offset).merge(accesses));
        }
        without_addresses.into_iter().for_each(|(name, heat)| run.region(region(name, true), &heat));
    }

    fn complete(&self, site: Site, used: &mut ObjectUse, has_probes: bool) {
        if site.kind() == SiteKind::Stack {
            let deepest = used.heat.grouped(0).into_keys().next_back().unwrap_or(0);
            used.bytes.record(deepest + (1 << used.heat.bits()));
        }
        let Some(blocks) = self.blocks.get(&site) else { return };
        let (bytes, all) = (used.bytes.get().unwrap_or(0), used.heat.total());
        used.waste.bytes.add(bytes);
        used.waste.bytes_read.add(self.read_bytes.count(site, 0..bytes));
        // A block from `malloc` that was read has been written, whether or not a hook saw that.
        let is_only_read = site.kind() == SiteKind::Block
            && all.count(Direction::Read) > 0
            && all.count(Direction::Write) == 0;
        used.lacks_reads = blocks.traits & UNPLACED != 0;
        used.lacks_writes = used.lacks_reads || (!has_probes && is_only_read && blocks.traits & ZEROED == 0);
    }

    /// Their constants have rows even if nothing was touched. Returns whether any moves data unseen, which may be any data.
    fn open_instrumented_modules(&mut self, run: &mut RunBuilder) -> bool {
        for location in self.locations.in_instrumented_modules() {
            self.module(Site::new(location, SiteKind::Module));
        }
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
