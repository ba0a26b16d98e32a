//! The operations on elements that are more than one function. Complex ones are spelled on their parts.

use super::Function::{self, Abs, Add, And, Div, Eq, Lt, Max, Min, Mul, Ne, Neg, Or, Sub};
use super::reductions::power_of_two;
use super::{Draft, Id, Node};
use crate::element::kind::{Class, Kind};
use crate::lean::LeanArray;

impl Draft {
    /// The real and the imaginary part of a complex number.
    #[inline(never)]
    pub fn parts(&mut self, z: Id) -> [Id; 2] {
        match self.formula[z].node {
            Node::Apply(Function::Complex, [re, im, _]) => [re, im],
            _ => [Function::Re, Function::Im].mapped(|part| self.unary(part, z)),
        }
    }

    /// Applies `change` to a real number, or to both parts of a complex one.
    fn each_part(&mut self, x: Id, mut change: impl FnMut(&mut Draft, Id) -> Id) -> Id {
        if !self.kind(x).is_complex() {
            return change(self, x);
        }
        let [re, im] = self.parts(x).mapped(|part| change(self, part));
        self.binary(Function::Complex, re, im)
    }

    /// Combines two real numbers, or the like parts of two complex ones, whose results `join` then takes.
    fn zip_parts(
        &mut self,
        a: Id,
        b: Id,
        join: Function,
        mut combine: impl FnMut(&mut Draft, Id, Id) -> Id,
    ) -> Id {
        if !self.kind(a).is_complex() {
            return combine(self, a, b);
        }
        let (a, b) = (self.parts(a), self.parts(b));
        let [re, im] = [0, 1].mapped(|part| combine(self, a[part], b[part]));
        self.binary(join, re, im)
    }

    pub fn part_by_part(&mut self, function: Function, a: Id, b: Id) -> Id {
        self.zip_parts(a, b, Function::Complex, |draft, a, b| draft.arithmetic(function, a, b))
    }

    /// `+`, `-`, `*` or `/` of reals. That of bools is whether the result on 0 and 1 is not 0.
    fn arithmetic(&mut self, function: Function, a: Id, b: Id) -> Id {
        let function = match function {
            _ if self.kind(a) != Kind::Bool => function,
            Add => Or,
            Sub => Function::Xor,
            _ => And,
        };
        self.binary(function, a, b)
    }

    pub fn equal(&mut self, a: Id, b: Id) -> Id {
        self.zip_parts(a, b, And, |draft, a, b| draft.binary(Eq, a, b))
    }

    pub fn unequal(&mut self, a: Id, b: Id) -> Id {
        self.zip_parts(a, b, Or, |draft, a, b| draft.binary(Ne, a, b))
    }

    /// `select`, of complex numbers too.
    pub fn choose(&mut self, condition: Id, a: Id, b: Id) -> Id {
        self.zip_parts(a, b, Function::Complex, |draft, a, b| draft.select(condition, a, b))
    }

    /// Multiplies or divides by a real number.
    pub fn scale(&mut self, function: Function, x: Id, real: Id) -> Id {
        self.each_part(x, |draft, part| draft.binary(function, part, real))
    }

    pub fn reciprocal(&mut self, x: Id) -> Id {
        let one = self.float(self.kind(x), 1.0);
        self.binary(Div, one, x)
    }

    pub fn finite(&mut self, x: Id) -> Id {
        let (magnitude, infinity) = (self.unary(Abs, x), self.float(self.kind(x), f64::INFINITY));
        self.binary(Lt, magnitude, infinity)
    }

    pub fn negate(&mut self, x: Id) -> Id {
        match self.kind(x) {
            Kind::Bool => x,
            _ => self.each_part(x, |draft, part| draft.unary(Neg, part)),
        }
    }

    pub fn abs(&mut self, x: Id) -> Id {
        match self.kind(x).class() {
            Class::Complex => self.unary(Function::Magnitude, x),
            Class::Signed | Class::Float => self.unary(Abs, x),
            Class::Unsigned | Class::Bool => self.as_number(x),
        }
    }

    /// Floats are compared, and not given to `Min` and `Max`, so that a zero between the bounds keeps its sign.
    pub fn clamp(&mut self, x: Id, min: Id, max: Id) -> Id {
        if self.kind(x).is_integer() {
            let raised = self.binary(Max, x, min);
            return self.binary(Min, raised, max);
        }
        let [min_is_nan, max_is_nan] = [min, max].mapped(|bound| self.binary(Ne, bound, bound));
        let is_below = self.binary(Lt, x, min);
        let takes_min = self.binary(Or, is_below, min_is_nan);
        let raised = self.select(takes_min, min, x);
        let is_above = self.binary(Lt, max, raised);
        let takes_max = self.binary(Or, is_above, max_is_nan);
        self.select(takes_max, max, raised)
    }

    pub fn multiply(&mut self, a: Id, b: Id) -> Id {
        if !self.kind(a).is_complex() {
            return self.arithmetic(Mul, a, b);
        }
        let ([a, b], [c, d]) = (self.parts(a), self.parts(b));
        let [ac, bd, ad, bc] =
            [(a, c), (b, d), (a, d), (b, c)].mapped(|(x, y)| self.binary(Mul, x, y));
        let (re, im) = (self.binary(Sub, ac, bd), self.binary(Add, ad, bc));
        self.binary(Function::Complex, re, im)
    }

    /// A complex quotient is by Smith's method, which squares nothing.
    pub fn divide(&mut self, dividend: Id, divisor: Id) -> Id {
        if !self.kind(dividend).is_complex() {
            return self.arithmetic(Div, dividend, divisor);
        }
        let [([a, b], above), ([c, d], below)] =
            [dividend, divisor].mapped(|z| self.within_range(z));
        let [c_size, d_size] = [c, d].mapped(|part| self.unary(Abs, part));
        // Swapping the parts of both numbers conjugates the quotient, and puts the divisor's larger part first.
        let swaps = self.binary(Lt, c_size, d_size);
        let [a, b, c, d] =
            [(b, a), (a, b), (d, c), (c, d)].mapped(|(x, y)| self.select(swaps, x, y));
        let ratio = self.binary(Div, d, c);
        let [a_part, b_part, d_part] = [a, b, d].mapped(|x| self.binary(Mul, x, ratio));
        let [re, im, conjugate_im, denominator] =
            [(Add, a, b_part), (Sub, b, a_part), (Sub, a_part, b), (Add, c, d_part)]
                .mapped(|(function, x, y)| self.binary(function, x, y));
        let (im, unscale) = (self.select(swaps, conjugate_im, im), self.binary(Div, below, above));
        let [re, im] = [re, im].mapped(|part| {
            let quotient = self.binary(Div, part, denominator);
            self.binary(Mul, quotient, unscale)
        });
        self.binary(Function::Complex, re, im)
    }

    /// The parts of `z` times a power of two, and that power. Their sum then neither overflows nor is subnormal.
    fn within_range(&mut self, z: Id) -> ([Id; 2], Id) {
        let (kind, parts) = (self.kind(z).part(), self.parts(z));
        let exponents =
            if kind == Kind::F32 { [126, -100, 50, -1, 0] } else { [1022, -960, 120, -1, 0] };
        let [large, small, up, down, one] =
            exponents.mapped(|exponent| self.float(kind, power_of_two(exponent)));
        let [re, im] = parts.mapped(|part| self.unary(Abs, part));
        let size = self.binary(Max, re, im);
        let (is_large, is_small) = (self.binary(Lt, large, size), self.binary(Lt, size, small));
        let unless_large = self.select(is_small, up, one);
        let scale = self.select(is_large, down, unless_large);
        (parts.mapped(|part| self.binary(Mul, part, scale)), scale)
    }

    pub fn norm_sqr(&mut self, x: Id) -> Id {
        if !self.kind(x).is_complex() {
            return self.binary(Mul, x, x);
        }
        let [re, im] = self.parts(x).mapped(|part| self.binary(Mul, part, part));
        self.binary(Add, re, im)
    }
}
