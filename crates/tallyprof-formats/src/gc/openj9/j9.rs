//! The log before J9 2.6, in which each pause is one element around its collections.

use super::pause::{Compaction, Pause};
use super::tags::{Tag, TagKind};
use crate::error::Fault;
use crate::gc::log_stats::{LogFlaw, lasting};
use crate::gc::rotation::LogPart;
use crate::gc::{millionths, whole_number};

struct OpenPause {
    element: &'static [u8],
    pause: Pause,
    /// Inside, `None` after a clock error. Most `con` elements are events, and have no time.
    ns: Option<Option<u64>>,
}

#[derive(Default)]
pub struct J9Reader {
    open: Option<OpenPause>,
    /// The type of the `gc` element that is open.
    collection: Option<String>,
    /// It comes before its time.
    compaction: Option<Compaction>,
}

impl J9Reader {
    /// Returns false for an element that is skipped.
    pub fn begin(&mut self, tag: &Tag<'_>, has_clock_error: bool, part: &mut LogPart) -> Result<bool, Fault> {
        let is_start = tag.kind == TagKind::Start;
        match tag.name {
            // A `con` may also be an event inside a pause.
            b"con" if self.open.as_ref().is_some_and(|open| open.element != b"con") => return Ok(false),
            b"af" if is_start => self.begin_pause(b"af", "allocation failure", part),
            b"sys" if is_start => self.begin_pause(b"sys", "explicit", part),
            b"con" if is_start => self.begin_pause(b"con", "end of concurrent marking", part),
            b"gc" if is_start => {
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
                    (Some(_), _) if has_clock_error => part.log.flaw(LogFlaw::ClockErrorInOperation),
                    (Some(name), _) => part.log.phase(name, &lasting(ns)),
                    (None, Some(open)) => open.ns = Some((!has_clock_error).then_some(ns)),
                    (None, None) => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn begin_pause(&mut self, element: &'static [u8], trigger: &str, part: &mut LogPart) {
        self.finish(part);
        let pause = Pause { trigger: Some(trigger.to_owned()), ..Pause::default() };
        self.open = Some(OpenPause { element, pause, ns: None });
    }

    /// A phase that did not run has 0.
    fn phases(&mut self, tag: &Tag<'_>, part: &mut LogPart) -> Result<(), Fault> {
        for name in ["mark", "sweep", "compact"] {
            let ns = tag.number(name, millionths)?.filter(|&ns| ns > 0);
            ns.into_iter().for_each(|ns| part.log.phase(name, &lasting(ns)));
            if let Some(compaction) = self.compaction.take_if(|_| name == "compact") {
                compaction.add_to(&mut part.log, ns);
            }
        }
        Ok(())
    }

    pub fn end(&mut self, name: &[u8], part: &mut LogPart) {
        if name == b"gc" {
            self.collection = None;
            self.compaction.take().into_iter().for_each(|it| it.add_to(&mut part.log, None));
        } else if let Some(OpenPause { pause, ns: Some(ns), .. }) =
            self.open.take_if(|open| open.element == name)
        {
            pause.end(ns, &mut part.log);
        }
    }

    /// Gives up the pause that is open.
    pub fn finish(&mut self, part: &mut LogPart) {
        let is_pause = |open: OpenPause| open.element != b"con" || !open.pause.collections.is_empty();
        if std::mem::take(self).open.is_some_and(is_pause) {
            part.log.flaw(LogFlaw::UnfinishedPause);
        }
    }
}
