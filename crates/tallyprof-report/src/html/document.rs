//! One file that holds the page's sources and its data.

use std::io::{self, BufWriter, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use tallyprof_profile::{Method, Metric};

use super::values::{Text, unit_name};
use crate::visible::markup;

macro_rules! sources {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../page/", $name)))),*] };
}

const TEMPLATE: &str = include_str!("../../page/index.html");
const STYLES: &[(&str, &str)] = sources![
    "styles/theme.css",
    "styles/layout.css",
    "styles/controls.css",
    "styles/tables.css",
    "styles/charts.css"
];
const SCRIPTS: &[(&str, &str)] = sources![
    "answer.js",
    "blocks.js",
    "controls.js",
    "data.js",
    "dom.js",
    "flame/canvas.js",
    "flame/colours.js",
    "flame/describe.js",
    "flame/graph.js",
    "flame/tree.js",
    "flame/view.js",
    "focus.js",
    "format.js",
    "functions/assembly.js",
    "functions/costs.js",
    "functions/detail.js",
    "functions/source.js",
    "functions/view.js",
    "main.js",
    "marks.js",
    "memory/grid.js",
    "memory/heat-map.js",
    "memory/scale.js",
    "memory/view.js",
    "metric.js",
    "names.js",
    "overview.js",
    "phases/histogram.js",
    "phases/view.js",
    "runs.js",
    "shell.js",
    "state.js",
    "table.js",
    "timeline/rows.js",
    "timeline/spans.js",
    "timeline/view.js",
    "tooltip.js",
];

/// Each part is compressed alone, so that the page unpacks only what it shows.
#[derive(Debug)]
pub(crate) struct Document {
    title: String,
    pub head: Head,
    parts: Vec<(String, Vec<u8>)>,
    /// What the parts from here on are of. `page/data.js` lists those that depend on these.
    metric: usize,
    pub is_own_code: bool,
    pub source_files: usize,
}

/// What stands above every view.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Head {
    title: Text,
    views: Vec<&'static str>,
    metrics: Vec<Shown>,
    facts: Vec<(&'static str, Vec<Text>)>,
    warnings: Vec<Text>,
    /// The selection to open with, if the address has none.
    pub start: Vec<(&'static str, Text)>,
}

/// A metric that the page can switch to.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    label: Text,
    title: Text,
    unit: &'static str,
    is_exact: bool,
}

impl Document {
    pub fn new(title: &str, facts: &[(&'static str, Vec<String>)], warnings: &[String]) -> Document {
        let texts = |texts: &[String]| texts.iter().map(Text::from).collect();
        let known = facts.iter().filter(|(_, items)| !items.is_empty());
        let facts = known.map(|(label, items)| (*label, texts(items))).collect();
        let head = Head { title: title.into(), facts, warnings: texts(warnings), ..Head::default() };
        Document {
            title: title.to_owned(),
            head,
            parts: Vec::new(),
            metric: 0,
            is_own_code: false,
            source_files: 0,
        }
    }

    /// The parts from here on are for this metric.
    pub fn add_metric(&mut self, metric: &Metric) {
        let (label, title, unit) =
            (Text::from(&metric.label), Text::from(&metric.title), unit_name(metric.unit.into()));
        let (shown, all) =
            (Shown { label, title, unit, is_exact: metric.method == Method::Exact }, &mut self.head.metrics);
        self.metric = all.iter().position(|it| *it == shown).unwrap_or(all.len());
        all.extend((self.metric == all.len()).then_some(shown));
    }

    pub fn add(&mut self, name: &str, part: &impl Serialize) {
        let name = if self.is_own_code { format!("own-{name}") } else { name.to_owned() };
        let name = if self.metric > 0 { format!("{name}@{}", self.metric) } else { name };
        self.parts.push((name, packed(part).expect("memory takes any JSON")));
    }

    /// Adds a part that has a tab of its own.
    pub fn add_view(&mut self, name: &'static str, part: &impl Serialize) {
        self.head.views.extend((!self.has_view(name)).then_some(name));
        self.add(name, part);
    }

    pub fn has_view(&self, name: &str) -> bool {
        self.head.views.contains(&name)
    }

    /// Users' text is in the title and in base64, and nowhere else.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let head = ("head".to_owned(), packed(&self.head)?);
        for line in TEMPLATE.lines() {
            match line.trim() {
                "<title>tallyprof</title>" => {
                    writeln!(out, "<title>{} · tallyprof</title>", markup(&self.title))
                }
                "<!-- styles -->" => {
                    STYLES.iter().try_for_each(|(_, style)| writeln!(out, "<style>\n{style}</style>"))
                }
                "<!-- modules -->" => writeln!(out, r#"<script type="importmap">{}</script>"#, import_map()),
                "<!-- parts -->" => self.parts.iter().chain([&head]).try_for_each(|(name, packed)| {
                    let encoded = STANDARD.encode(packed);
                    writeln!(out, r#"<script type="application/gzip" id="part-{name}">{encoded}</script>"#)
                }),
                _ => writeln!(out, "{line}"),
            }?;
        }
        Ok(())
    }
}

fn packed(part: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut out = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    serde_json::to_writer(&mut out, part)?;
    out.into_inner()?.finish()
}

/// The browser links the modules itself, so they need no bundler.
fn import_map() -> serde_json::Value {
    let entry = |(name, source): &(&str, &str)| {
        let named = STANDARD.encode(format!("{source}//# sourceURL=page/{name}\n"));
        (format!("page/{name}"), format!("data:text/javascript;base64,{named}").into())
    };
    serde_json::json!({ "imports": SCRIPTS.iter().map(entry).collect::<serde_json::Map<_, _>>() })
}
