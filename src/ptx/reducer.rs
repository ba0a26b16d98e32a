//! The algebra of a reduction: its identity, its merge, and the way from a total to a result.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, Width, compute, emit};
use super::index;
use super::number::{Number, convert, float, ptx_type, width_of};
use super::step::{arithmetic, multiply};
use crate::element::kind::{Class, Kind};
use crate::op::pipeline::Reducer;
use crate::plan::gpu::accumulator::Form;
use crate::plan::gpu::kernel::Kernel;
use crate::plan::gpu::target::Architecture;

/// The registers of an accumulator: a number's parts, the halves of an exact sum, or a value and its position.
pub type State = Vec<Reg>;

#[derive(Clone, Copy)]
pub struct Algebra<'a> {
    pub kernel: &'a Kernel,
    pub reducer: Reducer,
    pub form: Form,
}

impl Algebra<'_> {
    pub fn widths(&self) -> Vec<Width> {
        match self.form {
            Form::Number(kind) => vec![width_of(kind); 1 + usize::from(kind.is_complex())],
            Form::Exact => vec![B64; 2],
            Form::Best(kind) => vec![width_of(kind), if self.kernel.wide { B64 } else { B32 }],
        }
    }

    fn seeks_greatest(&self) -> bool {
        matches!(self.reducer, Reducer::Max | Reducer::ArgMax)
    }

    pub fn identity(&self, code: &mut Code) -> State {
        let mut state: State =
            self.widths().into_iter().map(|width| code.constant(width, 0)).collect();
        let (Form::Number(kind) | Form::Best(kind)) = self.form else { return state };
        let width = width_of(kind);
        state[0] = match (self.reducer, kind.class()) {
            (Reducer::Sum | Reducer::Mean, _) => state[0],
            (Reducer::Product, Class::Signed | Class::Unsigned) => code.constant(width, 1),
            (Reducer::Product, _) => float(code, kind, 1.0),
            (_, Class::Float | Class::Complex) => float(
                code,
                kind,
                if self.seeks_greatest() { f64::NEG_INFINITY } else { f64::INFINITY },
            ),
            (_, class) => {
                let least = if class == Class::Signed { 1 << (width.bits() - 1) } else { 0 };
                code.constant(width, if self.seeks_greatest() { least } else { !least })
            }
        };
        if let Form::Best(_) = self.form {
            state[1] = code.constant(state[1].width, u64::MAX);
        }
        state
    }

    /// The state that holds one number.
    pub fn lift(&self, code: &mut Code, x: Number, position: Option<Reg>) -> State {
        let architecture = self.kernel.architecture;
        match self.form {
            Form::Number(kind) | Form::Best(kind) => {
                convert(code, architecture, x, kind).parts().into_iter().chain(position).collect()
            }
            Form::Exact => {
                let low = convert(code, architecture, x, Reducer::Sum.result(x.kind)).re;
                let signed = x.kind.class() == Class::Signed;
                vec![
                    low,
                    if signed {
                        compute!(code, B64, "shr.s64"; "{low}, 63")
                    } else {
                        code.constant(B64, 0)
                    },
                ]
            }
        }
    }

    pub fn merge(&self, code: &mut Code, a: &[Reg], b: &[Reg]) -> State {
        let kind = match self.form {
            Form::Number(kind) => kind,
            Form::Best(kind) => return self.merge_best(code, kind, a, b),
            Form::Exact => {
                let low = compute!(code, B64, "add.cc.u64"; "{}, {}", a[0], b[0]);
                return vec![low, compute!(code, B64, "addc.u64"; "{}, {}", a[1], b[1])];
            }
        };
        let (ty, width) = (ptx_type(kind), a[0].width);
        match (self.reducer, kind.is_integer()) {
            (Reducer::Max | Reducer::Min, _) => vec![self.extreme(code, kind, a[0], b[0])],
            (Reducer::Product, true) => {
                vec![compute!(code, width, "mul.lo.{ty}"; "{}, {}", a[0], b[0])]
            }
            (Reducer::Product, false) => {
                multiply(code, Number::from_parts(kind, a), Number::from_parts(kind, b)).parts()
            }
            (_, true) => vec![compute!(code, width, "add.{ty}"; "{}, {}", a[0], b[0])],
            (_, false) => {
                a.iter().zip(b).map(|(&a, &b)| arithmetic(code, "add", kind, a, b)).collect()
            }
        }
    }

    /// PTX orders -0 below +0, but ignores a NaN unless told otherwise.
    fn extreme(&self, code: &mut Code, kind: Kind, a: Reg, b: Reg) -> Reg {
        let (name, ty) = (if self.seeks_greatest() { "max" } else { "min" }, ptx_type(kind));
        if kind == Kind::F32 && self.kernel.architecture >= Architecture::Sm80 {
            return compute!(code, B32, "{name}.NaN.f32"; "{a}, {b}");
        }
        let extreme = compute!(code, a.width, "{name}.{ty}"; "{a}, {b}");
        if kind.is_integer() {
            return extreme;
        }
        let either_nan = compute!(code, Pred, "setp.nan.{ty}"; "{a}, {b}");
        let nan = float(code, kind, f64::NAN);
        code.select(either_nan, nan, extreme)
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

    /// The result, in the destination's type.
    pub fn finish(&self, code: &mut Code, total: &[Reg]) -> Number {
        let mut result = match self.form {
            Form::Number(kind) => Number::from_parts(kind, total),
            Form::Exact => Number::real(Kind::F64, exact_to_f64(code, total[0], total[1])),
            Form::Best(_) => {
                Number::real(if self.kernel.wide { Kind::U64 } else { Kind::U32 }, total[1])
            }
        };
        if let Some(divisor) = self.kernel.value("mean_divisor") {
            let (divisor, kind) = (index::load(code, result.re.width, divisor), result.kind);
            result = result.map(|part| arithmetic(code, "div", kind, part, divisor));
        }
        convert(code, self.kernel.architecture, result, self.kernel.pipeline.destination)
    }

    /// Writes a state to the four words of a skeleton's `Total`.
    pub fn write_words(&self, code: &mut Code, state: &[Reg], words: &[&str]) {
        let split =
            |&reg: &Reg| if reg.width == B64 { code.halves(reg).to_vec() } else { vec![reg] };
        let used: Vec<Reg> = state.iter().flat_map(split).collect();
        for (index, word) in words.iter().enumerate() {
            emit!(code, "mov.b32 {word}, {}", used.get(index).map_or("0".into(), Reg::to_string));
        }
    }

    pub fn read_words(&self, code: &mut Code, words: &[&str]) -> State {
        let mut next = 0;
        let read = |width| {
            let first = next;
            next += if width == B64 { 2 } else { 1 };
            code.copy(
                width,
                if width == B64 {
                    format!("{{{}}}", words[first..next].join(", "))
                } else {
                    words[first].into()
                },
            )
        };
        self.widths().into_iter().map(read).collect()
    }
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
    let magnitude = arithmetic(code, "mul", Kind::F64, rounded, scale);
    compute!(code, B64, "copysign.f64"; "{sign}, {magnitude}")
}
