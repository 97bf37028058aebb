//! What the benchmark asks of Cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Message, MetadataCommand};

const OWN_MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

pub fn target_folder() -> Result<PathBuf> {
    let workspace = MetadataCommand::new().manifest_path(OWN_MANIFEST).no_deps().exec()?;
    Ok(workspace.target_directory.into())
}

/// Builds the `tallyprof` binary in release mode, and returns its path.
pub fn build_tallyprof() -> Result<PathBuf> {
    let output = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["build", "--release", "--package", "tallyprof", "--bin", "tallyprof"])
        .args(["--manifest-path", OWN_MANIFEST, "--message-format", "json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "tallyprof did not build");
    Message::parse_stream(output.stdout.as_slice())
        .find_map(|message| match message {
            Ok(Message::CompilerArtifact(artifact)) => artifact.executable.map(PathBuf::from),
            _ => None,
        })
        .context("cargo built no executable")
}

/// Downloads a published crate if need be, and returns the folder that holds its files.
///
/// The request goes through a workspace of its own under `folder`, which keeps the crate out of
/// tallyprof's dependencies and lock file.
pub fn fetch(name: &str, version: &str, folder: &Path) -> Result<PathBuf> {
    let workspace = folder.join("sources").join(name);
    let manifest = workspace.join("Cargo.toml");
    let text = format!(
        r#"[workspace]

[package]
name = "workload-sources"
edition = "2024"

[lib]
path = "never-built.rs"

[dependencies]
{name} = {{ version = "={version}", default-features = false }}
"#
    );
    fs::create_dir_all(&workspace)
        .and_then(|()| fs::write(&manifest, text))
        .with_context(|| format!("cannot write {}", manifest.display()))?;
    let metadata = MetadataCommand::new().manifest_path(&manifest).exec();
    let packages = metadata.with_context(|| format!("cannot fetch {name} {version}"))?.packages;
    let package = packages.into_iter().find(|package| package.name == name);
    let package = package.with_context(|| format!("cargo did not list {name}"))?;
    Ok(PathBuf::from(package.manifest_path).with_file_name(""))
}
