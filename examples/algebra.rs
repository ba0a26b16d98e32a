//! A calculator for the layout algebra. It answers each line of standard input with one line.
//!
//! ```text
//! $ echo 'compose (6,2):(8,2) (4,3):(3,1)' | cargo run -q --example algebra
//! ((2,2),3):((24,2),8)
//! ```

use std::error::Error;
use std::io::{self, BufRead, IsTerminal, Write};
use std::process::ExitCode;

use tilex::algebra::Layout;

/// Each operation, with its operands: layouts `A` and `B`, a number `N`, or a list of tilers.
const OPERATIONS: [(&str, &[&str]); 15] = [
    ("size", &["A"]),
    ("cosize", &["A"]),
    ("coalesce", &["A"]),
    ("compose", &["A B", "A <B0,B1,...>"]),
    ("complement", &["A N"]),
    ("right_inverse", &["A"]),
    ("left_inverse", &["A"]),
    ("logical_divide", &["A B", "A <B0,B1,...>"]),
    ("zipped_divide", &["A <B0,B1,...>"]),
    ("tiled_divide", &["A <B0,B1,...>"]),
    ("flat_divide", &["A <B0,B1,...>"]),
    ("logical_product", &["A B"]),
    ("blocked_product", &["A B"]),
    ("raked_product", &["A B"]),
    ("max_common_vector", &["A B"]),
];

/// The most bytes of a line that are kept; no valid line comes near it.
const MAX_LINE: usize = 1 << 16;

type Answer<T> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    if let Some(argument) = std::env::args_os().nth(1) {
        if argument == "--help" || argument == "-h" {
            print!("{}", usage());
            return ExitCode::SUCCESS;
        }
        eprint!("error: unexpected argument {argument:?}\n\n{}", usage());
        return ExitCode::FAILURE;
    }
    if io::stdin().is_terminal() {
        eprint!("{}", usage());
    }
    match run(io::stdin().lock(), io::stdout().lock()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn usage() -> String {
    let mut text = String::from(
        "Reads one operation a line from standard input, such as `complement 4:2 24`.\n\
         A and B are layouts such as (4,2):(1,4), first mode fastest; # starts a comment.\n\n",
    );
    for (name, forms) in OPERATIONS {
        for form in forms {
            text += &format!("  {name} {form}\n");
        }
    }
    text
}

/// Answers every line that is not blank or a comment.
pub fn run(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    if let [0xFF, 0xFE, ..]
    | [0xFE, 0xFF, ..]
    | [0, 1..128, 0, 1..128, ..]
    | [1..128, 0, 1..128, 0, ..] = input.fill_buf()?
    {
        return Err(io::Error::other("the input is UTF-16; save it as UTF-8"));
    }
    let mut line = Vec::new();
    for byte in input.bytes().chain([Ok(b'\n')]) {
        match byte? {
            b'\n' | b'\r' => {
                let text = String::from_utf8_lossy(&line);
                let command = text.split('#').next().unwrap_or_default();
                let command = command.trim_start_matches('\u{feff}').trim();
                if line.len() > MAX_LINE {
                    writeln!(output, "error: the line is longer than {MAX_LINE} bytes")?;
                } else if !command.is_empty() {
                    match calculate(command) {
                        Ok(answer) => writeln!(output, "{answer}")?,
                        Err(error) => writeln!(output, "error: {error}")?,
                    }
                }
                line.clear();
            }
            byte if line.len() <= MAX_LINE => line.push(byte),
            _ => {}
        }
    }
    Ok(())
}

fn calculate(command: &str) -> Answer<String> {
    let name_end = command.find(|c: char| c.is_whitespace() || c == '(');
    let (name, rest) = command.split_at(name_end.unwrap_or(command.len()));
    let operation = name.to_lowercase().replace('-', "_").replace("composition", "compose");
    let Some((_, forms)) = OPERATIONS.iter().find(|(known, _)| *known == operation) else {
        let known = OPERATIONS.map(|(known, _)| known).join(", ");
        return Err(format!("unknown operation {}; use one of {known}", quote(name)).into());
    };

    let operands = split(rest);
    let a = || layout(operands[0]);
    let b = || layout(operands[1]);
    let by_mode = operands.len() == 2 && operands[1].starts_with('<');
    let result = match (operation.as_str(), operands.len(), by_mode) {
        ("size", 1, _) => return Ok(a()?.size().to_string()),
        ("cosize", 1, _) => return Ok(a()?.cosize().to_string()),
        ("max_common_vector", 2, false) => return Ok(a()?.max_common_vector(&b()?).to_string()),
        ("coalesce", 1, _) => a()?.coalesce(),
        ("right_inverse", 1, _) => a()?.right_inverse(),
        ("left_inverse", 1, _) => a()?.left_inverse()?,
        ("complement", 2, false) => a()?.complement(number(operands[1])?)?,
        ("compose", 2, false) => a()?.compose(&b()?)?,
        ("compose", 2, true) => a()?.compose_by_mode(&tilers(operands[1])?)?,
        ("logical_divide", 2, false) => a()?.logical_divide(&b()?)?,
        ("logical_divide", 2, true) => a()?.logical_divide_by_mode(&tilers(operands[1])?)?,
        ("zipped_divide", 2, true) => a()?.zipped_divide(&tilers(operands[1])?)?,
        ("tiled_divide", 2, true) => a()?.tiled_divide(&tilers(operands[1])?)?,
        ("flat_divide", 2, true) => a()?.flat_divide(&tilers(operands[1])?)?,
        ("logical_product", 2, false) => a()?.logical_product(&b()?)?,
        ("blocked_product", 2, false) => a()?.blocked_product(&b()?)?,
        ("raked_product", 2, false) => a()?.raked_product(&b()?)?,
        _ => {
            // An unclosed bracket swallows the next operand, and is the better thing to report.
            if !operands.is_empty() {
                a()?;
            }
            let forms: Vec<_> = forms.iter().map(|form| format!("`{operation} {form}`")).collect();
            let (forms, count) = (forms.join(" or "), operands.len());
            return Err(format!("expected {forms}; operands found: {count}").into());
        }
    };
    Ok(result.to_string())
}

/// Splits at the spaces and commas that are outside brackets and not beside a colon.
fn split(text: &str) -> Vec<&str> {
    let mut operands = Vec::new();
    let (mut depth, mut start, mut end) = (0usize, 0, 0);
    for (at, c) in text.char_indices() {
        if depth == 0 && (c.is_whitespace() || c == ',') {
            continue;
        }
        if start == end {
            start = at;
        } else if at > end && c != ':' && !text[..end].ends_with(':') {
            operands.push(&text[start..end]);
            start = at;
        }
        end = at + c.len_utf8();
        match c {
            '(' | '<' => depth += 1,
            ')' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    operands.extend((start < end).then(|| &text[start..end]));
    operands
}

fn layout(text: &str) -> Answer<Layout> {
    Layout::parse(text).map_err(|error| format!("in {}: {error}", quote(text)).into())
}

fn tilers(text: &str) -> Answer<Vec<Layout>> {
    match text.strip_prefix('<').and_then(|text| text.strip_suffix('>')) {
        Some(list) => split(list).into_iter().map(layout).collect(),
        None => Err(format!("in {}: a list of tilers ends with `>`", quote(text)).into()),
    }
}

fn number(text: &str) -> Answer<usize> {
    let digits = text.strip_prefix('_').unwrap_or(text);
    let refusal = |_| format!("{} is not a whole number from 0 to {}", quote(text), usize::MAX);
    Ok(digits.parse().map_err(refusal)?)
}

/// The start of a text, safe to print on one line.
fn quote(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("`{}{}`", start.escape_debug(), if start.len() < text.len() { "..." } else { "" })
}
