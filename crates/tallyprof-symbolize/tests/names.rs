//! Names that must not depend on where a module's binary was found.

use std::path::Path;

use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Origin, RunBuilder};
use tallyprof_symbolize::Symbolizer;
use tallyprof_symbols::Binary;

#[test]
fn nameless_code_is_named_after_the_module_and_not_after_its_copy() {
    let copy = Binary::open(&std::env::current_exe().unwrap()).unwrap();
    let mut run = RunBuilder::default();
    let mut symbolizer = Symbolizer::new(Path::new("/usr/lib/libz.so.1 (deleted)"), "abcd", &mut run);
    let (in_header, mut thread) = (0x10, Default::default());
    let frames = symbolizer.frames_at(&copy, in_header, &mut run);
    run.sample(&mut thread, &CPU, &frames, 1);
    run.end_all_threads(thread);
    let figures = run.finish(Origin::Imported).into_figures();
    let function = figures.functions().next().unwrap();
    assert_eq!((function.name(), function.module()), ("libz.so.1+0x10", Some("libz.so.1")));
    assert_eq!(function.only_build(), Some("abcd"));
}
