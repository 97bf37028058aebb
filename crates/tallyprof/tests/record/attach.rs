//! `record -p`, on processes that the tests start.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use crate::harness::{Folder, Outcome, Recording, Setup, is_root, users};

/// A byte at a time, so that the rest stays in the pipe.
fn read_line(stream: &mut impl Read) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, stream).read_line(&mut line).unwrap();
    line
}

/// It ends with its input, and so with the test.
fn start(folder: &Folder, unprivileged: bool) -> Child {
    let mut shell = folder.shell_as("GMON_OUT_PREFIX=gmon exec ./prog", unprivileged);
    let mut program = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(read_line(program.stdout.as_mut().unwrap()), "ready\n");
    program
}

fn attach(folder: &Folder, program: &Child, options: &str, unprivileged: bool) -> Child {
    let script =
        format!("rm -f profile.*; exec env --default-signal tallyprof record -p {} {options}", program.id());
    let mut recorder = folder.shell_as(&script, unprivileged).stderr(Stdio::piped()).spawn().unwrap();
    let line = read_line(recorder.stderr.as_mut().unwrap());
    assert!(line.contains("Ctrl-C ends the recording"), "{line}");
    recorder
}

fn set_off(program: &mut Child) {
    program.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
}

#[track_caller]
fn result(folder: &Folder, recorder: Child, then: &str) -> Recording {
    let output = recorder.wait_with_output().unwrap();
    folder.run(then);
    let recording = Recording::read(folder, Outcome::new("record -p".to_owned(), output));
    assert_eq!(recording.status, Some(0), "{recording}");
    recording
}

const BURNERS: [(&str, u64); 4] =
    [("old_thread", 200), ("old_child", 200), ("new_thread", 200), ("new_child", 200)];

#[test]
#[ignore = "needs perf_event_open"]
fn old_and_new_threads_and_children_are_sampled_until_ctrl_c() {
    let folder = Folder::build("cc -pg -pthread running.c -o prog");
    for Setup { unprivileged, .. } in users() {
        let mut program = start(&folder, unprivileged);
        let recorder = attach(&folder, &program, "", unprivileged);
        set_off(&mut program);
        assert_eq!(read_line(program.stdout.as_mut().unwrap()), "done\n");
        folder.run(&format!("kill -s INT {}", recorder.id()));
        let recording = result(&folder, recorder, "");
        recording.assert_total_ms(&BURNERS);
        assert!(recording.function("before").is_none() && recording.calls("old_thread").is_none());
        assert_eq!(recording.callers("new_child"), ["main"]);
        assert!(!recording.warnings().contains("incomplete"), "{recording}");
        let [user_ns, peak] =
            ["user_ns", "max_rss_bytes"].map(|name| folder.figure("runs", name, "value/sum"));
        assert!((600..895).contains(&(user_ns.unwrap() / 1_000_000)) && peak.is_none(), "{user_ns:?}");
        let lacks_kernel = recording.warnings().contains("time in the kernel is under [kernel]");
        assert_eq!(recording.statistic("samples_in_kernel").is_none(), lacks_kernel);
        assert!(program.wait().unwrap().success());
    }
}

#[test]
#[ignore = "needs perf_event_open"]
fn periods_add_up_and_end_with_a_process_whose_file_is_gone() {
    let folder = Folder::build("cc -pthread running.c -o prog");
    let mut program = start(&folder, false);
    folder.run("rm prog");
    let recorder = attach(&folder, &program, "--every 100ms", false);
    set_off(&mut program);
    assert!(program.wait().unwrap().success());
    let recording = result(&folder, recorder, "tallyprof merge profile.*.tally -o profile.tally");
    recording.assert_total_ms(&BURNERS);
    assert!(recording.summary["runs"].as_u64() > Some(1), "{recording}");
    assert!(recording.statistic("cpu_ns") > Some(750_000_000), "{recording}");
}

#[test]
#[ignore = "needs perf_event_open"]
fn threads_that_begin_while_attaching_are_sampled_once() {
    let folder = Folder::build("cc -pthread multiplying.c -o prog");
    let mut program = start(&folder, false);
    let recorder = attach(&folder, &program, "", false);
    set_off(&mut program);
    result(&folder, recorder, "").assert_total_ms(&[("work", 500)]);
    program.wait().unwrap();
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_process_whose_first_thread_has_ended_keeps_its_names() {
    let folder = Folder::build("cc -pthread headless.c -o prog");
    let mut program = start(&folder, false);
    folder.run("rm prog");
    let recorder = attach(&folder, &program, "", false);
    set_off(&mut program);
    result(&folder, recorder, "").assert_total_ms(&[("survivor", 200)]);
    program.wait().unwrap();
}

#[test]
#[ignore = "needs perf_event_open"]
fn time_in_the_kernel_has_its_share_also_where_perf_may_not_see_it() {
    let folder = Folder::build(
        "cc -O1 -fno-inline -pthread shares.c -o shares; echo 'exec ./shares kernel wait' > prog; chmod +x prog",
    );
    for Setup { unprivileged, .. } in users() {
        let mut program = start(&folder, unprivileged);
        let recorder = attach(&folder, &program, "", unprivileged);
        set_off(&mut program);
        read_line(program.stdout.as_mut().unwrap());
        folder.run(&format!("kill -s INT {}", recorder.id()));
        let recording = result(&folder, recorder, "");
        let all_ms = recording.statistic("cpu_ns").unwrap() as f64 / 1e6;
        let [first, second, kernel] =
            ["first", "second", "[kernel]"].map(|it| recording.ms(it, "total_ns") / all_ms);
        // The kernel divides its own account by ticks, and the rest of its time is [unsampled].
        assert!((first - 0.25).abs() < 0.05 && second + kernel > 0.5, "{recording}");
        recording.assert_adds_up();
        program.wait().unwrap();
    }
}

#[test]
#[ignore = "needs perf_event_open"]
fn an_idle_process_has_no_time_and_outlives_the_duration() {
    let folder = Folder::build("cc -pthread running.c -o prog");
    let mut program = start(&folder, false);
    let recorder = attach(&folder, &program, "--duration 0.1", false);
    let recording = result(&folder, recorder, "");
    assert_eq!(["processes", "threads"].map(|name| recording.statistic(name)), [Some(2), Some(3)]);
    assert!(recording.statistic("samples").unwrap() < 5 && program.try_wait().unwrap().is_none());
    program.wait().unwrap();
}

#[test]
fn what_cannot_be_sampled_is_refused_with_a_remedy() {
    let folder = Folder::build("cc -pthread running.c -o prog; cc deny_perf.c -o deny_perf");
    let mut program = start(&folder, false);
    let (pid, record) = (program.id(), "tallyprof record --duration 1 -p");
    let thread = format!("$(ls /proc/{pid}/task | grep -vx {pid})");
    let mistakes = [
        (format!("{record} 2147483647"), "no such process".to_owned()),
        (format!("{record} {thread}"), format!("that is a thread; give its process, {pid}")),
        (format!("exec {record} $$"), "that is tallyprof itself".to_owned()),
        (format!("./deny_perf {record} {pid}"), "which needs no permission".to_owned()),
        (format!("{record} {pid} --calls"), "start it under `tallyprof record`".to_owned()),
        (format!("{record} {pid} --sampler timer"), "start it under `tallyprof record`".to_owned()),
        (format!("{record} {pid} -r 2"), "cannot be used with".to_owned()),
        (format!("{record} {pid} true"), "cannot be used with".to_owned()),
    ];
    for (script, message) in mistakes {
        folder.says(&script, 125, &message);
        assert!(!folder.path("profile.tally").exists());
    }
    program.wait().unwrap();
}

#[test]
#[ignore = "needs root"]
fn as_root_a_process_of_another_user_is_refused_with_a_remedy() {
    assert!(is_root());
    let folder = Folder::build("cc -pthread running.c -o prog");
    let mut program = start(&folder, false);
    let script = format!("tallyprof record --duration 1 -p {}", program.id());
    Outcome::of(&mut folder.shell_as(&script, true)).says(125, "run tallyprof as that user");
    program.wait().unwrap();
}
