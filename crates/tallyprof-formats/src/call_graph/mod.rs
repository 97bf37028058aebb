//! A call graph with its cycles, and gprof's way of passing time from callees to callers.
//!
//! Nothing here recurses, and everything takes linear time.

mod components;
mod edges;
mod graph;
mod times;

pub(crate) use edges::{Adjacency, Edge, SplitTime};
pub(crate) use graph::{CallGraph, Calls};
pub(crate) use times::Times;
