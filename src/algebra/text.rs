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
    pub const fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader { rest: text.as_bytes(), column: 1 };
        let mut shape = attempt!(reader.numbers());
        if !reader.take(b':') {
            return Err(reader.expected("`:` and the strides, as in (4,2):(1,4)"));
        }
        let strides = attempt!(reader.numbers());
        reader.skip_spaces();
        if !reader.rest.is_empty() {
            return Err(reader.expected("the end of the layout"));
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

struct Reader<'a> {
    rest: &'a [u8],
    column: usize,
}

impl<'a> Reader<'a> {
    /// Reads a number or a tuple, into the extents of a builder.
    const fn numbers(&mut self) -> Result<Builder> {
        let mut numbers = Builder::new();
        let mut depth = 0;
        loop {
            let mut leaf = Leaf::UNIT;
            while self.take(b'(') {
                if depth == MAX_DEPTH {
                    return Err(AlgebraError::TooDeep);
                }
                depth += 1;
                leaf.opens += 1;
            }
            leaf.extent = attempt!(self.number());
            while depth > 0 {
                let comma = self.take(b',');
                if self.take(b')') {
                    depth -= 1;
                    leaf.closes += 1;
                } else if comma {
                    break;
                } else {
                    return Err(self.expected("`,` or `)`"));
                }
            }
            attempt!(numbers.push(leaf));
            if depth == 0 {
                return Ok(numbers);
            }
        }
    }

    const fn number(&mut self) -> Result<usize> {
        self.take(b'_');
        match self.rest {
            [b'0'..=b'9', ..] => {}
            [b'-', ..] => return Err(self.expected("a number that is not negative")),
            _ => return Err(self.expected("a whole number or `(`")),
        }
        let (mut value, column) = (0u128, self.column);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            value = value * 10 + (*digit - b'0') as u128;
            if value > usize::MAX as u128 {
                return Err(AlgebraError::NumberTooLarge { column });
            }
            self.step_to(rest);
        }
        Ok(value as usize)
    }

    /// Passes spaces, and then `wanted` if that comes next.
    const fn take(&mut self, wanted: u8) -> bool {
        self.skip_spaces();
        match self.rest {
            [next, rest @ ..] if *next == wanted => {
                self.step_to(rest);
                true
            }
            _ => false,
        }
    }

    const fn skip_spaces(&mut self) {
        // The second pattern is the no-break space, which text copied from a web page has.
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] | [0xC2, 0xA0, rest @ ..] = self.rest {
            self.step_to(rest);
        }
    }

    const fn expected(&self, expected: &'static str) -> AlgebraError {
        AlgebraError::Syntax { column: self.column, expected }
    }

    /// Passes the one character that comes before `rest`.
    const fn step_to(&mut self, rest: &'a [u8]) {
        self.rest = rest;
        self.column += 1;
    }
}

impl FromStr for Layout {
    type Err = AlgebraError;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl Layout {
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
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_side(f, |leaf| leaf.extent)?;
        f.write_str(":")?;
        self.write_side(f, |leaf| leaf.stride)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
