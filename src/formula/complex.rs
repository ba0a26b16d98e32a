//! Arithmetic on numbers that may be complex, spelled on their parts.

use super::Function::{self, Add, Mul, Sub};
use super::{Draft, Id, Node};

impl Draft {
    /// The real and the imaginary part of a complex number.
    pub fn parts(&mut self, z: Id) -> [Id; 2] {
        match self.formula[z].node {
            Node::Apply(Function::Complex, [re, im, _]) => [re, im],
            _ => [Function::Re, Function::Im].map(|part| self.unary(part, z)),
        }
    }

    /// Applies `change` to a real number, or to both parts of a complex one.
    pub fn each_part(&mut self, x: Id, mut change: impl FnMut(&mut Draft, Id) -> Id) -> Id {
        if !self.kind(x).is_complex() {
            return change(self, x);
        }
        let [re, im] = self.parts(x).map(|part| change(self, part));
        self.binary(Function::Complex, re, im)
    }

    pub fn negate(&mut self, x: Id) -> Id {
        self.each_part(x, |draft, part| draft.unary(Function::Neg, part))
    }

    pub fn abs(&mut self, x: Id) -> Id {
        self.unary(if self.kind(x).is_complex() { Function::Magnitude } else { Function::Abs }, x)
    }

    pub fn multiply(&mut self, a: Id, b: Id) -> Id {
        if !self.kind(a).is_complex() {
            return self.binary(Mul, a, b);
        }
        let ([a, b], [c, d]) = (self.parts(a), self.parts(b));
        let [ac, bd, ad, bc] =
            [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.binary(Mul, x, y));
        let (re, im) = (self.binary(Sub, ac, bd), self.binary(Add, ad, bc));
        self.binary(Function::Complex, re, im)
    }

    pub fn norm_sqr(&mut self, x: Id) -> Id {
        if !self.kind(x).is_complex() {
            return self.binary(Mul, x, x);
        }
        let [re, im] = self.parts(x).map(|part| self.binary(Mul, part, part));
        self.binary(Add, re, im)
    }
}
