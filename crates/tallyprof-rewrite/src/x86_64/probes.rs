//! Writes the code that counts an access, before its instruction. `tallyprof_runtime::access_layout` has the tables.
//!
//! A plain probe looks its page up in the thread's cache, and adds one to two bytes. If it finds nothing, or a byte
//! wraps, it goes to a call of the runtime that lies behind its function. Any other probe only makes that call.

use tallyprof_runtime::access_layout::AccessClass;
use tallyprof_runtime::hook_interface::{CACHE_PAGES, COUNTERS, PLANE_BYTES, RECORDS, TAG_BIAS};
use tallyprof_runtime::plan_layout::{Fixup, Hook};
use tallyprof_runtime::probe_layout::{INDICES_BELOW, PLAIN_PROBE_BYTES, ProbeKind};

use super::encoding::Size::{Narrow, Wide};
use super::encoding::{Memory, RAX, RSP, Register, vector_prefix, with_memory, with_register};
use super::jumps::{JUMP, SHORT_JUMP};
use super::operands::{Address, Mask};
use super::probe_sites::{ProbeSite, SAVED_UP_TO};
use super::relocate::RED_ZONE_WORDS;
use crate::counters::Counted;
use crate::writer::{Label, PlanWriter, Target};

const RED_ZONE_BYTES: i32 = 8 * RED_ZONE_WORDS as i32;
/// Those that callers save, in the order in which they are borrowed.
const CANDIDATES: [Register; 9] = [1, 2, 6, 7, 11, 10, 9, 8, 0];
const LOAD: u8 = 0x8b;
const STORE: u8 = 0x89;
const LEA: u8 = 0x8d;
const ADD: u8 = 0x03;

pub struct Probe<'a> {
    site: &'a ProbeSite,
    /// The first takes the address.
    registers: [Register; 2],
    /// Whether it steps over the red zone, to save things in a new one.
    steps: bool,
    /// For a record that leads nowhere, for the call, and for where that returns to.
    labels: Label,
}

/// The place of the Nth thing that is saved.
fn slot(index: i32) -> Memory {
    Memory::at(RSP, SAVED_UP_TO - 8 - 8 * index)
}

impl<'a> Probe<'a> {
    /// Returns it if it needs [`Probe::write_slow_path`].
    pub fn write(out: &mut PlanWriter, site: &'a ProbeSite, has_room: bool) -> Option<Probe<'a>> {
        let among = |set: u16| CANDIDATES.into_iter().filter(move |it| set >> it & 1 != 0);
        let mut free = among(site.dead).chain(among(!site.dead & !site.needed));
        let registers = [(); 2].map(|()| free.next().expect("no instruction needs so many"));
        let used = match (site.operand.kind, site.operand.mask) {
            (ProbeKind::SystemCall, _) => 0,
            (ProbeKind::Plain, _) | (_, Mask::Register(_) | Mask::Signs(_)) => 2,
            _ => 1,
        };
        let saved = || registers.into_iter().zip(0..used).filter(|(it, _)| site.dead >> it & 1 == 0);
        let saves = site.keeps_flags || saved().next().is_some();
        let steps = (saves && !has_room) || site.operand.indices.is_some();
        let probe = Probe { site, registers, steps, labels: out.new_labels(3) };
        out.stands_for(site.before, 0, false);
        if steps {
            with_memory(out, Wide, LEA, RSP, Memory::at(RSP, -RED_ZONE_BYTES)).stands_for(
                site.before,
                RED_ZONE_WORDS,
                false,
            );
        }
        if site.keeps_flags {
            with_memory(out, Wide, STORE, RAX, slot(2)).put(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
            with_memory(with_memory(out, Narrow, STORE, RAX, slot(3)), Wide, LOAD, RAX, slot(2));
        }
        saved().for_each(|(register, index)| _ = with_memory(out, Wide, STORE, register, slot(index)));
        if site.operand.kind == ProbeKind::Plain {
            probe.count(out)
        } else {
            probe.call_always(out)
        }
        saved().for_each(|(register, index)| _ = with_memory(out, Wide, LOAD, register, slot(index)));
        if site.keeps_flags {
            with_memory(out, Narrow, LOAD, RAX, slot(3)).put(&[0x04, 0x7f, 0x9e]); // add al, 127; sahf
            with_memory(out, Wide, LOAD, RAX, slot(2));
        }
        if steps {
            with_memory(out, Wide, LEA, RSP, Memory::at(RSP, RED_ZONE_BYTES));
        }
        (site.operand.kind == ProbeKind::Plain).then_some(probe)
    }

    fn class(&self) -> u8 {
        AccessClass::of(self.site.is_write, self.site.operand.bytes.into()).0 as u8
    }

    fn words_pushed(&self) -> u8 {
        RED_ZONE_WORDS * u8::from(self.steps)
    }

    /// With `more` added, if that can be.
    fn moved(&self, memory: Memory, more: i32) -> Option<Memory> {
        let stepped = if self.steps && memory.base == Some(RSP) { RED_ZONE_BYTES } else { 0 };
        Some(Memory { displacement: memory.displacement.checked_add(stepped)?.checked_add(more)?, ..memory })
    }

    /// Within its segment, and plus `more`. The flags stay.
    fn load_address(&self, out: &mut PlanWriter, more: i32) {
        let [to, _] = self.registers;
        let wide = 0x48 | to >> 3;
        match self.site.operand.address {
            Address::InModule(address) => {
                out.put(&[0x48 | to >> 3 << 2, LEA, (to & 7) << 3 | 5])
                    .put_distance_to_module(address.wrapping_add(more as u64), 0);
            }
            Address::Absolute(address) => {
                _ = out.put(&[wide, 0xb8 | to & 7]).put(&address.wrapping_add(more as u64).to_le_bytes())
            }
            Address::Translated => {
                let table = Memory { base: Some(3), index: Some((to, 1)), displacement: more };
                with_memory(with_register(out, Narrow, &[0x0f, 0xb6], to, RAX), Wide, LEA, to, table); // movzx
            }
            Address::Computed(memory, is_narrow) => match self.moved(memory, more).filter(|_| !is_narrow) {
                Some(whole) => _ = with_memory(out, Wide, LEA, to, whole),
                None => {
                    with_memory(
                        out,
                        if is_narrow { Narrow } else { Wide },
                        LEA,
                        to,
                        self.moved(memory, 0).unwrap_or(memory),
                    );
                    with_memory(out, Wide, LEA, to, Memory::at(to, more));
                }
            },
        }
    }

    fn load_whole_address(&self, out: &mut PlanWriter, more: i32) {
        self.load_address(out, more);
        if self.site.operand.is_thread_local {
            with_memory(
                out.fix(Fixup::ThreadPointer).put(&[0x64]),
                Wide,
                ADD,
                self.registers[0],
                Memory::default(),
            );
        }
    }

    fn count(&self, out: &mut PlanWriter) {
        let ([address, entry], class) = (self.registers, i32::from(self.class()));
        let branch = |out: &mut PlanWriter, condition: u8, label| {
            _ = out.put(&[0x0f, condition]).put_distance(Target::Label(self.labels.nth(label)))
        };
        self.load_whole_address(out, TAG_BIAS as i32);
        with_register(with_register(out, Narrow, &[LOAD], entry, address), Narrow, &[0xc1], 5, entry)
            .put(&[9]); // shr
        with_register(out, Narrow, &[0x81], 4, entry).put(&(8 * (CACHE_PAGES as u32 - 1)).to_le_bytes()); // and
        with_memory(out.fix(Fixup::PageCache).put(&[0x64]), Wide, ADD, entry, Memory::default());
        with_memory(out, Wide, ADD, entry, Memory::at(entry, 0));
        with_memory(out, Wide, 0x2b, address, Memory::at(entry, 0)); // sub the tag
        with_register(out, Wide, &[0x81], 7, address).put(&4095u32.to_le_bytes()); // cmp
        branch(out, 0x87, 1); // ja
        // Anew, so that the record is fetched while the tag still is.
        self.load_whole_address(out, 0);
        with_register(out, Narrow, &[0x81], 4, address).put(&0xff0u32.to_le_bytes()); // and
        with_memory(
            out,
            Wide,
            LEA,
            address,
            Memory { base: Some(entry), index: Some((address, 2)), displacement: 0 },
        );
        with_memory(out, Wide, LOAD, entry, Memory::at(address, RECORDS as i32 + 8 * (class & 1)));
        branch(with_register(out, Wide, &[0x85], entry, entry), 0x84, 0); // test; jz
        let plane = class * PLANE_BYTES as i32;
        let beside = |memory: Memory| match (memory.base, memory.index) {
            (Some(_), None) => Some(Memory { index: Some((entry, 1)), ..memory }),
            (None, _) => Some(Memory { base: Some(entry), ..memory }),
            _ => None,
        };
        let direct = match (self.site.operand.address, self.site.operand.is_thread_local) {
            (Address::Computed(memory, false), false) => self.moved(memory, plane).and_then(beside),
            _ => None,
        };
        if self.site.operand.is_thread_local {
            // It would change the flags that the next two leave.
            with_memory(out.fix(Fixup::ThreadPointer).put(&[0x64]), Wide, ADD, entry, Memory::default());
        }
        with_memory(out, Narrow, 0x80, 0, Memory::at(address, (RECORDS + COUNTERS) as i32 + class)).put(&[1]); // add
        let cell = direct.unwrap_or_else(|| {
            self.load_address(out, 0);
            Memory { base: Some(entry), index: Some((address, 1)), displacement: plane }
        });
        branch(with_memory(out, Narrow, 0xfe, 0, cell), 0x86, 1); // inc; jbe
        out.bind(self.labels.nth(2));
    }

    pub fn write_slow_path(&self, out: &mut PlanWriter) {
        out.stands_for(self.site.before, self.words_pushed(), false).bind(self.labels);
        with_register(out, Narrow, &[0xff], 0, self.registers[1]); // inc, to clear the zero flag
        self.load_address(out.bind(self.labels.nth(1)), 0);
        self.call(out, &[]);
        out.put(&[JUMP]).put_distance(Target::Label(self.labels.nth(2)));
    }

    fn call_always(&self, out: &mut PlanWriter) {
        let (operand, [_, bits]) = (self.site.operand, self.registers);
        if operand.kind != ProbeKind::SystemCall {
            self.load_address(out, 0);
        }
        let pair = |other: Register| 0xc0 | (bits & 7) << 3 | other & 7;
        match operand.mask {
            Mask::None => {}
            // kmovq, or kmovw, which every CPU with masks has.
            Mask::Register(mask) => {
                _ = vector_prefix(out, if operand.elements > 16 { 0x83 } else { 0 }, bits, 0)
                    .put(&[0x93, pair(mask)])
            }
            Mask::Signs(mask) if operand.bytes == 1 => {
                with_register(out.put(&[0x66]), Narrow, &[0x0f, 0xd7], bits, mask.number() as u8); // pmovmskb
            }
            Mask::Signs(mask) => {
                let (form, number) =
                    (u8::from(mask.is_ymm()) << 2 | u8::from(operand.bytes == 8), mask.number() as u8);
                vector_prefix(out, form, bits, number).put(&[0x50, pair(number)]); // vmovmskps or vmovmskpd
            }
        }
        let (index_bytes, scale) = operand.indices.map_or((0, 0), |(indices, bytes, scale)| {
            let number = indices.number() as u8;
            match operand.mask {
                Mask::Register(_) => {
                    out.put(&[0x62, !(number >> 3 << 7 | number >> 4 << 4) & 0xf0 | 1, 0xfe, 0x48])
                } // vmovdqu64
                _ => vector_prefix(out, 0b110, number, 0), // vmovdqu
            };
            out.put(&[0x7f, 0x84 | (number & 7) << 3, 0x24]).put(&(-(INDICES_BELOW as i32)).to_le_bytes());
            (bytes, scale)
        });
        let counted = Counted::Accesses { instruction: self.site.instruction, is_write: self.site.is_write };
        let [a, b, c, d] =
            if operand.kind.has_own_counter() { out.new_counter(counted) } else { 0 }.to_le_bytes();
        let [low, high] = operand.bytes.to_le_bytes();
        self.call(out, &[a, b, c, d, low, high, operand.elements, bits, index_bytes, scale]);
    }

    /// `rest` is what follows the plain part of a `probe_layout::Probe`.
    fn call(&self, out: &mut PlanWriter, rest: &[u8]) {
        let ProbeSite { before, instruction, operand, .. } = *self.site;
        with_memory(out, Wide, LEA, RSP, Memory::at(RSP, -RED_ZONE_BYTES));
        out.stands_for(before, self.words_pushed() + RED_ZONE_WORDS, false).put_call(Hook::Access);
        out.stands_for(before, self.words_pushed(), false)
            .put(&[SHORT_JUMP, (PLAIN_PROBE_BYTES + rest.len()) as u8]);
        out.put_distance_to_module(instruction, 0);
        out.put(&[operand.kind as u8, self.class(), self.registers[0], operand.is_thread_local.into()])
            .put(rest);
    }
}
