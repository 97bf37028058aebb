//! Compiles what the library embeds: the plugin for QEMU.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const TARGET: &str = "x86_64-unknown-linux-gnu";

const PLUGIN: &[&str] =
    &["--crate-type=cdylib", "--crate-name=tallyprof_plugin", "-Copt-level=3", "-Clto", "-Cstrip=symbols"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn compile(source: &str, flags: &[&str], output: &str) {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([source, "--edition=2024", "--target", TARGET, "-Cpanic=abort"]).args(flags);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join(output));
    assert!(rustc.status().expect("rustc can be run").success(), "{source} does not compile");
}

fn main() {
    println!("cargo::rerun-if-changed=plugin");
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    if variable("TARGET") != TARGET {
        return;
    }
    println!("cargo::rustc-cfg=can_record");
    println!("cargo::metadata=can_record=1");
    compile("plugin/lib.rs", PLUGIN, "plugin.so");
}
