//! A flame graph in characters, with the roots at the top.

use std::rc::Rc;

use unicode_width::UnicodeWidthStr;

use super::cursor::{Cursor, has_part};
use super::sheet::{Line, Look, Sheet, Step};
use super::tree::{ROOT, Tree, weight};
use crate::render::text::Tone;
use crate::shorten;
use crate::units::Unit;
use crate::visible::visible;

/// A node, its first column and the one after its last.
type Block = (usize, usize, usize);

pub(super) struct FlameSheet<'a> {
    tree: Rc<Tree<'a>>,
    /// The nodes that have filled the width, the present one last.
    zooms: Vec<usize>,
    selected: usize,
    /// By depth, as they were last drawn.
    rows: Vec<Vec<Block>>,
    cursor: Cursor,
}

impl<'a> FlameSheet<'a> {
    pub fn new(tree: Rc<Tree<'a>>) -> Self {
        // The frames that every stack starts with say little.
        let whole = tree.nodes[ROOT].total[0];
        let trunk = std::iter::successors(Some(ROOT), |&node| {
            tree.children(node).first().copied().filter(|&it| 2.0 * tree.nodes[it].total[0] >= whole)
        });
        let selected = trunk.last().unwrap_or(ROOT);
        FlameSheet { tree, zooms: vec![ROOT], selected, rows: Vec::new(), cursor: Cursor::default() }
    }

    fn zoomed(&self) -> usize {
        self.zooms[self.zooms.len() - 1]
    }

    /// Frames that are narrower than a column are left out.
    fn lay_out(&mut self, width: usize) {
        let (tree, zoomed) = (&self.tree, self.zoomed());
        let scale = width as f64 / tree.nodes[zoomed].total[0].max(f64::MIN_POSITIVE);
        self.rows = [ROOT].into_iter().chain(tree.path(zoomed)).map(|node| vec![(node, 0, width)]).collect();
        loop {
            let mut row = Vec::new();
            for &(parent, start, end) in &self.rows[self.rows.len() - 1] {
                let mut left = start as f64;
                for &child in tree
                    .children(parent)
                    .iter()
                    .take_while(|&&it| weight(tree.nodes[it].total) * scale >= 1.0)
                {
                    let first = left.round() as usize;
                    left += tree.nodes[child].total[0] * scale;
                    row.extend(Some((child, first, end.min(left.round() as usize))).filter(|it| it.1 < it.2));
                }
            }
            if row.is_empty() {
                return;
            }
            self.rows.push(row);
        }
    }

    fn place(&self) -> Option<(usize, usize)> {
        let depth = self.tree.path(self.selected).len();
        Some((depth, self.rows.get(depth)?.iter().position(|block| block.0 == self.selected)?))
    }

    fn piece(&self, (node, start, end): Block, position: usize) -> (Look, String) {
        let (frame, [new, old], width) =
            (self.tree.nodes[node].frame, self.tree.nodes[node].total, end - start);
        let name = if node == ROOT { "all" } else { self.tree.name(frame) };
        let label = if width > 2 { shorten::label(&visible(name), width - 1) } else { String::new() };
        let look = match self.tree.is_diff {
            _ if node == self.selected => Look::Cursor,
            true => Look::Change((new - old) / new.max(old)),
            false => Look::Frame(node != ROOT && self.tree.is_own(frame), position),
        };
        (look, format!("▏{label}{}", " ".repeat((width - 1).saturating_sub(label.width()))))
    }

    /// The matches go by their cost, and one that is out of sight is zoomed in on.
    fn find(&mut self, text: &str, how: (usize, bool)) -> bool {
        let (part, tree) = (text.to_lowercase(), &self.tree);
        let is_wanted = |&node: &usize| {
            tree.nodes[node].total[0] > 0.0 && has_part(tree.name(tree.nodes[node].frame), &part)
        };
        let rank = |node: usize| (!tree.nodes[node].total[0].to_bits(), node);
        let (all, here) =
            (Vec::from_iter((1..tree.nodes.len()).filter(is_wanted).map(rank)), rank(self.selected));
        let found = match how {
            (0, _) => all.iter().min(),
            (_, false) => all.iter().filter(|&&it| it > here).min().or(all.iter().min()),
            (_, true) => all.iter().filter(|&&it| it < here).max().or(all.iter().max()),
        };
        let Some(&(_, node)) = found else { return false };
        self.selected = node;
        self.zooms.truncate(1);
        self.lay_out(self.rows.first().map_or(0, |row| row[0].2));
        self.zooms.extend(self.place().is_none().then_some(node));
        true
    }
}

impl Sheet for FlameSheet<'_> {
    fn draw(&mut self, width: usize, height: usize) -> Vec<Line> {
        self.lay_out(width.max(1));
        while self.place().is_none() {
            self.selected = self.tree.nodes[self.selected].parent;
        }
        self.cursor.row = self.place().map_or(0, |(depth, _)| depth);
        let window = self.cursor.window(self.rows.len(), height.saturating_sub(1));
        let line = |depth: usize| {
            let (mut pieces, mut column) = (Vec::new(), 0);
            for (position, &block) in self.rows[depth].iter().enumerate() {
                pieces.push((
                    Look::Text(Tone::Plain),
                    " ".repeat(block.1.saturating_sub(std::mem::replace(&mut column, block.2))),
                ));
                pieces.push(self.piece(block, position + depth));
            }
            pieces
        };
        let (tree, node) = (&self.tree, self.tree.nodes[self.selected]);
        let share = Unit::Share.real(node.total[0] / tree.nodes[ROOT].total[0].max(f64::MIN_POSITIVE));
        let before =
            if tree.is_diff { format!(", was {}", tree.unit.real(node.total[1])) } else { String::new() };
        let figures = format!("{} ({share}){before}  ", tree.unit.real(node.total[0]));
        let name = (self.selected != ROOT)
            .then(|| shorten::symbol(&tree.symbol(node.frame), width.saturating_sub(figures.width()).max(1)));
        let title = vec![
            (Look::Text(Tone::Strong), figures),
            (Look::Text(Tone::Plain), name.unwrap_or_else(|| "all".to_owned())),
        ];
        [title].into_iter().chain(window.map(line)).collect()
    }

    fn step(&mut self, step: Step) {
        let count =
            if let Step::Up(count) | Step::Down(count) = step { count.min(self.rows.len()) } else { 1 };
        let Some(mut place) = self.place() else { return };
        for _ in 0..count {
            let (depth, position) = place;
            let (node, nodes) = (self.rows[depth][position].0, &self.tree.nodes);
            let in_row = |depth: usize, is_it: &dyn Fn(usize) -> bool| {
                Some((depth, self.rows.get(depth)?.iter().position(|it| is_it(it.0))?))
            };
            let next = match step {
                Step::Up(_) => {
                    depth.checked_sub(1).and_then(|depth| in_row(depth, &|it| it == nodes[node].parent))
                }
                Step::Down(_) => in_row(depth + 1, &|it| nodes[it].parent == node),
                Step::Left => position.checked_sub(1).map(|position| (depth, position)),
                Step::Right => (position + 1 < self.rows[depth].len()).then_some((depth, position + 1)),
            };
            place = next.unwrap_or(place);
        }
        self.selected = self.rows[place.0][place.1].0;
    }

    fn function(&self) -> Option<String> {
        (self.selected != ROOT).then(|| self.tree.name(self.tree.nodes[self.selected].frame).to_owned())
    }

    fn search(&mut self, text: &str) -> bool {
        self.find(text, (0, false))
    }

    fn search_again(&mut self, text: &str, is_backwards: bool) -> bool {
        self.find(text, (1, is_backwards))
    }

    fn enter(&mut self) -> bool {
        self.zooms.extend((self.zoomed() != self.selected).then_some(self.selected));
        true
    }

    fn leave(&mut self) -> bool {
        self.zooms.len() > 1 && self.zooms.pop().is_some()
    }

    fn status(&self) -> String {
        if self.zooms.len() > 1 { "zoomed in" } else { "" }.to_owned()
    }
}
