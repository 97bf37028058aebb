//! `--calls` on random machine code, against an interpreter of it.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::{Folder, USUAL};

const FUNCTIONS: usize = 2000;
/// A function calls only deeper ones, so that every call ends.
const DEPTHS: usize = 4;
/// How many backward jumps may be taken in a call from `main`.
const FUEL: i32 = 12;

/// They work on eax and r8d, which are live across calls. Jumps name a step of their own function.
#[derive(Clone, Copy)]
enum Step {
    OneByte,
    Increment,
    Save,
    AddSaved,
    Set,
    Multiply,
    MixFromMemory,
    Back { to: usize, is_long: bool },
    ForwardIfOdd { to: usize },
    Call(usize),
    TailCall(usize),
    Return,
}

fn function(index: usize, random: &mut Rng) -> Vec<Step> {
    let length = random.usize(0..8);
    let deeper = |random: &mut Rng| {
        let callee = random.usize(0..FUNCTIONS);
        (callee % DEPTHS > index % DEPTHS).then_some(callee)
    };
    let step = |at: usize| match random.u8(0..12) {
        0 => Step::OneByte,
        1 => Step::Increment,
        2 => Step::Multiply,
        3 => Step::MixFromMemory,
        4 | 5 => Step::Back { to: random.usize(0..=at), is_long: random.u8(0..4) == 0 },
        6 => Step::ForwardIfOdd { to: random.usize(at + 1..=length) },
        8 => Step::Save,
        9 => Step::AddSaved,
        10 => Step::Set,
        7 => deeper(random).map_or(Step::Increment, Step::Call),
        _ => deeper(random).map_or(Step::Return, Step::TailCall),
    };
    (0..length).map(step).chain([Step::Return]).collect()
}

fn assembly(functions: &[Vec<Step>], random: &mut Rng) -> String {
    let mut text = String::from(".intel_syntax noprefix\n.data\nmix: .long 0x5bd1e995\n.text\n");
    for (index, steps) in functions.iter().enumerate() {
        let align = if random.u8(0..8) == 0 { 4 } else { 0 };
        writeln!(text, ".p2align {align}; .type f{index}, @function; f{index}:").unwrap();
        for (at, step) in steps.iter().enumerate() {
            let code = match *step {
                Step::OneByte => "cdq".to_owned(),
                Step::Increment => "inc eax".to_owned(),
                Step::Save => "mov r8d, eax".to_owned(),
                Step::AddSaved => "add eax, r8d".to_owned(),
                Step::Set => "lea eax, [r8 + 1]".to_owned(),
                Step::Multiply => "imul eax, eax, 33".to_owned(),
                Step::MixFromMemory => "xor eax, [rip + mix]".to_owned(),
                Step::Back { to, is_long } => {
                    format!("dec ecx; {} jg .L{index}_{to}", if is_long { "{disp32}" } else { "" })
                }
                Step::ForwardIfOdd { to } => format!("test al, 1; jnz .L{index}_{to}"),
                Step::Call(callee) => format!("call f{callee}"),
                Step::TailCall(callee) => format!("jmp f{callee}"),
                Step::Return => "ret".to_owned(),
            };
            writeln!(text, ".L{index}_{at}: {code}").unwrap();
        }
        writeln!(text, ".size f{index}, . - f{index}").unwrap();
    }
    text += ".globl main; .type main, @function; main: xor eax, eax; xor r8d, r8d\n";
    (0..FUNCTIONS).for_each(|index| writeln!(text, "mov ecx, {FUEL}; call f{index}").unwrap());
    text + "movzx eax, al; ret; .size main, . - main\n.section .note.GNU-stack, \"\", @progbits\n"
}

#[derive(Default)]
struct Machine {
    value: u32,
    saved: u32,
    fuel: i32,
    calls: Vec<u64>,
}

impl Machine {
    fn call(&mut self, functions: &[Vec<Step>], index: usize) {
        self.calls[index] += 1;
        let mut next = 0;
        loop {
            next += 1;
            match functions[index][next - 1] {
                Step::OneByte => {}
                Step::Increment => self.value = self.value.wrapping_add(1),
                Step::Save => self.saved = self.value,
                Step::AddSaved => self.value = self.value.wrapping_add(self.saved),
                Step::Set => self.value = self.saved.wrapping_add(1),
                Step::Multiply => self.value = self.value.wrapping_mul(33),
                Step::MixFromMemory => self.value ^= 0x5bd1_e995,
                Step::Back { to, .. } => {
                    self.fuel -= 1;
                    next = if self.fuel > 0 { to } else { next };
                }
                Step::ForwardIfOdd { to } => next = if self.value % 2 == 1 { to } else { next },
                Step::Call(callee) => self.call(functions, callee),
                Step::TailCall(callee) => return self.call(functions, callee),
                Step::Return => return,
            }
        }
    }
}

#[test]
fn every_count_is_right_or_null_and_the_result_is_unchanged() {
    let folder = Folder::build("");
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        let functions: Vec<_> = (0..FUNCTIONS).map(|index| function(index, random)).collect();
        let mut machine = Machine { calls: vec![0; FUNCTIONS], ..Machine::default() };
        for index in 0..FUNCTIONS {
            machine.fuel = FUEL;
            machine.call(&functions, index);
        }
        folder.write("random.s", assembly(&functions, random));
        folder.run("cc random.s -o prog");
        let recording = folder.record_ending(USUAL, "--calls ./prog", (machine.value & 0xff) as i32);
        let found: Vec<_> = (0..FUNCTIONS).map(|index| recording.calls(&format!("f{index}"))).collect();
        for (index, (found, &expected)) in found.iter().zip(&machine.calls).enumerate() {
            assert!(
                found.is_none_or(|found| found == expected),
                "seed {seed}: f{index} has {found:?}, not {expected}"
            );
        }
        // An eighth of the functions have only one byte.
        assert!(found.iter().flatten().count() > FUNCTIONS * 3 / 4);
    }
}
