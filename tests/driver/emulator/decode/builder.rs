//! A program under construction: its names, and the operands that they make.

use std::collections::HashMap;

use super::opcode::Type;
use super::syntax::{first_word, literal, split_list};
use crate::emulator::program::{Function, Instruction, Op, Program, Reg, Space, Special, low_bits};

#[derive(Clone, Copy)]
pub enum Symbol {
    Register(Reg),
    /// The first register of `name<count>`, and the count.
    Registers(Reg, usize),
    Variable(Space, u64),
    Label(usize),
}

pub struct Builder<'a> {
    /// Until it is finished, each register is one of the text's, and a branch names a label.
    pub program: Program,
    pub scopes: Vec<HashMap<&'a str, Symbol>>,
    pub constants: HashMap<u64, Reg>,
    /// Where each label is.
    pub labels: Vec<usize>,
    /// Those of the instruction in hand.
    pub line: usize,
    pub guard: Option<(Reg, bool)>,
    pub carry: Reg,
    /// For each call that is being inlined, the label of its end.
    pub returns: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub fn new(text: &str) -> Self {
        let program = Program {
            text: text.into(),
            masks: vec![1],
            max_threads: u32::MAX,
            ..Program::default()
        };
        Builder {
            program,
            scopes: vec![],
            constants: HashMap::new(),
            labels: vec![],
            line: 1,
            guard: None,
            carry: 0,
            returns: vec![],
        }
    }

    pub fn fresh(&mut self, bits: u32) -> Reg {
        self.program.masks.push(low_bits(bits));
        self.program.masks.len() - 1
    }

    pub fn constant(&mut self, value: u64) -> Reg {
        if let Some(&known) = self.constants.get(&value) {
            return known;
        }
        let new = self.fresh(64);
        self.constants.insert(value, new);
        new
    }

    pub fn define(&mut self, name: &'a str, symbol: Symbol) -> Result<(), String> {
        match self.scopes.last_mut().expect("a scope is open").insert(name, symbol) {
            Some(_) => Err(format!("{name} is declared twice")),
            None => Ok(()),
        }
    }

    /// Takes what follows `.reg`.
    pub fn declare_registers(&mut self, text: &'a str) -> Result<(), String> {
        let (ty, names) = first_word(text);
        let bits = Type::parse(ty.trim_start_matches('.')).ok_or("unknown type")?.bits;
        for name in split_list(names) {
            let first = self.fresh(bits);
            match name.trim_end_matches('>').split_once('<') {
                None => self.define(name, Symbol::Register(first))?,
                Some((prefix, count)) => {
                    let count = literal(count).ok_or("no count of registers")? as usize;
                    self.program.masks.resize(first + count.max(1), low_bits(bits));
                    self.define(prefix, Symbol::Registers(first, count))?;
                }
            }
        }
        Ok(())
    }

    pub fn symbol(&self, name: &str) -> Result<Symbol, String> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number: Option<usize> = name[prefix.len()..].parse().ok();
        let find = |scope: &HashMap<&str, Symbol>| match (scope.get(prefix), number) {
            (Some(&Symbol::Registers(first, count)), Some(number)) if number < count => {
                Some(Symbol::Register(first + number))
            }
            _ => scope.get(name).copied(),
        };
        self.scopes.iter().rev().find_map(find).ok_or_else(|| format!("{name} is not declared"))
    }

    pub fn new_label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    pub fn label(&self, name: &str) -> Result<usize, String> {
        if let Symbol::Label(label) = self.symbol(name)? {
            Ok(label)
        } else {
            Err(format!("{name} is no label"))
        }
    }

    pub fn place(&mut self, label: usize) {
        self.labels[label] = self.program.code.len();
    }

    /// Takes what follows `@`, or nothing.
    pub fn set_guard(&mut self, text: &str) -> Result<(), String> {
        let predicate = (!text.is_empty()).then(|| self.register(text.trim_start_matches('!'), 1));
        self.guard = predicate.transpose()?.map(|predicate| (predicate, !text.starts_with('!')));
        Ok(())
    }

    /// The width of a register, if that is what `name` is.
    pub fn width(&self, name: &str) -> Option<u32> {
        let Ok(Symbol::Register(register)) = self.symbol(name) else { return None };
        Some(self.program.masks[register].count_ones())
    }

    /// The width to ask for in a load, a store or a conversion, which may use the low bits of a wider register.
    pub fn at_least(&self, name: &str, bits: u32) -> u32 {
        self.width(name).map_or(bits, |width| width.max(bits))
    }

    pub fn register(&mut self, name: &str, bits: u32) -> Result<Reg, String> {
        if name == "_" {
            return Ok(self.fresh(bits));
        }
        match self.symbol(name)? {
            Symbol::Register(register) if self.program.masks[register] == low_bits(bits) => {
                Ok(register)
            }
            _ => Err(format!("{name} is not a register of {bits} bits")),
        }
    }

    fn special(&mut self, name: &str) -> Option<Reg> {
        let special = match name {
            "%tid.x" => Special::Thread,
            "%ntid.x" => Special::Threads,
            "%ctaid.x" => Special::Block,
            "%nctaid.x" => Special::Blocks,
            "%laneid" => Special::Lane,
            "%lanemask_lt" => Special::LanesBelow,
            "%cluster_ctarank" => Special::Rank,
            "%cluster_nctarank" => Special::Ranks,
            _ => return None,
        };
        let known = self.program.specials.iter().find(|(_, known)| *known == special).copied();
        Some(known.map(|(register, _)| register).unwrap_or_else(|| {
            let register = self.fresh(32);
            self.program.specials.push((register, special));
            register
        }))
    }

    pub fn source(&mut self, text: &str, bits: u32) -> Result<Reg, String> {
        if let Some(value) = literal(text) {
            return Ok(self.constant(value & low_bits(bits)));
        } else if let Some(special) = self.special(text) {
            return Ok(special);
        } else if let Some(name) = text.strip_prefix('!') {
            let predicate = self.register(name, 1)?;
            return Ok(self.temporary(Function::new(1, [1], |[a]| !a), vec![predicate]));
        }
        self.register(text, bits).or_else(|error| match self.symbol(text)? {
            Symbol::Variable(_, address) => Ok(self.constant(address)),
            _ => Err(error),
        })
    }

    pub fn sources(&mut self, texts: &[&str], widths: &[u32]) -> Result<Vec<Reg>, String> {
        if texts.len() != widths.len() {
            return Err(format!("{} operands stand where {} should", texts.len(), widths.len()));
        }
        texts.iter().zip(widths).map(|(text, &bits)| self.source(text, bits)).collect()
    }

    /// The base and the offset in `[base+offset]`, and the space that a variable there has.
    pub fn address(&mut self, text: &str) -> Result<(Reg, u64, Option<Space>), String> {
        let inner =
            text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).ok_or("no address")?;
        let (base, offset) = inner.split_once('+').unwrap_or((inner, "0"));
        let offset = literal(offset.trim()).ok_or("no offset")?;
        match self.symbol(base.trim())? {
            Symbol::Register(base) => Ok((base, offset, None)),
            Symbol::Variable(space, address) => Ok((self.constant(address), offset, Some(space))),
            Symbol::Registers(..) | Symbol::Label(_) => Err(format!("{base} is no address")),
        }
    }

    pub fn emit(&mut self, op: Op, targets: Vec<Reg>, sources: Vec<Reg>) {
        self.program.code.push(Instruction {
            op,
            guard: self.guard,
            targets,
            sources,
            is_harmless: !self.returns.is_empty(),
            line: self.line,
        });
    }

    /// A value on the way to an instruction's result.
    pub fn temporary(&mut self, function: Function, sources: Vec<Reg>) -> Reg {
        let target = self.fresh(function.result);
        self.emit(Op::Compute(function), vec![target], sources);
        target
    }

    pub fn compute(
        &mut self,
        function: Function,
        target: &str,
        operands: &[&str],
    ) -> Result<(), String> {
        let (target, sources) =
            (self.register(target, function.result)?, self.sources(operands, &function.operands)?);
        self.emit(Op::Compute(function), vec![target], sources);
        Ok(())
    }
}
