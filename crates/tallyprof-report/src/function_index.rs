//! Numbers the functions of a profile, so that trees and tables can refer to them.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tallyprof_profile::{Figures, Function, FunctionId};

use crate::call_tree::{CallTree, Label};
use crate::naming::Naming;
use crate::query::Query;

/// Those with a row come first, in the profile's order.
pub(crate) struct FunctionIndex<'a>(IndexMap<FunctionId, Function<'a>, FxBuildHasher>);

impl<'a> FunctionIndex<'a> {
    pub fn new(figures: &'a Figures) -> Self {
        let of_arcs = figures.arcs().into_iter().flat_map(|arc| [arc.caller, arc.callee]);
        let of_metrics = figures.metrics().into_iter().flat_map(|metric| {
            let of_lines = metric.lines().flat_map(|line| [line.host, line.function]);
            of_lines.chain(metric.stacks().into_iter().map(|stack| stack.function))
        });
        FunctionIndex(figures.functions().chain(of_arcs).chain(of_metrics).map(|it| (it.id(), it)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn position(&self, function: Function<'_>) -> usize {
        self.0.get_index_of(&function.id()).expect("it has every function that the figures name")
    }

    pub fn labels(&self, naming: &Naming<'a>) -> Vec<Label<'a>> {
        self.0.values().map(|&function| label(naming, function)).collect()
    }

    pub fn call_tree(&self, query: &Query<'a, '_>) -> CallTree {
        let mut tree = CallTree::default();
        tree.add(0, query.metric, |function| query.has_row(function).then(|| self.position(function)));
        tree
    }
}

pub(crate) fn label<'a>(naming: &Naming<'a>, function: Function<'a>) -> Label<'a> {
    Label {
        symbol: naming.symbol("", function),
        module: function.module(),
        file: function.file(),
        kind: function.kind(),
    }
}
