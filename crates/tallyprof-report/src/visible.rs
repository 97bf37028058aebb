//! Keeps other people's text from acting on a terminal or a page.

use std::borrow::Cow;

/// Writes out, as `\n` or `\u{1b}`, the characters that would move the cursor, reorder the line or
/// hide in it.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        match is_hidden(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown.into()
}

/// [`visible`], for the text of an element in HTML or XML.
pub(crate) fn markup(text: &str) -> String {
    quick_xml::escape::escape(visible(text)).into_owned()
}

pub(crate) fn is_hidden(character: char) -> bool {
    let is_bidi_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let is_bidi_scope = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unseen = matches!(character, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{feff}');
    let is_foreign_to_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || is_bidi_mark || is_bidi_scope || is_unseen || is_foreign_to_xml
}
