//! The messages that the others keep numbers in.

use prost::Message;

/// With one observation, `min` alone is stored.
#[derive(Clone, PartialEq, Message)]
pub struct Summary {
    #[prost(uint64, tag = "1")]
    pub count: u64,
    #[prost(uint64, tag = "2")]
    pub min: u64,
    #[prost(uint64, tag = "3")]
    pub max: u64,
    #[prost(bytes, tag = "4")]
    pub sum: Vec<u8>,
    #[prost(bytes, tag = "5")]
    pub sum_of_squares: Vec<u8>,
}

/// Rows of values that each take a fixed number of columns.
#[derive(Message)]
pub struct Columns {
    /// The first column, each row as its difference from the one before.
    #[prost(sint64, repeated, tag = "1")]
    pub key_steps: Vec<i64>,
    /// The others. Zeros at the end of a column, and empty columns at the end, are left out.
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<Column>,
    /// The texts that are not empty, in the order of the rows. Their column holds 1.
    #[prost(string, repeated, tag = "3")]
    pub texts: Vec<String>,
    /// The lists and maps, in the same order. Their column holds 0.
    #[prost(message, repeated, tag = "4")]
    pub nested: Vec<Columns>,
}

#[derive(Message)]
pub struct Column {
    #[prost(uint64, repeated, tag = "1")]
    pub values: Vec<u64>,
}
