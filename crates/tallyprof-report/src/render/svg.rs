//! A flame graph as a picture without scripts. Its colours are those of the web page's light theme.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tallyprof_profile::Kind;

use super::layout;
use crate::call_tree::{Label, Sides};
use crate::flame::Flame;
use crate::shorten;
use crate::units::{Unit, counted};
use crate::visible::{markup, visible};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const ROW: f64 = 18.0;
const LETTER: f64 = 6.7;
const COLUMNS: usize = ((WIDTH - 2.0 * MARGIN) / LETTER) as usize;
const NARROWEST: f64 = 0.25;
/// Viewers crawl beyond this.
const MOST_BOXES: usize = 50_000;
const MOST_ROWS: usize = 500;
const FEWEST_LETTERS: usize = 3;
const LEAST_CHANGE: f64 = 0.02;
const MODULE_COLOURS: [&str; 5] = ["#f6c56f", "#93cdf0", "#7fd1b5", "#e6b3d1", "#f1ec9b"];
const OTHER_COLOUR: &str = "#d3d7de";
/// For less and for more.
const CHANGE_COLOURS: [&str; 2] = ["#4f9fe6", "#f08a3c"];

struct Placed {
    node: usize,
    depth: usize,
    left: f64,
    width: f64,
}

struct Layout {
    boxes: Vec<Placed>,
    /// The depth, left and width of each row of frames that are too narrow. Left blank, it would
    /// pass for self cost.
    gaps: Vec<(usize, f64, f64)>,
    left_out: usize,
}

pub(crate) fn write(flame: &Flame<'_>, out: &mut impl Write) -> io::Result<()> {
    let totals: Vec<_> = flame.tree.totals().into_iter().map(|total| flame.tree.per_run(total)).collect();
    let roots = flame.tree.nodes.keys().zip(&totals).filter(|(node, _)| node.parent.is_none());
    let whole: f64 = roots.map(|(_, total)| total[0]).sum();
    let Layout { boxes, gaps, left_out } = place(flame, &totals, whole);
    let mut caption =
        format!("{} of {}{}", Unit::from(flame.metric.unit).real(whole), flame.metric.title, flame.caption);
    if left_out > 0 {
        caption += &format!(" Too small or deep to draw: {}.", counted(left_out as u64, "frame"));
    }
    let warnings = flame.warnings.iter().map(|warning| format!("Warning: {warning}"));
    let lines: Vec<_> =
        [caption].into_iter().chain(warnings).flat_map(|it| layout::wrap(&it, COLUMNS, "")).collect();
    let legend_top = MARGIN + ROW * (lines.len() as f64 + 1.5);
    let top = legend_top + 1.5 * ROW;
    let height = top + ROW * boxes.iter().map(|it| it.depth + 1).fold(0, usize::max) as f64 + MARGIN;
    let title = markup(&shorten::end(&flame.title, COLUMNS * 3 / 4));
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="11" fill="#1b2029">
<title>{title}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="{}" font-size="14" font-weight="bold">{title}</text>"##,
        2.0 * MARGIN
    )?;
    for (row, line) in lines.iter().enumerate() {
        let baseline = 2.0 * MARGIN + ROW * (row + 1) as f64;
        writeln!(out, r#"<text x="{MARGIN}" y="{baseline}">{}</text>"#, markup(line))?;
    }
    let modules = busiest_modules(flame);
    write_legend(flame, &modules, legend_top, out)?;
    for (depth, left, width) in gaps {
        let top = top + ROW * depth as f64;
        writeln!(
            out,
            r#"<rect x="{left:.2}" y="{top}" width="{width:.2}" height="4" fill="{OTHER_COLOUR}"/>"#
        )?;
    }
    for placed in boxes {
        let frame = &flame.frames[flame.tree.nodes.get_index(placed.node).map_or(0, |(node, _)| node.frame)];
        let (total, paint) = (totals[placed.node], paint(flame, frame, totals[placed.node], &modules));
        write_box(&placed, top, frame, &paint, &figures(flame, total, whole), out)?;
    }
    writeln!(out, "</svg>")
}

/// Each box's children go from the widest to the narrowest.
fn place(flame: &Flame<'_>, totals: &[Sides], whole: f64) -> Layout {
    let width = |node: usize| totals[node][0] / whole * (WIDTH - 2.0 * MARGIN);
    let mut order: Vec<_> = (0..totals.len()).filter(|&node| totals[node][0] > 0.0).collect();
    let all = order.len();
    // The sort is stable, so a parent stays before a child that is as wide.
    order.sort_by(|&one, &other| width(other).total_cmp(&width(one)));
    let parents: Vec<_> = flame.tree.nodes.keys().map(|node| node.parent).collect();
    let mut next_child = FxHashMap::from_iter([(None, (0, MARGIN))]);
    let mut boxes = Vec::new();
    let mut gaps = BTreeMap::new();
    for node in order {
        let Some(next) = next_child.get_mut(&parents[node]) else { continue };
        let (depth, left) = *next;
        if width(node) < NARROWEST || boxes.len() == MOST_BOXES || depth == MOST_ROWS {
            gaps.entry(parents[node]).or_insert((depth, left, 0.0)).2 += width(node);
            continue;
        }
        next.1 += width(node);
        next_child.insert(Some(node), (depth + 1, left));
        boxes.push(Placed { node, depth, left, width: width(node) });
    }
    let left_out = all - boxes.len();
    Layout { boxes, gaps: gaps.into_values().filter(|&(.., width)| width >= NARROWEST).collect(), left_out }
}

fn busiest_modules<'a>(flame: &Flame<'a>) -> Vec<&'a str> {
    let mut sums = FxHashMap::<&str, f64>::default();
    for (node, costs) in &flame.tree.nodes {
        if let Some(module) = flame.frames[node.frame].module {
            *sums.entry(module).or_default() += costs[0];
        }
    }
    let modules = sums.into_iter().sorted_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(other.0)));
    modules.take(MODULE_COLOURS.len()).map(|(module, _)| module).collect()
}

fn write_legend(flame: &Flame<'_>, modules: &[&str], top: f64, out: &mut impl Write) -> io::Result<()> {
    let keys: Vec<_> = match flame.periods {
        Some(_) => {
            vec![("less", CHANGE_COLOURS[0]), ("no clear change", OTHER_COLOUR), ("more", CHANGE_COLOURS[1])]
        }
        None => modules.iter().copied().zip(MODULE_COLOURS).chain([("other", OTHER_COLOUR)]).collect(),
    };
    let mut left = MARGIN;
    for (name, colour) in keys {
        let name = shorten::end(name, COLUMNS / (MODULE_COLOURS.len() + 2));
        let (text_left, baseline) = (left + ROW, top + 10.0);
        writeln!(
            out,
            r#"<rect x="{left:.1}" y="{top}" width="12" height="12" rx="2" fill="{colour}"/><text x="{text_left:.1}" y="{baseline}">{}</text>"#,
            markup(&name)
        )?;
        left = text_left + LETTER * name.chars().count() as f64 + ROW;
    }
    Ok(())
}

fn paint(flame: &Flame<'_>, frame: &Label<'_>, [new, old]: Sides, modules: &[&str]) -> String {
    let (colour, opacity) = match flame.periods {
        None => {
            let rank = modules.iter().position(|&module| Some(module) == frame.module);
            let colour = rank.map_or(OTHER_COLOUR, |rank| MODULE_COLOURS[rank]);
            (colour, if frame.kind == Kind::Inlined { 0.55 } else { 1.0 })
        }
        Some(periods) => {
            let variance: f64 = flame.tree.per_run([new * periods[0], old * periods[1]]).iter().sum();
            let is_clear = (new - old).abs() > (2.0 * variance.sqrt()).max(LEAST_CHANGE * old);
            let strength = (0.25 + 1.5 * (new - old).abs() / new.max(old)).min(1.0);
            if is_clear { (CHANGE_COLOURS[usize::from(new > old)], strength) } else { (OTHER_COLOUR, 1.0) }
        }
    };
    format!(r#"fill="{colour}" fill-opacity="{opacity:.2}""#)
}

fn figures(flame: &Flame<'_>, [new, old]: Sides, whole: f64) -> String {
    let unit = Unit::from(flame.metric.unit);
    let cost = format!("{}, {}", unit.real(new), Unit::Share.real(new / whole));
    if flame.periods.is_some() { format!("{cost}, was {}", unit.real(old)) } else { cost }
}

fn write_box(
    &Placed { depth, left, width, .. }: &Placed,
    top: f64,
    frame: &Label<'_>,
    paint: &str,
    figures: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    let (top, name) = (top + ROW * depth as f64, markup(&frame.symbol.to_string()));
    let (inner, height) = (width - (width / 4.0).min(1.0), ROW - 1.0);
    write!(
        out,
        r#"<g><title>{name} ({})</title><rect x="{left:.2}" y="{top}" width="{inner:.2}" height="{height}" rx="2" {paint}/>"#,
        markup(figures)
    )?;
    if let room @ FEWEST_LETTERS.. = ((width - 6.0) / LETTER) as usize {
        let style = if frame.kind == Kind::Inlined { r#" font-style="italic""# } else { "" };
        let label = markup(&shorten::label(&visible(frame.symbol.name), room));
        write!(out, r#"<text x="{:.2}" y="{}"{style}>{label}</text>"#, left + 3.0, top + 12.5)?;
    }
    writeln!(out, "</g>")
}
