//! Words of one width, in nested brackets and wrapped lines.

use std::fmt;

use super::END;
use crate::lean::Lean;

const LINE_WIDTH: usize = 75;

/// What is shown of an axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole(usize),
    Ends,
}

impl Extent {
    #[inline]
    pub fn shown(&self) -> usize {
        match *self {
            Extent::Whole(extent) => extent,
            Extent::Ends => 2 * END,
        }
    }
}

/// `words` has one for each element that `shape` shows. Neither is empty.
#[inline]
pub fn write(f: &mut fmt::Formatter<'_>, shape: &[Extent], words: &[String]) -> fmt::Result {
    write_axis(f, shape, 0, words)
}

#[inline]
fn write_axis(
    f: &mut fmt::Formatter<'_>,
    shape: &[Extent],
    axis: usize,
    words: &[String],
) -> fmt::Result {
    let mut parts: Vec<_> = words.chunks(words.len() / shape[axis].shown()).map(Some).listed();
    if shape[axis] == Extent::Ends {
        parts.insert(END, None);
    }
    let (indent, inner_axes) = (" ".repeat(axis + 1), shape.len() - 1 - axis);
    f.write_str("[")?;
    if inner_axes == 0 {
        write_row(f, parts.iter().map(|part| part.map_or("...", |word| &word[0])), &indent)?;
        return f.write_str("]");
    }
    for (index, part) in parts.into_iter().enumerate() {
        if index > 0 {
            write!(f, "{}{indent}", "\n".repeat(inner_axes))?;
        }
        match part {
            Some(words) => write_axis(f, shape, axis + 1, words)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}

#[inline]
fn write_row<'a>(
    f: &mut fmt::Formatter<'_>,
    words: impl Iterator<Item = &'a str>,
    indent: &str,
) -> fmt::Result {
    // A line leaves room to close as many brackets as are open.
    let (room, mut line) = (LINE_WIDTH - 2 * indent.len(), String::new());
    for word in words {
        if line.len() + 1 + word.len() > room && !line.is_empty() {
            write!(f, "{}\n{indent}", line.trim_end())?;
            line.clear();
        } else if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    f.write_str(&line)
}
