//! Tables: tab-separated, with a header that names its columns.

use std::str::FromStr;

pub struct Row<'a> {
    line: usize,
    header: &'a [&'a str],
    cells: Vec<&'a str>,
}

/// What `read` makes of each row. Blank lines, and those that start with `#`, are left out.
pub fn parse<T>(text: &str, read: impl Fn(&Row) -> Result<T, String>) -> Result<Vec<T>, String> {
    let mut lines = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .map(|(line, text)| {
            (line, text.split('\t').map(|cell| cell.trim().trim_matches('"')).collect::<Vec<_>>())
        })
        .filter(|(_, cells)| {
            !cells[0].starts_with('#') && cells.iter().any(|cell| !cell.is_empty())
        });
    let (_, header) = lines.next().ok_or("the table is empty")?;
    let rows = lines.map(|(line, cells)| Row { line, header: &header, cells });
    let rows = rows.map(|row| read(&row).map_err(|reason| format!("line {}: {reason}", row.line)));
    match rows.collect::<Result<Vec<T>, String>>()? {
        rows if rows.is_empty() => {
            Err("the table needs a header, and then a line for each job".into())
        }
        rows => Ok(rows),
    }
}

impl Row<'_> {
    fn index(&self, column: &str) -> Option<usize> {
        self.header.iter().position(|title| title.eq_ignore_ascii_case(column))
    }

    pub fn has(&self, column: &str) -> bool {
        self.index(column).is_some()
    }

    pub fn text(&self, column: &str) -> Result<String, String> {
        let cell = self.index(column).and_then(|index| self.cells.get(index));
        cell.map(|cell| cell.to_lowercase())
            .ok_or(format!("there is no `{column}` column; cells are separated by tabs"))
    }

    pub fn number<T: FromStr>(&self, column: &str) -> Result<T, String> {
        number(&self.text(column)?, column)
    }

    /// Whole numbers with commas between them, or `-` for none.
    pub fn list(&self, column: &str) -> Result<Vec<usize>, String> {
        match self.text(column)?.as_str() {
            "-" => Ok(Vec::new()),
            text => text.split(',').map(|text| number(text, column)).collect(),
        }
    }
}

fn number<T: FromStr>(text: &str, column: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a number that suits `{column}`"))
}

/// Whether `axes` are distinct and below `rank`.
pub fn are_axes(axes: &[usize], rank: usize) -> bool {
    (0..rank).filter(|axis| axes.contains(axis)).count() == axes.len()
}

pub fn check_shape(shape: &[usize]) -> Result<(), String> {
    let len = shape.iter().try_fold(1_usize, |len, &extent| len.checked_mul(extent));
    len.filter(|len| !shape.is_empty() && (1..1 << 40).contains(len))
        .map(drop)
        .ok_or(format!("the shape {shape:?} is empty or too large"))
}

/// A number as a table prints it, or `-` for none.
pub fn cell(value: Option<f64>, decimals: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.decimals$}"))
}
