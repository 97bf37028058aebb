//! Shows text that is longer than the terminal in a pager, as git does.

use std::env;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

/// What a shell exits with if it cannot run a command.
const NOT_RUN: [i32; 2] = [126, 127];

/// Standard output must be a terminal.
pub fn show(text: &[u8]) -> io::Result<()> {
    let rows = terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(_, rows)| rows.0.into());
    let is_long = text.iter().filter(|&&byte| byte == b'\n').count() >= rows;
    let pager = ["TALLYPROF_PAGER", "PAGER"]
        .into_iter()
        .find_map(env::var_os)
        .unwrap_or_else(|| "exec less 2> /dev/null".into());
    let is_wanted =
        is_long && !pager.is_empty() && pager != "cat" && env::var_os("TERM").is_some_and(|it| it != "dumb");
    let mut command = Command::new("/bin/sh");
    command
        .arg("-c")
        .arg(pager)
        .stdin(Stdio::piped())
        .envs(env::var_os("LESS").is_none().then_some(("LESS", "FRX")));
    if let Some(mut child) = is_wanted.then(|| command.spawn().ok()).flatten() {
        // Ctrl-C is the pager's. If this process ended first, the shell would take the terminal from under that.
        let interrupt = signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
        let written = child.stdin.take().map_or(Ok(()), |mut input| input.write_all(text));
        let status = child.wait()?;
        signal_hook::low_level::unregister(interrupt);
        if status.code().is_none_or(|code| !NOT_RUN.contains(&code)) {
            return written;
        }
    }
    io::stdout().write_all(text)
}
