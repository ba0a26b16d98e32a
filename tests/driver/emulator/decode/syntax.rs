//! From text to nested statements.

pub struct Statement<'a> {
    pub line: usize,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    Label(&'a str),
    /// A declaration or an instruction, less its semicolon.
    Simple(&'a str),
    Scope(Vec<Statement<'a>>),
    /// A heading and a body.
    Function(&'a str, Vec<Statement<'a>>),
}

/// The same lines with no comments.
pub fn uncommented(text: &str) -> String {
    text.lines()
        .flat_map(|line| [line.split_once("//").map_or(line, |(code, _)| code), "\n"])
        .collect()
}

pub fn parse(text: &str) -> Result<Vec<Statement<'_>>, String> {
    let mut scanner = Scanner { rest: text, line: 1 };
    scanner.statements(false).map_err(|cause| format!("line {}: {cause}", scanner.line))
}

struct Scanner<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Scanner<'a> {
    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
        taken
    }

    fn take_through(&mut self, end: char) -> Result<&'a str, String> {
        let len = self.rest.find(end).ok_or_else(|| format!("a {end:?} is missing"))?;
        Ok(self.take(len + 1)[..len].trim_end())
    }

    fn statements(&mut self, is_nested: bool) -> Result<Vec<Statement<'a>>, String> {
        let mut statements = Vec::new();
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            let (line, rest) = (self.line, self.rest);
            if rest.is_empty() || rest.starts_with('}') {
                self.take(rest.len().min(1));
                let is_balanced = is_nested != rest.is_empty();
                return if is_balanced { Ok(statements) } else { Err("unbalanced braces".into()) };
            }
            let after_name =
                rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_$".contains(c));
            let form = if rest.starts_with('{') {
                self.take(1);
                Form::Scope(self.statements(true)?)
            } else if after_name.starts_with(':') {
                Form::Label(self.take_through(':')?)
            } else if [".version", ".target", ".address_size"]
                .iter()
                .any(|word| rest.starts_with(word))
            {
                self.take_through('\n')?;
                continue;
            } else if !is_nested && starts_function(rest) {
                Form::Function(self.take_through('{')?, self.statements(true)?)
            } else {
                Form::Simple(self.take_through(';')?)
            };
            statements.push(Statement { line, form });
        }
    }
}

fn starts_function(text: &str) -> bool {
    text.find(['{', ';']).is_some_and(|end| {
        text[end..].starts_with('{')
            && [".func", ".entry"].iter().any(|word| text[..end].contains(word))
    })
}

/// The first word, and what follows it.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Splits at the commas that are in no brackets.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(matches!(c, '{' | '(')) - i32::from(matches!(c, '}' | ')'));
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The items of a list in brackets, or else the one item.
pub fn items(text: &str) -> Vec<&str> {
    split_list(text.trim_matches(['{', '}', '(', ')']))
}

/// The bits of a literal.
pub fn literal(text: &str) -> Option<u64> {
    if let Some(size) = text.strip_prefix('-') {
        return literal(size).map(u64::wrapping_neg);
    }
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => {
            u64::from_str_radix(digits, 16).ok()
        }
        Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
