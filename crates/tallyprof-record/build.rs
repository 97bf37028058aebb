//! Tells this crate, and those that use it, whether it can record on the target.

const TARGETS: [&str; 2] = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    if std::env::var("TARGET").is_ok_and(|target| TARGETS.contains(&&*target)) {
        println!("cargo::rustc-cfg=can_record");
        println!("cargo::metadata=can_record=1");
    }
}
