//! Processes and threads by name, and programs that share a file name.

use serde_json::Value;

use crate::harness::{Folder, PERF_DENIED, Report, samplers};

/// The named rows, each as process, thread, threads and calls.
fn tasks(report: &Value) -> Vec<String> {
    let named = report.rows().iter().filter(|row| !row["process"].is_null());
    let row = |it: &Value| {
        format!("{} {} {} {}", it["process"], it["thread"], it["threads"]["sum"], it["calls"]["sum"])
    };
    let mut rows: Vec<_> = named.map(|it| row(it).replace('"', "")).collect();
    rows.sort();
    rows
}

#[test]
fn threads_are_known_by_their_names_and_a_process_by_each_program_that_it_runs() {
    let folder = Folder::build("cc -O1 -g -pg -pthread named_threads.c -o first; cp first second");
    for setup in samplers().chain([PERF_DENIED]) {
        let recording = folder.record(setup, "./first ./second");
        // Each thread calls `run`, and all but the idle one `work`.
        let of = |name| {
            [
                format!("{name} {name} 1 2"),
                format!("{name} idle 1 1"),
                format!("{name} io 1 2"),
                format!("{name} worker-# 2 4"),
            ]
        };
        let mut expected = [of("first"), of("second")].concat();
        expected.sort();
        assert_eq!(tasks(&folder.view("tasks")), expected, "{recording}");
        let work = |options: &str| {
            folder.view(&format!("functions --process second {options}")).row("function", "work").clone()
        };
        let [all, workers, io] = ["", "--thread worker", "--thread io"].map(work);
        assert_eq!([&all, &workers, &io].map(|it| &it["calls"]["sum"]), [4, 2, 1], "{recording}");
        recording.assert_times(|_| {
            let [all, workers, io] = ["", "--thread worker", "--thread io"]
                .map(|options| work(options)["total_ns"]["sum"].as_f64().unwrap_or(0.0));
            let is_fair =
                (workers / all - 120.0 / 170.0).abs() < 0.1 && (io / all - 30.0 / 170.0).abs() < 0.1;
            let stacks = folder.outcome("tallyprof export --to folded --process first --thread first").stdout;
            assert!(!stacks.contains("run;work"), "{stacks}");
            (!is_fair || !stacks.contains("main;work"))
                .then(|| format!("{workers} and {io} of {all} ns; {stacks}"))
        });
    }
}

#[test]
fn two_programs_of_one_file_name_are_two_modules() {
    let folder = Folder::build(
        "for side in left:3 right:40; do mkdir ${side%:*}
            echo \"void work(void) {} int main(void) { for (int i = 0; i < ${side#*:}; i++) work(); }\" > main.c
            cc -g main.c -o ${side%:*}/prog; done
        tallyprof record --calls-in prog sh -c 'left/prog; right/prog; left/prog'",
    );
    let report = folder.view("functions --function work");
    assert_eq!(
        ["left/prog", "right/prog"].map(|module| &report.row("module", module)["calls"]["sum"]),
        [6, 40]
    );
    assert!(!report.warnings().contains("different builds"), "{report}");
}
