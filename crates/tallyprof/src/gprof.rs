//! `tallyprof gprof`, and the program under the name `gprof`.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use tallyprof_formats::gprof::{Command, HELP};

use crate::{terminal, writing};

const SUM_FILE: &str = "gmon.sum";

/// Print gprof's flat profile and call graph, with its command line
#[derive(clap::Args)]
#[command(disable_help_flag = true, override_help = HELP)]
pub struct Arguments {}

/// The arguments, if this is the command. They follow GNU's rules, so clap must not see them.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut arguments = env::args_os();
    let name = Path::new(&arguments.next()?).file_name()?.to_string_lossy().into_owned();
    // Cross toolchains put their target before the name.
    let is_named_so = name == "gprof" || name.ends_with("-gprof");
    (is_named_so || arguments.next()? == "gprof").then(|| arguments.collect())
}

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let (error, status) = match Command::parse(arguments).map(execute) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (error, ExitCode::FAILURE),
        Err(mistake) => (mistake.into(), ExitCode::from(terminal::USAGE)),
    };
    terminal::print_note(format_args!("error: {error}"));
    status
}

fn execute(command: Command) -> Result<()> {
    let output = match command {
        Command::Help => return writing::print(HELP.as_bytes()),
        Command::Version => {
            return writing::print(concat!("tallyprof gprof ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
        }
        Command::Run(request) => request.run()?,
    };
    if let Some(sum) = &output.sum {
        writing::replace(Path::new(SUM_FILE), sum)?;
    }
    writing::print(output.text.as_bytes())?;
    output.warnings.iter().for_each(terminal::print_warning);
    Ok(())
}
