//! From a module's text to the program of its one kernel. Calls are inlined.

mod builder;
mod convert;
mod finish;
mod float;
mod format;
mod instruction;
mod integer;
mod opcode;
mod syntax;

use std::collections::HashMap;

use self::builder::{Builder, Symbol};
use self::opcode::Type;
use self::syntax::{Form, Statement, first_word, items, literal, split_list};
use super::memory::{Global, SHARED_START};
use super::program::{Op, Program, Space};

/// Puts the module's variables in `global`. An error names the line.
pub fn decode(text: &str, global: &mut Global) -> Result<Program, String> {
    let code = syntax::uncommented(text);
    let statements = syntax::parse(&code)?;
    let mut decoder =
        Decoder { builder: Builder::new(text), functions: HashMap::new(), global, stack: 0 };
    if let Err(cause) = decoder.scope(&statements, HashMap::new()) {
        return Err(format!("{}: {cause}", decoder.builder.program.quote(decoder.builder.line)));
    }
    Ok(finish::finish(decoder.builder))
}

/// Such as `.param .align 8 .b8 arguments[16]`.
struct Variable<'a> {
    name: &'a str,
    size: usize,
    alignment: usize,
    element: usize,
}

impl<'a> Variable<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let ty = words.iter().find_map(|word| Type::parse(word.strip_prefix('.')?));
        let (element, last) =
            (ty.ok_or("no type is declared")?.bits as usize / 8, words[words.len() - 1]);
        let (name, count) = last.trim_end_matches(']').split_once('[').unwrap_or((last, "1"));
        let alignment =
            words.windows(2).find(|pair| pair[0] == ".align").and_then(|pair| pair[1].parse().ok());
        Ok(Variable {
            name,
            size: element * count.parse().unwrap_or(0),
            alignment: alignment.unwrap_or(element),
            element,
        })
    }
}

/// A function's name, its results and parameters, and the directives that follow them.
fn signature(heading: &str) -> Option<(&str, Vec<&str>, &str)> {
    let (_, rest) = heading.split_once(".func").or_else(|| heading.split_once(".entry"))?;
    let (results, rest) = match rest.trim_start().strip_prefix('(') {
        Some(rest) => rest.split_once(')')?,
        None => ("", rest),
    };
    let (name, rest) = rest.split_once('(')?;
    let (parameters, directives) = rest.split_once(')')?;
    Some((name.trim(), [split_list(results), split_list(parameters)].concat(), directives))
}

type Names<'a> = HashMap<&'a str, Symbol>;

struct Decoder<'a, 'g> {
    builder: Builder<'a>,
    functions: HashMap<&'a str, (Vec<&'a str>, &'a [Statement<'a>])>,
    global: &'g mut Global,
    /// The bytes of local memory that the open scopes take.
    stack: usize,
}

impl<'a> Decoder<'a, '_> {
    fn scope(
        &mut self,
        statements: &'a [Statement<'a>],
        mut names: Names<'a>,
    ) -> Result<(), String> {
        for statement in statements {
            match &statement.form {
                Form::Label(name) => {
                    names.insert(name, Symbol::Label(self.builder.new_label()));
                }
                Form::Function(heading, body) => {
                    let (name, parameters, _) =
                        signature(heading).ok_or("a heading is malformed")?;
                    self.functions.insert(name, (parameters, body));
                }
                Form::Simple(_) | Form::Scope(_) => {}
            }
        }
        let stack = self.stack;
        self.builder.scopes.push(names);
        for statement in statements {
            self.builder.line = statement.line;
            match &statement.form {
                Form::Label(name) => self.builder.place(self.builder.label(name)?),
                Form::Simple(text) if text.starts_with('.') => self.declare(text)?,
                Form::Simple(text) => self.instruction(text)?,
                Form::Scope(inner) => self.scope(inner, HashMap::new())?,
                Form::Function(heading, body) if heading.contains(".entry") => {
                    self.entry(heading, body)?
                }
                Form::Function(..) => {}
            }
        }
        self.builder.scopes.pop();
        self.stack = stack;
        Ok(())
    }

    fn entry(&mut self, heading: &'a str, body: &'a [Statement<'a>]) -> Result<(), String> {
        let (name, parameters, directives) = signature(heading).ok_or("a heading is malformed")?;
        let (program, mut names, mut end) = (&mut self.builder.program, HashMap::new(), 0_usize);
        if !std::mem::replace(&mut program.name, name.into()).is_empty() {
            return Err("a second kernel in one module".into());
        }
        if let Some((_, rest)) = directives.split_once(".maxntid") {
            let threads = literal(first_word(rest.trim_start()).0.trim_end_matches(','));
            program.max_threads = threads.ok_or("no number of threads")? as u32;
        }
        for parameter in parameters {
            let Variable { name, size, alignment, .. } = Variable::parse(parameter)?;
            let start = end.next_multiple_of(alignment);
            names.insert(name, Symbol::Variable(Space::Parameter, start as u64));
            program.parameters.push((start, size));
            end = start + size;
        }
        self.scope(body, names)?;
        self.builder.guard = None;
        self.builder.emit(Op::Exit, vec![], vec![]);
        Ok(())
    }

    fn declare(&mut self, text: &'a str) -> Result<(), String> {
        let (text, values) = text.split_once('=').unwrap_or((text, ""));
        let (directive, rest) = first_word(text);
        let variable = || Variable::parse(text);
        let (space, address) = match directive {
            ".pragma" | ".func" => return Ok(()),
            ".reg" => return self.builder.declare_registers(rest),
            ".extern" if rest.starts_with(".shared") => (Space::Shared, SHARED_START),
            // A call's parameters lie in local memory too.
            ".local" | ".param" => {
                let start = self.stack.next_multiple_of(variable()?.alignment);
                self.stack = start + variable()?.size;
                self.builder.program.local_bytes = self.builder.program.local_bytes.max(self.stack);
                (Space::Local, start as u64)
            }
            ".global" => {
                let Variable { size, element, .. } = variable()?;
                let address = self.global.allocate(size);
                self.builder.program.tables.push(address);
                let (bytes, _) = self.global.find(address, size)?;
                bytes.fill(0, size, 0);
                for (index, value) in items(values.trim()).into_iter().enumerate() {
                    bytes.write(index * element, element, (literal(value).ok_or("no literal")?, 0));
                }
                (Space::Global, address)
            }
            _ => return Err("unknown directive".into()),
        };
        self.builder.define(variable()?.name, Symbol::Variable(space, address))
    }

    fn instruction(&mut self, text: &'a str) -> Result<(), String> {
        let (guard, text) = text.strip_prefix('@').map_or(("", text), first_word);
        self.builder.set_guard(guard)?;
        let (opcode, operands) = first_word(text);
        match (opcode, self.builder.returns.last()) {
            ("call" | "call.uni", _) if guard.is_empty() => self.call(&split_list(operands)),
            ("ret", Some(&end)) => {
                self.builder.emit(Op::Branch(end), vec![], vec![]);
                Ok(())
            }
            _ => instruction::decode(&mut self.builder, opcode, &split_list(operands)),
        }
    }

    fn call(&mut self, operands: &[&'a str]) -> Result<(), String> {
        let (lists, callee): (Vec<&str>, Vec<&str>) =
            operands.iter().partition(|operand| operand.starts_with('('));
        let function = callee.first().and_then(|name| self.functions.get(name));
        let (parameters, body) = function.ok_or("unknown function")?.clone();
        let mut names = HashMap::new();
        for (parameter, argument) in parameters.into_iter().zip(lists.into_iter().flat_map(items)) {
            names.insert(Variable::parse(parameter)?.name, self.builder.symbol(argument)?);
        }
        // The callee sees only the module's names.
        let (callers, end) = (self.builder.scopes.split_off(1), self.builder.new_label());
        self.builder.returns.push(end);
        self.scope(body, names)?;
        self.builder.returns.pop();
        self.builder.place(end);
        self.builder.scopes.extend(callers);
        Ok(())
    }
}
