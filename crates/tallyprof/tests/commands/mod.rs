//! `merge` and `report` as processes.

mod merge;
mod report;
