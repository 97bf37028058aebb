//! A diff as text, Markdown and CSV.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use tallyprof_profile::{Fact, Figures};
use tallyprof_report::{DiffOptions, Format, Screen, visible};

use crate::{MS, failing_on, pairs, written};

fn example(name: &str) -> [Figures; 2] {
    pairs(10, |run, side, index| {
        run.builder.fact(Fact::Command, ["./old input", "./new input"][side]);
        run.metric("wall_ns", (1000 + 100 * side as u64 + 10 * (index * side % 3) as u64) * MS);
        run.time(name, [200, 300][side]).time("steady", 800).time("tiny", 1);
        run.calls(name, [1000, 1500][side]).calls("steady", 1).calls(["gone", "fresh"][side], [1, 3][side])
    })
}

fn text(sides: &[Figures; 2], width: usize) -> String {
    let mut screen = Screen::default();
    screen.width = Some(width);
    written(sides, &failing_on(&["time"], 0.05), Format::Text, screen)
}

#[test]
fn text_has_every_part() {
    let text = text(&example("parse"), 80);
    let lines: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "old ./old input\nnew ./new input\nruns 10 interleaved pairs",
        "1.00 s 1.11 s wall_ns",
        "200 ms 300 ms parse",
        "1 function: under 1% of the time, not tested.",
        "changed +50% exact 1,000 1,500 parse",
        "changed from 0 exact 0 3 fresh",
        "Appeared\nnew metric name\n3 calls fresh",
        "Vanished\nold metric name\n1 calls gone",
        "Regression above 5%: parse +50%, wall_ns +11%.",
    ];
    expected.iter().for_each(|part| assert!(lines.join("\n").contains(part), "no {part:?} in\n{text}"));
}

#[test]
fn text_fits_the_screen_and_keeps_its_verdicts() {
    let sides = example(
        "geometry::Mesh<std::vector<geometry::Point>, std::allocator<geometry::Point> >::refine(int)",
    );
    for width in [50, 80, 120] {
        let text = text(&sides, width);
        assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
        assert!(
            text.lines()
                .any(|line| line.starts_with("worse") && line.contains("+50%") && line.contains("refine")),
            "{text}"
        );
    }
}

#[test]
fn csv_has_plain_numbers_and_defuses_names() {
    let csv = written(&example("=cmd()"), &DiffOptions::default(), Format::Csv, Screen::default());
    assert!(csv.starts_with("kind,name,metric,old_n,old_sum,"), "{csv}");
    assert!(csv.contains("\nfunction,'=cmd(),calls,10,10000,1000,0,1000,1000,10,15000,1500,0,1500,1500,0.5,0.5,0.5,changed,"), "{csv}");
    assert!(csv.contains(",-1,-1,-1,changed,"), "{csv}");
}

#[test]
fn markdown_starts_with_the_result() {
    let markdown =
        written(&example("parse"), &failing_on(&["time"], 0.05), Format::Markdown, Screen::default());
    assert!(
        markdown.starts_with("### Result\n\nRegression above 5%: parse +50%, `wall_ns` +11%.\n"),
        "{markdown}"
    );
}

/// The kinds of markup, the text outside code spans, and the code spans of tables.
fn parsed(markdown: &str) -> (Vec<String>, String, Vec<String>) {
    let (mut markup, mut prose, mut names, mut is_in_table) = (Vec::new(), String::new(), Vec::new(), false);
    for event in Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
    ) {
        is_in_table = matches!(event, Event::Start(Tag::Table(_)))
            || (is_in_table && event != Event::End(TagEnd::Table));
        match event {
            Event::Text(text) => prose += &text,
            Event::Code(code) => names.extend(is_in_table.then(|| code.to_string())),
            other => markup.push(format!("{other:?}")),
        }
    }
    (markup, prose, names)
}

#[test]
fn markdown_keeps_any_name_as_text() {
    let markdown = |name: &str| {
        let sides = pairs(4, |run, side, _| {
            run.builder.fact(Fact::Command, name);
            run.builder.fact(Fact::Warning, name);
            run.time(name, [1000, 2000][side]).calls(name, 1 + side as u64)
        });
        written(&sides, &failing_on(&["time"], 0.05), Format::Markdown, Screen::default())
    };
    let (plain_markup, ..) = parsed(&markdown("plain"));
    let pieces = [
        "|",
        "`",
        "``",
        "\\",
        "*",
        "_",
        "<b>",
        "[a](b)",
        "@all",
        "#1",
        "&lt;",
        "\n",
        " ",
        "a",
        "~~",
        "$",
        "http://a.b",
        "\x1b",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let name: String = (0..random.usize(1..6)).filter_map(|_| random.choice(pieces)).collect();
        let markdown = markdown(&name);
        let (markup, prose, names) = parsed(&markdown);
        assert_eq!(markup, plain_markup, "{markdown}");
        assert_eq!(names, [visible(&name), visible(&name)], "{markdown}");
        assert!(!["@", "#", "://", "\x1b"].iter().any(|active| prose.contains(active)), "{markdown}");
    }
}
