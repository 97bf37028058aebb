//! Leaves out the commands that run programs, on targets that `tallyprof-record` does not support.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    if std::env::var_os("DEP_TALLYPROF_RUNTIME_CAN_RECORD").is_some() {
        println!("cargo::rustc-cfg=can_record");
    }
}
