//! Generated C programs, against the emulator.

use std::fmt::Write;

use fastrand::Rng;
use serde_json::Value;

use super::{own, sum};
use crate::harness::{Folder, Report, USUAL};

const FUNCTIONS: usize = 24;
const PRELUDE: &str = "#include <setjmp.h>
    #include <stdio.h>
    typedef unsigned long word;
    static word cells[16];
    static int fuel;
    static jmp_buf escape;
    extern word (*const table[])(word, word);
    __attribute__((cold, noinline)) word rarely(word a) { return cells[a % 16] += 7; }\n";

struct Generator {
    random: Rng,
    labels: usize,
}

impl Generator {
    fn value(&mut self, depth: u32) -> String {
        let kind = self.random.u8(..if depth == 0 { 3 } else { 10 });
        match kind {
            0 | 1 => return ["a", "b"][usize::from(kind)].to_owned(),
            2 => return format!("{}UL", self.random.u32(..1000)),
            _ => {}
        }
        let [x, y] = [(); 2].map(|()| self.value(depth - 1));
        match kind {
            3 => format!("({x} * 31 + {y})"),
            4 => format!("({x} ^ {y} >> 3)"),
            5 => format!("({x} / ({y} | 1))"),
            6 => format!("((long){x} < (long){y} ? a : b + 1)"),
            7 => format!("(word)(((unsigned __int128){x} * b + {y}) >> 61)"),
            8 => format!("(word)((double)({x} % 999) / 3 > (double)({y} % 333))"),
            _ => format!("cells[({x} + {y}) % 16]"),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.random.u8(1..4)).map(|_| self.statement(depth)).collect()
    }

    /// Each call takes fuel, so that all end.
    fn statement(&mut self, depth: u32) -> String {
        let (x, callee) = (self.value(2), self.random.usize(..FUNCTIONS));
        match self.random.u8(if depth == 0 { 0..8 } else { 4..14 }) {
            0 => format!("a += {x};"),
            1 => format!("cells[b % 16] ^= {x};"),
            2 => format!("if ({x} % 7 == 3) return f{callee}(b, a + 1);"),
            3 => format!("if (a % 97 == 5) {{ cells[0] += {x}; longjmp(escape, 1); }}"),
            4 => format!("b += f{callee}({x}, a);"),
            5 => format!("a ^= table[{x} % {FUNCTIONS}](a, b);"),
            6 => format!("if (__builtin_expect({x} % 11 == 1, 0)) b += rarely(a) * rarely(b);"),
            7 => format!("b = b * 5 + {x};"),
            8 => format!("if ({x} & 4) {{ {} }} else {{ {} }}", self.block(depth - 1), self.block(depth - 1)),
            9 => format!("for (word i = {x} % 5; i; i--) {{ {} }}", self.block(depth - 1)),
            10 => format!("for (word i = 0, n = {x} % 17; i < n; i++) cells[i] += a;"),
            11 | 12 => {
                let mut text = format!("switch ({x} % 9) {{");
                for case in 0..self.random.u8(5..10) {
                    let end = if self.random.u8(..4) == 0 { "" } else { "break;" };
                    write!(text, "case {case}: {} {end}", self.statement(depth - 1)).unwrap();
                }
                text + "}"
            }
            _ => {
                self.labels += 1;
                let [p, q, r] = ["p", "q", "r"].map(|it| format!("{it}{}", self.labels));
                let jump = match self.random.bool() {
                    true => format!("void *const to[] = {{ &&{p}, &&{q}, &&{r} }}; goto *to[{x} % 3];"),
                    false => format!(
                        "const int to[] = {{ 0, &&{q} - &&{p}, &&{r} - &&{p} }}; goto *(&&{p} + to[{x} % 3]);"
                    ),
                };
                let [first, second] = [(); 2].map(|()| self.statement(0));
                format!("{{ static {jump} {p}: {first} {q}: {second} {r}: a++; }}")
            }
        }
    }

    fn program(&mut self) -> String {
        let mut text = String::from(PRELUDE);
        let names = Vec::from_iter((0..FUNCTIONS).map(|index| format!("f{index}")));
        names.iter().for_each(|name| writeln!(text, "word {name}(word, word);").unwrap());
        for name in &names {
            let body = self.block(2);
            writeln!(
                text,
                "word {name}(word a, word b) {{ if (--fuel < 0) return a; {body} return a + b; }}"
            )
            .unwrap();
        }
        writeln!(text, "word (*const table[])(word, word) = {{ {} }};", names.join(", ")).unwrap();
        text + "int main(void) {
            for (volatile word i = 0; i < 500; i++) {
                fuel = 40;
                if (!setjmp(escape)) cells[1] += table[i % (sizeof table / sizeof *table)](i, cells[i % 16]);
            }
            for (int i = 0; i < 16; i++) printf(\"%lu\\n\", cells[i]);
        }\n"
    }
}

fn assert_as_emulated(compiler: &str, first_seed: u64) {
    let (folder, mut wrong, mut doubted, mut all) = (Folder::build(""), Vec::new(), Vec::new(), 0);
    let positions = ["-fPIE -pie", "-fno-pie -no-pie"];
    let builds = ["0", "1", "2", "3", "s"].into_iter().flat_map(|level| positions.map(|it| (level, it)));
    for (seed, (level, position)) in (first_seed..).zip(builds) {
        let how = format!("{compiler} -w -O{level} {position} generated.c -o prog");
        let source = Generator { random: Rng::with_seed(seed), labels: 0 }.program();
        folder.write("generated.c", &source);
        let alone = folder.run(&format!("{how}; ./prog"));
        assert_eq!(folder.record(USUAL, "--emulate ./prog").stdout, alone);
        let theirs = folder.view("functions");
        assert_eq!(folder.record(USUAL, "--instructions ./prog").stdout, alone, "seed {seed}: {how}");
        let ours = folder.view("functions");
        assert_eq!(folder.record(USUAL, "--accesses ./prog").stdout, alone, "seed {seed}: {how}");
        let probed = folder.view("functions");
        // QEMU splits the accesses of vectors.
        let with_vectors = folder.run(
            r"objdump -d prog | awk '/^[0-9a-f]+ </ { name = $2 } /xmm/ && /\(/ && !/sd / { print name }'",
        );
        let names = folder.run(r"nm prog | sed -nE 's/.* [tT] ((f[0-9]+|main|rarely)(\..*)?)$/\1/p'");
        assert!(names.lines().count() > FUNCTIONS && sum(&theirs, "main", "fetches") > Some(500));
        for name in names.lines() {
            let why = ours.rows().iter().find(|row| row["function"] == name).map(|row| &row["why_uncounted"]);
            let (found, right) = (own(&ours, name), sum(&theirs, name, "fetches").unwrap());
            let has_labels =
                source.lines().any(|it| it.starts_with(&format!("word {name}(")) && it.contains("goto"));
            all += 1;
            let accesses = |view| ["reads", "writes"].map(|field| sum(view, name, field));
            let is_comparable = own(&probed, name).is_some()
                && !with_vectors.contains(&format!("<{}", name.split('.').next().unwrap()));
            if is_comparable && accesses(&probed) != accesses(&theirs) {
                wrong.push(format!(
                    "{how}, seed {seed}: {name} has {:?}, not {:?}",
                    accesses(&probed),
                    accesses(&theirs)
                ));
            }
            if found != Some(right) {
                // Compilers keep dead code whose label's address is taken, and that is a reason for doubt.
                let is_doubted = found.is_none() && has_labels && why.is_some_and(Value::is_string);
                let list = if is_doubted { &mut doubted } else { &mut wrong };
                list.push(format!("{how}, seed {seed}: {name} has {found:?}, not {right}: {why:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(doubted.len() * 20 <= all, "of {all}:\n{}", doubted.join("\n"));
}

#[test]
#[ignore = "needs qemu-user"]
fn gccs_code_has_the_emulators_counts() {
    assert_as_emulated("gcc", 0);
}

#[test]
#[ignore = "needs qemu-user and clang"]
fn clangs_code_has_the_emulators_counts() {
    assert_as_emulated("clang", 100);
}
