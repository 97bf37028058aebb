//! What regions, objects, their fields and the code that touches them are called.

use tallyprof_profile::{Accessor, ObjectKind, ObjectName};
use tallyprof_symbolize::{accessor, frame_object};
use tallyprof_symbols::{BlockTyping, FramePosition};

use super::keys::{FramePart, ObjectKey};
use super::sites::{ModuleGlobals, Sites};
use super::zones::{Zone, ZoneOffset};
use crate::access_layout::{Code, Owner, Site, SiteKind};

impl Sites {
    pub fn accessor(&self, code: Code) -> Option<Accessor> {
        let (file, _) = self.locations.get(code.module().location())?;
        Some(accessor(&*file.binary().ok()?, code.address()))
    }

    /// Names the fields of a site's blocks, if their type can be told.
    pub fn block_fields(&self, site: Site) -> Option<impl Fn(u64) -> Option<String> + use<>> {
        let (blocks, used) = (*self.blocks.get(&site)?, self.objects.get(&ObjectKey::Zone((site, false)))?);
        let ((file, call), largest) =
            (self.locations.get(blocks.typed_at.try_into().ok()?)?, used.bytes.get()?);
        let BlockTyping::Known(types) = file.binary().ok()?.block_typing(call) else { return None };
        Some(move |offset| (offset < largest).then(|| types.field_at(offset, blocks.unit_bytes, largest))?)
    }

    /// The object at `address`, the offset in it, and the name of the field there. `frame` is that of a watch.
    pub fn locate(&mut self, owner: Owner, address: u64, frame: [u64; 4]) -> (ObjectName, u64, String) {
        let position = ZoneOffset::of(owner, address);
        let global = self.module(owner.site()).and_then(|ModuleGlobals { file, globals }| {
            let (name, offset) = globals.locate(position.offset)?;
            let binary = file.binary().ok().filter(|_| !file.is_the_systems());
            Some((name, offset, binary.and_then(|it| it.field_at(position.offset)).unwrap_or_default()))
        });
        global.unwrap_or_else(|| {
            let field = self.block_fields(owner.site()).and_then(|field_at| field_at(position.offset));
            (
                self.zone_name(position.zone),
                position.offset,
                field.or_else(|| self.local_at(address, frame)).unwrap_or_default(),
            )
        })
    }

    /// The function and its variable.
    fn local_at(&self, address: u64, [code, bottom, frame_pointer, top]: [u64; 4]) -> Option<String> {
        let frame =
            FramePosition { top: Some(top), stack_pointer: Some(bottom), frame_pointer: Some(frame_pointer) };
        let code = Some(Code(code)).filter(|_| (bottom..top).contains(&address))?;
        let (file, _) = self.locations.get(code.module().location())?;
        let binary = file.binary().ok()?;
        let function = binary.function(binary.entry_at(code.address())?).name;
        Some(format!("{function}: {}", binary.local_at(code.address(), frame, address)?))
    }

    /// `None` for a global, and in a file that cannot be read.
    pub fn object_name(&self, key: ObjectKey) -> Option<ObjectName> {
        match key {
            ObjectKey::Zone(zone) => Some(self.zone_name(zone)),
            ObjectKey::Global(..) => None,
            ObjectKey::Frame(site, entry, part) => {
                let (file, _) = self.locations.get(site.location())?;
                let describe = |function: &str| match part {
                    FramePart::Own => format!("frame of {function}"),
                    FramePart::Arguments => format!("stack arguments of {function}"),
                    FramePart::FromStackPointer => format!("bottom of the frame of {function}"),
                };
                Some(frame_object(&*file.binary().ok()?, &file.path, entry, describe))
            }
            ObjectKey::Pushed => Some(ObjectName::new(ObjectKind::Stack, "[calls and pushes]")),
            ObjectKey::Allocator => Some(ObjectName::new(ObjectKind::Heap, "[allocator]")),
        }
    }

    fn zone_name(&self, (site, is_above): Zone) -> ObjectName {
        let of_place = |kind| self.locations.name(site.location(), kind);
        let allocated = |kind| of_place(kind).unwrap_or(ObjectName::new(kind, "[unknown site]"));
        let stack = |name: &str| ObjectName::new(ObjectKind::Stack, name);
        match (site, site.kind()) {
            (Site::HEAP | Site::THREAD_HEAPS, _) => ObjectName::new(ObjectKind::Heap, "[unknown block]"),
            (Site::MAIN_STACK, _) => stack(if is_above { "[arguments and environment]" } else { "[stack]" }),
            (Site::THREAD_LOCALS, _) => {
                stack(if is_above { "[thread control block]" } else { "[thread-local variables]" })
            }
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

    pub fn region_name(&self, zone @ (site, is_second): Zone) -> String {
        match (site, site.kind(), self.locations.get(site.location())) {
            (Site::HEAP, ..) => "[heap]".to_owned(),
            (Site::THREAD_HEAPS, ..) => "[thread heaps]".to_owned(),
            (_, SiteKind::Module, Some((file, _))) if is_second => format!("{} (constants)", file.name()),
            (_, SiteKind::Module, Some((file, _))) => file.name(),
            (_, SiteKind::Block, _) => format!("block from {}", self.zone_name(zone)),
            (_, SiteKind::Mapping, _) => format!("mapping from {}", self.zone_name(zone)),
            _ => self.zone_name(zone).name,
        }
    }
}
