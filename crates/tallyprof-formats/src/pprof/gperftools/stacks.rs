//! Gathers stacks of addresses, and the mappings that they fall in.

use rustc_hash::FxHashMap;
use tallyprof_symbolize::MapsEntry;

use crate::error::{Fault, Position};
use crate::pprof::wire::{Location, Mapping, Profile, Sample, ValueType};

pub(super) const REMEDY: &str = "copy the file again, or let the program that writes it end normally";

pub(super) struct Stacks {
    profile: Profile,
    /// By address.
    locations: FxHashMap<u64, u64>,
    sums: Vec<i64>,
}

impl Stacks {
    /// Each type is a name and a unit. The last is the default, and `period` is of it.
    pub fn new(types: &[[&str; 2]], period: u64) -> Stacks {
        let profile = Profile { strings: vec![String::new()], period, ..Profile::default() };
        let mut stacks = Stacks { profile, locations: FxHashMap::default(), sums: vec![0; types.len()] };
        for [name, unit] in types {
            let described = ValueType { name: stacks.text(name), unit: stacks.text(unit) };
            stacks.profile.sample_types.push(described);
            stacks.profile.period_type = Some(described);
        }
        stacks
    }

    fn text(&mut self, text: &str) -> u64 {
        self.profile.strings.push(text.to_owned());
        self.profile.strings.len() as u64 - 1
    }

    /// `addresses` has the innermost first, each within its instruction.
    pub fn add(
        &mut self,
        addresses: impl Iterator<Item = u64>,
        amounts: &[u128],
        at: Position,
    ) -> Result<(), Fault> {
        let add = |(sum, &amount): (&mut i64, &u128)| {
            let amount = i64::try_from(amount).ok()?;
            *sum = sum.checked_add(amount)?;
            Some(amount)
        };
        let values = self.sums.iter_mut().zip(amounts).map(add).collect::<Option<_>>();
        let values = values.ok_or_else(|| Fault::at(at, "the figures add up to more than 2^63", REMEDY))?;
        let locate = |address| {
            let id = self.locations.len() as u64 + 1;
            *self.locations.entry(address).or_insert_with(|| {
                self.profile.locations.push(Location { id, address, ..Location::default() });
                id
            })
        };
        let locations = addresses.map(locate).collect();
        self.profile.samples.push(Sample { locations, values });
        Ok(())
    }

    /// Takes a line as `/proc/PID/maps` has them. Any but one of code in a file is passed over.
    pub fn add_mapping(&mut self, line: &str) -> Option<()> {
        let MapsEntry { start, end, file_offset, path, .. } = MapsEntry::parse(line.trim().as_bytes())
            .filter(|it| it.is_code && !it.path.as_os_str().is_empty())?;
        let (id, path) = (self.profile.mappings.len() as u64 + 1, self.text(&path.to_string_lossy()));
        self.profile.mappings.push(Mapping { id, start, end, file_offset, path, ..Mapping::default() });
        Some(())
    }

    pub fn finish(mut self) -> Result<Profile, Fault> {
        let Profile { mappings, locations, .. } = &mut self.profile;
        if mappings.is_empty() {
            return Err(Fault::whole("it lacks its list of mappings, so it is cut short", REMEDY));
        }
        mappings.sort_by_key(|mapping| mapping.start);
        for location in locations {
            let before = &mappings[..mappings.partition_point(|it| it.start <= location.address)];
            location.mapping = before.last().filter(|it| location.address < it.end).map_or(0, |it| it.id);
        }
        Ok(self.profile)
    }
}
