//! Parsing and printing, in CuTe's notation.

use core::{fmt, str::FromStr};

use super::builder::{Builder, Leaf};
use super::{Layout, MAX_DEPTH, Operand, Result};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

impl Layout {
    /// Reads `shape:stride`, such as `4:2` or `(4,(2,3)):(1,(4,8))`.
    ///
    /// Spaces, CuTe's static numbers (`_4`) and Python's trailing comma (`(4,)`) are accepted.
    ///
    /// ```
    /// # use tilex::algebra::Layout;
    /// let parsed = Layout::parse("(_4, _2) : (_1, 4)")?;
    /// assert_eq!(parsed.to_string(), "(4,2):(1,4)");
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn parse(text: &str) -> Result<Self> {
        let text = text.as_bytes();
        let (mut shape, mut strides) = (Builder::new(), Builder::new());
        let colon = attempt!(read_numbers(text, 0, &mut shape));
        if colon == text.len() || text[colon] != b':' {
            return Err(syntax(text, colon, "`:` and the strides, as in (4,2):(1,4)"));
        }
        let end = attempt!(read_numbers(text, colon + 1, &mut strides));
        if end < text.len() {
            return Err(syntax(text, end, "the end of the layout"));
        }

        let mut mode = 0;
        while mode < shape.len || mode < strides.len {
            let (extent, stride) = (shape.leaves[mode], strides.leaves[mode]);
            // Both sides balance, so if their lengths differ, their brackets do so first.
            if extent.opens != stride.opens || extent.closes != stride.closes {
                let (extents, strides) = (shape.len, strides.len);
                return Err(AlgebraError::Incongruent { mode, extents, strides });
            }
            shape.leaves[mode].stride = stride.extent;
            mode += 1;
        }
        shape.finish(Operand::Only)
    }
}

/// Reads a number or a tuple into the extents of `numbers`, and returns where it stopped.
///
/// It is one loop, since in a constant a call costs as much as many statements.
#[inline]
const fn read_numbers(text: &[u8], mut at: usize, numbers: &mut Builder) -> Result<usize> {
    let (len, mut depth, mut opens, mut wants_mode) = (text.len(), 0, 0, true);
    while at < len {
        match text[at] {
            b',' if !wants_mode && depth > 0 => wants_mode = true,
            b'(' if wants_mode && depth == MAX_DEPTH => return Err(AlgebraError::TooDeep),
            b'(' if wants_mode => (depth, opens) = (depth + 1, opens + 1),
            b')' if depth > 0 && opens == 0 => {
                numbers.leaves[numbers.len - 1].closes += 1;
                (depth, wants_mode) = (depth - 1, false);
            }
            b'0'..=b'9' if wants_mode => {
                let (start, mut value) = (at, 0);
                while at < len
                    && let digit @ b'0'..=b'9' = text[at]
                {
                    value = value * 10 + (digit - b'0') as u128;
                    if value > usize::MAX as u128 {
                        return Err(AlgebraError::NumberTooLarge { column: column(text, start) });
                    }
                    at += 1;
                }
                attempt!(numbers.push(Leaf {
                    extent: value as usize,
                    stride: 0,
                    opens,
                    closes: 0
                }));
                (opens, wants_mode) = (0, false);
                continue;
            }
            b'_' if wants_mode && at + 1 < len && matches!(text[at + 1], b'0'..=b'9' | b'-') => {}
            b'-' if wants_mode => return Err(syntax(text, at, "a number that is not negative")),
            b' ' | b'\t' | b'\n' | b'\r' => {}
            // The no-break space, which text copied from a web page has.
            0xC2 if text[at + 1] == 0xA0 => at += 1,
            _ => break,
        }
        at += 1;
    }
    if wants_mode {
        Err(syntax(text, at, "a whole number or `(`"))
    } else if depth > 0 {
        Err(syntax(text, at, "`,` or `)`"))
    } else {
        Ok(at)
    }
}

#[inline]
const fn syntax(text: &[u8], at: usize, expected: &'static str) -> AlgebraError {
    AlgebraError::Syntax { column: column(text, at), expected }
}

/// The number, from 1, of the character that starts at a byte.
#[inline]
const fn column(text: &[u8], at: usize) -> usize {
    let (mut column, mut i) = (1, 0);
    while i < at {
        column += !matches!(text[i], 0x80..=0xBF) as usize;
        i += 1;
    }
    column
}

impl FromStr for Layout {
    type Err = AlgebraError;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl Layout {
    #[inline]
    fn write_side(&self, f: &mut fmt::Formatter<'_>, number: fn(&Leaf) -> usize) -> fmt::Result {
        for (i, leaf) in self.leaves[..self.len].iter().enumerate() {
            let comma = if i == 0 { "" } else { "," };
            let (opens, closes) = (usize::from(leaf.opens), usize::from(leaf.closes));
            write!(f, "{comma}{:(<opens$}{}{:)<closes$}", "", number(leaf), "")?;
        }
        Ok(())
    }
}

impl fmt::Display for Layout {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_side(f, |leaf| leaf.extent)?;
        f.write_str(":")?;
        self.write_side(f, |leaf| leaf.stride)
    }
}

impl fmt::Debug for Layout {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
