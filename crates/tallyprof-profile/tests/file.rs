//! The file: what is refused, and how it is written.

mod support;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use support::{merged, seeded, some_plans};
use tallyprof_profile::{Destination, FormatError, Origin, Profile, RunBuilder, RunId, Statistic};

fn example() -> Profile {
    let origin = |index: u32| match index {
        0 => Origin::Rank { job: RunId(50), rank: 1, size: 2 },
        _ => Origin::Recorded(RunId(index.into())),
    };
    merged(&some_plans(6).iter().zip(0..).map(|(plan, index)| plan.build(origin(index))).collect::<Vec<_>>())
}

/// The envelope as `docs/file-format.md` describes it.
fn with_valid_envelope(version: u8, body: &[u8]) -> Vec<u8> {
    let stored = miniz_oxide::deflate::compress_to_vec(body, 1);
    let lengths = [stored.len() as u64, body.len() as u64].map(u64::to_le_bytes).concat();
    let head = [&b"\x89TALLY\r\n"[..], &[version, 0, 0, 0], &lengths].concat();
    let checksum = crc32fast::hash(&[&head[..], &stored].concat());
    [&head[..], &checksum.to_le_bytes(), &stored].concat()
}

fn body_of(file: &[u8]) -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec(&file[32..]).unwrap()
}

/// Of both versions, and with every part that a profile can have.
static BODIES: LazyLock<Vec<(u8, Vec<u8>)>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tallyprof/tests/formats/version-1");
    let mut bodies = vec![(2, body_of(&example().to_bytes()))];
    for name in ["emulated-job", "gc", "sharing", "unsized-job"] {
        let file = fs::read(folder.join(name).with_extension("tally")).unwrap();
        bodies.extend([(2, body_of(&Profile::from_bytes(&file).unwrap().to_bytes())), (1, body_of(&file))]);
    }
    bodies
});

#[test]
fn the_envelope_is_as_documented() {
    let read = Profile::from_bytes(&with_valid_envelope(2, &body_of(&example().to_bytes()))).unwrap();
    assert_eq!(read.to_bytes(), example().to_bytes());
}

#[test]
fn every_cut_and_every_changed_byte_is_refused() {
    let bytes = example().to_bytes();
    for place in 0..bytes.len() {
        assert!(
            matches!(Profile::from_bytes(&bytes[..place]), Err(FormatError::Cut { .. })),
            "cut at {place}"
        );
        let mut changed = bytes.clone();
        changed[place] ^= 1;
        assert!(Profile::from_bytes(&changed).is_err(), "changed at {place}");
    }
}

#[test]
fn each_kind_of_wrong_file_is_named() {
    let bytes = example().to_bytes();
    let with = |place: usize, part: &[u8]| [&bytes[..place], part, &bytes[place + part.len()..]].concat();
    for (wrong, error) in [
        (b"gmon\x01\0\0\0".to_vec(), FormatError::NotAProfile),
        (with(8, &[3]), FormatError::Newer(3)),
        (with(20, &(1u64 << 40).to_le_bytes()), FormatError::TooLarge(1 << 40)),
        (with(40, b"damage"), FormatError::Checksum),
        ([&bytes[..], &bytes].concat(), FormatError::Trailing(bytes.len() as u64)),
        ([&bytes[..6], &bytes[7..]].concat(), FormatError::TreatedAsText),
        (String::from_utf8_lossy(&bytes).into_owned().into_bytes(), FormatError::TreatedAsText),
    ] {
        assert_eq!(Profile::from_bytes(&wrong).err(), Some(error));
    }
}

#[test]
fn a_total_that_leaves_no_room_for_sums_is_refused() {
    let doubled = |times: u32| {
        let mut run = RunBuilder::default();
        run.account(Statistic::TraceRecords, u64::MAX);
        let mut profile = run.finish(Origin::Imported);
        (0..times).for_each(|_| profile.merge(&profile.clone()).unwrap());
        Profile::from_bytes(&profile.to_bytes()).err()
    };
    assert_eq!(doubled(32), None);
    let refusal = FormatError::Inconsistent("a total is past the limit of 96 bits".to_owned());
    assert_eq!(doubled(33), Some(refusal));
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_wrong_body_with_a_right_checksum_is_refused_or_is_sound(
        which in any::<prop::sample::Index>(),
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..8u8, any::<u8>()]), 1..3),
    ) {
        let (version, mut body) = which.get(&BODIES).clone();
        changes.iter().for_each(|(place, byte)| *place.get_mut(&mut body) = *byte);
        let Ok(profile) = Profile::from_bytes(&with_valid_envelope(version, &body)) else { return Ok(()) };
        let rewritten = profile.to_bytes();
        prop_assert_eq!(Profile::from_bytes(&rewritten).map(|again| again.to_bytes()), Ok(rewritten));
        let figures = profile.into_figures();
        for function in figures.functions() {
            prop_assert!(figures.calls().over_runs(function).self_cost.is_none_or(|calls| calls.count() <= figures.runs()));
        }
    }
}

#[test]
fn the_file_that_was_there_is_kept_and_nothing_else_is_left() {
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("p.tally"), folder.path().join("link"));
    fs::write(&path, "earlier").unwrap();
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let destination = Destination::check(&link).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    destination.write(&example()).unwrap();
    assert_eq!(Profile::read(&link).unwrap().to_bytes(), example().to_bytes());
    assert_eq!(fs::read(folder.path().join("p.tally.old")).unwrap(), b"earlier");
    assert!(link.is_symlink() && fs::read_dir(folder.path()).unwrap().count() == 3);
}

#[test]
fn places_that_cannot_take_a_profile_are_refused_beforehand() {
    let folder = tempfile::tempdir().unwrap();
    let long = "x".repeat(300);
    for name in ["", "missing/p.tally", "missing/", &long] {
        let path = folder.path().join(name);
        assert!(Destination::check(&path).unwrap_err().to_string().contains(path.to_str().unwrap()));
    }
}
