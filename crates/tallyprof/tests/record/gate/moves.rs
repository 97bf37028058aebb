//! Code that has moved is not slower.

use serde_json::{Value, json};

use super::{blames, passes};
use crate::harness::Folder;

const STIR: &str = "stir(unsigned long)";
const KNEAD: &str = "knead(unsigned long)";
const PACK: &str = "pack(unsigned long)";
const COMPRESS: &str = "compress(unsigned long)";

fn builds(compiler: &str, all: &[(&str, &str)]) -> Folder {
    let build = |(name, flags): &(&str, &str)| format!("{compiler} -O2 {flags} rearranged.cpp -o {name}\n");
    Folder::build(&String::from_iter(all.iter().map(build)))
}

fn one_move(how: &str, from: &str, to: &str) -> Value {
    json!([{"how": how, "from": from, "to": to}])
}

fn counted(compiler: &str, debug: &str) {
    let flags = [
        "",
        "-DINLINE",
        "-DRENAME",
        "-DLAMBDA",
        "-DINLINE -DEXTRA=3",
        "-DINLINE -DDEEPER=9",
        "-DRENAME -DEXTRA=3",
    ];
    let names = ["plain", "inlined", "renamed", "lambda", "beside", "inside", "renamed_worse"];
    let flags = flags.map(|it| format!("{debug} {it}"));
    let mut all = Vec::from_iter(names.into_iter().zip(flags.iter().map(String::as_str)));
    all.push(("other_debug", if debug.is_empty() { "-g" } else { "" }));
    let folder = builds(compiler, &all);
    all.iter().for_each(|(name, _)| {
        _ = folder.run(&format!("tallyprof record --instructions -o {name}.tally ./{name}"))
    });
    let diff = |old: &str, new: &str| {
        format!("diff {old}.tally {new}.tally --fail-above 1% --fail-on instructions,calls")
    };

    assert_eq!(passes(&folder, &diff("plain", "inlined"))["moves"], one_move("inlined", STIR, KNEAD));
    assert_eq!(passes(&folder, &diff("inlined", "plain"))["moves"], one_move("outlined", KNEAD, STIR));
    assert_eq!(passes(&folder, &diff("plain", "renamed"))["moves"], one_move("renamed", PACK, COMPRESS));
    assert_eq!(passes(&folder, &diff("plain", "other_debug"))["moves"], json!([]));
    // The new lambda's one call is a change of calls like any other.
    passes(&folder, "diff plain.tally lambda.tally --fail-above 1%");
    passes(&folder, &diff("lambda", "plain"));
    blames(&folder, &diff("plain", "beside"), &[PACK]);
    blames(&folder, &diff("plain", "inside"), &[KNEAD]);
    blames(&folder, &diff("plain", "renamed_worse"), &[COMPRESS]);
    let text = folder.run(&format!("tallyprof {}", diff("plain", "inlined")));
    assert!(text.contains(&format!("{STIR} was inlined into {KNEAD}.")), "{text}");
}

#[test]
#[ignore = "needs g++"]
fn gccs_counts() {
    ["-g", ""].into_iter().for_each(|debug| counted("g++", debug));
}

#[test]
#[ignore = "needs clang"]
fn clangs_counts() {
    ["-g", ""].into_iter().for_each(|debug| counted("clang++ -fno-unroll-loops", debug));
}

#[test]
#[ignore = "needs g++"]
fn times() {
    let all = [
        ("plain", ""),
        ("inlined", "-DINLINE"),
        ("lambda", "-DLAMBDA"),
        ("renamed", "-DRENAME"),
        ("both", "-DINLINE -DEXTRA=200"),
    ];
    let folder = builds("g++ -g -DSIZE=1500", &all);
    // The limit leaves room for noise, and is far below what a move would look like.
    let compare = |new: &str| format!("compare -r 10 --fail-above 25% --fail-on cpu ./plain ./{new}");
    assert_eq!(passes(&folder, &compare("inlined"))["moves"], one_move("inlined", STIR, KNEAD));
    passes(&folder, &compare("lambda"));
    assert_eq!(passes(&folder, &compare("renamed"))["moves"], one_move("renamed", PACK, COMPRESS));
    blames(&folder, &compare("both"), &[PACK]);
}

#[test]
fn rusts_closures() {
    let folder = Folder::build(":");
    let source = |first: &str, rounds: u32| {
        format!(
            "use std::hint::black_box as hide;
             fn spin(rounds: u32) {{ (0..rounds).for_each(|it| _ = hide(it)) }}
             fn main() {{
                 {first}
                 hide(&(|| for it in 0..{rounds} {{ hide(it); }}) as &dyn Fn())();
                 hide(&(|| for it in 0..900_000u64 {{ hide(it * 3); }}) as &dyn Fn())();
                 spin(1000);
             }}"
        )
    };
    let added = "hide(&(|| _ = hide(1u8)) as &dyn Fn())();";
    for (name, first, rounds) in [("old", "", 200_000), ("same", added, 200_000), ("worse", added, 220_000)] {
        folder.run(&format!("mkdir {name}"));
        folder.write(&format!("{name}/prog.rs"), source(first, rounds));
        folder.run(&format!(
            "cd {name}; rustc -O -g -Csymbol-mangling-version=v0 prog.rs; tallyprof record --instructions ./prog"
        ));
    }
    passes(&folder, "diff old same --fail-above 1%");
    blames(&folder, "diff old worse --fail-above 1%", &["prog::main::{closure#1}"]);
}
