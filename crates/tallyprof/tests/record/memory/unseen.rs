//! A figure that hooks cannot know is null.

use super::{INSTRUMENT, Objects, rows};
use crate::harness::Folder;

/// `None` is null.
#[track_caller]
fn assert_figures(objects: &Objects, expected: &[(&str, Option<u64>, Option<u64>)]) {
    for &(name, reads, writes) in expected {
        let sum = |field: &str| objects.get(name)[field]["sum"].as_u64();
        assert_eq!([sum("reads"), sum("writes")], [reads, writes], "{name} in {}", objects.how);
        assert_eq!(
            [sum("bytes_read"), sum("bytes_written")].map(|it| it.is_some()),
            [reads, writes].map(|it| it.is_some())
        );
    }
}

#[test]
fn what_other_code_may_have_touched_is_null_and_the_rest_is_exact() {
    for flags in ["-O0", "-O2 -Wl,-z,now", "-O2 -fno-plt"] {
        let folder = Folder::build(&format!(
            "cc -DPLAIN -fPIC -shared data_unseen.c -o libplain.so
             {INSTRUMENT} cc -fPIC {flags} data_unseen.c ./libplain.so -o prog"
        ));
        let objects = Objects::record(&folder, "./prog");
        assert_eq!(objects.stdout, folder.run("./prog"));
        let written = [
            "by_read",
            "by_fread",
            "by_readv",
            "by_strcpy",
            "by_snprintf",
            "by_sscanf",
            "by_library",
            "filled",
            "stored",
        ];
        assert_figures(&objects, &written.map(|name| (name, Some(1), None)));
        let read = ["for_strlen", "for_printf", "for_vprintf", "for_position"];
        assert_figures(&objects, &read.map(|name| (name, None, Some(0))));
        assert_figures(&objects, &["sorted", "duplicate", "theirs"].map(|name| (name, None, None)));
        assert_figures(&objects, &[("untouched", Some(0), Some(1)), ("only_its_address", Some(1), Some(0))]);
        assert_eq!(objects.get("filled")["writes_seen"], 1);

        let address = folder.run("nm prog | sed -n 's/^0*\\(.*\\) B by_read$/0x\\1/p'");
        let bucket = rows(&folder, "memory --filter prog")
            .into_iter()
            .find(|it| it["address"] == address.trim())
            .unwrap();
        assert!(bucket["reads"] == 1 && bucket["writes"].is_null() && bucket["writes_seen"] == 0, "{bucket}");
        assert!(folder.run("tallyprof report --object filled").contains("≥ 1"));
    }
}

#[test]
fn a_programs_own_function_by_a_name_of_the_c_librarys_is_called() {
    let folder = Folder::build(&format!(
        r#"echo 'int send(int); int relay(void) {{ return send(20); }}' > relay.c
        echo 'int relay(void), total; int send(int n) {{ total = n; return n + 1; }} int main(void) {{ return relay() != 21; }}' > own.c
        {INSTRUMENT} cc -fPIC -shared relay.c -o librelay.so; {INSTRUMENT} cc own.c ./librelay.so -o prog"#
    ));
    assert_figures(&Objects::record(&folder, "./prog"), &[("total", Some(0), Some(1))]);
}

#[test]
fn rust_reads_through_the_c_library_too() {
    let folder = Folder::build(&format!(
        r#"echo 'use std::io::Read; fn main() {{ let mut data = vec![0u8; 64];
            std::fs::File::open("/dev/zero").unwrap().read_exact(&mut data).unwrap(); }}' > zero.rs
        {INSTRUMENT} rustc zero.rs -o prog"#
    ));
    assert_figures(&Objects::record(&folder, "./prog"), &[("zero::main", Some(0), None)]);
}

#[test]
fn blocks_that_share_a_granule_do_not_get_each_others_counts() {
    let folder = Folder::build(&format!(
        "cc -DALLOCATOR -fPIC -shared data_crowded.c -o libcrowded.so; {INSTRUMENT} cc data_crowded.c ./libcrowded.so -o prog"
    ));
    let objects = Objects::record(&folder, "./prog");
    assert_figures(&objects, &[("left", None, None), ("right", None, None), ("roomy", Some(0), Some(10))]);
    assert_eq!(
        [&objects.get("left")["writes_seen"], &objects.get("[unknown block]")["writes_seen"]],
        [0, 20]
    );
    assert_eq!(objects.sums("right", ["allocations"]), [1]);
}
