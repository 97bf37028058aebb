//! `tallyprof mprofile`.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValue, ValueParser};
use tallyprof_formats::Fault;
use tallyprof_formats::mprofile::{ByteOrder, Mode, Request, TraceCounts};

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
    #[arg(short, long, value_parser = modes(), ignore_case = true, default_value = "detail")]
    mode: Mode,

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
    #[arg(long, value_parser = byte_orders(), value_name = "ORDER")]
    byte_order: Option<ByteOrder>,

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

fn modes() -> ValueParser {
    let detail = PossibleValue::new("detail").aliases(["d", "detailed"]);
    values::by_name([
        (Mode::Detail, detail.help("Reads, writes and fetches")),
        (Mode::Pretty, PossibleValue::new("pretty").alias("p").help("Their total, with a logarithmic bar")),
        (Mode::Access, PossibleValue::new("access").alias("a").help("Their total")),
        (Mode::Width, PossibleValue::new("width").alias("w").help("Bytes, half words and words")),
    ])
}

fn byte_orders() -> ValueParser {
    values::by_name([(ByteOrder::Little, "little".into()), (ByteOrder::Big, "big".into())])
}

fn address(text: &str) -> Result<u32> {
    values::address(text)?.try_into().map_err(|_| anyhow!("or1ksim's addresses end at 0xffffffff"))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    ensure!(
        arguments.from <= arguments.to,
        WrongUsage("the range ends before it starts; give the lower address first".to_owned())
    );
    let mut request = Request::default();
    (request.mode, request.byte_order) = (arguments.mode, arguments.byte_order);
    request.range = arguments.from.zip(arguments.to).map(|(from, to)| from..=to);
    (request.group_bits, request.data_only) = (arguments.group, arguments.data_only);
    let (path, remedy) = (&arguments.filename, "run or1ksim with --enable-mprofile, or give -f FILE");
    let table = TraceCounts::read(path, request).map_err(|error| match &error.fault {
        Fault::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
            anyhow!("there is no {}; {remedy}", error.path.display())
        }
        _ => error.into(),
    })?;
    let written = table.write(&mut io::stdout().lock());
    table.warnings.iter().for_each(terminal::print_warning);
    terminal::allow_broken_pipe(written).context("cannot write to standard output")
}
