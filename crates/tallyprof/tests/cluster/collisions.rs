//! Processes that are given the same file, with or without a launcher that is known.

use crate::harness::Folder;

/// Runs until the file `go` exists. Its argument is a file that shows that it has started.
const WAITS: &str = r#"sh -c 'touch "$0"; until [ -e go ]; do sleep 0.02; done'"#;

/// Starts six of `command`, and lets them all end at once.
fn crowd(command: &str) -> String {
    format!(
        "rm -rf go started; mkdir -p started out
         for n in 1 2 3 4 5 6; do {command} -- {WAITS} started/$n & done
         until [ $(ls started | wc -l) = 6 ]; do sleep 0.02; done; touch go; wait"
    )
}

#[test]
fn ranks_of_an_unknown_launcher_each_get_a_file_and_say_which() {
    for command in ["record", "record --duration 1h", "stat"] {
        let folder = Folder::new();
        let launch = crowd(&format!("tallyprof {command} -o out/p.tally"));
        let said = folder.exits(&launch, 0).stderr;
        let names = folder.list("out");
        assert_eq!(names.len(), 6, "{names:?}");
        assert_eq!(names.iter().filter(|name| said.contains(&format!("wrote out/{name}\n"))).count(), 5);
        assert_eq!(folder.report("out")["runs"], 6);
        folder.run(&format!("cp out/p.tally first; {launch}; cmp first out/p.tally.old"));
        assert_eq!(folder.report("out first")["runs"], 12);
    }
}

#[test]
fn summaries_and_periods_are_not_overwritten() {
    let folder = Folder::new();
    folder.run(&crowd("tallyprof stat --summary out/s.txt"));
    assert_eq!(folder.run("cat out/*; rm -r out").matches("Metrics of").count(), 6);
    folder.run(&crowd("tallyprof record --every 1h -o out/p.tally"));
    assert_eq!(folder.report("out")["runs"], 6);
}

#[test]
fn quick_ranks_may_come_and_go_while_a_slow_one_runs() {
    let folder = Folder::new();
    let script = format!(
        "mkdir out; tallyprof record -o out/p.tally -- {WAITS} started &
         until [ -e started ]; do sleep 0.02; done
         for n in 1 2 3 4; do tallyprof record -o out/p.tally -- true; done; touch go; wait"
    );
    folder.run(&script);
    assert_eq!(folder.report("out")["runs"], 5);
}

#[test]
fn a_later_run_replaces_the_file_even_after_one_that_was_killed() {
    let folder = Folder::new();
    let script = format!(
        "mkdir out; tallyprof stat -o out/p -- {WAITS} started &
         until [ -e started ]; do sleep 0.02; done; kill -9 $!; touch go; wait
         for n in 1 2 3; do tallyprof record -o out/p -- ls -A out; cp out/p $n; done; cmp 2 out/p.old"
    );
    assert_eq!(folder.run(&script), "p\np\np.old\n");
    assert_eq!(folder.list("out"), ["p", "p.old"]);
}

#[test]
fn ranks_of_flux_and_of_pmi_over_a_port_form_one_run() {
    for variables in
        ["FLUX_JOB_ID=f2 FLUX_JOB_SIZE=3 FLUX_TASK_RANK", "PMI_PORT=a:1 MPI_LOCALNRANKS=3 PMI_ID"]
    {
        let folder = Folder::new();
        folder.run(&format!("for rank in 0 1 2; do {variables}=$rank tallyprof record -- true; done"));
        assert_eq!(folder.list("."), ["profile.0.tally", "profile.1.tally", "profile.2.tally"]);
        let report = folder.report(".");
        assert_eq!([&report["runs"], &report["ranks"]], [1, 3]);
    }
}

#[test]
#[ignore = "needs MPICH"]
fn two_launches_of_hydra_over_a_port_are_two_runs() {
    let folder = Folder::new();
    let launch = "mpiexec.hydra -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -pmi-port -n 3";
    folder.run(&format!("for job in a b; do {launch} tallyprof record -o $job/p -- true; done"));
    let report = folder.report("a b");
    assert_eq!([&report["runs"], &report["ranks"]], [2, 6]);
}
