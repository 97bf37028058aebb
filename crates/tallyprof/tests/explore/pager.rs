//! Long reports on a terminal.

use crate::harness::{Folder, Terminal};

const REPORT: &str = "tallyprof report stacks --folded-unit 1ms --view functions";

fn folder() -> Folder {
    Folder::with(&[("stacks", String::from_iter((1..=60).map(|it| format!("main;f{it} {it}\n"))).as_bytes())])
}

#[test]
fn only_what_is_longer_than_the_terminal_goes_to_the_pager() {
    let folder = folder();
    for (start, end, is_paged) in [
        ("", "--top 0", true),
        ("PAGER=false TALLYPROF_PAGER=$PAGER", "--top 0", true),
        ("", "--top 5", false),
        ("", "--top 0 --no-pager", false),
        ("", "--top 0 | cat", false),
        ("PAGER=no-such-pager", "--top 0", false),
    ] {
        let start = start.replace("$PAGER", "'cat > paged'");
        let script =
            format!(": > paged; export PAGER='cat > paged'; {start} {REPORT} {end}; echo ended $?; cat");
        let text = Terminal::open(&folder, &script, (80, 24)).shows(&["ended 0"]).text();
        assert_eq!(
            [folder.read("paged").contains("f60"), !text.contains(" ms ")],
            [is_paged; 2],
            "{script}:\n{text}"
        );
    }
}

#[test]
#[ignore = "needs less"]
fn less_shows_the_start_and_may_be_left_early() {
    let mut terminal = Terminal::open(&folder(), &format!("{REPORT} --top 0; echo ended $?; cat"), (80, 24));
    terminal.shows(&["Functions", "f60", "f40"]).lacks("ended").press("q").shows(&["ended 0"]);
    assert!(!terminal.text().contains("ESC"));
}
