//! A picture as SVG. Lengths are in pixels.

use core::fmt::{self, Display};

use super::{Picture, width};

const BANKS: i128 = 32;
const BANK_BYTES: i128 = 4;

/// The advance of a character of the 12-pixel monospace font, rounded up.
const CHARACTER: usize = 8;
/// The height of a line of text, and of the gap between matrices.
const LINE: usize = 18;
const MARGIN: usize = 6;
/// The characters in the longest caption, less the numbers that have no bound.
const CAPTION: usize = 44;

/// Colours from the least offset to the greatest, all light enough to carry black text.
const RAMP: [[i128; 3]; 4] = [[255, 250, 205], [185, 230, 170], [115, 200, 205], [135, 160, 240]];

/// Once round the hues.
const WHEEL: [[i128; 3]; 7] = [
    [255, 135, 135],
    [245, 220, 90],
    [125, 220, 125],
    [100, 220, 225],
    [140, 155, 255],
    [235, 140, 240],
    [255, 135, 135],
];

#[derive(Clone, Copy)]
pub(super) enum Coloring {
    Offset,
    Bank { element_size: usize },
}

pub(super) struct Svg {
    pub picture: Picture,
    pub coloring: Coloring,
}

/// Where the cells are.
struct Frame {
    left: usize,
    cell_width: usize,
    cell_height: usize,
    band: usize,
}

impl Frame {
    #[inline]
    fn x(&self, column: usize) -> usize {
        self.left + column * self.cell_width
    }

    #[inline]
    fn y(&self, row: usize) -> usize {
        MARGIN + LINE + row * self.cell_height + row / self.band * LINE / 2
    }
}

impl Display for Svg {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Picture { matrix, rows, columns } = &self.picture;
        let range = self.picture.range();
        let by_bank = matches!(self.coloring, Coloring::Bank { .. });
        let frame = Frame {
            left: 2 * MARGIN + CHARACTER * digits(*rows),
            cell_width: MARGIN + CHARACTER * width(range).max(digits(*columns)).max(3),
            cell_height: if by_bank { 34 } else { 26 },
            band: matrix.band,
        };
        let omission = self.picture.omission();
        let captions = usize::from(by_bank) + usize::from(omission.is_some());
        let caption_width = CHARACTER * (CAPTION + digits(matrix.rows) + digits(matrix.columns));
        let right = frame.x(*columns).max(frame.left + captions.min(1) * caption_width) + MARGIN;
        let mut y = rows.checked_sub(1).map_or(0, |last| frame.y(last) + frame.cell_height);
        let bottom = y + captions * LINE + MARGIN;

        writeln!(
            f,
            "<svg xmlns='http://www.w3.org/2000/svg' width='{right}' height='{bottom}' \
             viewBox='0 0 {right} {bottom}' font-family='monospace' font-size='12'>\n\
             <rect width='{right}' height='{bottom}' fill='#fff'/>"
        )?;
        self.write_labels(f, &frame)?;
        self.write_cells(f, &frame, range)?;
        let mut caption = |text: &dyn Display| {
            y += LINE;
            writeln!(f, "<text x='{}' y='{y}' fill='#555'>{text}</text>", frame.left)
        };
        if let Coloring::Bank { element_size } = self.coloring {
            caption(&format_args!("offset, and below it the bank ({element_size}-byte elements)"))?;
        }
        if let Some(omission) = omission {
            caption(&omission)?;
        }
        f.write_str("</svg>\n")
    }
}

impl Svg {
    #[inline]
    fn write_labels(&self, f: &mut fmt::Formatter<'_>, frame: &Frame) -> fmt::Result {
        writeln!(f, "<g fill='#777' text-anchor='middle'>")?;
        for column in 0..self.picture.columns {
            let (x, y) = (frame.x(column) + frame.cell_width / 2, frame.y(0) - MARGIN);
            writeln!(f, "<text x='{x}' y='{y}'>{column}</text>")?;
        }
        for row in 0..self.picture.rows {
            let (x, y) = (frame.left / 2, frame.y(row) + frame.cell_height / 2 + 4);
            writeln!(f, "<text x='{x}' y='{y}'>{}</text>", row % frame.band)?;
        }
        writeln!(f, "</g>")
    }

    #[inline]
    fn write_cells(
        &self,
        f: &mut fmt::Formatter<'_>,
        frame: &Frame,
        (low, high): (i128, i128),
    ) -> fmt::Result {
        // The background shows between the cells, as their border.
        let (width, height) = (frame.cell_width - 1, frame.cell_height - 1);
        writeln!(f, "<g text-anchor='middle'>")?;
        for row in 0..self.picture.rows {
            for column in 0..self.picture.columns {
                let offset = self.picture.matrix.offset(row, column);
                let bank = self.bank(offset);
                let [red, green, blue] = match bank {
                    Some(bank) => bank_color(bank),
                    None => blend(&RAMP, offset - low, (high - low).max(1)),
                };
                let (x, y) = (frame.x(column), frame.y(row));
                let (middle, baseline) = (x + width / 2, y + if bank.is_some() { 15 } else { 17 });
                write!(
                    f,
                    "<rect x='{x}' y='{y}' width='{width}' height='{height}' \
                     fill='#{red:02x}{green:02x}{blue:02x}'/>\
                     <text x='{middle}' y='{baseline}'>{offset}</text>"
                )?;
                if let Some(bank) = bank {
                    write!(f, "<text x='{middle}' y='{}' font-size='9'>{bank}</text>", y + 28)?;
                }
                writeln!(f)?;
            }
        }
        writeln!(f, "</g>")
    }

    #[inline]
    fn bank(&self, offset: i128) -> Option<i128> {
        let Coloring::Bank { element_size } = self.coloring else { return None };
        Some((offset * element_size as i128).div_euclid(BANK_BYTES).rem_euclid(BANKS))
    }
}

#[inline]
fn digits(number: usize) -> usize {
    width((0, number as i128))
}

/// A hue for each bank; odd banks are paler, so that neighbours differ clearly.
#[inline]
fn bank_color(bank: i128) -> [i128; 3] {
    blend(&WHEEL, bank, BANKS).map(|value| if bank % 2 == 1 { (value + 255) / 2 } else { value })
}

/// The colour that is `part / whole` of the way along evenly spaced stops.
#[inline]
fn blend(stops: &[[i128; 3]], part: i128, whole: i128) -> [i128; 3] {
    let position = part * (stops.len() as i128 - 1);
    let stop = (position / whole) as usize;
    let (from, to) = (stops[stop], stops[(stop + 1).min(stops.len() - 1)]);
    [0, 1, 2].map(|i| from[i] + (to[i] - from[i]) * (position % whole) / whole)
}
