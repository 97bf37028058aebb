//! The manual's links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::TESTS;

fn has_heading(page: &Path, anchor: &str) -> bool {
    let anchor_of = |line: &str| {
        let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
        Some(title.replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "").replace(' ', "-"))
    };
    fs::read_to_string(page).unwrap().lines().filter_map(anchor_of).any(|it| it == anchor)
}

#[test]
fn each_names_a_file_and_a_heading_that_exist() {
    let root = Path::new(TESTS).join("../../..");
    let files =
        ["", "docs", "docs/guides"].into_iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let pages: Vec<PathBuf> =
        files.map(|it| it.unwrap().path()).filter(|it| it.extension() == Some("md".as_ref())).collect();
    let mut broken = Vec::new();
    for page in &pages {
        let text = fs::read_to_string(page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|it| !it.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || has_heading(&target, anchor)) {
                broken.push(format!("{link} in {}", page.display()));
            }
        }
    }
    assert!(pages.len() > 20 && broken.is_empty(), "{broken:#?}");
}
