//! The stubs of the procedure linkage table.

use std::ops::Range;

use super::stub::{Stub, slot_targets};
use super::{aarch64, x86_64};
use crate::cpu::Cpu;
use crate::elf::Elf;
use crate::range_map::RangeMap;

const SECTIONS: [&str; 5] = [".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"];

#[derive(Default)]
pub(crate) struct Plt(RangeMap<Stub>);

impl Plt {
    pub fn read(binary: &Elf) -> Plt {
        let Some(cpu) = binary.cpu() else { return Plt::default() };
        let slots = slot_targets(binary);
        let lazy = binary.relocations(&[".rela.plt"]);
        let mut stubs = Vec::new();
        for name in SECTIONS {
            let (Some(section), Some(code)) = (binary.section(name), binary.section_bytes(name)) else {
                continue;
            };
            let mut offset = 0;
            while offset < code.len() {
                let start = section.address.saturating_add(offset as u64);
                let (size, stub) = match cpu {
                    Cpu::X86_64 => x86_64::stubs::decode(&code[offset..], start, &slots, &lazy),
                    Cpu::Aarch64 => aarch64::stubs::decode(&code[offset..], start, &slots),
                };
                stubs.push((start..start.saturating_add(size as u64).min(section.addresses().end), stub));
                offset += size;
            }
        }
        Plt(RangeMap::new(stubs))
    }

    /// Answers without reading the stubs.
    pub fn holds(binary: &Elf, address: u64) -> bool {
        let Some(code) = binary.code_around(address).filter(|_| binary.cpu().is_some()) else { return false };
        let mut sections = binary.headers.sections.iter();
        sections.any(|it| it.address == code.start && SECTIONS.contains(&&*it.name) && it.size > 0)
    }

    pub fn stub_at(&self, address: u64) -> Option<&(Range<u64>, Stub)> {
        self.0.holding(address).next()
    }

    pub fn stubs(&self) -> &[(Range<u64>, Stub)] {
        self.0.items()
    }

    /// How many words lie on top of the return address at `address`.
    pub fn words_pushed(&self, address: u64) -> Option<u8> {
        let (range, stub) = self.stub_at(address)?;
        let pushes = stub.pushes?;
        Some(pushes.on_entry + pushes.more * u8::from(address - range.start >= pushes.more_from))
    }
}
