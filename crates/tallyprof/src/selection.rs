//! The options that choose a part of a profile, for `report`, `browse` and `export`.

use tallyprof_report::Options;

#[derive(clap::Args, Default, PartialEq)]
pub struct SelectionArguments {
    /// What to rank and draw: cpu, calls, or another metric of the profile [default: cpu, if it has that]
    #[arg(long, value_name = "METRIC")]
    pub metric: Option<String>,

    /// Give the cost of library code, inlined or not, to the nearest frame of your own code
    #[arg(long)]
    pub own: bool,

    /// Keep the processes of one name, or of a unique part of it
    #[arg(long, value_name = "NAME")]
    process: Option<String>,

    /// Keep the threads of one name, or of a unique part of it
    #[arg(long, value_name = "NAME")]
    thread: Option<String>,

    /// Keep what was sampled in one marked phase or cycle, such as compact/move
    #[arg(long, value_name = "NAME")]
    phase: Option<String>,
}

impl SelectionArguments {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.metric, options.phase) = (self.metric.clone(), self.phase.clone());
        (options.process, options.thread) = (self.process.clone(), self.thread.clone());
        options.own = self.own;
        options
    }
}
