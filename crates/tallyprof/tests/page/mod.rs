//! The web page and the flame graph from the command line, and the page in a browser.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use crate::harness::{Folder, Outcome};

fn in_browser(tests: &str, engine: &str) {
    Folder::new().run(&format!(
        r#"ENGINE={engine} TALLYPROF=$(command -v tallyprof) node "$TESTS/page/{tests}.test.js""#
    ));
}

macro_rules! in_browsers {
    ($($tests:ident),*) => {$(
        mod $tests {
            #[test]
            #[ignore = "needs Chromium, Node and `npm ci`"]
            fn in_chromium() {
                super::in_browser(stringify!($tests), "chromium");
            }

            #[test]
            #[ignore = "needs Firefox, Node and `npm ci`"]
            fn in_firefox() {
                super::in_browser(stringify!($tests), "firefox");
            }
        }
    )*};
}

in_browsers!(flame, recorded, imported, timeline, code, navigation, legibility);

fn folder() -> Folder {
    Folder::with(&[
        (
            "stacks",
            b"main 10\nmain;parse 30\nmain;parse;read 10\nmain;solve;read 25\nmain;solve;read;copy 25\n",
        ),
        ("trace.din", "r 1000 4\n".repeat(100).as_bytes()),
        ("flat", b"main 10\nparse 30\n"),
    ])
}

/// The browser writes its argument to the file `opened`.
fn tallyprof(folder: &Folder, words: &str) -> Outcome {
    folder.write("browser", "#!/bin/sh\nprintf %s \"$1\" > opening; mv opening opened\n");
    folder.outcome(&format!("install browser open; BROWSER=$PWD/open TMPDIR=$PWD tallyprof {words}"))
}

/// Each box's tooltip, left edge and width.
fn boxes(svg: &str) -> Vec<(&str, f64, f64)> {
    fn between<'a>(line: &'a str, start: &str, end: &str) -> &'a str {
        line.split_once(start).unwrap().1.split_once(end).unwrap().0
    }
    let number = |line, name| between(line, name, "\"").parse().unwrap();
    let lines = svg.lines().filter(|line| line.starts_with("<g>"));
    lines
        .map(|line| (between(line, "<title>", "</title>"), number(line, " x=\""), number(line, " width=\"")))
        .collect()
}

#[test]
fn a_picture_has_a_box_as_wide_as_each_frames_time() {
    let svg = tallyprof(&folder(), "report stacks --folded-unit 1ms --format svg").stdout;
    let percent = |pixels: f64| (pixels / 11.76).round();
    let found: Vec<_> = boxes(&svg)
        .iter()
        .map(|&(title, left, width)| (title, percent(left - 12.0), percent(width)))
        .collect();
    let expected = [
        ("main (100 ms, 100.0%)", 0.0, 100.0),
        ("solve (50.0 ms, 50.0%)", 0.0, 50.0),
        ("read (50.0 ms, 50.0%)", 0.0, 50.0),
        ("parse (40.0 ms, 40.0%)", 50.0, 40.0),
        ("copy (25.0 ms, 25.0%)", 0.0, 25.0),
        ("read (10.0 ms, 10.0%)", 50.0, 10.0),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_picture_of_one_function_joins_its_callers() {
    let svg = tallyprof(&folder(), "report stacks --folded-unit 1ms --format svg --function read").stdout;
    let titles: Vec<_> = boxes(&svg).iter().map(|it| it.0).collect();
    assert_eq!(titles, ["read (60.0 ms, 100.0%)", "copy (25.0 ms, 41.7%)"]);
    assert!(svg.contains("60.0 ms of CPU time under read"));
}

#[test]
fn a_picture_of_a_diff_has_both_times() {
    let folder = folder();
    folder.write("later", "main;parse 900\n");
    let svg = tallyprof(&folder, "diff stacks later --folded-unit 1ms --format svg").stdout;
    let titles: Vec<_> = boxes(&svg).iter().map(|it| it.0).collect();
    assert_eq!(titles, ["main (900 ms, 100.0%, was 100 ms)", "parse (900 ms, 100.0%, was 40.0 ms)"]);
}

#[test]
fn the_ending_of_the_file_chooses_html_or_svg_unless_a_format_is_given() {
    let folder = folder();
    let cases = [("a.html", "<!doctype html>"), ("b.SVG", "<svg "), ("c.html --format csv", "function,")];
    for (words, start) in cases {
        tallyprof(&folder, &format!("report stacks --folded-unit 1ms -o {words}")).exits(0);
        let written = fs::read_to_string(folder.path(words.split(' ').next().unwrap())).unwrap();
        assert!(written.starts_with(start), "{words}");
    }
}

#[test]
fn open_gives_the_browser_a_private_page() {
    let folder = folder();
    let Outcome { stdout, stderr, .. } = tallyprof(&folder, "report trace.din --open").exits(0);
    assert_eq!(stdout, "");
    let (began, opened) = (Instant::now(), folder.path("opened"));
    while !opened.exists() && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let page = fs::read_to_string(opened).unwrap();
    assert!(stderr.contains(&page) && fs::read_to_string(&page).unwrap().contains("<title>trace.din"));
    assert_eq!(fs::metadata(page).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn what_cannot_be_drawn_or_has_no_effect_is_refused() {
    let cases = [
        ("trace.din -o a.svg", 1, "no sampled stacks"),
        ("flat --input-format folded --folded-unit 1ms -o a.svg", 1, "no sampled stacks"),
        ("trace.din -o a.html --view phases", 0, "the phases view has no data"),
        ("trace.din -o a.html --sort calls", 2, "--sort does not apply to --format html"),
        ("trace.din -o a.svg --view memory", 2, "--view does not apply to --format svg"),
        ("trace.din --no-source", 2, "--no-source does not apply to --format text"),
        ("trace.din --open --format json", 2, "--open shows html or svg"),
    ];
    let folder = folder();
    for (words, expected, message) in cases {
        tallyprof(&folder, &format!("report {words}")).says(expected, message);
    }
    assert!(!folder.path("a.svg").exists());
}
