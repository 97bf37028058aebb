//! `tallyprof completions`.

use anyhow::Result;
use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;

use crate::writing;

const EXAMPLES: &str = "\
Examples:
  tallyprof completions bash > ~/.local/share/bash-completion/completions/tallyprof
  tallyprof completions fish > ~/.config/fish/completions/tallyprof.fish
  tallyprof completions zsh > ~/.zfunc/_tallyprof";

/// Print the script that completes tallyprof's commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run(arguments: &Arguments, tallyprof: Command) -> Result<()> {
    let hinted = |argument: Arg| match argument.is_trailing_var_arg_set() {
        true => argument.value_hint(ValueHint::CommandWithArguments),
        false => argument,
    };
    let mut tallyprof = tallyprof.mut_subcommands(|command| command.mut_args(hinted));
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut tallyprof, "tallyprof", &mut script);
    writing::print(&script)
}
