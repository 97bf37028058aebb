//! Hands the hooks, and other files, to the compiler.

use std::io::{self, Write};

use tallyprof_launch::files::memory_file;
use tallyprof_runtime::HOOKS_IMAGE;

/// The path of a new file with this content, which lasts as long as this process.
pub fn file_in_memory(name: &str, content: &[u8]) -> io::Result<String> {
    let (mut file, path) = memory_file(name)?;
    file.write_all(content)?;
    std::mem::forget(file);
    Ok(path.display().to_string())
}

/// What a C compiler is to pass on to the linker.
pub fn link_flag() -> io::Result<String> {
    let hooks = file_in_memory("tallyprof-hooks", HOOKS_IMAGE)?;
    Ok(format!("-Wl,{hooks},--wrap=memcpy,--wrap=memmove,--wrap=memset"))
}
