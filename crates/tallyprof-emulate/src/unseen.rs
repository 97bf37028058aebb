//! Finds instructions whose accesses QEMU makes in bulk, and does not report to a plugin.

use std::collections::BTreeSet;

use tallyprof_profile::{Fact, RunBuilder, Statistic};
use tallyprof_symbols::Binary;

use crate::cpu::Cpu;

const NAMED_AT_MOST: usize = 5;

/// A name, a mask for the first four bytes of an instruction, and their value.
type Pattern = (&'static str, u32, u32);

const AARCH64: &[Pattern] = &[
    ("dc zva", 0xffff_ffe0, 0xd50b_7420),
    ("SVE", 0x9e00_0000, 0x8400_0000),
    ("SME", 0xfe00_0000, 0xe000_0000),
    ("cpy and set", 0xfb20_0c00, 0x1900_0400),
];
const POWERPC: &[Pattern] = &[
    ("dcbz", 0xfc00_07fe, 0x7c00_07ec),
    ("lmw and stmw", 0xf800_0000, 0xb800_0000),
    ("string loads and stores", 0xfc00_067e, 0x7c00_042a),
];
const RISCV: &[Pattern] = &[
    ("vector loads and stores", 0x0000_705f, 0x0000_0007),
    ("vector loads and stores", 0x0000_505f, 0x0000_5007),
    ("vector loads and stores", 0x0000_705f, 0x0000_6007),
    ("cbo.zero", 0xfff0_7fff, 0x0040_200f),
];
const S390X: &[Pattern] =
    &[("storage to storage", 0xf800_0000, 0xd000_0000), ("mvcle", 0xff00_0000, 0xa800_0000)];

pub struct Unseen {
    patterns: &'static [Pattern],
    is_big_endian: bool,
    kinds: BTreeSet<&'static str>,
    functions: BTreeSet<String>,
    executions: u64,
}

impl Unseen {
    pub fn new(cpu: Cpu) -> Unseen {
        let (patterns, is_big_endian) = match cpu.name {
            "aarch64" | "aarch64_be" => (AARCH64, false),
            "ppc" | "ppc64" | "ppc64le" => (POWERPC, cpu.name != "ppc64le"),
            "riscv32" | "riscv64" => (RISCV, false),
            "s390x" => (S390X, true),
            _ => (&[][..], false),
        };
        Unseen { patterns, is_big_endian, kinds: BTreeSet::new(), functions: BTreeSet::new(), executions: 0 }
    }

    /// Which of them are reported differs between releases, so one counts only if it shows too few.
    pub fn check(&mut self, binary: &Binary, address: u64, [fetches, reads, writes]: [u64; 3]) {
        if self.patterns.is_empty() || reads.saturating_add(writes) >= fetches {
            return;
        }
        let Some(bytes) = binary.bytes_at(address, 4).and_then(|bytes| bytes.try_into().ok()) else { return };
        let word = if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
        if let Some(&(kind, ..)) = self.patterns.iter().find(|&&(_, mask, value)| word & mask == value) {
            self.kinds.insert(kind);
            self.executions = self.executions.saturating_add(fetches);
            self.functions.insert(binary.function(binary.entry_at(address).unwrap_or(address)).name);
        }
    }

    pub fn add_to(self, run: &mut RunBuilder) {
        if self.kinds.is_empty() {
            return;
        }
        let more = if self.functions.len() > NAMED_AT_MOST { ", ..." } else { "" };
        let functions = Vec::from_iter(self.functions.into_iter().take(NAMED_AT_MOST)).join(", ");
        let text = format!(
            "QEMU does not report the accesses of some instructions ({}), so reads and writes are too low for \
             {functions}{more} and the data that they touch; --view recorder tells how often they ran",
            Vec::from_iter(self.kinds).join("; ")
        );
        run.fact(Fact::Warning, &text);
        run.account(Statistic::UnreportedInstructions, self.executions);
    }
}
