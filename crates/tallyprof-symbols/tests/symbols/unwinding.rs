//! Unwinds from every instruction that `stepper.c` passes through.

use std::collections::BTreeSet;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tallyprof_symbols::{Binary, Registers, StackCopy, Step};

use crate::binaries::{hex, name_at};
use crate::folder::Folder;

const CALL_CHAIN: [&str; 4] = ["traced", "framed", "realigned", "leaf"];

struct Module {
    range: Range<u64>,
    bias: u64,
    binary: Binary,
}

struct Snapshot {
    registers: [u64; 17],
    stack: Vec<u8>,
}

/// Names are outermost first.
struct Walk {
    names: Vec<String>,
    interruptions: usize,
    end: Step,
}

fn record(folder: &Folder, mode: &str) -> (Vec<Module>, Vec<Snapshot>) {
    let output = folder.shell(&format!("unset LD_BIND_NOW; ./app {mode}")).output().unwrap();
    assert!(output.status.success());
    let mut snapshots = Vec::new();
    let mut rest = &output.stdout[..];
    while let Some((header, body)) = rest.split_first_chunk::<{ 18 * 8 }>() {
        let word = |index: usize| u64::from_le_bytes(header.as_chunks().0[index]);
        let (stack, next) = body.split_at(word(17) as usize);
        snapshots.push(Snapshot { registers: std::array::from_fn(word), stack: stack.to_vec() });
        rest = next;
    }
    (String::from_utf8_lossy(&output.stderr).lines().filter_map(module).collect(), snapshots)
}

fn module(mapping: &str) -> Option<Module> {
    let [range, "r-xp", offset, _, _, path] = mapping.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (start, end) = range.split_once('-').map(|(start, end)| (hex(start), hex(end)))?;
    let binary = if path == "[vdso]" { own_vdso() } else { Binary::open(path.as_ref()).ok()? };
    // lld's code starts in the midst of a page.
    let (skipped, address) = (0..4096).find_map(|n| Some((n, binary.address_of_offset(hex(offset) + n)?)))?;
    Some(Module { range: start..end, bias: start + skipped - address, binary })
}

fn own_vdso() -> Binary {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mut line = maps.lines().find(|line| line.ends_with("[vdso]")).unwrap().split([' ', '-']);
    let [start, end] = [(); 2].map(|()| hex(line.next().unwrap()));
    let mut bytes = vec![0; (end - start) as usize];
    std::fs::File::open("/proc/self/mem").unwrap().read_exact_at(&mut bytes, start).unwrap();
    Binary::from_bytes(bytes, "[vdso]".as_ref()).unwrap()
}

fn walk(modules: &[Module], snapshot: &Snapshot, stack_size: usize) -> Walk {
    let mut registers =
        Registers::new(tallyprof_symbols::Cpu::X86_64, |register| snapshot.registers[register]);
    let stack = StackCopy::new(registers.sp(), &snapshot.stack[..stack_size]);
    let mut walk = Walk { names: Vec::new(), interruptions: 0, end: Step::Interrupted };
    while matches!(walk.end, Step::Caller | Step::Interrupted) {
        let pc = registers.pc() - u64::from(walk.end == Step::Caller);
        let Module { bias, binary, .. } = modules.iter().find(|module| module.range.contains(&pc)).unwrap();
        walk.names.insert(0, name_at(binary, pc - bias));
        walk.end = binary.unwind(pc - bias, *bias, &mut registers, &stack);
        walk.interruptions += usize::from(walk.end == Step::Interrupted);
    }
    walk
}

/// Checks every stack, and returns the names of the functions stepped through.
fn assert_complete_stacks(folder: &Folder, mode: &str, root: &[&str]) -> BTreeSet<String> {
    let (modules, snapshots) = record(folder, mode);
    let mut innermost = BTreeSet::new();
    let mut outer_parts = BTreeSet::new();
    for snapshot in &snapshots {
        let Walk { names, interruptions, end } = walk(&modules, snapshot, snapshot.stack.len());
        assert_eq!((end, interruptions), (Step::Outermost, usize::from(mode == "signal")), "{names:?}");
        let (outer, inner) = names.split_at(names.iter().position(|name| name == "traced").unwrap());
        let ours: Vec<_> =
            inner.iter().map(String::as_str).filter(|name| CALL_CHAIN.contains(name)).collect();
        assert!(CALL_CHAIN.starts_with(&ours), "{names:?}");
        outer_parts.insert(outer.to_vec());
        innermost.extend(names.last().cloned());
    }
    assert_eq!(outer_parts.len(), 1, "{outer_parts:?}");
    let outer = outer_parts.first().unwrap();
    assert_eq!(outer.iter().filter(|name| root.contains(&name.as_str())).collect::<Vec<_>>(), root);
    assert!(CALL_CHAIN.iter().all(|name| innermost.contains(*name)), "{innermost:?}");
    assert!(modules.iter().all(|module| module.binary.problems().is_empty()));
    innermost
}

fn stepper(compiler: &str) -> Folder {
    Folder::build(&format!("{compiler} -pthread stepper.c -o app"))
}

fn assert_unwinds_through_lazy_binding(compiler: &str) {
    let folder = stepper(&format!("{compiler} -Wl,-z,lazy"));
    assert!(assert_complete_stacks(&folder, "plain", &["_start", "main"]).contains("getppid@plt"));
}

#[test]
fn every_instruction_unwinds_to_the_entry_point() {
    for flags in ["-O0", "-O2", "-O2 -no-pie", "-O2 -fcf-protection -Wl,-z,ibtplt"] {
        assert_unwinds_through_lazy_binding(&format!("cc {flags}"));
    }
}

#[test]
fn debug_frame_serves_without_eh_frame() {
    assert_unwinds_through_lazy_binding("cc -O2 -g -fno-asynchronous-unwind-tables");
}

#[test]
fn stubs_unwind_without_tables() {
    assert_unwinds_through_lazy_binding("cc -O2 -Wl,--no-ld-generated-unwind-info");
}

#[test]
fn compiled_code_unwinds_without_any_table() {
    for flags in ["-O0", "-O2", "-O2 -fno-omit-frame-pointer -fcf-protection"] {
        let folder = stepper(&format!("cc {flags} -DALIGNMENT=8 -fno-asynchronous-unwind-tables"));
        assert_complete_stacks(&folder, "plain", &["_start", "main"]);
    }
}

#[test]
fn the_c_runtimes_code_and_the_vdso_unwind() {
    for flags in ["", "-no-pie"] {
        let seen =
            assert_complete_stacks(&stepper(&format!("cc -O2 {flags}")), "runtime", &["_start", "main"]);
        for name in ["_init", "_fini", "frame_dummy", "register_tm_clones", "__do_global_dtors_aux"] {
            assert!(seen.contains(name), "{name} is not in {seen:?}");
        }
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn clang_and_llds_stubs_unwind() {
    for flags in ["", "-fcf-protection -Wl,-z,force-ibt"] {
        assert_unwinds_through_lazy_binding(&format!("clang -O2 -fuse-ld=lld {flags}"));
    }
}

#[test]
fn handlers_threads_and_contexts_unwind_to_their_roots() {
    for flags in ["", "-static -Wl,--no-eh-frame-hdr"] {
        let folder = stepper(&format!("cc -O2 {flags}"));
        assert_complete_stacks(&folder, "signal", &["_start", "main", "on_alarm"]);
        assert_complete_stacks(&folder, "thread", &["in_thread"]);
        assert_complete_stacks(&folder, "context", &["in_context"]);
    }
}

#[test]
fn a_short_copy_gives_true_frames_and_then_sticks() {
    let folder = stepper("cc -O2");
    let (modules, snapshots) = record(&folder, "plain");
    assert!(!snapshots.is_empty());
    for snapshot in &snapshots {
        let short = walk(&modules, snapshot, snapshot.stack.len() / 3);
        assert_eq!(short.end, Step::Stuck);
        assert!(walk(&modules, snapshot, snapshot.stack.len()).names.ends_with(&short.names));
    }
}

/// One step from `address`, with a return address of 0x1234 on the stack and 0x5678 in rdi.
fn step_from(binary: &Binary, address: u64) -> (Step, u64, u64) {
    let mut values = [0; 17];
    (values[5], values[7], values[16]) = (0x5678, 4096, address);
    let mut registers = Registers::new(tallyprof_symbols::Cpu::X86_64, |register| values[register]);
    let top = 0x1234_u64.to_le_bytes();
    let stack = StackCopy::new(4096, &top);
    (binary.unwind(address, 0, &mut registers, &stack), registers.pc(), registers.sp())
}

/// One step from `address`, where word N of the stack is 100 + N.
fn step_with_rax(binary: &Binary, address: u64, rax: u64) -> (Step, u64, u64) {
    let mut values = [0; 17];
    (values[0], values[7], values[16]) = (rax, 4096, address);
    let (mut registers, bytes) = (
        Registers::new(tallyprof_symbols::Cpu::X86_64, |register| values[register]),
        Vec::from_iter((100..140_u64).flat_map(u64::to_le_bytes)),
    );
    let stack = StackCopy::new(4096, &bytes);
    (binary.unwind(address, 0, &mut registers, &stack), registers.pc(), registers.sp())
}

#[test]
fn code_without_a_table_unwinds_where_its_way_out_is_certain() {
    let folder = Folder::build("cc tableless.s -o app");
    let step = |label| step_with_rax(&folder.open("app"), folder.address("app", label), 0);
    assert_eq!(step("before_push"), (Step::Caller, 100, 4104));
    assert_eq!(step("after_push"), (Step::Caller, 101, 4112));
    assert_eq!(step("before_tail_call"), (Step::Caller, 103, 4128));
    for label in ["before_abort", "in_pushing_loop", "before_switch"] {
        assert_eq!(step(label).0, Step::Stuck, "{label}");
    }
    // The kernel's context has the stack pointer and the program counter in its words 20 and 21.
    for label in ["restorer", "restorers_call", "restorers_end"] {
        assert_eq!(step(label), (Step::Interrupted, 121, 120), "{label}");
    }
}

#[test]
fn after_clone_the_parent_has_its_caller_and_the_new_thread_is_whole() {
    let folder = stepper("cc -static");
    let (binary, mut tested) = (folder.open("app"), 0);
    for name in ["__clone", "__clone3"] {
        // From the system call to the parent's return. Older libraries have no clone3.
        let listing = folder.run(&format!(
            "start=$(nm app | awk '$3 == \"{name}\" {{ print $1 }}'); [ -n \"$start\" ] || exit 0
             objdump -d --no-show-raw-insn app --start-address=0x$start | sed -n '/syscall/,$p; /\\tret/q'"
        ));
        for (index, line) in listing.lines().enumerate() {
            let address = hex(line.trim().split(':').next().unwrap());
            assert_eq!(step_with_rax(&binary, address, 77), (Step::Caller, 100, 4104), "{line}");
            assert!(
                !(1..4).contains(&index) || step_with_rax(&binary, address, 0).0 == Step::Outermost,
                "{line}"
            );
            tested += 1;
        }
    }
    assert!(tested >= 5);
}

#[test]
fn the_c_librarys_signal_return_unwinds_while_the_kernel_is_at_work() {
    let folder = stepper("cc -static");
    let after_call = folder.address("app", "__restore_rt") + 9;
    assert_eq!(step_with_rax(&folder.open("app"), after_call, 0), (Step::Interrupted, 121, 120));
}

#[test]
fn vfork_keeps_its_return_address_in_a_register() {
    let folder = Folder::shapes("cc -static -Wl,-u,vfork");
    let listing = folder.run(
        "objdump -d app --start-address=0x$(nm app | awk '$3 == \"vfork\" { print $1 }') | grep -m1 syscall",
    );
    let address = hex(listing.trim().split(':').next().unwrap());
    assert_eq!(step_from(&folder.open("app"), address), (Step::Caller, 0x5678, 4096));
}

#[test]
fn the_loaders_entry_code_is_outermost_with_or_without_symbols() {
    let folder = Folder::shapes("cc");
    let loader = folder.open("app").interpreter().unwrap().to_owned();
    folder.run(&format!("objcopy -R .note.gnu.build-id -R .gnu_debuglink {loader} bare; cp {loader} loader"));
    let header = folder.run("readelf -h loader | grep Entry");
    let entry = hex(header.trim().rsplit("0x").next().unwrap());
    for name in ["loader", "bare"] {
        for offset in [0, 7, 40] {
            assert_eq!(step_from(&folder.open(name), entry + offset).0, Step::Outermost, "{name}+{offset}");
        }
    }
}
