//! Compiles what the library embeds: the preloaded library, and the hooks of instrumented programs.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const PRELOAD: &[&str] = &[
    "--crate-type=cdylib",
    "--crate-name=tallyprof_runtime",
    "-Copt-level=2",
    "-Clto",
    "-Ccodegen-units=1",
    // Samples must unwind through the runtime, and the recorder knows its functions by name.
    "-Cforce-unwind-tables=yes",
    "-Cstrip=debuginfo",
    // It starts before other libraries' constructors, and its own calls cannot be interposed.
    "-Clink-arg=-nostartfiles",
    "-Clink-arg=-Wl,-z,initfirst,-z,now,-z,defs,-Bsymbolic",
    // Before glibc 2.34, some of the functions that it stands in front of are in this library.
    "-Clink-arg=-Wl,--push-state,--no-as-needed,-l:libpthread.so.0,--pop-state",
];
const HOOKS: &[&str] = &[
    "--crate-type=lib",
    "--crate-name=hooks",
    "--emit=obj",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cforce-unwind-tables=yes",
    "-Crelocation-model=pic",
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

/// RUSTFLAGS are left out on purpose: the hooks rely on the runtime using nothing beyond SSE2.
fn compile(source: &str, flags: &[&str], output: &str) {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([source, "--edition=2024", "--target", &variable("TARGET"), "-Cpanic=abort"]).args(flags);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join(output));
    assert!(rustc.status().expect("rustc can be run").success(), "{source} does not compile");
}

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=hooks");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(has_images)");
    match &*variable("TARGET") {
        "x86_64-unknown-linux-gnu" => {
            compile("preload/lib.rs", PRELOAD, "runtime.so");
            compile("hooks/lib.rs", HOOKS, "hooks.o");
        }
        "aarch64-unknown-linux-gnu" => compile("preload/lib.rs", PRELOAD, "runtime.so"),
        _ => return,
    }
    println!("cargo::rustc-cfg=has_images");
}
