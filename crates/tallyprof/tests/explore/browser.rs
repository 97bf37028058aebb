//! `tallyprof browse`, in a pseudo-terminal.

use std::fs::File;
use std::io::Read;

use nix::pty::{OpenptyResult, Winsize, openpty};

use crate::harness::{Folder, Terminal};

const SMALL: (u16, u16) = (80, 24);
const SIZES: [(u16, u16); 2] = [SMALL, (160, 50)];
const STACKS: &[u8] =
    b"main 10\nmain;parse 30\nmain;parse;read 10\nmain;solve;read 15\nmain;solve;read;copy 35\n";
const BROWSE: &str = "tallyprof browse stacks --folded-unit 1ms";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";
const BACK: &str = "\x7f";

fn stacks() -> Folder {
    Folder::with(&[("stacks", STACKS)])
}

#[test]
fn functions_are_sorted_searched_and_lead_to_their_callers() {
    for size in SIZES {
        let mut terminal = Terminal::open(&stacks(), BROWSE, size);
        terminal
            .is_on("35.0% 35.0 ms 35.0 ms copy")
            .press(DOWN)
            .is_on("parse")
            .press("j")
            .is_on("25.0 ms 60.0 ms read");
        terminal
            .press("\r")
            .shows(&["callers and callees", "50.0 ms", "solve"])
            .press(BACK)
            .is_on("25.0 ms 60.0 ms read");
        terminal
            .press("S")
            .is_on("100 ms main")
            .shows(&["by total"])
            .press("S")
            .shows(&["by name"])
            .is_on("copy");
        terminal.press("/SOL\r").is_on("solve").lacks("parse").press(BACK).shows(&["parse"]);
        terminal.press("?").shows(&["this help", "q quit"]).press(BACK).lacks("this help");
    }
}

#[test]
fn trees_open_and_close_and_the_flame_graph_zooms() {
    for size in SIZES {
        let mut terminal = Terminal::open(&stacks(), BROWSE, size);
        terminal
            .is_on("copy")
            .press("2")
            .shows(&["100 ms 10.0 ms ▾ main", "40.0 ms 30.0 ms ▸ parse"])
            .is_on("copy");
        terminal.press("hhhh").is_on("▸ solve").lacks("copy");
        terminal.press("3").is_on("▸ copy").press("jj").is_on("25.0 ms ▸ read").press(RIGHT);
        terminal.shows(&["15.0 ms ▸ solve", "10.0 ms ▸ parse"]);
        terminal.press("4").shows(&["solve", "parse", "copy"]).press("/pars\r").is_on("parse");
        let width = usize::from(size.0);
        terminal.until(|it| it.cursor().chars().count().abs_diff(width * 2 / 5) <= 1);
        terminal
            .press("\r")
            .lacks("solve")
            .until(|it| it.cursor().chars().count() + 1 >= width)
            .press(BACK)
            .shows(&["solve"]);
    }
}

#[test]
fn source_assembly_metrics_threads_and_own_code_are_a_key_away() {
    let folder =
        Folder::build("cc -O1 -g -pthread explored.c -o prog; tallyprof record --instructions ./prog");
    for size in SIZES {
        let mut terminal = Terminal::open(&folder, "tallyprof browse", size);
        terminal
            .shows(&["instructions"])
            .press("/spin\r")
            .is_on("9,000,002")
            .press("s")
            .shows(&["source", "dec %0"]);
        terminal
            .press("a")
            .shows(&["assembly", "explored.c:", "jne"])
            .is_on("3,000,000")
            .press("1")
            .is_on("spin");
        terminal
            .press("t")
            .shows(&["all threads", "helper in prog"])
            .press("j\r")
            .shows(&["only helper"])
            .is_on("6,000,001");
        terminal.press("t").shows(&["all threads"]).press("\r").lacks("only helper").shows(&["libc.so.6"]);
        terminal.press("m").shows(&["Metric", "CPU time"]).press("\r").lacks("Metric").shows(&[" calls "]);
        terminal
            .press("o")
            .shows(&["own code"])
            .press("v")
            .shows(&["View", "summary"])
            .press("\r")
            .shows(&["command ./prog"]);
    }
}

#[test]
fn a_diff_has_its_changes_its_trees_and_both_sides() {
    let folder = stacks();
    folder.write("later", "main 10\nmain;parse 90\nmain;solve;read 15\n");
    let mut terminal =
        Terminal::open(&folder, "tallyprof browse --diff stacks later --folded-unit 1ms", SMALL);
    terminal.shows(&["1 changes", "30.0 ms 90.0 ms"]).press("2").shows(&["40.0 ms 90.0 ms +125"]);
    terminal.press("/parse\r").is_on("parse").press("c").shows(&["new side", "90.0 ms"]);
    terminal.press("x").shows(&["old side", "30.0 ms", "read"]).press("4").shows(&["parse", "solve"]);
}

#[test]
fn it_follows_the_size_of_the_terminal_however_small() {
    let folder = stacks();
    let mut terminal = Terminal::open(&folder, BROWSE, SMALL);
    let has_status_at =
        |row| move |it: &Terminal| it.text().lines().nth(row).is_some_and(|it| it.contains("? help"));
    terminal.until(has_status_at(23)).resize((120, 40)).until(has_status_at(39));
    for size in [(12, 5), (2, 2)] {
        terminal.resize(size).press("234?qGl\r\x7f1c\x7f1");
    }
    terminal.resize(SMALL).press("1g").until(has_status_at(23)).is_on("copy");
}

#[test]
fn the_terminal_is_left_as_it_was_however_it_ends() {
    for (keys, signal, status) in [("q", "", 0), ("\x03", "", 0), ("", "TERM", 143), ("", "INT", 130)] {
        let folder = stacks();
        let script = format!(
            "echo earlier; stty -g > before; sh -c 'echo $$ > pid; exec {BROWSE}'; status=$?; stty -g > after; echo ended $status; cat"
        );
        let mut terminal = Terminal::open(&folder, &script, SMALL);
        terminal.is_on("copy").lacks("earlier").press(keys);
        (!signal.is_empty()).then(|| folder.run(&format!("kill -{signal} $(cat pid)")));
        terminal.shows(&["earlier", &format!("ended {status}")]);
        assert!(
            !terminal.screen().alternate_screen()
                && !terminal.screen().hide_cursor()
                && !terminal.text().contains("copy")
        );
        assert_eq!(folder.read("before"), folder.read("after"));
    }
}

#[test]
fn it_ends_when_its_terminal_is_closed() {
    let (folder, size) = (stacks(), Winsize { ws_row: SMALL.1, ws_col: SMALL.0, ws_xpixel: 0, ws_ypixel: 0 });
    let OpenptyResult { master, slave } = openpty(&size, None).unwrap();
    // A copy that is closed on `exec`, or the browser would keep its own terminal open.
    let mut display = File::from(master.try_clone().unwrap());
    drop(master);
    let mut command = folder.command("timeout");
    command
        .args(["--foreground", "-s", "KILL", "20", "sh", "-c", &format!("exec {BROWSE}")])
        .env("TERM", "xterm");
    let mut child = command.stdin(slave.try_clone().unwrap()).stdout(slave).spawn().unwrap();
    display.read_exact(&mut [0; 200]).unwrap();
    drop(display);
    assert!(matches!(child.wait().unwrap().code(), Some(1 | 129)));
}

#[test]
fn names_stay_text_and_a_pipe_is_refused() {
    let folder = Folder::with(&[("stacks", "main;\x1b[2Jwipe 5\nmain;名前 3\n".as_bytes())]);
    let mut terminal = Terminal::open(&folder, BROWSE, SMALL);
    for key in ["1", "2", "3", "4"] {
        terminal.press(key).shows(&["[2J", "名前", "? help"]);
    }
    folder.says(BROWSE, 2, "browse needs a terminal");
}
