//! The code that the program has loaded: its files, their addresses in each process, and their names.

pub mod code;
pub mod coverage;
pub mod files;
pub mod generated;
pub mod loaded;
pub mod own_code;
pub mod space;
