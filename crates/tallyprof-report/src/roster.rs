//! Numbers the functions of a profile, so that trees and tables can refer to them.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tallyprof_profile::{Function, FunctionId};

use crate::call_tree::{CallTree, Frame};
use crate::naming::Naming;
use crate::query::Query;

/// Those with a row come first, in the profile's order.
pub(crate) struct Roster<'a>(IndexMap<FunctionId, Function<'a>, FxBuildHasher>);

impl<'a> Roster<'a> {
    pub fn new(query: &Query<'a, '_>) -> Self {
        let figures = query.figures;
        let of_arcs = figures.arcs().flat_map(|arc| [arc.caller, arc.callee]);
        let of_lines = figures.lines().flat_map(|line| [line.host, line.function]);
        let all =
            figures.functions().chain(of_arcs).chain(of_lines).chain(figures.stacks().map(|it| it.function));
        Roster(all.map(|function| (function.id(), function)).collect())
    }

    pub fn position(&self, function: Function<'_>) -> usize {
        self.0.get_index_of(&function.id()).expect("the roster has every function that the figures name")
    }

    pub fn frames(&self, naming: &Naming<'a>) -> Vec<Frame<'a>> {
        self.0.values().map(|&function| frame(naming, function)).collect()
    }

    pub fn call_tree(&self, query: &Query<'a, '_>) -> CallTree {
        let mut tree = CallTree::default();
        tree.add(0, query.figures, |function| query.has_row(function).then(|| self.position(function)));
        tree
    }
}

pub(crate) fn frame<'a>(naming: &Naming<'a>, function: Function<'a>) -> Frame<'a> {
    let symbol = naming.symbol("", function);
    Frame { symbol, module: function.module(), file: function.file(), kind: function.kind() }
}
