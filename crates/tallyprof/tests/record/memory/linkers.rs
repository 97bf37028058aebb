//! Each linker lays out the note and the hooks in its own way.

use super::{INSTRUMENT, Objects};
use crate::harness::Folder;

fn counts_with(compiler: &str, linker: &str) {
    for flags in ["", "-ffunction-sections -fdata-sections -Wl,--gc-sections", "-no-pie -Wl,--build-id=none"]
    {
        let cc = format!("{INSTRUMENT} {compiler} -O2 -fuse-ld={linker} {flags}");
        let folder = Folder::build(&format!(
            "{cc} -fPIC -shared data_library.c -o libdata.so; {cc} data_linked.c ./libdata.so -o prog; ./prog"
        ));
        let expected = [
            ("word", 1, 100, "4"),
            ("copy", 0, 1, "other"),
            ("library_count", 10, 0, "2"),
            ("use_library", 0, 10, "4"),
        ];
        Objects::record(&folder, "./prog").assert(1, &expected);
    }
}

#[test]
#[ignore = "needs clang, gold, lld and mold"]
fn every_linker() {
    for linker in ["bfd", "gold", "lld", "mold"] {
        counts_with("gcc", linker);
        counts_with("clang", linker);
    }
}
