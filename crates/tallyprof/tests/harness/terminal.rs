//! A script in a pseudo-terminal, and what its screen shows.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use nix::pty::{Winsize, openpty};

use super::folder::Folder;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    folder: Folder,
    keyboard: File,
    device: PathBuf,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    child: Child,
}

impl Terminal {
    pub fn open(folder: &Folder, script: &str, (columns, rows): (u16, u16)) -> Terminal {
        let pty =
            openpty(&Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let (device, end) = (nix::unistd::ttyname(&pty.slave).unwrap(), || pty.slave.try_clone().unwrap());
        let mut command = folder.command("setsid");
        command.args(["--ctty", "--wait", "sh", "-c", script]).env("TERM", "xterm-256color");
        ["PAGER", "LESS", "NO_COLOR"].iter().for_each(|name| _ = command.env_remove(name));
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keyboard, (sender, output)) = (File::from(pty.master), mpsc::channel());
        let (mut display, mut bytes) = (keyboard.try_clone().unwrap(), [0; 4096]);
        thread::spawn(move || {
            while let Ok(length @ 1..) = display.read(&mut bytes) {
                _ = sender.send(bytes[..length].to_vec());
            }
        });
        Terminal {
            folder: folder.clone(),
            keyboard,
            device,
            output,
            parser: vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
            child,
        }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.screen().rows(0, self.screen().size().1.get())).join("\n")
    }

    /// What is in reverse video below the titles.
    pub fn cursor(&self) -> String {
        let (rows, columns) = self.screen().size();
        let cells = (2..rows.get())
            .flat_map(|row| (0..columns.get()).filter_map(move |column| self.screen().cell(row, column)));
        cells
            .filter(|cell| cell.inverse())
            .map(|cell| if cell.has_contents() { cell.contents() } else { " " })
            .collect()
    }

    #[track_caller]
    pub fn until(&mut self, is_reached: impl Fn(&Terminal) -> bool) -> &mut Terminal {
        while !is_reached(self) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("the screen stays as it is:\n{}", self.text())
            };
            self.parser.process(&bytes);
        }
        self
    }

    /// Waits until each text is there, with any number of spaces for a space.
    #[track_caller]
    pub fn shows(&mut self, texts: &[&str]) -> &mut Terminal {
        self.until(|it| texts.iter().all(|text| squeezed(&it.text()).contains(text)))
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Terminal {
        self.until(|it| !squeezed(&it.text()).contains(text))
    }

    #[track_caller]
    pub fn is_on(&mut self, text: &str) -> &mut Terminal {
        self.until(|it| squeezed(&it.cursor()).contains(text))
    }

    pub fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, (columns, rows): (u16, u16)) -> &mut Terminal {
        self.parser.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.folder.run(&format!("stty -F {} cols {columns} rows {rows}", self.device.display()));
        self
    }
}

fn squeezed(text: &str) -> String {
    Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" ")
}

impl Drop for Terminal {
    /// The end of a session's leader hangs up on the rest.
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}
