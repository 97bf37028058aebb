//! `record` with a launcher's variables. Rank r calls `step` 1,000 (r + 1) times.

use serde_json::{Value, json};

use crate::harness::{Folder, Report};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.run(r#"cc -O1 "$TESTS/programs/ranks.c" -o ranks"#);
    folder
}

/// As `srun -n 3` would run it, but only the ranks named.
fn srun(step: u32, ranks: &str, options: &str) -> String {
    format!(
        "for rank in {ranks}; do SLURM_JOB_ID=7 SLURM_STEP_ID={step} SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=$rank \
         tallyprof record --calls {options} -- ./ranks $((rank + 1)); done"
    )
}

/// The count, mean and maximum of its calls.
fn step(report: &Value) -> Value {
    let calls = &report.rows().iter().find(|row| row["function"] == "step").unwrap()["calls"];
    json!([calls["n"], calls["mean"], calls["max"]])
}

#[test]
fn each_rank_writes_a_file_and_each_launch_is_one_run() {
    let folder = folder();
    let said = folder.exits(&srun(0, "0 1 2", ""), 0).stderr;
    assert_eq!(
        said,
        "tallyprof: each of the 3 ranks writes a file; then: tallyprof report profile.*.tally\n"
    );
    assert_eq!(folder.list("."), ["profile.0.tally", "profile.1.tally", "profile.2.tally", "ranks"]);
    folder.says("tallyprof report", 1, "name them: profile.*.tally");
    assert_eq!(step(&folder.report("profile.*.tally")), json!([1, 6000, 6000]));
    assert_eq!(step(&folder.report("profile.*.tally --view ranks")), json!([3, 2000, 3000]));

    folder.run(&srun(1, "0 1 2", "-o %h/second/%r"));
    assert_eq!(step(&folder.report("profile.*.tally \"$(uname -n)/second\"")), json!([2, 6000, 6000]));
    folder
        .run("tallyprof merge profile.*.tally -o a; tallyprof merge --one-run profile.*.tally -o b; cmp a b");
    folder.says("tallyprof merge --one-run profile.*.tally */second -o b", 1, "leave out --one-run");
}

#[test]
fn no_rank_of_stat_overwrites_the_files_of_another() {
    let folder = Folder::new();
    let launch = |options: &str| {
        format!("for rank in 0 1 2; do PMI_SIZE=3 PMI_RANK=$rank tallyprof stat -r 2 {options} -- true; done")
    };
    folder.run(&launch("-o job/s.tally --summary text/%r.txt"));
    assert_eq!(folder.list("job"), ["s.0.tally", "s.1.tally", "s.2.tally"]);
    assert_eq!(folder.list("text"), ["0.txt", "1.txt", "2.txt"]);
    assert_eq!(folder.report("job --view runs")["runs"], 6);
    assert_eq!(folder.run(&launch("--summary -")).matches("Metrics of 2 runs").count(), 3);
    assert_eq!(folder.list("."), ["job", "text"]);
}

#[test]
fn missing_ranks_are_named() {
    let folder = folder();
    folder.run(&srun(0, "1", "-o job/rank"));
    assert_eq!(folder.list("job"), ["rank.1"]);
    folder.says("tallyprof report job", 0, "lacks 2 of its 3 ranks (0, 2)");
    folder.says("tallyprof merge --one-run job -o merged", 0, "lacks 2 of its 3 ranks (0, 2)");
    let pmix =
        "for rank in 0 3; do PMIX_NAMESPACE=a@1 PMIX_RANK=$rank tallyprof record -o x/%r -- true; done";
    folder.says(
        &format!("{pmix}; tallyprof report x"),
        0,
        "lacks some ranks (1-2) and perhaps those after 3",
    );
}

#[test]
fn one_launch_may_hold_several_recordings() {
    let folder = folder();
    folder.run(&srun(0, "0 1 2", "-r 2 -o twice/%r"));
    assert_eq!(step(&folder.report("twice")), json!([2, 6000, 6000]));
    folder.run(&[srun(0, "0 1 2", "--job other -o named/%r"), srun(0, "0", "-o again/%r")].join("; "));
    assert_eq!(step(&folder.report("twice named")), json!([3, 6000, 6000]));
    folder.says("tallyprof report again twice", 1, "its own --job NAME");
    folder.run(&srun(0, "1 2", "-o again/%r"));
    folder.says("tallyprof merge again -o whole; tallyprof report whole twice", 1, "its own --job NAME");
    folder.run(&srun(0, "0 1 2", "--no-job -o farm/task"));
    assert_eq!(step(&folder.report("farm")), json!([3, 2000, 3000]));
}

#[test]
fn a_batch_script_records_plain_runs() {
    let folder = Folder::new();
    let record = "SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0 exec tallyprof record -o %r-%p.tally -- true";
    let pid = folder.run(&format!("echo $$; {record}"));
    assert_eq!(folder.list("."), [format!("0-{}.tally", pid.trim())]);
    assert!(!folder.report(".")["warnings"].to_string().contains("rank"));
    folder.says("PMI_RANK=x PMI_SIZE=2 tallyprof record -- true", 125, "PMI_RANK is \"x\"");
}

/// Hydra names its job only on the command line of its proxy.
#[test]
#[ignore = "needs MPICH"]
fn two_launches_of_hydra_are_two_runs() {
    let folder = folder();
    let launch = "mpiexec.hydra -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n 3 \
        sh -c 'tallyprof record --calls -o %p/%r -- ./ranks $((PMI_RANK + 1)); true'";
    folder.run(&format!("{launch}; {launch}"));
    assert_eq!(step(&folder.report("*/")), json!([2, 6000, 6000]));
}

#[test]
fn under_a_launcher_the_recorder_stays_for_a_program_that_runs_on() {
    let folder = Folder::new();
    let waits = "sh -c 'until [ -e job/0 ]; do sleep 0.05; done; sleep 0.2; exit 7'";
    folder.exits(&format!("PMI_RANK=0 PMI_SIZE=1 tallyprof record --duration 0.1 -o job/%r -- {waits}"), 7);
}

#[test]
fn ranks_may_end_in_different_periods() {
    let folder = Folder::new();
    let record = "PMI_JOBID=1 PMI_SIZE=2 tallyprof record --every 50ms -o job/%r";
    folder.run(&format!("PMI_RANK=0 {record} true; PMI_RANK=1 {record} sleep 0.5"));
    let warnings = || folder.report("job")["warnings"].to_string();
    assert!(folder.list("job").len() > 2 && !warnings().contains("lacks"), "{}", warnings());
    folder.run("rm job/0.*");
    assert!(warnings().contains("lacks 1 of its 2 ranks (0)"));
}
