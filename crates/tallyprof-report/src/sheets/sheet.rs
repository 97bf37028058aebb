//! What every sheet can do.

use crate::render::text::Tone;

/// A move of the cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// By so many rows.
    Up(usize),
    /// By so many rows.
    Down(usize),
    /// Closes a node, or goes to the frame before.
    Left,
    /// Opens a node, or goes to the frame after.
    Right,
}

/// How a piece of a line looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    /// As in a report.
    Text(Tone),
    /// A frame of a flame graph: whether it is own code, and a number that tells it from its neighbours.
    Frame(bool, usize),
    /// One of a diff, with its change as a fraction of the greater side.
    Change(f64),
    /// The row or the frame that the cursor is on.
    Cursor,
}

/// The pieces of a line, which fit the width and hold nothing that acts on a terminal.
pub type Line = Vec<(Look, String)>;

/// One screen, with its cursor.
pub trait Sheet {
    /// At most `height` lines.
    fn draw(&mut self, width: usize, height: usize) -> Vec<Line>;
    /// Moves the cursor.
    fn step(&mut self, step: Step);
    /// The name of the function at the cursor.
    fn function(&self) -> Option<String>;
    /// Keeps the rows that have `text` in any case, or else moves to the first of them from the cursor on. Returns whether
    /// there is any.
    fn search(&mut self, text: &str) -> bool;
    /// Moves to the next of those, or the one before.
    fn search_again(&mut self, text: &str, is_backwards: bool) -> bool;
    /// Opens or closes a node, or zooms in on a frame. Returns false if it has no such thing.
    fn enter(&mut self) -> bool {
        false
    }
    /// Undoes a zoom or a filter. Returns false if there is none.
    fn leave(&mut self) -> bool {
        false
    }
    /// Sorts by the next column. Returns false if the order is fixed.
    fn sort(&mut self) -> bool {
        false
    }
    /// A few words on where the cursor is.
    fn status(&self) -> String;
}
