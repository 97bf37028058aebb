//! Names for code that has no file, or whose file lacks them.

mod debuginfod;
mod later;
mod runtimes;

use crate::harness::{Folder, Report, USUAL, samplers};

#[test]
fn a_program_that_is_deleted_as_it_starts_keeps_its_names() {
    let folder = Folder::build("cc -g only_main.c -o kept");
    for setup in samplers() {
        let script = "sh -c 'cp kept prog; exec 3< prog; rm prog; exec /proc/self/fd/3'";
        folder.record(setup, script).assert_total_ms(&[("main", 300)]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn code_and_maps_in_another_mount_namespace_have_their_names() {
    let folder = Folder::build("cc -g made_code.c -o kept");
    let inside =
        "exec 3< kept; mount -t tmpfs none /tmp; cd /tmp; cat <&3 > prog; chmod +x prog; exec ./prog late";
    for setup in samplers() {
        let recording = folder.record(setup, &format!("unshare -Urm sh -ec '{inside}'"));
        recording.assert_total_ms(&[("first", 200), ("second", 400), ("work", 600), ("main", 600)]);
    }
}

#[test]
fn instances_of_a_rust_generic_are_told_apart() {
    let recording = Folder::build("rustc -g -O instances.rs -o prog").record(USUAL, "--calls ./prog");
    recording.assert_calls(&[("instances::sum::<u32>", 3), ("instances::sum::<f64>", 5)]);
    assert_eq!(
        recording
            .functions()
            .filter(|it| it["function"].as_str().unwrap().starts_with("instances::single"))
            .count(),
        1
    );
}

#[test]
#[ignore = "needs root, for perf to sample the kernel"]
fn as_root_the_kernels_functions_are_under_the_call_that_entered_it() {
    let folder = Folder::new();
    let copy = "dd if=/dev/zero of=/dev/null bs=1M count=20000";
    folder.run(&format!(
        "tallyprof record -- {copy}; perf record -q -o perf.data -e cpu-clock --call-graph dwarf {copy}"
    ));
    for file in ["profile.tally", "perf.data"] {
        let (stacks, report) = (
            folder.run(&format!("tallyprof export {file} --to folded")),
            folder.report(&format!("{file} --view functions")),
        );
        let (hottest, read) = (
            &report.rows()[0],
            report.rows().iter().find(|it| it["function"].as_str().unwrap().ends_with("sys_read")).unwrap(),
        );
        assert_eq!([&hottest["module"], &read["module"]], ["[kernel]"; 2], "{hottest}");
        let under_read = stacks
            .lines()
            .filter(|it| it.split_once("read;").is_some_and(|(_, rest)| rest.contains("sys_read;")));
        let ns: u64 = under_read.map(|it| it.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum();
        assert!(2 * ns > hottest["self_ns"]["sum"].as_u64().unwrap(), "{stacks}");
    }
}

#[test]
#[ignore = "needs g++"]
fn only_stripped_code_gets_advice_about_stripping() {
    let folder = Folder::build(
        "g++ -O1 shapes.cpp -o one; g++ -O2 shapes.cpp -o other; strip one -o one.bare; strip other -o other.bare
         for name in one other one.bare other.bare; do tallyprof record --instructions -o $name.tally -- ./$name; done",
    );
    let advice = |suffix| {
        folder
            .json(&format!("tallyprof diff one{suffix}.tally other{suffix}.tally"))
            .warnings()
            .contains("strip")
    };
    assert_eq!([advice(""), advice(".bare")], [false, true]);
}
