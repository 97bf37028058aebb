//! Recovers the return address of a blocked thread on aarch64, where the kernel does not tell the link register.
//!
//! A function that calls nothing keeps it only there. But each call of that function has a frame of a known layout, so
//! the right one is that whose own return address, and saved frame pointer, are where the stack has them.

use rustc_hash::FxHashMap;
use tallyprof_symbols::{Binary, Call, FrameLayout, FrameTop, Registers, StackCopy};

use crate::modules::code::Code;
use crate::modules::space::{ModuleAddress, Space};

const CALL_BYTES: u64 = 4;

/// A call that may have led to the function.
struct Caller {
    call: ModuleAddress,
    /// The entry of the function that makes it, and what a linkage stub would call that.
    entry: u64,
    stub_name: String,
    /// From the stack pointer: the top of its frame, its return address, and its caller's frame pointer if that is saved.
    top: u64,
    return_slot: u64,
    frame_pointer_slot: Option<u64>,
}

#[derive(Default)]
pub struct Leaves {
    /// By the function's entry, and the number of mappings that were searched.
    callers: FxHashMap<(ModuleAddress, usize), Vec<Caller>>,
}

/// Its top, its return address and any saved frame pointer, from the stack pointer at `call`.
fn frame_at(binary: &Binary, call: u64) -> Option<(u64, u64, Option<u64>)> {
    let FrameLayout { top, distance, return_slot, frame_pointer_slot, .. } = binary.frame_layout(call);
    let base = match top {
        FrameTop::AboveStackPointer => 0,
        FrameTop::AboveFramePointer => binary.least_frame_bytes(call),
        _ => return None,
    };
    let top = base.checked_add_signed(distance.into())?;
    let slot = |slot: i32| top.checked_add_signed(slot.into()).filter(|_| slot != 0);
    Some((top, slot(return_slot)?, slot(frame_pointer_slot)))
}

fn callers_of(leaf: ModuleAddress, space: &Space, code: &Code) -> Option<Vec<Caller>> {
    let (own_calls, names) = {
        let binary = code.file(leaf)?.binary().ok()?;
        let (entries, calls) = binary.ways_to(leaf.address);
        let symbols = binary.function_symbols().into_iter();
        (calls, Vec::from_iter(symbols.filter(|(entry, _)| entries.contains(entry)).map(|(_, name)| name)))
    };
    let (names, mut all) = (Vec::from_iter(names.iter().map(String::as_str)), Vec::new());
    let files = FxHashMap::from_iter(space.modules.files().map(|file| (file.index, file)));
    for (index, binary) in files.into_iter().filter_map(|(index, file)| Some((index, file.binary().ok()?))) {
        let calls = match index == leaf.file {
            true => own_calls.clone(),
            false if binary.imports_any(&names) => binary.calls_of_imports(&names),
            false => continue,
        };
        all.extend(calls.into_iter().filter_map(|address| {
            let (entry, (top, return_slot, frame_pointer_slot)) =
                (binary.entry_at(address)?, frame_at(&binary, address)?);
            let stub_name = binary.symbol_name(entry).unwrap_or_default() + "@plt";
            Some(Caller {
                call: ModuleAddress { file: index, address },
                entry,
                stub_name,
                top,
                return_slot,
                frame_pointer_slot,
            })
        }));
    }
    Some(all)
}

impl Caller {
    /// The higher, the better it fits a stack at `sp`. `None` if it cannot have made the call.
    fn fit(
        &self,
        sp: u64,
        registers: &Registers,
        stack: &StackCopy<'_>,
        (space, code): (&Space, &mut Code),
    ) -> Option<u8> {
        let returns_to = registers.unsigned(stack.word(sp.checked_add(self.return_slot)?)?);
        let (file, offset) = space.modules.find(returns_to.checked_sub(CALL_BYTES)?)?;
        let outer = code.locate(file, offset)?;
        let binary = file.binary().ok()?;
        let by_callee = match binary.call_before(outer.address + CALL_BYTES)? {
            Call::Direct(target) if (outer.file, target) == (self.call.file, self.entry) => 4,
            Call::Direct(target) if binary.symbol_name(target).is_some_and(|it| it == self.stub_name) => 4,
            Call::Direct(target) => {
                (binary.is_linkage(target) || binary.may_jump_out(target)).then_some(0)?
            }
            Call::Indirect => 0,
        };
        let next_record =
            frame_at(&binary, outer.address).and_then(|(_, _, slot)| Some(sp + self.top + slot?));
        let saved = self.frame_pointer_slot.and_then(|slot| stack.word(sp.checked_add(slot)?));
        Some(by_callee + u8::from(saved.is_some() && saved == next_record))
    }
}

impl Leaves {
    /// For a thread that is at `place`. `None` unless one function fits better than all others.
    pub fn find_link(
        &mut self,
        place: ModuleAddress,
        registers: &Registers,
        stack: &StackCopy<'_>,
        (space, code): (&Space, &mut Code),
    ) -> Option<u64> {
        let (leaf, layout) = {
            let binary = code.file(place)?.binary().ok()?;
            (
                ModuleAddress { address: binary.entry_at(place.address)?, ..place },
                binary.frame_layout(place.address),
            )
        };
        (layout.top == FrameTop::AboveStackPointer && layout.return_slot == 0).then_some(())?;
        let sp = registers.sp().checked_add_signed(layout.distance.into())?;
        let key = (leaf, space.modules.all().count());
        let callers =
            self.callers.entry(key).or_insert_with(|| callers_of(leaf, space, code).unwrap_or_default());
        let fitting = Vec::from_iter(
            callers.iter().filter_map(|it| Some((it.fit(sp, registers, stack, (space, code))?, it))),
        );
        let &(fit, best) = fitting.iter().max_by_key(|(fit, _)| fit)?;
        let is_rival = |&(other_fit, other): &(u8, &Caller)| {
            other_fit == fit && (other.call.file, other.entry) != (best.call.file, best.entry)
        };
        (!fitting.iter().any(is_rival)).then_some(())?;
        let offset = code.file(best.call)?.binary().ok()?.offset_of_address(best.call.address)?;
        let mut mappings = space
            .modules
            .all()
            .filter(|it| it.file.as_ref().is_some_and(|file| file.index == best.call.file));
        mappings.find_map(|it| {
            Some(it.start.checked_add(offset.checked_sub(it.file_offset)?)? + CALL_BYTES)
                .filter(|&end| end <= it.end)
        })
    }
}
