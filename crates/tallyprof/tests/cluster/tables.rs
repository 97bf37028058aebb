//! `export --to parquet`, as DuckDB reads it.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{
    BaseUnit, Definition, Fact, Metric, Origin, Profile, RunBuilder, RunId, ThreadCosts,
};

use crate::harness::{Folder, Report};

const PYTHON: &str =
    "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.stdin.read()).fetchall(), default=str))";
const ODD_NAME: &str = "f<'a', \"ü\">\n";

/// Functions come and go, some runs count calls and some sample, and `huge` has squares past any decimal.
fn run(seed: u64, origin: Origin) -> Profile {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let mut random = fastrand::Rng::with_seed(seed);
    let is_rank = matches!(origin, Origin::Rank { .. });
    let (is_counted, is_timed) = (is_rank || !seed.is_multiple_of(4), is_rank || !seed.is_multiple_of(5));
    let modules = ["prog", "lib.so"].map(|name| run.module(name, "build"));
    run.measured_in(&CALLS, modules[0], is_counted);
    let main = run.function(&Definition::physical(modules[0], "main"));
    for (place, name) in ["a", "b", ODD_NAME, "c"].into_iter().enumerate() {
        let function = run.function(&Definition::physical(modules[place % 2], name));
        if !is_rank && random.u8(..4) == 0 {
            run.measured_for(&CALLS, function, random.bool());
        }
        if random.bool() {
            run.count_pair(&mut thread, &CALLS, (main, function), random.u64(..1000));
            run.sample(
                &mut thread,
                &CPU,
                &[main.into(), function.into()],
                random.u64(..1 << 30) * u64::from(is_timed),
            );
        }
    }
    if let Origin::Recorded(_) = origin {
        run.run_metric(&Metric::of_run("steady", BaseUnit::Count), 1_000_000_000_000 + seed);
        run.run_metric(&Metric::of_run("huge", BaseUnit::Count), u64::MAX - seed);
    }
    run.fact(Fact::Label, if is_rank || !seed.is_multiple_of(3) { "branch=main" } else { "branch=next" });
    run.fact(Fact::Label, "site=a=b");
    run.end_thread(thread, "prog", "prog", 1);
    run.finish(origin)
}

/// Single runs, merged ones, two imports that are alike, and a job; the branch `main` in a folder of its own.
fn fleet() -> Folder {
    let folder = Folder::new();
    folder.run("mkdir main next");
    let write = |name: String, profile: &Profile| folder.write(&name, profile.to_bytes());
    let mut merged = Profile::default();
    for seed in 0..30 {
        let (run, branch) =
            (run(seed, Origin::Recorded(RunId(seed.into()))), ["next", "main"][(seed % 3).min(1) as usize]);
        if seed > 20 && branch == "main" {
            merged.merge(&run).unwrap()
        } else {
            write(format!("{branch}/{seed}"), &run)
        }
    }
    write("main/merged".to_owned(), &merged);
    (0..2).for_each(|copy| write(format!("main/import{copy}"), &run(31, Origin::Imported)));
    for rank in 0..3 {
        write(
            format!("main/{rank}.rank"),
            &run(40 + u64::from(rank), Origin::Rank { job: RunId(99), rank, size: 3 }),
        );
    }
    folder
}

fn sql(folder: &Folder, query: &str) -> Value {
    folder.write("query.sql", query);
    serde_json::from_str(&folder.run(&format!("\"${{DUCKDB_PYTHON:-python3}}\" -c '{PYTHON}' < query.sql")))
        .unwrap()
}

/// The count, mean and deviation by function and metric. Time that is 0 in all runs has no row.
type Spreads = BTreeMap<(String, String), [Option<f64>; 3]>;

#[test]
#[ignore = "needs DuckDB"]
fn the_manuals_query_gives_the_means_and_deviations_of_report() {
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/parquet.md")).unwrap();
    let queries: Vec<_> =
        manual.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let folder = fleet();
    folder.says("tallyprof export main next --to parquet -o tables", 0, "33 runs in 28 profiles");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let rows = sql(&folder, queries[0]);
    let spread = |row: &Value| ((text(&row[0]), text(&row[2])), [3, 4, 5].map(|column| row[column].as_f64()));
    let found: Spreads = rows.as_array().unwrap().iter().map(spread).collect();

    let mut compared = 0;
    for row in folder.report("main --view functions").rows() {
        for metric in ["calls", "self_ns", "total_ns"] {
            let (key, expected) = ((text(&row["function"]), metric.to_owned()), &row[metric]);
            let Some(found) = found.get(&key) else {
                assert!(expected.is_null() || expected["sum"] == 0, "{key:?} is missing");
                continue;
            };
            for (found, expected) in found.iter().zip(["n", "mean", "stddev"].map(|it| expected[it].as_f64()))
            {
                let is_close = found.zip(expected).is_some_and(|(a, b)| (a - b).abs() <= 1e-12 * b);
                assert!(is_close || *found == expected, "{key:?}: {found:?} is not {expected:?}");
            }
            compared += 1;
        }
    }
    assert!(compared >= 12, "{found:?}");
    queries[1..].iter().for_each(|query| assert_ne!(sql(&folder, query), json!([]), "{query}"));
}

#[test]
#[ignore = "needs DuckDB"]
fn integers_are_exact_and_totals_agree() {
    let folder = fleet();
    folder.run("tallyprof merge next -o next.tally; tallyprof export next.tally --to parquet -o t");
    let metrics =
        "SELECT metric, labels['site'], n, sum, sum_of_squares, max, round(m2, 6) FROM 't/metrics.parquet'";
    // The seeds are 0, 3, ..., 27.
    let expected = json!([
        ["huge", "a=b", 10, "184467440737095516015", null, "18446744073709551615", 742.5],
        ["steady", "a=b", 10, "10000000000135", "10000000000270000000002565", "1000000000027", 742.5],
    ]);
    assert_eq!(sql(&folder, metrics), expected);
    let totals = "SELECT (SELECT sum(sum) FROM 't/functions.parquet' WHERE metric = 'self_ns'), \
        (SELECT sum(self_ns) FROM 't/lines.parquet'), (SELECT sum(total_ns) FROM 't/arcs.parquet'), \
        (SELECT sum(s.self_ns) FROM 't/stacks.parquet' s JOIN 't/stacks.parquet' p ON s.parent_id = p.stack_id)";
    let main = folder.report("next.tally --function main --view functions")["rows"][0]["total_ns"]["sum"]
        .to_string();
    assert_eq!(sql(&folder, totals), json!([[main, main, main, main]]));
}

#[test]
fn a_failed_export_leaves_the_tables_that_were_there() {
    let folder = fleet();
    folder.says(
        "tallyprof export next --to parquet -o tables; cp -R tables before",
        0,
        "10 runs in 10 profiles",
    );
    assert_eq!(folder.list("tables").len(), 13);
    folder.says(
        "tallyprof export main main/1 --to parquet -o tables",
        1,
        "cannot merge main/1: it repeats run",
    );
    folder.run("diff -r before tables; tallyprof export next --to parquet -o tables; diff -r before tables");
    folder.says("tallyprof export next --to parquet -o main/1", 1, "name a folder with -o");
    folder.says("tallyprof export next --to parquet", 2, "--output");
    folder.says(
        "tallyprof merge next main/1 -o both; tallyprof export both --to parquet -o t",
        0,
        "the label branch",
    );
    folder.says("tallyprof export main/0.rank --to parquet -o t", 0, "lacks 2 of its 3 ranks (1-2)");
}
