//! Elementary functions. Their bodies are precompiled, and pasted in.

use super::code::{Code, Reg};
use crate::formula::{Elementary, Function};

/// Sections, each from a line `// @body NAME` or `// @module NAME` to the next such.
const FUNCTIONS: &str = include_str!("../../ptx/functions.ptx");

fn section(heading: &str) -> Option<&'static str> {
    let mut sections = FUNCTIONS.split("// @").filter_map(|section| section.split_once('\n'));
    sections.find(|(own, _)| own.trim_end() == heading).map(|(_, text)| text)
}

/// `y` is the second operand of a function that has one.
pub fn apply(code: &mut Code, function: Elementary, x: Reg, y: Reg) -> Reg {
    let name = format!("{}_f{}", Function::Elementary(function).name(), x.width.bits());
    let body = section(&format!("body {name}"))
        .unwrap_or_else(|| panic!("ptx/functions.ptx has no {name}"));
    code.definitions.extend(section(&format!("module {name}")));
    let result = code.fresh(x.width);
    // The registers' own names start with `%x`, so that goes first.
    let body = body.replace("%x", &x.to_string()).replace("%y", &y.to_string());
    code.text.push_str(&body.replace("%result", &result.to_string()));
    result
}
