//! Compiles the plugin for QEMU, which the library embeds.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const TARGETS: [&str; 2] = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn main() {
    println!("cargo::rerun-if-changed=plugin");
    println!("cargo::rustc-check-cfg=cfg(has_plugin)");
    let target = variable("TARGET");
    if !TARGETS.contains(&&*target) {
        return;
    }
    println!("cargo::rustc-cfg=has_plugin");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["plugin/lib.rs", "--edition=2024", "--target", &target, "--crate-name=tallyprof_plugin"]);
    rustc.args(["--crate-type=cdylib", "-Cpanic=abort", "-Copt-level=3", "-Clto", "-Cstrip=symbols"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("plugin.so"));
    assert!(rustc.status().expect("rustc can be run").success(), "the plugin does not compile");
}
