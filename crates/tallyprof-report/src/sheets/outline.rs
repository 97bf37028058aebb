//! A call tree whose nodes open and close: from the roots down, or from where stacks end up to their callers.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::cursor::{Cursor, has_part};
use super::sheet::{Line, Sheet, Step};
use super::tree::{ROOT, Tree, weight};
use crate::call_tree::Sides;
use crate::shorten;
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit;

/// At first, a node is open if one child has this share of all.
const HOT_SHARE: f64 = 0.2;
const FIGURES_WIDTH: usize = 36;

#[derive(Clone, Copy)]
struct Item {
    /// A node of its frame. From the top down, the only one.
    node: u32,
    depth: u32,
    is_open: bool,
    cost: Sides,
}

pub(super) struct OutlineSheet<'a> {
    tree: Rc<Tree<'a>>,
    is_bottom_up: bool,
    items: Vec<Item>,
    cursor: Cursor,
}

impl<'a> OutlineSheet<'a> {
    pub fn new(tree: Rc<Tree<'a>>, is_bottom_up: bool) -> Self {
        let mut sheet = OutlineSheet { tree, is_bottom_up, items: Vec::new(), cursor: Cursor::default() };
        sheet.items = if is_bottom_up { sheet.callers(&[]) } else { sheet.callees(ROOT, 0) };
        let least = HOT_SHARE * weight(sheet.tree.nodes[ROOT].total);
        let is_hot = |sheet: &Self, row: usize| {
            let first = sheet.tree.children(sheet.items[row].node as usize).first();
            first.is_some_and(|&child| weight(sheet.tree.nodes[child].total) >= least)
        };
        while !is_bottom_up && is_hot(&sheet, sheet.cursor.row) && sheet.open() {
            sheet.cursor.row += 1;
        }
        sheet
    }

    fn frame(&self, item: &Item) -> usize {
        self.tree.nodes[item.node as usize].frame
    }

    fn callees(&self, node: usize, depth: u32) -> Vec<Item> {
        let item = |&child: &usize| Item {
            node: child as u32,
            depth,
            is_open: false,
            cost: self.tree.nodes[child].total,
        };
        self.tree.children(node).iter().map(item).collect()
    }

    /// The next frames up of the stacks that end in `frames`, innermost first.
    fn callers(&self, frames: &[usize]) -> Vec<Item> {
        let (nodes, mut items) = (&self.tree.nodes, Vec::<Item>::new());
        let mut positions = FxHashMap::with_capacity_and_hasher(
            if frames.is_empty() { self.tree.frames() } else { 0 },
            Default::default(),
        );
        for (end, ending) in nodes.iter().enumerate().filter(|(_, it)| weight(it.self_cost) > 0.0) {
            let up = |node: usize, &frame: &usize| {
                (node != ROOT && nodes[node].frame == frame).then_some(nodes[node].parent)
            };
            let Some(node) = frames.iter().try_fold(end, up).filter(|&node| node != ROOT) else { continue };
            let at = *positions.entry(nodes[node].frame).or_insert_with(|| {
                items.push(Item {
                    node: node as u32,
                    depth: frames.len() as u32,
                    is_open: false,
                    cost: Sides::default(),
                });
                items.len() - 1
            });
            (0..2).for_each(|side| items[at].cost[side] += ending.self_cost[side]);
            // It has callers if any of its nodes has.
            if nodes[node].parent != ROOT {
                items[at].node = node as u32;
            }
        }
        items.sort_unstable_by_key(|item| (!weight(item.cost).to_bits(), item.node));
        items
    }

    fn can_open(&self, item: &Item) -> bool {
        match self.is_bottom_up {
            true => self.tree.nodes[item.node as usize].parent != ROOT,
            false => !self.tree.children(item.node as usize).is_empty(),
        }
    }

    fn parent(&self, row: usize) -> Option<usize> {
        let depth = self.items[row].depth.checked_sub(1)?;
        self.items[..row].iter().rposition(|item| item.depth == depth)
    }

    fn open(&mut self) -> bool {
        let row = self.cursor.row;
        let Some(item) = self.items.get(row).copied().filter(|item| !item.is_open && self.can_open(item))
        else {
            return false;
        };
        let inner = match self.is_bottom_up {
            true => {
                let mut frames: Vec<_> = std::iter::successors(Some(row), |&row| self.parent(row))
                    .map(|row| self.frame(&self.items[row]))
                    .collect();
                frames.reverse();
                self.callers(&frames)
            }
            false => self.callees(item.node as usize, item.depth + 1),
        };
        self.items[row].is_open = true;
        self.items.splice(row + 1..row + 1, inner);
        true
    }

    fn close(&mut self) -> bool {
        let row = self.cursor.row;
        let inner =
            self.items[row + 1..].iter().take_while(|item| item.depth > self.items[row].depth).count();
        self.items.drain(row + 1..row + 1 + inner);
        std::mem::take(&mut self.items[row].is_open)
    }

    /// From the top down, it opens the way to the costliest node of the name if no row has it.
    fn find(&mut self, text: &str, how: (usize, bool)) -> bool {
        let (part, tree, items) = (text.to_lowercase(), Rc::clone(&self.tree), &self.items);
        let is_wanted = |node: usize| has_part(tree.name(tree.nodes[node].frame), &part);
        if self.cursor.find(items.len(), how, |row| is_wanted(items[row].node as usize)) {
            return true;
        }
        let hidden = (1..tree.nodes.len()).filter(|&node| !self.is_bottom_up && is_wanted(node));
        let Some(costliest) = hidden.max_by_key(|&node| weight(tree.nodes[node].total).to_bits()) else {
            return false;
        };
        self.cursor.row = 0;
        for node in tree.path(costliest) {
            self.cursor.row +=
                self.items[self.cursor.row..].iter().take_while(|item| item.node as usize != node).count();
            (node != costliest).then(|| self.open());
        }
        true
    }

    /// Deep rows lose the indentation that all in sight share, and then no more than half the room goes to it.
    fn row(&self, item: &Item, least_depth: u32, room: usize) -> Row<'a> {
        let tree = &self.tree;
        let (cost, [new, old]) = (|amount| Cell::Real(amount, tree.unit), item.cost);
        let sign = if item.is_open {
            "▾"
        } else if self.can_open(item) {
            "▸"
        } else {
            " "
        };
        let lead =
            format!("{}{sign} ", " ".repeat((item.depth.saturating_sub(least_depth) as usize).min(room / 2)));
        let name = Cell::text(format!(
            "{lead}{}",
            shorten::symbol(&tree.symbol(self.frame(item)), room.saturating_sub(lead.width()))
        ));
        let self_cost =
            Some(tree.nodes[item.node as usize].self_cost[0]).filter(|&it| it > 0.0 && !self.is_bottom_up);
        Row::new(match tree.is_diff {
            true => vec![
                cost(old),
                cost(new),
                Cell::Real(if new == old { 0.0 } else { new / old - 1.0 }, Unit::Change),
                name,
            ],
            false => vec![
                Cell::Real(new / tree.nodes[ROOT].total[0], Unit::Share),
                cost(new),
                self_cost.map_or(Cell::Blank, cost),
                name,
            ],
        })
    }
}

impl Sheet for OutlineSheet<'_> {
    fn draw(&mut self, width: usize, height: usize) -> Vec<Line> {
        let window = self.cursor.window(self.items.len(), height.saturating_sub(1));
        let least_depth = self.items[window.clone()].iter().map(|item| item.depth).min().unwrap_or(0);
        let titles = match (self.tree.is_diff, self.is_bottom_up) {
            (true, _) => ["old", "new", "change"],
            (false, true) => ["share", "self", ""],
            (false, false) => ["share", "total", "self"],
        };
        let name = Column::new(
            if self.is_bottom_up { "function, and under it its callers" } else { "function" },
            Content::Text,
        );
        let items = self.items[..1].iter().chain(&self.items[window.clone()]);
        let rows =
            items.map(|item| self.row(item, least_depth, width.saturating_sub(FIGURES_WIDTH).max(width / 3)));
        self.cursor.draw(
            Table::new(titles.map(Column::number).into_iter().chain([name]).collect(), rows),
            (window.start, 1),
            width,
        )
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Right if !self.open() && self.items[self.cursor.row].is_open => self.cursor.row += 1,
            Step::Left if !self.close() => {
                self.cursor.row = self.parent(self.cursor.row).unwrap_or(self.cursor.row)
            }
            _ => self.cursor.step(step, self.items.len()),
        }
    }

    fn function(&self) -> Option<String> {
        Some(self.tree.name(self.frame(self.items.get(self.cursor.row)?)).to_owned())
    }

    fn search(&mut self, text: &str) -> bool {
        self.find(text, (0, false))
    }

    fn search_again(&mut self, text: &str, is_backwards: bool) -> bool {
        self.find(text, (1, is_backwards))
    }

    fn enter(&mut self) -> bool {
        self.open() || self.close()
    }

    fn status(&self) -> String {
        self.cursor.status(self.items.len())
    }
}
