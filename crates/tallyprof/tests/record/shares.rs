//! Work that a sampler could easily misjudge, against the program's own clocks.

use crate::harness::{Folder, Recording, Setup, permissions};

fn mistake(recording: &Recording) -> Option<String> {
    let right = Vec::from_iter(recording.stdout.split_whitespace().map(|ms| ms.parse::<f64>().unwrap()));
    let found = ["first", "second"].map(|name| recording.ms(name, "total_ns"));
    let (share, seen) = (|ms: &[f64]| ms[0] / (ms[0] + ms[1]), (found[0] + found[1]) / (right[0] + right[1]));
    let is_right = (share(&found) - share(&right)).abs() < 0.05 && (0.85..1.15).contains(&seen);
    recording.assert_adds_up();
    (!is_right).then(|| format!("{found:?}, not {right:?}"))
}

pub fn assert_right_shares_of(cc: &str, ways: &[&str], setups: &[Setup]) {
    let folder = Folder::build(&format!("{cc} -O1 -fno-inline -pthread shares.c -o prog"));
    for how in ways {
        for &setup in setups {
            folder.record(setup, &format!("./prog {how}")).assert_times(mistake);
        }
    }
}

fn assert_right_shares(how: &str) {
    assert_right_shares_of("cc", &[how], &Vec::from_iter(permissions()));
}

#[test]
fn a_loop_that_keeps_step_with_the_kernels_tick() {
    assert_right_shares("frames");
}

#[test]
fn such_a_loop_that_sleeps() {
    assert_right_shares("sleeps");
}

#[test]
fn threads_that_are_shorter_than_a_period() {
    assert_right_shares("threads");
}

#[test]
fn the_stages_of_short_threads() {
    assert_right_shares("stages");
}

#[test]
#[ignore = "needs a CPU to spare"]
fn alone_threads_that_end_soon_after_the_timer_hands_them_over() {
    assert_right_shares("halves");
}

#[test]
fn processes_that_are_shorter_than_a_period() {
    assert_right_shares("processes");
}

#[test]
fn work_in_the_kernel() {
    assert_right_shares("kernel");
}

#[test]
fn a_loop_that_makes_a_system_call_every_few_microseconds() {
    assert_right_shares("calls");
}

#[test]
fn short_bursts_of_work_that_keep_step_with_the_tick() {
    assert_right_shares("bursts");
}

#[test]
fn callers_that_take_turns_with_a_very_large_frame() {
    assert_right_shares("deep");
}
