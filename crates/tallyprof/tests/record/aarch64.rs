//! Recordings in the emulated machine of `.ci/aarch64`, which are read here. Each test boots it once.

use super::calls::C_CALLS;
use super::heap::{KINDS, LEAKED_BY_KINDS, assert_leaks_only, assert_sites};
use super::waits::own_ms;
use crate::harness::{Folder, Outcome, Recording, Report, USUAL};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Return addresses are signed, and indirect branches must land on marks.
const CC: &str = "aarch64-linux-gnu-gcc -g -I. -pthread -mbranch-protection=standard";

/// `job NAME ARGUMENT...` runs tallyprof as an ordinary user, and `denied` does so where perf is denied.
const PRELUDE: &str = r#"
run() { name=$1; shift; timeout -s KILL 90 su nobody -c "exec $*" > $name.out 2> $name.err && status=0 || status=$?; echo $status > $name.status; }
job() { name=$1; command=$2; shift 2; run $name tallyprof $command -o $name.tally "$@"; }
denied() { echo 3 > /proc/sys/kernel/perf_event_paranoid; job "$@"; echo 2 > /proc/sys/kernel/perf_event_paranoid; }
"#;

struct Machine(Folder);

impl Machine {
    fn run(pages: &str, builds: &str, script: &str) -> Machine {
        let folder = Folder::build(&format!("tallyprof header > tallyprof.h; CC='{CC}'\n{builds}"));
        folder.write("jobs", format!("{PRELUDE}{script}"));
        folder.run(&format!("'{CHECKOUT}/.ci/aarch64' {pages} '. ./jobs'"));
        Machine(folder)
    }

    fn outcome(&self, job: &str) -> Outcome {
        self.0.outcome(&format!("cat {job}.out; cat {job}.err >&2; exit $(cat {job}.status)"))
    }

    /// It becomes the folder's `profile.tally`.
    #[track_caller]
    fn recording(&self, job: &str, status: i32) -> Recording {
        let outcome = self.outcome(job).exits(status);
        self.0.run(&format!("cp {job}.tally profile.tally"));
        Recording::read(&self.0, outcome)
    }
}

const COUNTED: &str = "
$CC -O0 counts.c -o O0; $CC -O2 counts.c -o O2; $CC -Os -fno-pie -no-pie -mbranch-protection=none counts.c -o Os
$CC -O2 -pg counts.c -o pg; $CC threads.c -o threads; $CC endings.c -o ends; $CC -O2 linked.c -o linked
$CC -O2 -fno-devirtualize shapes.cpp -lstdc++ -o shapes; $CC -O2 heap.c -o heap
$CC -shared -fPIC -nostartfiles -Wl,-z,force-bti shared_lib.c -o libshared.so; $CC -DDLOPEN shared_main.c -o loading";

const COUNTING: &str = "
for build in O0 O2 Os; do job $build record --calls ./$build; done
job pg record ./pg
job threads record --calls ./threads
denied killed record --calls ./ends kill
job linked record --calls --heap ./linked
denied linked_timer record --calls ./linked
job shapes record --calls ./shapes
job loading record --calls ./loading
job heap record --heap ./heap kinds
job instructions record --instructions ./O2
job stat stat -r 3 ./O2";

fn assert_counts(pages: &str) -> Machine {
    let machine = Machine::run(pages, COUNTED, COUNTING);
    for job in ["O0", "O2", "Os", "pg"] {
        let recording = machine.recording(job, 0);
        assert_eq!(recording.stdout, "987 4950 2450 50 25\n");
        for (name, calls) in C_CALLS {
            assert_eq!(recording.calls_with_clones(name), Some(calls), "{name} in {job}");
        }
    }
    machine.recording("threads", 0).assert_calls(&[("tick", 20_000_000), ("work", 2)]);
    machine.recording("killed", 137).assert_calls(&[("work", 1)]);
    for job in ["linked", "linked_timer"] {
        machine.recording(job, 7).assert_calls(&[("step", 46_000), ("main", 3)]);
        assert_eq!(machine.0.figure("phases", "part", "span_ns/n"), Some(4));
    }
    let shapes = machine.recording("shapes", 0);
    assert_eq!((shapes.stdout.as_str(), shapes.calls_with_clones("fail(int)")), ("4000 10 40\n", Some(40)));
    machine.recording("loading", 0).assert_calls(&[("in_library", 5), ("callback", 5), ("local", 1)]);

    machine.recording("heap", 0);
    assert_sites(&machine.0, &KINDS);
    assert_leaks_only(&machine.0, LEAKED_BY_KINDS);

    let refusal = machine.outcome("instructions");
    assert!(refusal.status != Some(0) && refusal.stderr.contains("use --emulate"), "{refusal}");
    machine.recording("stat", 0);
    assert_eq!(machine.0.figure("runs", "wall_ns", "value/n"), Some(3));
    machine
}

#[test]
#[ignore = "needs .ci/aarch64 prepare"]
fn counts_follow_from_the_source_and_are_read_merged_and_compared_here() {
    let machine = assert_counts("4k");
    let folder = &machine.0;
    folder.run("cc -O2 -g counts.c -o here");
    folder.record(USUAL, "--calls ./here");
    let compared = folder.json("tallyprof diff O2.tally profile.tally");
    assert!(compared.to_string().contains("wall_ns"), "{compared}");
    folder.run("tallyprof merge O0.tally O2.tally profile.tally -o all.tally");
    let all = folder.report("all.tally --view functions");
    let calls =
        all.rows().iter().filter(|row| row["function"] == "fib").map(|row| row["calls"]["sum"].as_u64());
    assert_eq!(calls.sum::<Option<u64>>(), Some(3 * 3193));
    let code = folder.run("tallyprof report O2.tally --exe O2 --view asm --function fib");
    assert!(code.contains("paciasp") && code.contains("stp"), "{code}");
}

#[test]
#[ignore = "needs .ci/aarch64 prepare"]
fn larger_pages_change_no_count() {
    assert_counts("64k");
}

const SAMPLING: &str = r#"
job sqlite record ./sqlite 30000
denied sqlite_timer record ./sqlite 30000
job threads record ./threads
denied threads_timer record ./threads
job waits record ./waits kinds
denied waits_timer record ./waits kinds
mkfifo -m 666 input
su nobody -c 'exec ./running' < input > said & exec 3> input
until grep -q ready said; do sleep 0.1; done
program=$!
(exec 3>&-; job attached record -p $program) &
until grep -qs Ctrl-C attached.err; do sleep 0.1; done
echo >&3; exec 3>&-; wait"#;

/// An emulated CPU has no steady speed, so times may be a quarter off.
fn mistake(recording: &Recording, name: &str, field: &str, right: f64) -> Option<String> {
    let found = recording.ms(name, field);
    ((found - right).abs() > right / 4.0 + 20.0)
        .then(|| format!("{name}: {found} ms, not {right}, in {recording}"))
}

fn mistake_in_waits(machine: &Machine, job: &str) -> Option<String> {
    let (waits, rows) = (machine.recording(job, 0), machine.0.view("waits"));
    [("naps", "sleep"), ("contends", "lock"), ("reads", "io"), ("joins", "join")].into_iter().find_map(
        |(name, reason)| {
            let has_row = rows.rows().iter().any(|row| row["function"] == name && row["reason"] == reason);
            mistake(&waits, name, "total_wait_ns", own_ms(&waits, name))
                .or((!has_row).then(|| rows.to_string()))
        },
    )
}

/// Those in times. Stacks must be right at once.
fn mistakes(machine: &Machine) -> Vec<Option<String>> {
    let mut mistakes = Vec::new();
    for sampler in ["", "_timer"] {
        let sqlite = machine.recording(&format!("sqlite{sampler}"), 0);
        let [all, truncated] = ["samples", "samples_truncated"].map(|it| sqlite.statistic(it).unwrap());
        assert!(all > 100 && truncated * 100 <= all, "{truncated} of {all} in {sqlite}");
        assert_eq!(sqlite.callers("sqlite3VdbeExec"), ["sqlite3_step"]);

        let threads = machine.recording(&format!("threads{sampler}"), 0);
        assert_eq!(threads.callers("tick"), ["body"]);
        assert_eq!(threads.warnings().contains("only on the kernel's ticks"), !sampler.is_empty());
        mistakes.push(mistake(&threads, "work", "total_ns", 1000.0));
        mistakes.push(mistake_in_waits(machine, &format!("waits{sampler}")));
    }
    let attached = machine.recording("attached", 0);
    let burners = ["old_thread", "old_child", "new_thread", "new_child"];
    mistakes.extend(burners.map(|name| mistake(&attached, name, "total_ns", 200.0)));
    mistakes
}

/// A busy host may spoil any figure, so each has up to four boots in which to be right.
#[test]
#[ignore = "needs .ci/aarch64 prepare"]
fn alone_stacks_are_whole_and_times_are_right() {
    // An empty `tick` would often get no sample.
    let builds = format!(
        "usr='{CHECKOUT}/target/aarch64/4k/usr'; $CC -O2 waits.c -o waits; $CC running.c -o running
         sed 's/10000000/100000/; s/tick(void) {{/& for (volatile int i = 0; i < 400; i++) {{}}/' threads.c > leaf.c; $CC leaf.c -o threads
         $CC -O2 -I\"$usr/include\" '{CHECKOUT}/crates/tallyprof-bench/workloads/sqlite_main.c' \
             \"$usr/lib/aarch64-linux-gnu/libsqlite3.a\" -lm -o sqlite"
    );
    let boot = || mistakes(&Machine::run("4k", &builds, SAMPLING));
    let mut lasting = boot();
    for _ in 1..4 {
        if lasting.iter().any(Option::is_some) {
            lasting = lasting.into_iter().zip(boot()).map(|(before, now)| before.and(now)).collect();
        }
    }
    assert_eq!(Vec::from_iter(lasting.into_iter().flatten()), [""; 0]);
}
