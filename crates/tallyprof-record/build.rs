//! Compiles what the library embeds: the runtime, the hooks of instrumented programs and the plugin for QEMU.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn build_plugin(target: &str) {
    println!("cargo::rerun-if-changed=plugin");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["plugin/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=tallyprof_plugin"]);
    rustc.args(["--target", target, "-Copt-level=3", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("plugin.so"));
    assert!(rustc.status().expect("rustc can be run").success(), "the plugin does not compile");
}

fn main() {
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    let target = variable("TARGET");
    if target != "x86_64-unknown-linux-gnu" {
        return;
    }
    println!("cargo::rustc-cfg=can_record");
    println!("cargo::metadata=can_record=1");
    build_plugin(&target);

    // RUSTFLAGS are left out on purpose: the hooks rely on the runtime using nothing beyond SSE2.
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["runtime/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=tallyprof_runtime"]);
    rustc.args(["--target", &target, "-Copt-level=2", "-Cpanic=abort", "-Clto", "-Ccodegen-units=1"]);
    // Samples must unwind through the runtime, and the recorder knows its functions by name.
    rustc.args(["-Cforce-unwind-tables=yes", "-Cstrip=debuginfo"]);
    // It starts before other libraries' constructors, and its own calls cannot be interposed.
    rustc.args(["-Clink-arg=-nostartfiles", "-Clink-arg=-Wl,-z,initfirst,-z,now,-z,defs,-Bsymbolic"]);
    // Before glibc 2.34, some of the functions that it stands in front of are in this library.
    rustc.arg("-Clink-arg=-Wl,--push-state,--no-as-needed,-lrt,--pop-state");
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("runtime.so"));
    let status = rustc.status().expect("rustc can be run");
    assert!(status.success(), "the runtime does not compile");

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["runtime/instrumented/lib.rs", "--edition=2024", "--crate-type=lib", "--crate-name=hooks"]);
    rustc.args(["--target", &target, "--emit=obj", "-Copt-level=3", "-Cpanic=abort", "-Ccodegen-units=1"]);
    rustc.args(["-Cforce-unwind-tables=yes", "-Crelocation-model=pic"]);
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("hooks.o"));
    assert!(rustc.status().expect("rustc can be run").success(), "the hooks do not compile");
}
