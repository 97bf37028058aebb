//! Tells the type of the blocks that a call allocates: by the generic function that makes it, or by where its result goes.

use std::sync::Arc;

use gimli::UnitOffset;

use super::debug_info::FunctionEntry;
use super::definition::first_text;
use super::fields::Fields;
use super::locals::{FramePosition, Locals, Location};
use super::types::{TypeLayout, TypedInfo};
use super::unit::Unit;
use crate::arch::x86_64::results::Holder;

/// The files of Rust's library whose `T` is what they allocate, and those that know only a size.
const RUST_CONTAINERS: [&str; 3] =
    ["/library/alloc/src/boxed", "/library/alloc/src/vec/", "/library/alloc/src/raw_vec"];
const RUST_ALLOCATORS: [&str; 4] =
    ["/library/alloc/src/alloc.rs", "/library/std/src/alloc.rs", "/library/std/src/sys/", "/library/core/"];

/// What a call tells of the blocks that it allocates.
#[derive(Clone, Default)]
pub enum BlockTyping {
    /// Nothing.
    #[default]
    Unknown,
    /// Its caller may tell.
    PassedOn,
    /// They hold one of some types.
    Known(BlockTypes),
}

/// The types that a block was seen to be taken for, each with whether the block may be an array of it.
#[derive(Clone)]
pub struct BlockTypes(Vec<(Arc<TypeLayout>, bool)>);

impl BlockTypes {
    /// The field at `offset`, such as `[3].key`, in blocks of up to `largest` bytes whose sizes are multiples of `unit`.
    pub fn field_at(&self, offset: u64, unit: u64, largest: u64) -> Option<String> {
        let (layout, may_repeat) = self
            .0
            .iter()
            .filter(|it| it.0.bytes <= largest || it.0.bytes == u64::MAX)
            .max_by_key(|it| it.0.bytes)?;
        let mut path = String::new();
        if *may_repeat && unit.is_multiple_of(layout.bytes) && largest > layout.bytes {
            path = format!("[{}]", offset / layout.bytes);
            layout.name(offset % layout.bytes, &mut path);
        } else {
            layout.name(offset, &mut path);
        }
        Some(path.trim_start_matches('.').to_owned()).filter(|path| !path.is_empty())
    }
}

fn known(types: impl IntoIterator<Item = (Arc<TypeLayout>, bool)>) -> BlockTyping {
    // Bytes may be anything.
    let types = Vec::from_iter(
        types
            .into_iter()
            .filter(|(layout, _)| layout.bytes > 1 || (layout.bytes == 1 && layout.has_members())),
    );
    if types.is_empty() { BlockTyping::Unknown } else { BlockTyping::Known(BlockTypes(types)) }
}

impl TypedInfo<'_> {
    /// `None` unless the innermost functions at `call` are the library's generic allocators.
    pub fn typing_by_function(&self, call: u64) -> Option<BlockTyping> {
        let FunctionEntry { unit, function } = self.find(call, None)?;
        let inlined = self.checked(unit.inlined_calls(function?))?;
        for entry in inlined.around(call).iter().rev().map(|it| it.entry).chain(function) {
            match self.typing_in(&unit, entry)? {
                BlockTyping::PassedOn => {}
                typing => return Some(typing),
            }
        }
        Some(BlockTyping::PassedOn)
    }

    fn typing_in(&self, unit: &Arc<Unit>, function: UnitOffset) -> Option<BlockTyping> {
        let chain = self.checked(self.entries.chain(unit, function))?;
        let name = first_text(&chain, &[gimli::DW_AT_name]).ok()?.unwrap_or_default();
        let element = match name.split('<').next() {
            Some("allocate") => self.type_of(&chain).and_then(|result| self.pointee(&result, 0)),
            Some("make_unique") => chain.iter().find_map(|link| self.type_argument(link, None)),
            _ => None,
        };
        if let Some(element) = element {
            return Some(known([(element, true)]));
        }
        let path = self.checked(self.entries.define(unit, function))?.path?;
        let is_in = |files: &[&str]| files.iter().any(|file| path.contains(file));
        let parameter = chain
            .iter()
            .filter(|_| is_in(&RUST_CONTAINERS))
            .find_map(|link| self.type_argument(link, Some("T")));
        let passed_on = (is_in(&RUST_CONTAINERS) || is_in(&RUST_ALLOCATORS)).then_some(BlockTyping::PassedOn);
        parameter.map(|element| known([(element, true)])).or(passed_on)
    }

    /// `holders` are where the result is, each at an instruction. `frame_at` places the frame there.
    pub fn typing_by_result<'f>(
        self,
        locals: &Locals,
        holders: &[(u64, Holder)],
        frame_at: impl Fn(u64, gimli::Register) -> FramePosition,
        statics: impl Fn() -> &'f Fields,
    ) -> BlockTyping {
        let in_register = |code, register| {
            let there = locals.at(code).filter(move |it| it.1 == Location::Register(register));
            there.filter_map(|(local, _)| locals.describe(self, local))
        };
        let mut types = Vec::new();
        for &(code, holder) in holders {
            let pointers: Vec<_> = match holder {
                Holder::Register(register) => {
                    in_register(code, register).map(|(name, layout)| (name, layout, 0)).collect()
                }
                Holder::Static(address) => {
                    statics().variable_at(self, address).map(|it| (it.2, it.0, it.1)).into_iter().collect()
                }
                Holder::Indirect(base, slot, distance) => {
                    let local = locals.in_frame(
                        self,
                        code,
                        frame_at(code, base),
                        FramePosition::BASE.wrapping_add_signed(slot),
                    );
                    let field = |(_, layout, offset): (_, Arc<TypeLayout>, _)| {
                        Some((String::new(), self.pointee(&layout, offset)?, distance.try_into().ok()?))
                    };
                    local.and_then(field).into_iter().collect()
                }
                Holder::Memory(base, distance) => {
                    let field = |(_, pointer): (_, Arc<TypeLayout>)| {
                        Some((String::new(), self.pointee(&pointer, 0)?, distance.try_into().ok()?))
                    };
                    let local = locals.in_frame(
                        self,
                        code,
                        frame_at(code, base),
                        FramePosition::BASE.wrapping_add_signed(distance),
                    );
                    in_register(code, base).filter_map(field).chain(local).collect()
                }
            };
            // A constructor may be that of a base class, or of a first member.
            types.extend(pointers.iter().filter_map(|(name, layout, offset)| {
                self.pointee(layout, *offset).map(|it| (it.clone(), name != "this" && !it.is_open()))
            }));
        }
        known(types)
    }
}
