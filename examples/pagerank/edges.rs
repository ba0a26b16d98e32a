//! Reads an edge list.

/// What a spreadsheet saves in place of a number. None starts a comment.
const CELL_ERRORS: [&str; 6] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"];

/// Each edge's source and then its target.
pub fn parse(text: &str) -> Result<Vec<i64>, String> {
    let mut ends = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1_u64..).zip(lines) {
        let data = match line.find('#') {
            Some(at) if !CELL_ERRORS.iter().any(|error| line[at..].starts_with(error)) => {
                &line[..at]
            }
            _ => line,
        };
        let fields = data.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"'));
        let mut ids = fields.filter(|field| !field.is_empty()).map(str::parse::<i64>);
        match [ids.next(), ids.next(), ids.next()] {
            [None, ..] => {}
            [Some(Ok(source)), Some(Ok(target)), None] => ends.extend([source, target]),
            _ if text.contains('\0') => {
                return Err("not plain text: unpack it, or save it as UTF-8".into());
            }
            _ => {
                let found: String = line.chars().take(60).collect();
                return Err(format!(
                    "line {number}: expected two integer ids of 64 bits or a # comment, not {found:?}"
                ));
            }
        }
    }
    if ends.is_empty() { Err("it has no edges".into()) } else { Ok(ends) }
}
