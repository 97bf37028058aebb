//! A view for people: tables with words around them.

use crate::table::{Symbol, Table};

#[derive(Debug, Default)]
pub(crate) struct Page<'a> {
    pub blocks: Vec<Block<'a>>,
    /// Sentences that explain the blocks, or say how to get what they lack.
    pub notes: Vec<String>,
    pub next: Vec<Suggestion>,
    /// Leaves no blank lines between the blocks.
    pub compact: bool,
}

#[derive(Debug)]
pub(crate) enum Block<'a> {
    /// Starts a section. What follows, up to the next heading, stays close to it.
    Heading(String),
    /// The same, for a function.
    Title(Symbol<'a>),
    Sentence(String),
    /// Labelled lists. A line is broken between items where it can be.
    Facts(Vec<(&'static str, Vec<String>)>),
    Table(Table<'a>),
}

#[derive(Debug)]
pub(crate) struct Suggestion {
    /// Quoted for a shell.
    pub command: String,
    pub purpose: &'static str,
}

impl<'a> Page<'a> {
    pub fn section(&mut self, heading: impl Into<String>, table: Table<'a>) {
        self.blocks.extend([Block::Heading(heading.into()), Block::Table(table)]);
    }

    pub fn say(&mut self, sentence: impl Into<String>) {
        self.blocks.push(Block::Sentence(sentence.into()));
    }

    /// Adds a note, unless the page has it already.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
