//! Compiles what the library embeds: the runtime, the hooks of instrumented programs and the plugin for QEMU.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const TARGET: &str = "x86_64-unknown-linux-gnu";

const PLUGIN: &[&str] =
    &["--crate-type=cdylib", "--crate-name=tallyprof_plugin", "-Copt-level=3", "-Clto", "-Cstrip=symbols"];
const RUNTIME: &[&str] = &[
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
    rustc.args([source, "--edition=2024", "--target", TARGET, "-Cpanic=abort"]).args(flags);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join(output));
    assert!(rustc.status().expect("rustc can be run").success(), "{source} does not compile");
}

fn main() {
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-changed=plugin");
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    if variable("TARGET") != TARGET {
        return;
    }
    println!("cargo::rustc-cfg=can_record");
    println!("cargo::metadata=can_record=1");
    compile("plugin/lib.rs", PLUGIN, "plugin.so");
    compile("runtime/lib.rs", RUNTIME, "runtime.so");
    compile("runtime/instrumented/lib.rs", HOOKS, "hooks.o");
}
