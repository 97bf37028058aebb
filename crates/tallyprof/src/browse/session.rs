//! Follows the keys for as long as the same figures are shown.

use anyhow::Result;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tallyprof_profile::Figures;
use tallyprof_report::sheets::{Look, Sheet, Sheets, Step, Subject, Tone};
use tallyprof_report::{View, chosen_metric, visible};

use super::drawing;
use super::keys::{self, Action, HELP};
use super::screen::{Input, Screen};
use super::state::{Choice, Focus, Menu, State};

const LONGEST_HISTORY: usize = 200;
const MENU_WIDTH: usize = 72;

pub enum Ending {
    /// With the status to exit with.
    Quit(u8),
    /// The options ask for another part of the profile, or another side.
    OtherFigures,
}

/// One that cannot be made has the reason.
type Opened<'a> = Result<Box<dyn Sheet + 'a>, String>;

pub struct Session<'s, 'a> {
    figures: &'a Figures,
    sheets: Sheets<'a>,
    state: &'s mut State,
    /// Those of the history, and those of the tabs, with their cursors.
    open: Vec<(Subject, Opened<'a>)>,
    /// The rows in sight.
    page: usize,
}

impl<'s, 'a> Session<'s, 'a> {
    pub fn new(figures: &'a Figures, sheets: Sheets<'a>, state: &'s mut State) -> Self {
        Session { figures, sheets, state, open: Vec::new(), page: 1 }
    }

    pub fn run(mut self, screen: &mut Screen) -> Result<Ending> {
        self.sheets.prepare(&self.state.options);
        loop {
            self.draw(screen)?;
            let key = match screen.next()? {
                Input::Key(key) => key,
                Input::Redraw => continue,
                Input::End(status) => return Ok(Ending::Quit(status)),
            };
            self.state.message.clear();
            let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
            let ending = match (&self.state.focus, keys::action(key, self.page)) {
                (_, Some(Action::Suspend)) => screen.suspend().map(|()| None)?,
                (_, Some(Action::Quit)) if is_control => Some(Ending::Quit(0)),
                (Focus::Search, _) => self.type_in(key),
                (Focus::Menu(_), action) => action.and_then(|action| self.in_menu(action)),
                (Focus::Sheet, action) => action.and_then(|action| self.act(action)),
            };
            if let Some(ending) = ending {
                matches!(ending, Ending::OtherFigures).then(|| self.show_work(screen)).transpose()?;
                return Ok(ending);
            }
        }
    }

    fn metric(&self) -> String {
        chosen_metric(self.figures, self.state.options.metric.as_deref())
            .map(|it| it.title.clone())
            .unwrap_or_default()
    }

    /// A large profile takes a moment for a new sheet.
    fn show_work(&self, screen: &mut Screen) -> Result<()> {
        Ok(screen.draw(|frame| drawing::draw(frame, self.state, Vec::new(), (&self.metric(), "working…")))?)
    }

    fn position(&self) -> Option<usize> {
        self.open.iter().position(|(subject, _)| subject == self.state.subject())
    }

    fn sheet(&mut self) -> Option<&mut (dyn Sheet + 'a)> {
        let position = self.position()?;
        self.open[position].1.as_deref_mut().ok()
    }

    fn draw(&mut self, screen: &mut Screen) -> Result<()> {
        let position = match self.position() {
            Some(position) => position,
            None => {
                self.show_work(screen)?;
                let subject = self.state.subject().clone();
                self.open
                    .retain(|(it, _)| !matches!(it, Subject::View(..)) || self.state.history.contains(it));
                let sheet =
                    self.sheets.open(&subject, &self.state.options).map_err(|error| error.to_string());
                self.open.push((subject, sheet));
                self.open.len() - 1
            }
        };
        let metric = self.metric();
        Ok(screen.draw(|frame| {
            let [_, area, _] = drawing::areas(frame.area());
            let (width, height) = (usize::from(area.width).max(1), usize::from(area.height));
            self.page = height.saturating_sub(2).max(1);
            let (lines, status) = match &mut self.open[position].1 {
                Ok(sheet) => (sheet.draw(width, height), sheet.status()),
                Err(why) => (
                    textwrap::wrap(&visible(why), width)
                        .into_iter()
                        .map(|it| vec![(Look::Text(Tone::Plain), it.into())])
                        .collect(),
                    String::new(),
                ),
            };
            drawing::draw(frame, self.state, lines, (&metric, &status));
        })?)
    }

    fn go(&mut self, subject: Subject) {
        if *self.state.subject() != subject {
            self.state.history.drain(..self.state.history.len().saturating_sub(LONGEST_HISTORY));
            self.state.history.push(subject);
        }
    }

    fn inspect(&mut self, view: View) {
        match self.sheet().and_then(|sheet| sheet.function()) {
            Some(name) if self.figures.functions().any(|it| it.name() == name) => {
                self.go(Subject::View(view, Some(name)))
            }
            Some(_) if self.state.is_diff => self.say("This side has no such function; x shows the other."),
            _ => self.say("No function is at the cursor."),
        }
    }

    fn say(&mut self, message: &str) {
        message.clone_into(&mut self.state.message);
    }

    fn show_menu(&mut self, title: &'static str, entries: impl IntoIterator<Item = (String, Choice)>) {
        match Vec::from_iter(entries) {
            entries if entries.is_empty() => self.say("The profile has none."),
            entries => self.state.focus = Focus::Menu(Menu { title, entries, selected: 0 }),
        }
    }

    fn act(&mut self, action: Action) -> Option<Ending> {
        match action {
            Action::Step(step) => self.sheet()?.step(step),
            Action::Open(subject) => self.go(subject),
            Action::Inspect(view) => self.inspect(view),
            Action::Enter if self.sheet()?.enter() => {}
            Action::Enter => self.inspect(View::Graph),
            Action::Back if self.sheet().is_some_and(|sheet| sheet.leave()) => {}
            Action::Back => self.state.history.truncate(self.state.history.len().max(2) - 1),
            Action::Search => (self.state.focus, self.state.search) = (Focus::Search, String::new()),
            Action::SearchAgain { is_backwards } => {
                let text = self.state.search.clone();
                (text.is_empty() || !self.sheet()?.search_again(&text, is_backwards))
                    .then(|| self.say("Nothing matches; / searches."));
            }
            Action::Sort => drop(
                (!self.sheet()?.sort()).then(|| self.say("Only the table of functions has other orders.")),
            ),
            Action::ChooseMetric => {
                let measured = self.figures.metrics().into_iter().filter(|it| it.is_measured());
                self.show_menu(
                    "Metric",
                    measured.map(|it| (it.title.clone(), Choice::Metric(it.name.clone()))),
                );
            }
            Action::ChooseTask => {
                let named =
                    self.state.tasks.iter().map(|it| {
                        (format!("{} in {}", it.thread, it.process), Choice::Task(Some(it.clone())))
                    });
                let entries =
                    Vec::from_iter([("all threads".to_owned(), Choice::Task(None))].into_iter().chain(named));
                self.show_menu("Thread", entries);
            }
            Action::ChooseView => {
                let views = self.sheets.views(&self.state.options).into_iter();
                self.show_menu(
                    "View",
                    views.map(|it| {
                        (
                            format!("{:9} {}", it.name(), it.purpose().split(';').next().unwrap_or_default()),
                            Choice::View(it),
                        )
                    }),
                );
            }
            Action::Warnings => {
                let lines = self.state.warnings.iter().flat_map(|text| {
                    textwrap::wrap(text, textwrap::Options::new(MENU_WIDTH).subsequent_indent("  "))
                });
                let entries = Vec::from_iter(lines.map(|line| (line.into(), Choice::Nothing)));
                self.show_menu("Warnings", entries);
            }
            Action::Help => self.show_menu(
                "Keys",
                HELP.map(|(keys, meaning)| (format!("{keys:14}{meaning}"), Choice::Nothing)),
            ),
            Action::ToggleInlines => {
                self.state.options.inlines ^= true;
                self.open.clear();
            }
            Action::ToggleSide if !self.state.is_diff => {
                self.say("There is one side; `browse --diff OLD` has two.")
            }
            Action::ToggleSide | Action::ToggleOwn => {
                *if matches!(action, Action::ToggleOwn) {
                    &mut self.state.options.own
                } else {
                    &mut self.state.shows_old
                } ^= true;
                return Some(Ending::OtherFigures);
            }
            Action::Quit => return Some(Ending::Quit(0)),
            Action::Suspend => {}
        }
        None
    }

    fn in_menu(&mut self, action: Action) -> Option<Ending> {
        let Focus::Menu(mut menu) = std::mem::replace(&mut self.state.focus, Focus::Sheet) else {
            return None;
        };
        match (action, menu.entries[menu.selected].1.clone()) {
            (Action::Step(step), _) => {
                menu.selected = match step {
                    Step::Up(rows) => menu.selected.saturating_sub(rows),
                    Step::Down(rows) => menu.selected.saturating_add(rows).min(menu.entries.len() - 1),
                    Step::Left | Step::Right => menu.selected,
                };
                self.state.focus = Focus::Menu(menu);
            }
            (Action::Enter, Choice::Metric(name)) => {
                self.state.options.metric = Some(name);
                self.open.clear();
            }
            (Action::Enter, Choice::View(view)) => self.go(Subject::View(view, None)),
            (Action::Enter, Choice::Task(task)) => {
                (self.state.options.process, self.state.options.thread) =
                    task.map(|it| (it.process, it.thread)).unzip();
                return Some(Ending::OtherFigures);
            }
            _ => {}
        }
        None
    }

    fn type_in(&mut self, key: KeyEvent) -> Option<Ending> {
        let (search, is_control) = (&mut self.state.search, key.modifiers.contains(KeyModifiers::CONTROL));
        match key.code {
            KeyCode::Char(letter) if !is_control => search.push(letter),
            KeyCode::Backspace | KeyCode::Char('h') => drop(search.pop()),
            KeyCode::Char('u') => search.clear(),
            KeyCode::Esc => (self.state.focus, *search) = (Focus::Sheet, String::new()),
            KeyCode::Enter | KeyCode::Up | KeyCode::Down => {
                self.state.focus = Focus::Sheet;
                return None;
            }
            _ => return None,
        }
        let text = search.clone();
        (!self.sheet()?.search(&text)).then(|| self.say("Nothing matches."));
        None
    }
}
