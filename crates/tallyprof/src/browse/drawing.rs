//! Puts a sheet between a line of tabs and a line of status, and a menu over it.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, List, ListState, Padding, Paragraph};
use tallyprof_report::sheets::{self, Look, Subject, Tone};
use tallyprof_report::{View, visible};

use super::state::{Choice, Focus, Menu, State};
use crate::terminal;

/// Among 256 colours: warm ones for own code, cool ones for the rest, and from much less to much more.
const OWN_CODE: [u8; 3] = [215, 222, 216];
const OTHER_CODE: [u8; 3] = [152, 146, 110];
const CHANGES: [u8; 5] = [75, 153, 252, 223, 209];
const TABS: [(&str, Subject); 4] = [
    ("functions", Subject::Functions),
    ("top-down", Subject::TopDown),
    ("bottom-up", Subject::BottomUp),
    ("flame", Subject::Flame),
];

/// The two lines of titles, the sheet and the status.
pub fn areas(whole: Rect) -> [Rect; 3] {
    Layout::vertical([Constraint::Length(2), Constraint::Fill(1), Constraint::Length(1)]).areas(whole)
}

fn style(look: Look, has_colour: bool) -> Style {
    let filled = |colour| Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(colour));
    match look {
        Look::Cursor => Style::new().reversed(),
        Look::Text(Tone::Heading) if has_colour => Style::new().cyan().bold(),
        Look::Text(Tone::Heading | Tone::Strong) => Style::new().bold(),
        Look::Text(Tone::Faint) => Style::new().dim(),
        Look::Text(Tone::Plain) => Style::new(),
        _ if !has_colour => Style::new().underlined(),
        Look::Frame(is_own, number) => {
            filled((if is_own { OWN_CODE } else { OTHER_CODE })[number % OWN_CODE.len()])
        }
        Look::Change(change) => {
            filled(CHANGES[[-0.3, -0.05, 0.05, 0.3].iter().filter(|&&limit| change > limit).count()])
        }
    }
}

/// `metric` is the one that is shown, and `status` the sheet's.
pub fn draw(frame: &mut Frame<'_>, state: &State, lines: Vec<sheets::Line>, (metric, status): (&str, &str)) {
    let ([top, middle, bottom], has_colour) =
        (areas(frame.area()), terminal::screen_of(&std::io::stdout()).colour);
    frame.render_widget(Paragraph::new(vec![tabs(state), scope(state, metric)]), top);
    let styled = |line: sheets::Line| {
        Line::from_iter(line.into_iter().map(|(look, text)| Span::styled(text, style(look, has_colour))))
    };
    frame.render_widget(Paragraph::new(Vec::from_iter(lines.into_iter().map(styled))), middle);
    let status = Line::from(format!(" {}", visible(status)));
    let [left, right] = Layout::horizontal([
        Constraint::Fill(1),
        Constraint::Length(if state.message.is_empty() { status.width() as u16 } else { 0 }),
    ])
    .areas(bottom);
    frame.render_widget(prompt(state), left);
    frame.render_widget(status.dim(), right);
    if let Focus::Menu(menu) = &state.focus {
        draw_menu(frame, menu, middle);
    }
}

fn tabs(state: &State) -> Line<'static> {
    let tab = |(number, (name, subject)): (usize, &(&str, Subject))| {
        let tab = Span::from(format!(
            " {} {} ",
            number + 1,
            if number == 0 && state.is_diff { "changes" } else { name }
        ));
        if subject == state.subject() { tab.reversed() } else { tab }
    };
    let other = match state.subject() {
        Subject::View(View::Graph, Some(_)) => " callers and callees ".reversed(),
        Subject::View(View::Lines, Some(_)) => " source ".reversed(),
        Subject::View(View::Asm, Some(_)) => " assembly ".reversed(),
        Subject::View(view, _) => format!(" {} ", view.name()).reversed(),
        _ => " v more ".into(),
    };
    Line::from_iter(TABS.iter().enumerate().map(tab).chain([other]))
}

fn scope(state: &State, metric: &str) -> Line<'static> {
    let (options, is_of_one) =
        (&state.options, state.is_diff && matches!(state.subject(), Subject::View(..)));
    let parts = [
        Some(metric.to_owned()),
        is_of_one.then(|| if state.shows_old { "old side" } else { "new side" }.to_owned()),
        options.own.then(|| "own code".to_owned()),
        (options.inlines && !options.own).then(|| "inlines".to_owned()),
        options.thread.as_ref().or(options.process.as_ref()).map(|name| format!("only {name}")),
        options.phase.as_ref().map(|name| format!("phase {name}")),
        (!state.warnings.is_empty())
            .then(|| format!("w: {}", terminal::counted(state.warnings.len() as u64, "warning"))),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(" · ");
    Line::from_iter([format!(" {}  ", visible(&parts)).bold(), visible(&state.title).into_owned().dim()])
}

fn prompt(state: &State) -> Line<'static> {
    match state.focus {
        Focus::Search => Line::from_iter([
            format!("/{}", visible(&state.search)).into(),
            " ".reversed(),
            format!("  {}", state.message).bold(),
        ]),
        _ if !state.message.is_empty() => visible(&state.message).into_owned().bold().into(),
        Focus::Menu(_) => "Enter chooses, Esc closes".dim().into(),
        Focus::Sheet => "? help  c callers  s source  a asm  o own  q quit".dim().into(),
    }
}

fn draw_menu(frame: &mut Frame<'_>, menu: &Menu, within: Rect) {
    let lines: Vec<_> = menu.entries.iter().map(|(text, _)| Line::from(visible(text).into_owned())).collect();
    let widest = lines.iter().map(Line::width).fold(menu.title.len(), usize::max);
    let size =
        [widest + 4, lines.len() + 2].map(|size| Constraint::Length(size.try_into().unwrap_or(u16::MAX)));
    let (area, block) = (
        within.centered(size[0], size[1]),
        Block::bordered().title(menu.title).padding(Padding::horizontal(1)),
    );
    let is_choice = menu.entries.iter().any(|(_, choice)| !matches!(choice, Choice::Nothing));
    let list = List::new(lines).block(block).highlight_style(if is_choice {
        Style::new().reversed()
    } else {
        Style::new().bold()
    });
    frame.render_widget(Clear, area);
    frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(Some(menu.selected)));
}
