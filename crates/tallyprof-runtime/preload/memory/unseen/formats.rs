//! Finds the pointers among the arguments of `printf` and `scanf`.

use super::x86_64_arguments::VaList;
use crate::memory::counting::note_unseen;

/// Reading stays at the string's end, or at once if it is null.
struct FormatString(*const u8);

impl FormatString {
    /// # Safety
    /// `address` must be null or a string.
    unsafe fn new(address: u64) -> FormatString {
        note_unseen(address, false);
        FormatString(address as *const u8)
    }

    fn next_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        // SAFETY: it is null or in the string, whose NUL is never passed.
        let letter = unsafe { self.0.as_ref() }.copied().filter(|&it| it != 0 && is_wanted(it))?;
        self.0 = self.0.wrapping_add(1);
        Some(letter)
    }

    fn next(&mut self) -> Option<u8> {
        self.next_if(|_| true)
    }

    fn skip_past(&mut self, letter: u8) -> Option<()> {
        while self.next()? != letter {}
        Some(())
    }

    /// Goes past the next `%`. Returns the position of its argument if it states one, as `%2$s` does.
    fn next_conversion(&mut self) -> Option<Option<u8>> {
        self.skip_past(b'%')?;
        let (start, mut number) = (self.0, 0u8);
        while let Some(digit) = self.next_if(|it| it.is_ascii_digit()) {
            number = number.saturating_mul(10).saturating_add(digit - b'0');
        }
        let position = self.next_if(|it| it == b'$').map(|_| number);
        self.0 = if position.is_some() { self.0 } else { start };
        Some(position)
    }
}

/// Any of those up to a stated position may be the pointer, since numbers with a fraction go another way.
///
/// # Safety
/// There must be so many arguments.
unsafe fn note_pointer(arguments: &mut VaList, position: Option<u8>, is_write: bool) {
    let (mut from_first, count) = (*arguments, position.unwrap_or(1));
    let arguments = if position.is_some() { &mut from_first } else { arguments };
    // SAFETY: passed on to the caller.
    (0..count).for_each(|_| note_unseen(unsafe { arguments.word() }, is_write));
}

/// # Safety
/// The format and the arguments must be valid for `printf`.
pub unsafe fn note_printed(format: u64, arguments: &mut VaList) {
    // SAFETY: passed on to the caller.
    unsafe {
        let mut format = FormatString::new(format);
        while let Some(position) = format.next_conversion() {
            let (mut longs, is_in_turn) = (0, position.is_none());
            let conversion = loop {
                match format.next() {
                    Some(b'*') if is_in_turn => _ = arguments.word(),
                    Some(b'l') => longs += 1,
                    Some(b'L' | b'q') => longs = 2,
                    Some(b'0'..=b'9' | b'#' | b'-' | b'+' | b' ' | b'\'' | b'.' | b'*' | b'$') => {}
                    Some(b'I' | b'h' | b'j' | b'z' | b'Z' | b't') => {}
                    other => break other.unwrap_or(0),
                }
            };
            match conversion.to_ascii_lowercase() {
                b's' | b'n' => note_pointer(arguments, position, conversion == b'n'),
                b'%' | b'm' => {}
                _ if !is_in_turn => {}
                b'd' | b'i' | b'o' | b'u' | b'x' | b'b' | b'c' | b'p' => _ = arguments.word(),
                b'a' | b'e' | b'f' | b'g' => arguments.skip_float(longs > 1),
                // The program's own, whose arguments are not known.
                _ => return,
            }
        }
    }
}

/// # Safety
/// The format and the arguments must be valid for `scanf`.
pub unsafe fn note_scanned(format: u64, arguments: &mut VaList) {
    // SAFETY: passed on to the caller.
    unsafe {
        let mut format = FormatString::new(format);
        while let Some(position) = format.next_conversion() {
            if format.next_if(|it| it == b'%' || it == b'*').is_none() {
                note_pointer(arguments, position, true);
            }
            while format.next_if(|it| matches!(it, b'0'..=b'9' | b'l' | b'm')).is_some() {}
            if format.next_if(|it| it == b'[').is_some() {
                format.next_if(|it| it == b'^');
                format.next();
                format.skip_past(b']');
            }
        }
    }
}
