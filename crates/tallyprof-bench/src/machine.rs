//! The hardware and software that the figures belong to.

use std::fs;

use crate::workloads::{COMMON_FLAGS, compiler};

/// A Markdown list of the CPU, the kernel and the compiler.
pub fn describe() -> String {
    let or_unknown = |fact: Option<String>| fact.map_or("unknown".into(), |text| text.trim().to_owned());
    let cpu = or_unknown(proc_field("/proc/cpuinfo", "model name"));
    let cores = or_unknown(std::thread::available_parallelism().ok().map(|cores| cores.to_string()));
    let kernel = or_unknown(fs::read_to_string("/proc/sys/kernel/osrelease").ok());
    let compiler = or_unknown(compiler().ok());
    let flags = COMMON_FLAGS.join(" ");
    format!("- CPU: {cpu}, {cores} cores\n- Kernel: Linux {kernel}\n- Compiler: {compiler}, `{flags}`\n")
}

/// The first value of `key` in a file of `key: value` lines.
pub fn proc_field(path: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}
