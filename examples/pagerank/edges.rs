//! Reads an edge list.

/// What a spreadsheet saves in place of a number. None starts a comment.
const CELL_ERRORS: [&str; 6] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"];
const NOT_TEXT: &str = "not plain text: unpack it, or save it as UTF-8";
const EXPECTED: &str = "two integer ids of 64 bits or a # comment";

/// Each edge's source and then its target.
pub fn parse(text: &str) -> Result<Vec<i64>, String> {
    let mut ends = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1_u64..).zip(lines) {
        let is_comment = |&at: &usize| !CELL_ERRORS.iter().any(|cell| line[at..].starts_with(cell));
        let data = line.find('#').filter(is_comment).map_or(line, |at| &line[..at]);
        let fields = data.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"'));
        let mut ids = fields.filter(|field| !field.is_empty()).map(str::parse::<i64>);
        match [ids.next(), ids.next(), ids.next()] {
            [None, ..] => {}
            [Some(Ok(source)), Some(Ok(target)), None] => ends.extend([source, target]),
            _ if text.contains('\0') => return Err(NOT_TEXT.into()),
            _ => {
                let found: String = line.chars().take(60).collect();
                return Err(format!("line {number}: expected {EXPECTED}, not {found:?}"));
            }
        }
    }
    if ends.is_empty() { Err("it has no edges".into()) } else { Ok(ends) }
}
