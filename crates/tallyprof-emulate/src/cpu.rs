//! Which emulator runs a program, and the numbers of the system calls that the plugin follows.

use tallyprof_symbols::Image;

use crate::layout::setting;

const NONE: u64 = u64::MAX;
const MIPS_N32: u32 = 0x20;

/// The parts of a Linux ABI that differ between CPUs.
#[derive(Clone, Copy)]
struct Abi {
    /// `mmap2` for a 32-bit program.
    mmap: u64,
    munmap: u64,
    mremap: u64,
    brk: u64,
    execve: u64,
    execveat: u64,
    map_anonymous: u64,
    map_stack: u64,
}

const fn abi([mmap, munmap, mremap, brk, execve, execveat]: [u64; 6]) -> Abi {
    Abi { mmap, munmap, mremap, brk, execve, execveat, map_anonymous: 0x20, map_stack: 0x20000 }
}

/// Those that took their numbers from i386.
const fn classic(mmap: u64, execveat: u64) -> Abi {
    abi([mmap, 91, 163, 45, 11, execveat])
}

const fn mips(numbers: [u64; 6]) -> Abi {
    Abi { map_anonymous: 0x800, map_stack: 0x40000, ..abi(numbers) }
}

const GENERIC: Abi = abi([222, 215, 216, 214, 221, 281]);
const X86_64: Abi = abi([9, 11, 25, 12, 59, 322]);
const MIPS_O32: Abi = mips([4210, 4091, 4167, 4045, 4011, 4356]);
const MIPS_N64: Abi = mips([5009, 5011, 5024, 5012, 5057, 5316]);
const MIPS_N32_ABI: Abi = mips([6009, 6011, 6024, 6012, 6057, 6320]);
const XTENSA: Abi = Abi { map_anonymous: 0x800, map_stack: 0x40000, ..abi([80, 81, 88, 83, 117, 341]) };
const ALPHA: Abi = Abi { map_anonymous: 0x10, map_stack: 0x80000, ..abi([71, 73, 341, 17, 59, 513]) };
const HPPA: Abi = Abi { map_anonymous: 0x10, map_stack: 0x40000, ..classic(89, 342) };

const fn sparc(mmap: u64) -> Abi {
    abi([mmap, 73, 250, 17, 59, 350])
}

#[derive(Clone, Copy)]
pub struct Cpu {
    /// As in `qemu-NAME`.
    pub name: &'static str,
    abi: Abi,
    is_64: bool,
}

impl Cpu {
    /// `None` if QEMU cannot run such a program.
    pub fn of(image: &Image) -> Option<Cpu> {
        let by_order = |little, big| if image.is_big_endian { big } else { little };
        let (name, abi) = match (image.machine, image.is_64) {
            (2, false) => ("sparc", sparc(56)),
            (3, false) => ("i386", classic(192, 358)),
            (4, false) => ("m68k", classic(192, 355)),
            (8, false) if image.flags & MIPS_N32 != 0 => (by_order("mipsn32el", "mipsn32"), MIPS_N32_ABI),
            (8, false) => (by_order("mipsel", "mips"), MIPS_O32),
            (8, true) => (by_order("mips64el", "mips64"), MIPS_N64),
            (15, false) => ("hppa", HPPA),
            (18, false) => ("sparc32plus", sparc(56)),
            (20, false) => ("ppc", classic(192, 362)),
            (21, true) => (by_order("ppc64le", "ppc64"), classic(90, 362)),
            (22, true) => ("s390x", classic(90, 354)),
            (40, false) => (by_order("arm", "armeb"), classic(192, 387)),
            (42, false) => (by_order("sh4", "sh4eb"), classic(192, 376)),
            (43, true) => ("sparc64", sparc(71)),
            (62, true) => ("x86_64", X86_64),
            (76, false) => ("cris", classic(192, NONE)),
            (92, false) => ("or1k", GENERIC),
            (94, false) => (by_order("xtensa", "xtensaeb"), XTENSA),
            (113, false) => ("nios2", GENERIC),
            (164, false) => ("hexagon", GENERIC),
            (183, true) => (by_order("aarch64", "aarch64_be"), GENERIC),
            (189, false) => (by_order("microblazeel", "microblaze"), classic(192, 388)),
            (243, is_64) => (if is_64 { "riscv64" } else { "riscv32" }, GENERIC),
            (258, true) => ("loongarch64", GENERIC),
            (0x9026, true) => ("alpha", ALPHA),
            _ => return None,
        };
        Some(Cpu { name, abi, is_64: image.is_64 })
    }

    /// Words of the shared file's header, with their values.
    pub fn settings(&self) -> [(usize, u64); 11] {
        let mmap_unit = match self.name {
            "mipsn32" | "mipsn32el" => 1,
            "or1k" | "cris" => 8192,
            _ if self.is_64 => 1,
            _ => 4096,
        };
        [
            (setting::ADDRESS_MASK, if self.is_64 { u64::MAX } else { u32::MAX.into() }),
            (setting::MMAP, self.abi.mmap),
            (setting::MMAP_UNIT, mmap_unit),
            (setting::MMAP_IS_INDIRECT, (self.name == "s390x").into()),
            (setting::MUNMAP, self.abi.munmap),
            (setting::MREMAP, self.abi.mremap),
            (setting::BRK, self.abi.brk),
            (setting::EXECVE, self.abi.execve),
            (setting::EXECVEAT, self.abi.execveat),
            (setting::MAP_ANONYMOUS, self.abi.map_anonymous),
            (setting::MAP_STACK, self.abi.map_stack),
        ]
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use tallyprof_symbols::Binary;

    use super::*;

    #[test]
    #[ignore = "needs cross compilers"]
    fn the_numbers_are_those_of_each_cpus_kernel_headers() {
        let folder = tempfile::tempdir().unwrap();
        let (source, object) = (folder.path().join("numbers.c"), folder.path().join("numbers.so"));
        let systems = ["aarch64", "i686", "mips", "powerpc", "riscv64", "s390x", "x86_64"];
        let compilers = systems.map(|cpu| format!("{cpu}-linux-gnu-gcc"));
        for compiler in compilers.iter().map(String::as_str).chain(["arm-linux-gnueabihf-gcc"]) {
            let compile = |text: &str| {
                std::fs::write(&source, text).unwrap();
                let output = Command::new(compiler).args(["-shared", "-o"]).args([&object, &source]).output();
                let output = output.unwrap();
                assert!(output.status.success(), "{compiler}: {}", String::from_utf8_lossy(&output.stderr));
            };
            compile("int any;");
            let Cpu { abi, is_64, .. } = Cpu::of(&Binary::open(&object).unwrap().image()).unwrap();
            let numbers = [
                (if is_64 { "__NR_mmap" } else { "__NR_mmap2" }, abi.mmap),
                ("__NR_munmap", abi.munmap),
                ("__NR_mremap", abi.mremap),
                ("__NR_brk", abi.brk),
                ("__NR_execve", abi.execve),
                ("__NR_execveat", abi.execveat),
                ("MAP_ANONYMOUS", abi.map_anonymous),
                ("MAP_STACK", abi.map_stack),
            ];
            let checks =
                numbers.map(|(name, ours)| format!("_Static_assert({name} == {ours}, \"{name}\");\n"));
            compile(&format!("#include <asm/unistd.h>\n#include <linux/mman.h>\n{}", checks.concat()));
        }
    }
}
