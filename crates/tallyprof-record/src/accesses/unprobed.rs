//! The accesses that need no probe, and the fetches: both follow from how often each basic block ran.

use std::collections::BTreeMap;

use tallyprof_profile::Direction;
use tallyprof_rewrite::{MemoryAccess, Place, instruction_starts};
use tallyprof_symbols::{Binary, FramePosition};

use super::keys::{FramePart, ObjectKey};
use super::sites::Sites;
use crate::access_layout::{AccessClass, Code, Owner, Site, SiteKind};
use crate::modules::files::ModuleFile;

/// By the index of their files, their starts and their ends.
#[derive(Default)]
pub struct BlockRuns(BTreeMap<(usize, u64, u64), u64>);

impl BlockRuns {
    pub fn add(&mut self, file: usize, block: &std::ops::Range<u64>, runs: u64) {
        let total = self.0.entry((file, block.start, block.end)).or_default();
        *total = total.saturating_add(runs);
    }

    pub fn add_to(&self, sites: &mut Sites) {
        for (file, location) in sites.locations.files() {
            let site = Site::new(location, SiteKind::Module);
            // First, since it takes the file's lock.
            sites.module(site);
            let (Some(plan), Ok(binary)) = (file.plan.get(), file.binary()) else { continue };
            let module = Module { site, file: &file, binary: &binary };
            for (&(_, start, end), &runs) in self.0.range((file.index, 0, 0)..(file.index + 1, 0, 0)) {
                let (heat, _) = sites.region_at(Owner::new(site, 0), start);
                let code = binary.bytes_at(start, end - start).unwrap_or_default();
                instruction_starts(&code, start).for_each(|address| heat.at(address).add_fetches(runs));
                plan.accesses_in(&(start..end)).iter().for_each(|access| module.add(access, runs, sites));
            }
        }
    }
}

struct Module<'a> {
    site: Site,
    file: &'a ModuleFile,
    binary: &'a Binary,
}

impl Module<'_> {
    fn add(&self, access: &MemoryAccess, count: u64, sites: &mut Sites) {
        let direction = if access.is_write { Direction::Write } else { Direction::Read };
        let key = match access.place {
            Place::Probed => return,
            Place::Constant(address) => add_at(Owner::new(self.site, 0), address, access, count, sites),
            Place::FromThreadPointer(distance) => {
                let thread = Owner::new(Site::THREAD_LOCALS, FramePosition::BASE);
                add_at(thread, FramePosition::BASE.wrapping_add_signed(distance.into()), access, count, sites)
            }
            Place::Pushed => {
                sites.object(ObjectKey::Pushed).heat.at(0).add(direction, access.bytes.into(), count);
                ObjectKey::Pushed
            }
            Place::InAllocator => {
                return sites.object(ObjectKey::Allocator).heat.at(0).add(
                    direction,
                    access.bytes.into(),
                    count,
                );
            }
            Place::FromStackPointer(distance) | Place::FromFramePointer(distance) => {
                let (code, address) =
                    (access.instruction, FramePosition::BASE.wrapping_add_signed(distance.into()));
                let frame =
                    self.binary.frame_position(code, matches!(access.place, Place::FromFramePointer(_)));
                let (part, offset) = place_in(frame, address);
                let key = ObjectKey::Frame(self.site, self.binary.entry_at(code).unwrap_or(code), part);
                let used = sites.object(key);
                used.heat.at(offset).add(direction, access.bytes.into(), count);
                used.bytes.record(offset + if part == FramePart::Own { 1 } else { access.bytes.into() });
                if !used.fields.contains_key(&offset) && !self.file.is_the_systems() {
                    used.fields.extend(self.binary.local_at(code, frame, address).map(|name| (offset, name)));
                }
                key
            }
        };
        let counts = if access.is_write { [0, count] } else { [count, 0] };
        sites.accessors.add(key, Code::new(self.site, access.instruction), counts);
    }
}

fn place_in(frame: FramePosition, address: u64) -> (FramePart, u64) {
    /// The return address and the saved frame pointer.
    const ABOVE_FRAME_POINTER: u64 = 16;
    match frame.top.or(frame.frame_pointer.map(|it| it + ABOVE_FRAME_POINTER)) {
        Some(top) if address < top => (FramePart::Own, top - 1 - address),
        Some(top) => (FramePart::Arguments, address - top),
        None => (FramePart::FromStackPointer, address.abs_diff(frame.stack_pointer.unwrap_or(address))),
    }
}

fn add_at(owner: Owner, address: u64, access: &MemoryAccess, count: u64, sites: &mut Sites) -> ObjectKey {
    let (class, offset) = (AccessClass::of(access.is_write, access.bytes.into()), owner.offset(address));
    let bytes = (class.width() == 0)
        .then(|| (AccessClass::other_bytes(access.is_write), count.saturating_mul(access.bytes.into())));
    for (class, amount) in [(class, count)].into_iter().chain(bytes) {
        sites.add_to_region(owner, class, &[(address, amount)], false);
        sites.add_to_object(Owner::new(owner.site(), 0), class, &[(offset, amount)]);
    }
    if bytes.is_some() && !access.is_write {
        sites.read_bytes.add(owner.site(), [(offset, access.bytes.into())].into_iter());
    }
    sites.key_at(owner, address)
}
