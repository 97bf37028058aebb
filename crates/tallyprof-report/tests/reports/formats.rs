use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{BaseUnit, Definition, Fact, Figures, Frame, Metric, Profile};
use tallyprof_report::{Format, Screen, View};
use unicode_width::UnicodeWidthStr;

use crate::profiles::{MS, merged, one_run, program, run_of, three_runs};
use crate::{json, mentions, picked, text, view, view_with, written};

const HOSTILE: &str = "=cmd(\"a,b\")\n\u{1b}[2J\u{9b}\u{202e}";

/// A run in which every text is `name`.
fn named(name: &str) -> Profile {
    run_of(&["main"], true, |run, thread, ids| {
        let module = run.module(name, "build");
        run.measured_in(&CALLS, module, true);
        let function = run.function(&Definition::physical(module, name).in_file(name, name));
        let frame = Frame { address: 0, function, file: Some(run.file(name)), line: 1 };
        run.sample(thread, &CPU, &[ids[0].into(), frame], 500 * MS);
        run.count_pair(thread, &CALLS, (ids[0], function), 20_000_000);
        [Fact::Command, Fact::Host, Fact::Label, Fact::Warning].iter().for_each(|&fact| run.fact(fact, name));
        run.run_metric(&Metric::of_run(name, BaseUnit::Count), 1);
    })
}

/// The text of every view, and of the source of the function called `name`.
fn every_page(figures: &Figures, name: &str, screen: Screen) -> String {
    let source = view_with(View::Lines, |options| options.function = Some(name.into()));
    let all = View::ALL.iter().copied().map(view).chain([source]);
    all.map(|options| written(figures, &options, Format::Text, screen)).collect()
}

#[test]
fn csv_spreads_take_six_columns_and_the_unmeasured_is_empty() {
    let csv = written(&one_run(), &view(View::Functions), Format::Csv, Screen::default());
    let lines: Vec<_> = csv.lines().collect();
    assert!(lines[0].starts_with(
        "function,module,file,calls_n,calls_sum,calls_mean,calls_stddev,calls_min,calls_max,self_ns_n,"
    ));
    assert!(lines[1].starts_with("work,prog,/gone/src/prog.c,1,3,3,,3,3,1,65000000,65000000,,"));
    assert!(lines[2].starts_with("memcpy,libc.so.6,,,,,,,,1,15000000,"));
}

#[test]
fn integers_are_exact_past_64_bits() {
    let run = || {
        run_of(&["main", "hot"], true, |run, thread, ids| {
            run.count_pair(thread, &CALLS, (ids[0], ids[1]), u64::MAX)
        })
    };
    let figures = merged([run(), run(), run()]);
    let shown = |name, format| written(&figures, &view(name), format, Screen::default());
    assert!(
        shown(View::Functions, Format::Json)
            .contains(r#""sum":55340232221128654845,"mean":18446744073709551615,"#)
    );
    assert!(shown(View::Graph, Format::Csv).contains("main,hot,55340232221128654845,,"));
    assert!(shown(View::Graph, Format::Text).contains("18,446,744,073,709,551,615  hot"));
}

#[test]
fn hostile_text_stays_text() {
    let figures = named(HOSTILE).into_figures();
    let is_inert = |text: &str| !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']);
    let pages = every_page(&figures, HOSTILE, Screen::default());
    assert!(is_inert(&pages) && pages.contains(r#"=cmd("a,b")\n\u{1b}[2J\u{9b}\u{202e}"#));
    assert!(!pages.contains(")\n\\u"));

    assert!(is_inert(&written(&figures, &view(View::Summary), Format::Json, Screen::default())));
    assert_eq!(picked(&figures, &view(View::Functions), &["function"])[0], HOSTILE);
    assert_eq!(json(&figures, &view(View::Runs))["warnings"][0], HOSTILE);

    let csv = written(&figures, &view(View::Functions), Format::Csv, Screen::default());
    let record = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap();
    assert_eq!(&record[0], r#"'=cmd("a,b")\n\u{1b}[2J\u{9b}\u{202e}"#);
}

#[test]
fn text_fits_by_display_width_and_is_whole_without_one() {
    let name = format!("几何::网格<{}>::refine(int)", "std::vector<double>, ".repeat(20));
    let figures = merged([named(&name), program("/gone/src", 1, true), program("/gone/src", 2, false)]);
    for width in [60, 61, 80, 160] {
        let mut screen = Screen::default();
        screen.width = Some(width);
        let pages = every_page(&figures, &name, screen);
        pages.lines().for_each(|line| assert!(line.width() <= width, "wider than {width}: {line}"));
        assert!(pages.contains("::refine(") && pages.contains("20,000,000"), "{pages}");
    }
    assert!(mentions(&text(&figures, &view(View::Functions)), &format!("20,000,000* {name}")));
}

#[test]
fn a_narrow_screen_keeps_the_column_that_is_sorted_by() {
    let mut screen = Screen::default();
    screen.width = Some(50);
    let header = |key: &str| {
        let options = view_with(View::Functions, |options| options.sort = Some(key.into()));
        written(&three_runs(), &options, Format::Text, screen).lines().nth(1).unwrap().to_owned()
    };
    assert!(!header("self").contains("total") && header("total").contains("total"));
}

#[test]
fn colour_is_only_for_a_screen_that_allows_it() {
    let mut screen = Screen::default();
    assert!(!every_page(&one_run(), "work", screen).contains('\u{1b}'));
    screen.colour = true;
    assert!(every_page(&one_run(), "work", screen).contains("\u{1b}[1m"));
}

#[test]
fn an_empty_profile_has_every_view() {
    let figures = Profile::default().into_figures();
    for &name in View::ALL {
        let json = json(&figures, &view(name));
        assert_eq!((json["view"].as_str(), json["runs"].as_u64()), (Some(name.name()), Some(0)));
        assert!(mentions(&text(&figures, &view(name)), "`tallyprof record"), "{name:?}");
    }
}
