//! One Parquet file, written a group of rows at a time.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use parquet::basic::Compression;
use parquet::data_type::{
    ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArray, FixedLenByteArrayType, Int64Type,
};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use rustc_hash::FxHashMap;
use tempfile::TempPath;

const GROUP_ROWS: usize = 50_000;
/// The widest decimal that SQL engines agree on.
const DECIMAL_DIGITS: u32 = 38;

pub type Labels = [(ByteArray, ByteArray)];

/// Any may be null.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(Option<&'a str>),
    Integer(Option<i64>),
    /// Microseconds since 1970.
    Time(Option<i64>),
    Real(Option<f64>),
    /// Null if it has too many digits.
    Exact(Option<u128>),
    Labels(&'a Labels),
}

/// Each value with the name of its column.
pub type Row<'a> = Vec<(&'static str, Value<'a>)>;

/// A column's values, and the levels that say where they belong.
struct Leaf<T: DataType> {
    values: Vec<T::T>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl<T: DataType> Leaf<T> {
    fn new() -> Self {
        Leaf { values: Vec::new(), definitions: Vec::new(), repetitions: Vec::new() }
    }

    fn push(&mut self, value: Option<T::T>) {
        self.definitions.push(value.is_some().into());
        self.values.extend(value);
    }

    fn push_list(&mut self, values: impl Iterator<Item = T::T>) {
        let mut values = values.fuse();
        self.repetitions.push(0);
        self.push(values.next());
        for value in values {
            self.repetitions.push(1);
            self.push(Some(value));
        }
    }

    fn flush(&mut self, group: &mut SerializedRowGroupWriter<'_, fs::File>) -> Result<()> {
        let Leaf { values, definitions, repetitions } = std::mem::replace(self, Leaf::new());
        let mut column = group.next_column()?.expect("the schema was made from the same columns");
        let repetitions = Some(&repetitions[..]).filter(|levels| !levels.is_empty());
        column.typed::<T>().write_batch(&values, Some(&definitions), repetitions)?;
        column.close()
    }
}

enum Column {
    Text(Leaf<ByteArrayType>),
    Integer(Leaf<Int64Type>),
    Real(Leaf<DoubleType>),
    Exact(Leaf<FixedLenByteArrayType>),
    Labels([Leaf<ByteArrayType>; 2]),
}

impl Column {
    /// With its line of the schema.
    fn like(name: &str, value: Value<'_>) -> (Column, String) {
        match value {
            Value::Text(_) => (Column::Text(Leaf::new()), format!("optional binary {name} (STRING);")),
            Value::Integer(_) => (Column::Integer(Leaf::new()), format!("optional int64 {name};")),
            Value::Time(_) => {
                (Column::Integer(Leaf::new()), format!("optional int64 {name} (TIMESTAMP(MICROS, true));"))
            }
            Value::Real(_) => (Column::Real(Leaf::new()), format!("optional double {name};")),
            Value::Exact(_) => {
                let line =
                    format!("optional fixed_len_byte_array(16) {name} (DECIMAL({DECIMAL_DIGITS}, 0));");
                (Column::Exact(Leaf::new()), line)
            }
            Value::Labels(_) => {
                let pair = "required binary key (STRING); required binary value (STRING);";
                let line = format!("required group {name} (MAP) {{ repeated group key_value {{ {pair} }} }}");
                (Column::Labels([Leaf::new(), Leaf::new()]), line)
            }
        }
    }
}

/// Under a temporary name until it is finished.
pub struct Table {
    file: SerializedFileWriter<fs::File>,
    path: TempPath,
    columns: Vec<Column>,
    rows: usize,
    /// The texts of this group, each held once however many rows have it.
    texts: FxHashMap<Box<str>, ByteArray>,
}

impl Table {
    /// With the columns of `model`, which is not written.
    pub fn new(folder: &Path, model: &Row<'_>) -> io::Result<Table> {
        let (columns, schema): (_, String) = model.iter().map(|&(name, it)| Column::like(name, it)).unzip();
        let schema = Arc::new(parse_message_type(&format!("message schema {{ {schema} }}"))?);
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let (file, path) =
            tempfile::Builder::new().make_in(folder, |it| fs::File::create_new(it))?.into_parts();
        let file = SerializedFileWriter::new(file, schema, Arc::new(properties))?;
        Ok(Table { file, path, columns, rows: 0, texts: FxHashMap::default() })
    }

    pub fn push(&mut self, row: &Row<'_>) -> io::Result<()> {
        assert_eq!(row.len(), self.columns.len());
        let mut shared = |text: &str| match self.texts.get(text) {
            Some(known) => known.clone(),
            None => self.texts.entry(text.into()).or_insert(text.into()).clone(),
        };
        let decimal = |number: u128| {
            (number < 10_u128.pow(DECIMAL_DIGITS))
                .then(|| FixedLenByteArray::from(number.to_be_bytes().to_vec()))
        };
        for (column, &(name, value)) in self.columns.iter_mut().zip(row) {
            match (column, value) {
                (Column::Text(leaf), Value::Text(text)) => leaf.push(text.map(&mut shared)),
                (Column::Integer(leaf), Value::Integer(number) | Value::Time(number)) => leaf.push(number),
                (Column::Real(leaf), Value::Real(number)) => leaf.push(number),
                (Column::Exact(leaf), Value::Exact(number)) => leaf.push(number.and_then(decimal)),
                (Column::Labels([keys, values]), Value::Labels(labels)) => {
                    keys.push_list(labels.iter().map(|(key, _)| key.clone()));
                    values.push_list(labels.iter().map(|(_, value)| value.clone()));
                }
                _ => unreachable!("{name} has another type in the model"),
            }
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in &mut self.columns {
            match column {
                Column::Text(leaf) => leaf.flush(&mut group),
                Column::Integer(leaf) => leaf.flush(&mut group),
                Column::Real(leaf) => leaf.flush(&mut group),
                Column::Exact(leaf) => leaf.flush(&mut group),
                Column::Labels(leaves) => leaves.iter_mut().try_for_each(|leaf| leaf.flush(&mut group)),
            }?;
        }
        group.close()?;
        self.rows = 0;
        self.texts.clear();
        Ok(())
    }

    /// Gives the whole file, still to be renamed.
    pub fn finish(mut self) -> io::Result<TempPath> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.close()?;
        Ok(self.path)
    }
}
