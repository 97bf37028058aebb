//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tallyprof_report::View;
use tallyprof_report::sheets::{Step, Subject};

pub const HELP: [(&str, &str); 19] = [
    ("1 2 3 4", "functions, top-down tree, bottom-up tree, flame graph"),
    ("v", "another view: summary, lines, waits, heap, threads..."),
    ("c", "callers and callees of the function at the cursor"),
    ("s", "its source"),
    ("a", "its assembly"),
    ("Enter", "callers and callees; open a node; zoom in on a frame"),
    ("Esc Backspace", "back"),
    ("↑ ↓ k j", "move; PgUp PgDn b Space by a page; Home End g G to the ends"),
    ("← → h l", "close or open a node; the next frame; the next hot line"),
    ("/", "search, or filter the functions; n N next and previous"),
    ("S >", "sort by the next column"),
    ("m", "choose the metric"),
    ("t", "choose a thread"),
    ("o", "own code only, with the library code under it"),
    ("i", "inlined functions on their own"),
    ("x", "in a diff, the other side's callers, source and assembly"),
    ("w", "the profile's warnings"),
    ("?", "this help"),
    ("q", "quit"),
];

pub enum Action {
    Step(Step),
    Open(Subject),
    /// Of the function at the cursor.
    Inspect(View),
    Enter,
    Back,
    Search,
    SearchAgain {
        is_backwards: bool,
    },
    Sort,
    ChooseMetric,
    ChooseTask,
    ChooseView,
    ToggleOwn,
    ToggleInlines,
    ToggleSide,
    Warnings,
    Help,
    Suspend,
    Quit,
}

/// `page` is the number of rows in sight.
pub fn action(key: KeyEvent, page: usize) -> Option<Action> {
    use KeyCode::{Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up};
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return Some(match key.code {
            Char('c') => Action::Quit,
            Char('z') => Action::Suspend,
            Char('h') => Action::Back,
            Char('f') => Action::Step(Step::Down(page)),
            Char('b') => Action::Step(Step::Up(page)),
            Char('d') => Action::Step(Step::Down(page / 2)),
            Char('u') => Action::Step(Step::Up(page / 2)),
            _ => return None,
        });
    }
    Some(match key.code {
        Up | Char('k') => Action::Step(Step::Up(1)),
        Down | Char('j') => Action::Step(Step::Down(1)),
        Left | Char('h') => Action::Step(Step::Left),
        Right | Char('l') => Action::Step(Step::Right),
        PageUp | Char('b') => Action::Step(Step::Up(page)),
        PageDown | Char(' ') => Action::Step(Step::Down(page)),
        Home | Char('g') => Action::Step(Step::Up(usize::MAX)),
        End | Char('G') => Action::Step(Step::Down(usize::MAX)),
        Char('1') => Action::Open(Subject::Functions),
        Char('2') => Action::Open(Subject::TopDown),
        Char('3') => Action::Open(Subject::BottomUp),
        Char('4') => Action::Open(Subject::Flame),
        Char('c') => Action::Inspect(View::Graph),
        Char('s') => Action::Inspect(View::Lines),
        Char('a') => Action::Inspect(View::Asm),
        Enter => Action::Enter,
        Esc | Backspace => Action::Back,
        Char('/') => Action::Search,
        Char(letter @ ('n' | 'N')) => Action::SearchAgain { is_backwards: letter == 'N' },
        Char('S' | '>') => Action::Sort,
        Char('m') => Action::ChooseMetric,
        Char('t') => Action::ChooseTask,
        Char('v') => Action::ChooseView,
        Char('o') => Action::ToggleOwn,
        Char('i') => Action::ToggleInlines,
        Char('x') => Action::ToggleSide,
        Char('w') => Action::Warnings,
        Char('?') => Action::Help,
        Char('q') => Action::Quit,
        _ => return None,
    })
}
