//! What the commands say on stderr, and what they know of the screen.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tallyprof_report::{Screen, visible};

use crate::limits;

/// The exit status for wrong usage.
pub const USAGE: u8 = 2;

/// A mistake in the options that the parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

/// An error is printed.
pub fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    status_of(outcome.map(|()| 0)).into()
}

/// The exit status. An error is printed.
pub fn status_of(outcome: anyhow::Result<u8>) -> u8 {
    outcome.unwrap_or_else(|error| {
        print_error(&error);
        let is_usage = error.downcast_ref().is_some_and(tallyprof_report::Error::is_usage);
        if is_usage || error.is::<WrongUsage>() { USAGE } else { 1 }
    })
}

/// A reader that has seen enough is no error.
pub fn allow_broken_pipe(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|cause| if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
}

pub fn screen_of(stream: &(impl AsFd + IsTerminal)) -> Screen {
    let from_terminal = terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0));
    let from_environment = || env::var("COLUMNS").ok()?.trim().parse().ok().filter(|&columns| columns > 0);
    let refuses_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|name| name == "dumb");
    let mut screen = Screen::default();
    screen.width = from_terminal.or_else(from_environment);
    screen.colour = stream.is_terminal() && !refuses_colour;
    screen
}

/// A stderr that is closed or full is ignored: there is nowhere left to say so.
fn print_line(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", visible(line)).as_bytes());
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn print_note(note: impl Display) {
    print_line(&format!("tallyprof: {note}"));
}

pub fn print_warning(warning: impl Display) {
    print_note(limits::with_remedy(format!("warning: {warning}")));
}

pub fn print_warnings(warnings: &[String]) {
    warnings.iter().for_each(print_warning);
}

pub fn print_error(error: &anyhow::Error) {
    print_note(limits::with_remedy(format!("error: {error:#}")));
    let candidates = error.downcast_ref().map_or(&[][..], tallyprof_report::Error::candidates);
    candidates.iter().for_each(|name| print_line(&format!("  {name}")));
}

/// Prints the help, the version or the mistake that the parser ended with.
pub fn print_usage(outcome: &clap::Error, mistake_status: u8) -> ExitCode {
    if outcome.use_stderr() {
        outcome.render().to_string().split_terminator('\n').for_each(print_line);
        return ExitCode::from(mistake_status);
    }
    match outcome.print() {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            print_note(format_args!("error: cannot write to standard output: {cause}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// A bar that is hidden unless stderr is a terminal. It clears itself when dropped.
pub fn file_progress(files: usize) -> ProgressBar {
    let template = "files {wide_bar} {human_pos}/{human_len}, {eta} left";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(files as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// The same for a download, whose size may become known.
pub fn download_progress(name: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {elapsed}")
        .expect("the template is valid");
    let bar = ProgressBar::new(0).with_style(style).with_message(visible(name).into_owned());
    bar.enable_steady_tick(std::time::Duration::from_millis(200));
    bar.with_finish(ProgressFinish::AndClear)
}
