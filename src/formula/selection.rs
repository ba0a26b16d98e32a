//! Order statistics, spelled in a [`Node::Select`] of unsigned keys, and in folds.

use super::Function::{
    Add, And, Div, Eq, Floor, Le, Lt, Max, Min, Mul, Ne, Not, Or, Shr, Sub, Xor,
};
use super::reductions::power_of_two;
use super::{Draft, Fold, Id, Node};
use crate::DataError;
use crate::element::kind::{Class, Kind};
use crate::lean::LeanArray;

/// What a selection asks of the number that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Demand {
    /// The `k` of `kth_largest`, an i64, is 1 or more.
    Rank,
    /// The `q` of `quantile` is an f64 from 0 to 1, and so is the `p` of `nucleus`.
    Quantile,
    Nucleus,
}

impl Demand {
    /// The method, and the name of its number.
    pub const fn names(self) -> [&'static str; 2] {
        match self {
            Demand::Rank => ["kth_largest", "k"],
            Demand::Quantile => ["quantile", "q"],
            Demand::Nucleus => ["nucleus", "p"],
        }
    }

    /// That of a number with these bits.
    pub fn error(self, bits: u64) -> DataError {
        let number = if self == Demand::Rank { bits as i64 as f64 } else { f64::from_bits(bits) };
        DataError::Selection { method: self.names()[0], number }
    }
}

/// The signed and the unsigned integer of a type's size.
fn integers(kind: Kind) -> [Kind; 2] {
    match kind.size() {
        1 => [Kind::I8, Kind::U8],
        2 => [Kind::I16, Kind::U16],
        4 => [Kind::I32, Kind::U32],
        _ => [Kind::I64, Kind::U64],
    }
}

impl Draft {
    /// The value of the fewest bits, a byte or more, of which `x` is an exact copy.
    fn shortest(&self, x: Id) -> Id {
        let is_half =
            |&narrow: &Id| matches!(self.kind(narrow), Kind::F16 | Kind::Bf16 | Kind::F32);
        self.formula.widened_from(x).filter(is_half).unwrap_or(self.narrowed(x))
    }

    /// The bits that tell a key from its value: the sign, and of a float whose `bits` have a sign, all.
    fn flips(&mut self, kind: Kind, bits: Id) -> Id {
        let [signed, unsigned] = integers(kind);
        let sign = self.constant(unsigned, 1 << (kind.bits() - 1));
        if kind.is_integer() {
            return sign;
        }
        let (bits, top) = (self.reinterpret(bits, signed), kind.bits() as u64 - 1);
        let top = self.constant(signed, top);
        let spread = self.binary(Shr, bits, top);
        let spread = self.reinterpret(spread, unsigned);
        self.binary(Or, spread, sign)
    }

    /// An unsigned integer in the order of `x`. That of every NaN is all ones.
    fn key(&mut self, x: Id) -> Id {
        let short = self.shortest(x);
        let kind = self.kind(short);
        if kind.class() == Class::Unsigned {
            return short;
        }
        let bits = self.reinterpret(short, integers(kind)[1]);
        let flips = self.flips(kind, bits);
        let key = self.binary(Xor, bits, flips);
        if kind.is_integer() {
            return key;
        }
        let (is_nan, ones) = (self.binary(Ne, x, x), self.all_ones(self.kind(key)));
        self.select(is_nan, ones, key)
    }

    fn all_ones(&mut self, kind: Kind) -> Id {
        self.constant(kind, u64::MAX >> (64 - kind.bits()))
    }

    /// The value that has one of the keys of `x`.
    fn keyed_by(&mut self, x: Id, key: Id) -> Id {
        let kind = self.kind(self.shortest(x));
        let bits = if kind.class() == Class::Unsigned {
            key
        } else {
            let inverted = self.unary(Not, key);
            let flips = self.flips(kind, inverted);
            self.binary(Xor, key, flips)
        };
        let short = self.reinterpret(bits, kind);
        self.convert(short, self.kind(x))
    }

    /// The key at a rank, from 1 for the greatest.
    fn ranked(&mut self, key: Id, rank: Id) -> Id {
        let one = self.constant(Kind::U64, 1);
        self.term(Node::Select([key, one, rank]), self.kind(key))
    }

    /// A `k` of any integer type, checked, as a u64 of 1 or more.
    fn rank(&mut self, mut k: Id) -> Id {
        if self.kind(k) == Kind::U64 {
            let most = self.constant(Kind::U64, i64::MAX as u64);
            k = self.binary(Min, k, most);
        }
        let (k, one) = (self.convert(k, Kind::I64), self.constant(Kind::I64, 1));
        let is_good = self.binary(Le, one, k);
        let k = self.term(Node::Require(Demand::Rank, [is_good, k]), Kind::I64);
        let k = self.binary(Max, k, one);
        self.convert(k, Kind::U64)
    }

    /// A `q` or a `p`, checked, as an f64 from 0 to 1.
    fn fraction(&mut self, demand: Demand, x: Id) -> Id {
        let [zero, one] = [0.0, 1.0].mapped(|number| self.float(Kind::F64, number));
        let x = self.convert(x, Kind::F64);
        let (is_natural, is_small) = (self.binary(Le, zero, x), self.binary(Le, x, one));
        let is_good = self.binary(And, is_natural, is_small);
        let x = self.term(Node::Require(demand, [is_good, x]), Kind::F64);
        let x = self.binary(Min, x, one);
        self.select(is_natural, x, zero)
    }

    pub fn kth_largest(&mut self, x: Id, k: Id, may_be_empty: bool) -> Id {
        let (k, count, key) = (self.rank(k), self.count(), self.key(x));
        let rank = self.binary(Min, k, count);
        let found = self.ranked(key, rank);
        let (value, kind) = (self.keyed_by(x, found), self.kind(x));
        if !may_be_empty {
            return value;
        }
        let least = match kind.is_integer() {
            true => self.constant(kind, kind.whole_numbers()[0] as u64),
            false => self.float(kind, f64::NEG_INFINITY),
        };
        self.if_empty(least, value)
    }

    /// The median if there is no `q`.
    pub fn quantile(&mut self, x: Id, q: Option<Id>) -> Id {
        let q = match q {
            Some(q) => self.fraction(Demand::Quantile, q),
            None => self.float(Kind::F64, 0.5),
        };
        let (count, one, key) = (self.count(), self.constant(Kind::U64, 1), self.key(x));
        let last = self.binary(Sub, count, one);
        let place = self.convert(last, Kind::F64);
        let place = self.binary(Mul, place, q);
        let whole = self.unary(Floor, place);
        let (share, below) = (self.binary(Sub, place, whole), self.convert(whole, Kind::U64));
        let rank = self.binary(Sub, count, below);
        let lower = self.ranked(key, rank);

        // The next in order is the least of those that are greater, unless it is a tie.
        let (is_greater, ones) = (self.binary(Lt, lower, key), self.all_ones(self.kind(key)));
        let (greater, candidate) =
            (self.count_true(is_greater), self.select(is_greater, key, ones));
        let (next, later) = (self.fold(Fold::Min, candidate), self.binary(Sub, last, below));
        let is_tie = self.binary(Lt, greater, later);
        let upper = self.select(is_tie, lower, next);
        let ends = [lower, upper].mapped(|key| {
            let value = self.keyed_by(x, key);
            self.convert(value, Kind::F64)
        });
        let mut value = self.between(ends, share);
        if !self.kind(x).is_integer() {
            // With `lower` in it, this fold shares the pass of the other two.
            let high = self.binary(Max, key, lower);
            let greatest = self.fold(Fold::Max, high);
            let has_no_nan = self.binary(Ne, greatest, ones);
            value = self.or_nan(has_no_nan, value);
        }
        let nan = self.float(Kind::F64, f64::NAN);
        let value = self.if_empty(nan, value);
        if self.kind(x).is_integer() { value } else { self.convert(value, self.kind(x)) }
    }

    /// The f64 that lies a share of the way from `a` up to `b`.
    fn between(&mut self, [a, b]: [Id; 2], share: Id) -> Id {
        let [zero, half, one] = [0.0, 0.5, 1.0].mapped(|number| self.float(Kind::F64, number));
        let (gap, rest) = (self.binary(Sub, b, a), self.binary(Sub, one, share));
        let is_near_a = self.binary(Lt, share, half);
        let (up, down) = (self.binary(Mul, gap, share), self.binary(Mul, gap, rest));
        let (from_a, from_b) = (self.binary(Add, a, up), self.binary(Sub, b, down));
        let stepped = self.select(is_near_a, from_a, from_b);

        // This way is exact at the middle, and needs no finite gap.
        let (of_a, of_b) = (self.binary(Mul, a, rest), self.binary(Mul, b, share));
        let (mixed, nearer) = (self.binary(Add, of_a, of_b), self.select(is_near_a, a, b));
        let is_number = self.binary(Eq, mixed, mixed);
        let mixed = self.select(is_number, mixed, nearer);
        let (is_finite, is_off_middle) = (self.finite(gap), self.binary(Ne, share, half));
        let steps = self.binary(And, is_finite, is_off_middle);
        let value = self.select(steps, stepped, mixed);
        let (is_at_a, is_flat) = (self.binary(Eq, share, zero), self.binary(Eq, a, b));
        let is_a = self.binary(Or, is_at_a, is_flat);
        self.select(is_a, a, value)
    }

    /// The greatest power of two that is at most a positive normal float.
    fn power_at_most(&mut self, x: Id) -> Id {
        let kind = self.kind(x);
        let bits = self.reinterpret(x, integers(kind)[1]);
        let exponent = ((1 << kind.exponent_bits()) - 1) << kind.fraction_bits();
        let exponent = self.constant(self.kind(bits), exponent);
        let power = self.binary(And, bits, exponent);
        self.reinterpret(power, kind)
    }

    /// The weights are summed as integers, at a scale that their maximum sets. So no order of sums changes the result.
    pub fn nucleus(&mut self, x: Id, p: Id) -> Id {
        let (kind, p) = (self.kind(x), self.fraction(Demand::Nucleus, p));
        let (max, count) = (self.fold(Fold::Max, x), self.count());
        let [tiny, lift] = if kind == Kind::F32 { [-50, 100] } else { [-900, 200] };
        let [tiny, lift, one, room] =
            [tiny, lift, 0, 61].mapped(|exponent| self.float(kind, power_of_two(exponent)));
        // The scale of a tiny maximum would overflow, so it is applied in two steps.
        let is_tiny = self.binary(Lt, max, tiny);
        let lift = self.select(is_tiny, lift, one);
        let scale = [self.convert(count, kind), self.binary(Mul, max, lift)].into_iter().fold(
            room,
            |scale, bound| {
                let power = self.power_at_most(bound);
                self.binary(Div, scale, power)
            },
        );
        let scaled = [lift, scale].into_iter().fold(x, |x, factor| self.binary(Mul, x, factor));
        // No weight vanishes, so a `p` of 1 reaches the least.
        let zero = self.float(kind, 0.0);
        let (is_positive, units) = (self.binary(Lt, zero, x), self.binary(Max, scaled, one));
        let units = self.select(is_positive, units, zero);
        let weight = self.convert(units, Kind::U64);
        let total = self.fold(Fold::Sum, weight);

        let (whole, unit) = (self.float(Kind::F64, 1.0), self.constant(Kind::U64, 1));
        let (rest, rough) = (self.binary(Sub, whole, p), self.convert(total, Kind::F64));
        let spare = self.binary(Mul, rest, rough);
        let (spare, most) = (self.convert(spare, Kind::U64), self.binary(Sub, total, unit));
        let spare = self.binary(Min, spare, most);
        let (target, key) = (self.binary(Sub, total, spare), self.key(x));
        let found = self.term(Node::Select([key, weight, target]), self.kind(key));
        let (value, has_weight) = (self.keyed_by(x, found), self.binary(Lt, zero, max));
        let is_finite = self.finite(max);
        let is_proper = self.binary(And, has_weight, is_finite);
        self.select(is_proper, value, max)
    }
}
