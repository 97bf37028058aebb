//! The README's commands run as they stand there.

use std::fs;

use super::session::OPEN_MPI;
use crate::harness::{Folder, Outcome, TESTS, Terminal};

/// What those commands take for granted.
const PROGRAMS: &str = r#"cp inlining.c program.c; cc -O2 -g -pg program.c -o program; ./program; cc -O2 -g program.c -o old; cp old new
    printf 'all:\n\t./old\n' > Makefile"#;
const NEEDING_TOOLS: [&str; 3] = ["mpirun", "--emulate", "make"];

fn readme() -> String {
    fs::read_to_string(format!("{TESTS}/../../../README.md")).unwrap()
}

fn commands(needs_tools: bool) -> Vec<String> {
    let text = readme();
    let rows = text
        .lines()
        .skip_while(|line| !line.starts_with("| Question"))
        .take_while(|line| line.starts_with('|'));
    let all = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    let wanted = all.filter(|command| NEEDING_TOOLS.iter().any(|it| command.contains(it)) == needs_tools);
    wanted.map(str::to_owned).collect()
}

#[test]
fn each_question_has_a_command_that_runs() {
    let (folder, commands) = (Folder::build(PROGRAMS), commands(false));
    assert!(commands.len() > 12);
    for command in commands {
        if command == "tallyprof browse" {
            Terminal::open(&folder, &command, (80, 24)).shows(&["1 functions", "descend"]);
        } else if command.contains("$PID") {
            let script = format!("timeout 60 sh -c 'echo $$ > pid; while :; do :; done' > /dev/null 2>&1 & until [ -s pid ]; do sleep 0.1; done
                PID=$(cat pid); trap 'kill $PID' EXIT; {command}");
            let outcome = folder.outcome(&script);
            // A user may be denied both ways of watching another process.
            assert!(outcome.status == Some(0) || outcome.stderr.contains("ptrace_scope"), "{outcome}");
        } else {
            folder.run(&command);
        }
    }
}

#[test]
#[ignore = "needs Open MPI, make, QEMU and a compiler for Arm"]
fn so_do_those_that_need_other_tools() {
    let folder =
        Folder::build(&format!("{PROGRAMS}; arm-linux-gnueabihf-gcc -static program.c -o arm-program"));
    assert_eq!(commands(true).len(), NEEDING_TOOLS.len());
    for command in commands(true) {
        Outcome::of(folder.shell(&command).envs(OPEN_MPI)).exits(0);
    }
}

/// With this build in place of the one that Cargo would make first.
#[test]
#[ignore = "needs the sources of all dependencies"]
fn its_first_command_profiles_cargo() {
    let text = readme();
    let command = text
        .lines()
        .find_map(|line| line.strip_prefix("cargo run --release -p tallyprof -- record "))
        .unwrap();
    let folder = Folder::new();
    let outcome = folder.exits(
        &format!(r#"file=$PWD/profile.tally; cd "$TESTS/../../.."; tallyprof record -o "$file" {command}"#),
        0,
    );
    assert!(
        outcome.stdout.contains("tallyprof-report") && outcome.stderr.contains("self_instructions"),
        "{outcome}"
    );
}
