//! The tags of a verbose GC log, one at a time.
//!
//! Real logs are seldom well-formed: they are cut, joined, or mixed with a program's own output. An XML
//! reader would stop there, or take the next records for part of a broken tag. Since `<` can be inside
//! no tag, cutting the stream at each one confines any damage.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;
use quick_xml::parser::{ElementParser, Parser};

use crate::error::{Fault, Position};

/// A longer tag is broken. Only the JVM's arguments come near it.
const LONGEST_TAG: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum TagKind {
    Start,
    End,
    Empty,
    /// It has no `>`.
    Broken,
}

pub struct Tag<'a> {
    pub name: &'a [u8],
    pub kind: TagKind,
    /// Between the angle brackets.
    content: &'a [u8],
    line: u64,
}

impl Tag<'_> {
    pub fn text(&self, attribute: &str) -> Option<String> {
        let content = encoding_rs::UTF_8.decode_without_bom_handling(self.content).0;
        let tag = BytesStart::from_content(content, self.name.len());
        let found = tag.try_get_attribute(attribute).ok()??;
        found.normalized_value(XmlVersion::Implicit1_0).ok().map(Cow::into_owned)
    }

    /// `None` if there is no such attribute.
    pub fn number(&self, attribute: &str, parse: fn(&[u8]) -> Option<u64>) -> Result<Option<u64>, Fault> {
        let number = |text: String| {
            parse(text.trim().as_bytes()).ok_or_else(|| self.fault(attribute, "is not a number"))
        };
        self.text(attribute).map(number).transpose()
    }

    pub fn fault(&self, attribute: &str, problem: &str) -> Fault {
        let problem = format!("{attribute} of <{}> {problem}", String::from_utf8_lossy(self.name));
        let remedy = "use the log as the JVM wrote it, or delete the element";
        Fault::at(Position::Line(self.line), problem, remedy)
    }
}

/// `piece` runs from after one `<` to the next. `None` if it starts no tag.
fn parse(piece: &[u8], line: u64) -> Option<Tag<'_>> {
    let is_end = piece.starts_with(b"/");
    let piece = &piece[usize::from(is_end)..];
    let length =
        piece.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte)).count();
    let (content, kind) = match ElementParser::default().feed(piece).map(|close| &piece[..close]) {
        None => (piece, TagKind::Broken),
        Some(content) if is_end => (content, TagKind::End),
        Some([content @ .., b'/']) => (content, TagKind::Empty),
        Some(content) => (content, TagKind::Start),
    };
    (length > 0).then(|| Tag { name: &piece[..length], kind, content, line })
}

pub fn for_each_tag(
    mut text: impl BufRead,
    mut each: impl FnMut(&Tag<'_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (mut piece, mut line) = (Vec::new(), 1);
    let (mut follows_bracket, mut is_in_comment) = (false, false);
    while text.by_ref().take(LONGEST_TAG).read_until(b'<', &mut piece)? > 0 {
        is_in_comment |= follows_bracket && piece.starts_with(b"!--");
        if is_in_comment {
            is_in_comment = memchr::memmem::find(&piece, b"-->").is_none();
        } else if let Some(tag) = parse(&piece, line).filter(|_| follows_bracket) {
            each(&tag)?;
        }
        line += memchr::memchr_iter(b'\n', &piece).count() as u64;
        follows_bracket = piece.ends_with(b"<");
        piece.clear();
    }
    if is_in_comment {
        let remedy = "close it with -->, or delete its <!--";
        return Err(Fault::at(Position::Line(line), "the log ends inside a comment", remedy));
    }
    Ok(())
}
