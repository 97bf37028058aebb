//! The progress bar of the commands that read many files.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Hidden unless stderr is a terminal. It clears itself when dropped.
pub fn over_files(files: usize) -> ProgressBar {
    let template = "files {wide_bar} {human_pos}/{human_len}, {eta} left";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(files as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}
