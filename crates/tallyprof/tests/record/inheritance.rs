//! A program finds its descriptors and signals as it would alone, whichever command starts it.

use crate::harness::Folder;

const SETUPS: [&str; 5] = [
    "exec <&-; exec",
    "exec >&-; exec",
    "exec 2>&-; exec",
    "exec <&- >&- 2>&- 7</dev/null; exec",
    "exec env --ignore-signal=PIPE,CHLD,HUP --block-signal=USR1,TERM",
];

fn assert_as_alone(commands: &[&str]) {
    let folder = Folder::build("cc inheritance.c -o prog");
    let seen = |command: String| folder.run(&format!("rm -f seen; ({command}) >/dev/null; sort -u seen"));
    for setup in SETUPS {
        let alone = seen(format!("{setup} ./prog"));
        for command in commands {
            assert_eq!(seen(format!("{setup} tallyprof {command} ./prog")), alone, "{setup} {command}");
        }
    }
}

#[test]
fn closed_streams_stay_closed_and_ignored_signals_ignored() {
    assert_as_alone(&[
        "record -r 2",
        "record --calls --sampler timer",
        "stat -r 2",
        "compare --show-output -r 3 ./prog",
        "instrument",
    ]);
}

#[test]
#[ignore = "needs qemu-user"]
fn closed_streams_stay_closed_under_the_emulator() {
    assert_as_alone(&["record --emulate"]);
}

#[test]
fn a_write_to_a_closed_stream_fails() {
    assert_eq!(Folder::build("").run("tallyprof record -- /bin/echo hi >&- || echo $?"), "1\n");
}
