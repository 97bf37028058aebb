//! `tallyprof mprofile`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use tallyprof_formats::Fault;
use tallyprof_formats::mprofile::{AccessTable, ByteOrder, Mode, Request};

use crate::terminal::{self, WrongUsage};
use crate::values;

const EXAMPLES: &str = "\
Examples:
  tallyprof mprofile -g 4 0x2000 0x21ff
  tallyprof mprofile -m pretty -g 12 -f run.mprofile.gz
  tallyprof report sim.mprofile --exe program.elf    # with the names of functions and globals";

/// Count the accesses in or1ksim's sim.mprofile, as its mprofile does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, version, disable_version_flag = true, args_override_self = true)]
pub struct Arguments {
    /// What each line shows; the first letter will do
    #[arg(short, long, value_enum, ignore_case = true, default_value_t = ModeName::Detail)]
    mode: ModeName,

    /// Give a line to each 2^BITS bytes
    #[arg(short, long, value_name = "BITS", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=32))]
    group: u32,

    /// The trace, gzipped or not, or - for standard input
    #[arg(short, long, value_name = "FILE", default_value = "sim.mprofile")]
    filename: PathBuf,

    /// Leave out fetches, which width mode counts as words
    #[arg(long)]
    data_only: bool,

    /// That of the machine that ran or1ksim [default: told from the fetches]
    #[arg(long, value_enum, value_name = "ORDER")]
    byte_order: Option<OrderName>,

    /// Print version
    #[arg(short = 'V', short_alias = 'v', long, action = clap::ArgAction::Version)]
    version: (),

    /// The first address, decimal or with 0x [default: the lowest in the trace]
    #[arg(value_parser = address, requires = "to")]
    from: Option<u32>,

    /// The last address [default: the highest in the trace]
    #[arg(value_parser = address)]
    to: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeName {
    /// Reads, writes and fetches
    #[value(aliases = ["d", "detailed"])]
    Detail,
    /// Their total, with a logarithmic bar
    #[value(alias = "p")]
    Pretty,
    /// Their total
    #[value(alias = "a")]
    Access,
    /// Bytes, half words and words
    #[value(alias = "w")]
    Width,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OrderName {
    Little,
    Big,
}

fn address(text: &str) -> Result<u32> {
    values::address(text)?.try_into().map_err(|_| anyhow!("or1ksim's addresses end at 0xffffffff"))
}

impl Arguments {
    fn request(&self) -> Request {
        let mut request = Request::default();
        request.mode = match self.mode {
            ModeName::Detail => Mode::Detail,
            ModeName::Pretty => Mode::Pretty,
            ModeName::Access => Mode::Access,
            ModeName::Width => Mode::Width,
        };
        request.byte_order = self.byte_order.map(|order| match order {
            OrderName::Little => ByteOrder::Little,
            OrderName::Big => ByteOrder::Big,
        });
        request.range = self.from.zip(self.to).map(|(from, to)| from..=to);
        (request.group_bits, request.data_only) = (self.group, self.data_only);
        request
    }
}

pub fn run(arguments: &Arguments) -> ExitCode {
    terminal::exit_code(print(arguments))
}

fn print(arguments: &Arguments) -> Result<()> {
    ensure!(
        arguments.from <= arguments.to,
        WrongUsage("the range ends before it starts; give the lower address first".to_owned())
    );
    let table =
        AccessTable::read(&arguments.filename, arguments.request()).map_err(|error| match &error.fault {
            Fault::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
                anyhow!(
                    "there is no {}; run or1ksim with --enable-mprofile, or give -f FILE",
                    error.path.display()
                )
            }
            _ => error.into(),
        })?;
    let written = table.write(&mut io::stdout().lock());
    table.warnings.iter().for_each(terminal::print_warning);
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
