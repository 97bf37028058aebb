//! tallyprof's own files, so that they too can be gzipped or piped.

use tallyprof_profile::{FormatError, Profile};
use tallyprof_symbolize::{OtherBuild, name_later};

use crate::error::Fault;
use crate::format::{Context, Format, Reader};
use crate::input::{FileStart, Input};

pub(crate) static FORMAT: Format =
    Format { name: "tally", description: "tallyprof's own", recognises, reader: Reader::EachFile(read) };

/// The profile's own limit, and room for its header.
const LIMIT_MIB: u64 = 1025;
/// Enough to tell whether a file is meant as a profile.
const MAGIC_BYTES: usize = 16;

fn recognises(start: &FileStart<'_>) -> bool {
    let magic = &start.bytes[..start.bytes.len().min(MAGIC_BYTES)];
    // One that is named as a profile but is empty was cut.
    (!magic.is_empty() || start.path.extension().is_some_and(|extension| extension == "tally"))
        && Profile::from_bytes(magic).err() != Some(FormatError::NotAProfile)
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    if !recognises(&input.start()) {
        return Err(Fault::Profile(FormatError::NotAProfile));
    }
    let mut profile = Profile::from_bytes(&input.read_all(LIMIT_MIB)?).map_err(Fault::Profile)?;
    name_later(&mut profile, &context.binaries).map_err(|other| other_build(&other))?;
    Ok(profile)
}

fn other_build(OtherBuild { exe, found, recorded, .. }: &OtherBuild) -> Fault {
    let problem = match found {
        Ok(build) => format!(
            "it was recorded from build {} of {}, but {} is build {build}",
            recorded.build,
            recorded.path,
            exe.display()
        ),
        Err(error) => error.to_string(),
    };
    Fault::whole(
        problem,
        "give --exe that build before it was stripped, or --debug-dir a folder with the files of several",
    )
}
