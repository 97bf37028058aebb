//! The options that say where debug files are.

use std::path::PathBuf;

use anyhow::{Result, bail};
use tallyprof_symbolize::Search;

use crate::debuginfod;

#[derive(clap::Args, Default)]
pub struct DebugFileArguments {
    /// Also look here for debug files, and for binaries that are not stripped; may be repeated
    #[arg(long = "debug-dir", value_name = "FOLDER")]
    pub folders: Vec<PathBuf>,

    /// Download missing debug files from the servers in DEBUGINFOD_URLS
    #[arg(long)]
    pub debuginfod: bool,
}

impl DebugFileArguments {
    pub fn search(&self) -> Result<Search> {
        if let Some(folder) = self.folders.iter().find(|folder| !folder.is_dir()) {
            bail!("--debug-dir {} is not a folder", folder.display());
        }
        let mut search = Search::default();
        (search.debug_folders, search.download) =
            (self.folders.clone(), debuginfod::if_wanted(self.debuginfod)?);
        Ok(search)
    }
}
