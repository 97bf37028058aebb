//! What must hold for any profile that a reader yields.

use std::path::Path;

use tallyprof_formats::{Export, ExportOptions};
use tallyprof_profile::{Figures, Profile};
use tallyprof_report::{Diff, DiffOptions, Format, Options, Report, Screen, View};

/// Deals out the digits of a checksum, so that an input gets the same few checks each time.
struct Choices(u32);

impl Choices {
    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        self.0 = crc32fast::hash(&self.0.to_le_bytes());
        among[(self.0 >> 8) as usize % among.len()].clone()
    }
}

pub fn check(profiles: Vec<Profile>, program: Option<&Path>, checksum: u32) {
    let mut choices = Choices(checksum);
    let mut profiles = profiles.into_iter();
    let Some(mut profile) = profiles.next() else { return };
    profiles.for_each(|other| drop(profile.merge(&other)));
    match choices.pick(&[0, 1, 2, 3, 4, 5]) {
        0 => _ = read_back(&profile),
        1 => {
            if profile.merge(&read_back(&profile)).is_ok() {
                // Twice a figure that is near its limit is past it.
                let refusal = Profile::from_bytes(&profile.to_bytes()).err().map(|error| error.to_string());
                assert!(refusal.as_ref().is_none_or(|it| it.contains("past the limit")), "{refusal:?}");
                draw(&profile.into_figures(), &mut choices);
            }
        }
        2 => export(&profile.into_figures(), program, &mut choices),
        3 => compare(&profile.into_figures(), &mut choices),
        _ => {
            let figures = profile.into_figures();
            (0..3).for_each(|_| draw(&figures, &mut choices));
        }
    }
}

fn read_back(profile: &Profile) -> Profile {
    let bytes = profile.to_bytes();
    let read = Profile::from_bytes(&bytes).expect("what was written can be read");
    assert!(read.to_bytes() == bytes, "it changes when it is written and read");
    read
}

fn export(figures: &Figures, program: Option<&Path>, choices: &mut Choices) {
    let mut options = ExportOptions::default();
    (options.exe, options.inlines) = (program, choices.pick(&[false, true]));
    drop(choices.pick(Export::ALL).write(figures, &options));
}

fn compare(figures: &Figures, choices: &mut Choices) {
    let mut options = DiffOptions::default();
    options.fail_on = choices.pick(&[vec![], vec!["time".to_owned()]]);
    let Ok(diff) = Diff::new(figures, figures, &options) else { return };
    assert_eq!(diff.regression(), None, "it is slower than itself");
    let format = choices.pick(Format::ALL);
    write(&diff.report(format, None), format, choices);
}

fn draw(figures: &Figures, choices: &mut Choices) {
    let mut options = Options::default();
    (options.view, options.format) = (choices.pick(View::ALL), choices.pick(Format::ALL));
    options.inlines = choices.pick(&[false, true]);
    // Nothing is asked for that would open the sources that the input names.
    options.no_source = options.format == Format::Html;
    match options.view {
        View::Graph => options.function = choices.pick(&[None, Some("main".to_owned())]),
        View::Objects => options.object = choices.pick(&[None, Some("counters".to_owned())]),
        View::Memory => options.group_bits = choices.pick(&[None, Some(0), Some(12), Some(63)]),
        _ => {}
    }
    if let Ok(report) = Report::new(figures, &options) {
        write(&report, options.format, choices);
    }
}

fn write(report: &Report<'_>, format: Format, choices: &mut Choices) {
    let (mut screen, mut bytes) = (Screen::default(), Vec::new());
    screen.width = choices.pick(&[None, Some(1), Some(80)]);
    report.write(&mut bytes, screen).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    assert!(!text.contains(['\x1b', '\x07', '\0']), "a name can control the terminal: {text:?}");
    if format == Format::Json {
        serde_json::from_str::<serde_json::Value>(&text).unwrap();
    }
}
