//! The algebra of a fold: its identity, its merge, and the way from a total to its value.

use super::code::Width::{B16, B32, B64, Pred};
use super::code::{Code, Reg, Width, compute};
use super::convert::convert;
use super::function::extreme;
use super::number::{Number, arithmetic, float, ptx_type, width_of};
use super::statistics;
use crate::element::kind::{Class, Kind};
use crate::formula::Fold;
use crate::plan::gpu::accumulator::Form;

/// The registers of an accumulator, in the order that its `Form` lists them.
pub type State = Vec<Reg>;

#[derive(Clone, Copy)]
pub struct Algebra {
    pub fold: Fold,
    pub form: Form,
    /// The width of a position.
    pub index: Width,
}

impl Algebra {
    pub fn widths(&self) -> Vec<Width> {
        match self.form {
            Form::Number(kind) => vec![width_of(kind); 1 + usize::from(kind.is_complex())],
            Form::Keyed(_) => vec![B32],
            Form::Exact => vec![B64; 2],
            Form::Best(kind) => vec![width_of(kind), self.index],
            Form::Moments(kind) => vec![width_of(kind); 4],
            Form::Scaled(kind) => vec![width_of(kind); 2],
        }
    }

    fn seeks_greatest(&self) -> bool {
        matches!(self.fold, Fold::Max | Fold::ArgMax | Fold::ExpSum)
    }

    /// Whether two threads that merge each other's totals get the same bits.
    pub fn commutes(&self) -> bool {
        match self.form {
            Form::Number(_) | Form::Exact | Form::Best(_) | Form::Keyed(_) | Form::Scaled(_) => {
                true
            }
            Form::Moments(_) => false,
        }
    }

    /// A position starts at 0, which is right if no value beats the identity.
    pub fn identity(&self, code: &mut Code) -> State {
        let mut state: State =
            self.widths().into_iter().map(|width| code.constant(width, 0)).collect();
        let kind = match self.form {
            Form::Number(kind)
            | Form::Best(kind)
            | Form::Keyed(kind)
            | Form::Moments(kind)
            | Form::Scaled(kind) => kind,
            Form::Exact => return state,
        };
        let (width, greatest) = (width_of(kind), self.seeks_greatest());
        state[0] = match self.fold {
            Fold::Sum | Fold::ExactSum | Fold::Deviation => state[0],
            Fold::Product if kind.is_integer() => code.constant(width, 1),
            Fold::Product => float(code, kind, 1.0),
            Fold::Max | Fold::Min | Fold::ArgMax | Fold::ArgMin if kind.is_integer() => {
                let least = u64::from(kind.class() == Class::Signed) << (width.bits() - 1);
                code.constant(width, if greatest { least } else { !least })
            }
            Fold::Max | Fold::Min | Fold::ArgMax | Fold::ArgMin | Fold::ExpSum => {
                float(code, kind, if greatest { f64::NEG_INFINITY } else { f64::INFINITY })
            }
        };
        state
    }

    /// The state that holds one number, less its position.
    pub fn lift(&self, code: &mut Code, x: Number) -> State {
        match self.form {
            Form::Number(kind) | Form::Best(kind) | Form::Keyed(kind) => {
                convert(code, x, kind).parts()
            }
            Form::Exact => {
                let low = convert(code, x, x.kind.accumulator()).re;
                let high = match x.kind.class() == Class::Signed {
                    true => compute!(code, B64, "shr.s64"; "{low}, 63"),
                    false => code.constant(B64, 0),
                };
                vec![low, high]
            }
            Form::Moments(_) | Form::Scaled(_) => unreachable!("these take a batch at a time"),
        }
    }

    pub fn merge(&self, code: &mut Code, a: &[Reg], b: &[Reg]) -> State {
        let kind = match self.form {
            Form::Number(kind) => kind,
            Form::Best(kind) => return self.merge_best(code, kind, a, b),
            Form::Keyed(kind) => {
                let name = if self.seeks_greatest() { "max" } else { "min" };
                return vec![extreme(code, name, kind, a[0], b[0])];
            }
            Form::Moments(kind) => return statistics::merge_moments(code, kind, a, b),
            Form::Scaled(kind) => return statistics::merge_scaled(code, kind, a, b),
            Form::Exact => {
                let low = compute!(code, B64, "add.cc.u64"; "{}, {}", a[0], b[0]);
                return vec![low, compute!(code, B64, "addc.u64"; "{}, {}", a[1], b[1])];
            }
        };
        let (ty, width) = (ptx_type(kind), a[0].width);
        match self.fold {
            Fold::Max | Fold::Min => vec![extreme(code, self.fold.name(), kind, a[0], b[0])],
            Fold::Product if kind.is_integer() => {
                vec![compute!(code, width, "mul.lo.{ty}"; "{}, {}", a[0], b[0])]
            }
            Fold::Product => multiply(code, a, b),
            Fold::Sum | Fold::ExactSum if kind.is_integer() => {
                vec![compute!(code, width, "add.{ty}"; "{}, {}", a[0], b[0])]
            }
            Fold::Sum | Fold::ExactSum => {
                a.iter().zip(b).map(|(&a, &b)| arithmetic(code, "add", a, b)).collect()
            }
            Fold::ArgMax | Fold::ArgMin | Fold::Deviation | Fold::ExpSum => {
                unreachable!("these have other forms")
            }
        }
    }

    /// The key of a byte of `word` at a position.
    pub fn key(&self, code: &mut Code, (word, byte): (Reg, usize), position: Reg) -> Reg {
        let rank = self.rank(code, position);
        compute!(code, B32, "prmt.b32"; "{rank}, {word}, {:#x}", (4 + byte) << 12 | 0x210)
    }

    /// From a position to its rank in a key, and back.
    fn rank(&self, code: &mut Code, x: Reg) -> Reg {
        if self.seeks_greatest() { compute!(code, B32, "not.b32"; "{x}") } else { x }
    }

    /// The same state, with its position moved on.
    pub fn moved(&self, code: &mut Code, state: &[Reg], distance: Reg) -> State {
        let bits = distance.width.bits();
        match self.form {
            Form::Best(_) => vec![
                state[0],
                compute!(code, distance.width, "add.s{bits}"; "{}, {distance}", state[1]),
            ],
            Form::Keyed(_) => {
                let (identity, opcode) =
                    (self.identity(code)[0], if self.seeks_greatest() { "sub" } else { "add" });
                let moved = compute!(code, B32, "{opcode}.u32"; "{}, {distance}", state[0]);
                let is_empty = compute!(code, Pred, "setp.eq.u32"; "{}, {identity}", state[0]);
                vec![code.select(is_empty, identity, moved)]
            }
            Form::Number(_) | Form::Exact | Form::Moments(_) | Form::Scaled(_) => state.to_vec(),
        }
    }

    /// Whether `a` wins over `b` whatever their positions. A NaN beats every number.
    pub fn beats(&self, code: &mut Code, kind: Kind, a: Reg, b: Reg) -> Reg {
        let (test, ty) = (if self.seeks_greatest() { "gt" } else { "lt" }, ptx_type(kind));
        if kind.is_integer() {
            return compute!(code, Pred, "setp.{test}.{ty}"; "{a}, {b}");
        }
        let is_number = compute!(code, Pred, "setp.num.{ty}"; "{b}, {b}");
        compute!(code, Pred, "setp.{test}u.and.{ty}"; "{a}, {b}, {is_number}")
    }

    fn merge_best(&self, code: &mut Code, kind: Kind, a: &[Reg], b: &[Reg]) -> State {
        let (a_wins, b_wins) =
            (self.beats(code, kind, a[0], b[0]), self.beats(code, kind, b[0], a[0]));
        let bits = a[1].width.bits();
        let b_is_first =
            compute!(code, Pred, "setp.lt.and.u{bits}"; "{}, {}, !{a_wins}", b[1], a[1]);
        let take_b = compute!(code, Pred, "or.pred"; "{b_wins}, {b_is_first}");
        a.iter().zip(b).map(|(&a, &b)| code.select(take_b, b, a)).collect()
    }

    /// The fold's value, as a `result`.
    pub fn finish(&self, code: &mut Code, total: &[Reg], result: Kind) -> Number {
        let value = match self.form {
            // A conversion would saturate an infinity that was picked. Its code is the top byte of the f16.
            Form::Number(_) if result == Kind::E5m2 => {
                let half = compute!(code, B16, "cvt.rn.f16.f32"; "{}", total[0]);
                let word = compute!(code, B32, "cvt.u32.u16"; "{half}");
                Number::real(result, compute!(code, B32, "shr.u32"; "{word}, 8"))
            }
            Form::Number(kind) => Number::from_parts(kind, total),
            Form::Exact => Number::real(Kind::F64, exact_to_f64(code, total[0], total[1])),
            Form::Best(kind) => {
                // Lanes that do not exist hold the identity, and may have won a tie with it.
                let identity = self.identity(code);
                let is_found = self.beats(code, kind, total[0], identity[0]);
                let position = code.select(is_found, total[1], identity[1]);
                Number::real(if self.index == B64 { Kind::U64 } else { Kind::U32 }, position)
            }
            Form::Keyed(_) => {
                let position = self.rank(code, total[0]);
                Number::real(Kind::U32, compute!(code, B32, "and.b32"; "{position}, 0xffffff"))
            }
            Form::Moments(kind) => Number::real(kind, total[3]),
            Form::Scaled(_) => Number::from_parts(result, total),
        };
        convert(code, value, result)
    }
}

/// The product of two floats, real or complex.
fn multiply(code: &mut Code, a: &[Reg], b: &[Reg]) -> State {
    let mut product = |x: usize, y: usize| arithmetic(code, "mul", a[x], b[y]);
    if a.len() == 1 {
        return vec![product(0, 0)];
    }
    let terms = [product(0, 0), product(1, 1), product(0, 1), product(1, 0)];
    vec![arithmetic(code, "sub", terms[0], terms[1]), arithmetic(code, "add", terms[2], terms[3])]
}

/// Rounds a signed 128-bit integer once: its top 64 bits, the last of them set if any lower bit is.
fn exact_to_f64(code: &mut Code, low: Reg, high: Reg) -> Reg {
    let sign = compute!(code, B64, "shr.s64"; "{high}, 63");
    let [low, high] = [low, high].map(|half| compute!(code, B64, "xor.b64"; "{half}, {sign}"));
    let low = compute!(code, B64, "sub.cc.u64"; "{low}, {sign}");
    let high = compute!(code, B64, "subc.u64"; "{high}, {sign}");
    let zeros = compute!(code, B32, "clz.b64"; "{high}");
    let dropped = compute!(code, B32, "sub.u32"; "64, {zeros}");
    let upper = compute!(code, B64, "shl.b64"; "{high}, {zeros}");
    let lower = compute!(code, B64, "shr.u64"; "{low}, {dropped}");
    let lost = compute!(code, B64, "shl.b64"; "{low}, {zeros}");
    let sticky = compute!(code, B64, "min.u64"; "{lost}, 1");
    let top = compute!(code, B64, "or.b64"; "{upper}, {lower}");
    let top = compute!(code, B64, "or.b64"; "{top}, {sticky}");
    let rounded = compute!(code, B64, "cvt.rn.f64.u64"; "{top}");
    let exponent =
        compute!(code, B32, "mad.lo.u32"; "{dropped}, {:#x}, {:#x}", 1 << 20, 1023 << 20);
    let zero = code.constant(B32, 0);
    let scale = code.join(zero, exponent);
    let magnitude = arithmetic(code, "mul", rounded, scale);
    compute!(code, B64, "copysign.f64"; "{sign}, {magnitude}")
}
