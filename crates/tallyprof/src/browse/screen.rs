//! The terminal, which is left as it was found however the browser ends.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::crossterm::event::{self, Event, KeyEvent, KeyEventKind};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};

/// How soon a signal is noticed.
const PATIENCE: Duration = Duration::from_millis(100);

pub enum Input {
    Key(KeyEvent),
    /// It has another size, or has been in other hands.
    Redraw,
    /// With the status to exit with.
    End(u8),
}

pub struct Screen {
    terminal: DefaultTerminal,
    /// The latest that has come, or 0.
    signal: Arc<AtomicUsize>,
}

impl Screen {
    pub fn open() -> Result<Screen> {
        let signal = Arc::<AtomicUsize>::default();
        for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP] {
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        }
        // crossterm reads on for ever once the terminal is gone, and would never let a signal be noticed.
        std::thread::Builder::new().spawn(|| {
            while io::stdout().is_terminal() {
                std::thread::sleep(PATIENCE);
            }
            std::process::exit(128 + SIGHUP)
        })?;
        // This also has a panic restore it first.
        let terminal = ratatui::try_init().inspect_err(|_| drop(ratatui::try_restore()));
        Ok(Screen {
            terminal: terminal.context("cannot take over the terminal; use `tallyprof report`")?,
            signal,
        })
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    pub fn next(&mut self) -> io::Result<Input> {
        loop {
            match self.signal.swap(0, Relaxed) {
                0 => {}
                stop if stop == SIGTSTP as usize => return self.suspend().map(|()| Input::Redraw),
                number => return Ok(Input::End(128 + number as u8)),
            }
            match event::poll(PATIENCE)?.then(event::read).transpose()? {
                Some(Event::Key(key)) if key.kind != KeyEventKind::Release => return Ok(Input::Key(key)),
                Some(Event::Resize(..)) => return Ok(Input::Redraw),
                _ => {}
            }
        }
    }

    /// Until the shell continues it.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore()?;
        signal_hook::low_level::raise(SIGSTOP)?;
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        let area = self.terminal.size()?.into();
        self.terminal.resize(area)
    }
}

fn restore() -> io::Result<()> {
    ratatui::try_restore().and(execute!(io::stdout(), cursor::Show))
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = restore();
    }
}
