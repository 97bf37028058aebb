//! `tallyprof man`.

use std::path::PathBuf;
use std::{fs, io, iter};

use anyhow::{Result, anyhow};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use tallyprof_formats::gprof;

use crate::{terminal, writing};

const EXAMPLES: &str = "\
Examples:
  tallyprof man ~/.local/share/man/man1
  man tallyprof-record";

/// Write a man page for tallyprof, and one for each command
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Where to write them; it is made if need be
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments, tallyprof: Command) -> Result<()> {
    let mut tallyprof = tallyprof.disable_help_subcommand(true);
    tallyprof.build();
    fs::create_dir_all(folder).map_err(|cause| {
        anyhow!("cannot make the folder {}: {cause}; name one that you may write to", folder.display())
    })?;
    for command in iter::once(&tallyprof).chain(tallyprof.get_subcommands()) {
        let man = Man::new(command.clone()).source(concat!("tallyprof ", env!("CARGO_PKG_VERSION")));
        writing::replace(&folder.join(man.get_filename()), &page(&man, command)?)?;
    }
    terminal::print_note(format_args!("wrote the man pages to {}", folder.display()));
    Ok(())
}

/// `Man::render` would run the lines of the examples together, and knows no options of `gprof`.
fn page(man: &Man, command: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    if command.get_name() == "gprof" {
        return as_it_is("DESCRIPTION", gprof::HELP).to_writer(&mut page).map(|()| page);
    }
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    let more = command.get_after_long_help().or(command.get_after_help()).map(ToString::to_string);
    let more = more.unwrap_or_default();
    let (notes, examples) = more.split_once("Examples:\n").unwrap_or((&more, ""));
    if !notes.is_empty() {
        Roff::new().control("SH", ["NOTES"]).text([roman(notes.trim_end())]).to_writer(&mut page)?;
    }
    if !examples.is_empty() {
        as_it_is("EXAMPLES", examples).to_writer(&mut page)?;
    }
    Ok(page)
}

fn as_it_is(heading: &str, text: &str) -> Roff {
    let mut section = Roff::new();
    section.control("SH", [heading]).control("nf", []).text([roman(text.trim_end())]).control("fi", []);
    section
}
