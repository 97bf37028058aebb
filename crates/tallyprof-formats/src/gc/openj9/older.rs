//! The log before J9 2.6, in which each pause is one element around its collections.

use super::tags::{Shape, Tag};
use super::{Compaction, Pause};
use crate::error::Fault;
use crate::gc::ledger::{Flaw, lasting};
use crate::gc::rotation::Part;
use crate::gc::{millionths, whole_number};

const PAUSES: [(&[u8], &str); 3] =
    [(b"af", "allocation failure"), (b"sys", "explicit"), (b"con", "end of concurrent marking")];

struct Open {
    element: &'static [u8],
    pause: Pause,
    /// Inside, `None` after a clock error. Most `con` elements are events, and have no time.
    ns: Option<Option<u64>>,
}

#[derive(Default)]
pub struct Older {
    open: Option<Open>,
    /// The type of the `gc` element that is open.
    collection: Option<String>,
    /// It comes before its time.
    compaction: Option<Compaction>,
}

impl Older {
    /// Returns false for an element that is skipped.
    pub fn begin(&mut self, tag: &Tag<'_>, has_clock_error: bool, part: &mut Part) -> Result<bool, Fault> {
        match tag.name {
            // A `con` may also be an event inside a pause.
            b"con" if self.open.as_ref().is_some_and(|open| open.element != b"con") => return Ok(false),
            b"af" | b"sys" | b"con" if tag.shape == Shape::Start => {
                self.finish(part);
                self.open =
                    PAUSES.iter().find(|(name, _)| *name == tag.name).map(|&(element, trigger)| Open {
                        element,
                        pause: Pause { trigger: Some(trigger.to_owned()), ..Pause::default() },
                        ns: None,
                    });
            }
            b"gc" if tag.shape == Shape::Start => {
                self.collection = tag.text("type");
                self.open.iter_mut().for_each(|open| open.pause.add_collection(self.collection.clone()));
                let id = tag.number("totalid", whole_number)?;
                part.is_first |= part.ids.is_none() && id.is_none_or(|id| id <= 1);
                part.saw_id(id.unwrap_or(0));
            }
            b"compaction" => self.compaction = Some(Compaction::read(tag)?),
            b"timesms" => self.phases(tag, part)?,
            b"time" => {
                let Some(ns) = tag.number("totalms", millionths)? else { return Ok(false) };
                match (&self.collection, &mut self.open) {
                    (Some(_), _) if has_clock_error => part.ledger.flaw(Flaw::ClockErrorInOperation),
                    (Some(name), _) => part.ledger.phase(name, &lasting(ns)),
                    (None, Some(open)) => open.ns = Some((!has_clock_error).then_some(ns)),
                    (None, None) => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A phase that did not run has 0.
    fn phases(&mut self, tag: &Tag<'_>, part: &mut Part) -> Result<(), Fault> {
        for name in ["mark", "sweep", "compact"] {
            let ns = tag.number(name, millionths)?.filter(|&ns| ns > 0);
            ns.into_iter().for_each(|ns| part.ledger.phase(name, &lasting(ns)));
            if let Some(compaction) = self.compaction.take_if(|_| name == "compact") {
                compaction.add_to(&mut part.ledger, ns);
            }
        }
        Ok(())
    }

    pub fn end(&mut self, name: &[u8], part: &mut Part) {
        if name == b"gc" {
            self.collection = None;
            self.compaction.take().into_iter().for_each(|it| it.add_to(&mut part.ledger, None));
        } else if let Some(Open { pause, ns: Some(ns), .. }) = self.open.take_if(|open| open.element == name)
        {
            pause.end(ns, &mut part.ledger);
        }
    }

    /// Gives up the pause that is open.
    pub fn finish(&mut self, part: &mut Part) {
        let is_pause = |open: Open| open.element != b"con" || !open.pause.collections.is_empty();
        if std::mem::take(self).open.is_some_and(is_pause) {
            part.ledger.flaw(Flaw::UnfinishedPause);
        }
    }
}
