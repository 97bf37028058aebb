use serde_json::json;
use tallyprof_report::{Options, Report, Screen, View};

use crate::profiles::{one_run, three_runs};
use crate::{assert_has, json, mentions, rows, text, view, view_with};

#[test]
fn the_summary_says_what_was_run() {
    let text = text(&three_runs(), &view(View::Summary));
    let header = [
        "command ./prog --fast",
        "host box",
        "labels scale=1 (1 run), scale=2 (1 run), scale=3 (1 run)",
        "runs 3",
        "sampler perf",
        "per run wall 240 ms ± 120 ms, peak memory 3.00 MiB ± 0",
    ];
    assert_has(&text, &header);
    assert_has(
        &text,
        &["Own lines, likewise (mean of 3 runs)", "share own function line", "40.0% 80.0 ms work prog.c:20"],
    );
    assert!(!mentions(&text, "Per thread"));
}

#[test]
fn its_json_is_the_functions_with_facts() {
    let summary = json(&three_runs(), &view(View::Summary));
    assert_eq!(
        (&summary["view"], &summary["runs"], &summary["warnings"]),
        (&json!("summary"), &json!(3), &json!([]))
    );
    assert_eq!(summary["commands"], json!([{"text": "./prog --fast", "ranks": 3}]));
    assert_eq!(summary["metrics"][0]["median"], 240_000_000);
    assert_eq!(summary["rows"], json!(rows(&three_runs(), &view(View::Functions))));
}

#[test]
fn suggested_commands_are_quoted() {
    let options =
        view_with(View::Summary, |options| options.inputs = vec!["my $HOME.tally".into(), "-x".into()]);
    let suggested =
        "tallyprof report 'my $HOME.tally' ./-x --view graph --own --function work # its callers and callees";
    assert_has(&text(&one_run(), &options), &[suggested]);
}

#[test]
fn the_brief_form_is_the_metrics_and_the_costliest_functions() {
    let mut out = Vec::new();
    Report::brief(&one_run(), &Options::default()).unwrap().write(&mut out, Screen::default()).unwrap();
    let expected = "\
wall 120 ms, peak memory 3.00 MiB
share     self    total  calls  function             module
65.0%  65.0 ms  90.0 ms      3  work                 prog
15.0%  15.0 ms  15.0 ms      -  memcpy               libc.so.6
10.0%  10.0 ms   100 ms      0  main                 prog
 5.0%  5.00 ms  5.00 ms  1,000  leaf                 prog
 5.0%  5.00 ms  5.00 ms      -  [profiler overhead]
share      own  own function, with libraries  hottest line
55.0%  55.0 ms  work                          prog.c:20
25.0%  25.0 ms  square                        util.h:2
10.0%  10.0 ms  main                          prog.c:3
Next: tallyprof report
";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}
