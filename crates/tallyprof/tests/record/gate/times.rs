//! A gate on time, on a machine that is not calm.

use super::passes;
use crate::harness::{Folder, Report};

fn spinners() -> Folder {
    let folder = Folder::build(":");
    let source = "#include \"spinner.h\"\nSPINNER(first) SPINNER(second)\n\
                  int main(void) { first(40000000); second(80000000); }";
    folder.write("p.c", source);
    folder.run("cc p.c -o prog");
    folder
}

#[test]
fn load_that_came_between_two_recordings_is_no_regression() {
    let folder = spinners();
    folder.run(
        r#"cpu=$(taskset -cp $$ | sed 's/.*: //; s/[-,].*//'); taskset -cp $cpu $$
           tallyprof record -r 6 -o calm ./prog
           for n in 1 2 3 4; do timeout 60 sh -c 'while :; do :; done' > /dev/null 2>&1 & busy="$busy $!"; done
           trap 'kill $busy' EXIT
           tallyprof record -r 6 -o loaded ./prog"#,
    );
    let report = passes(&folder, "diff calm loaded --fail-above 5%");
    assert!(report.row("name", "wall_ns")["change"].as_f64() > Some(0.3), "the load made no difference");
}

#[test]
fn it_goes_on_while_a_row_could_fail_and_stops_at_the_budget() {
    let folder = spinners();
    let pairs = |options: &str| {
        super::verdict(&folder, &format!("compare {options} ./prog ./prog"))["old_runs"].clone()
    };
    assert_eq!(pairs("--fail-above 900%"), 10);
    assert_eq!(pairs("--fail-above 0% --budget 1ms"), 10);
    // This one takes five times as long in one run of three, which ten pairs cannot settle.
    let source = "#include <stdio.h>\n#include \"spinner.h\"\nSPINNER(work)\n\
                  int main(void) { FILE *log = fopen(\"log\", \"a\"); fputc('x', log); work(ftell(log) % 3 ? 10000000 : 50000000); }";
    folder.write("uneven.c", source);
    folder.run("cc uneven.c -o uneven; sed 's/ftell(log) % 3 ? 10000000 : 50000000/15000000/' uneven.c > even.c; cc even.c -o even");
    let report = super::verdict(&folder, "compare --fail-above 5% --budget 20s ./even ./uneven");
    assert!(report["old_runs"].as_u64() > Some(10), "{report}");
}
