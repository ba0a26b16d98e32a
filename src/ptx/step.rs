//! The unary steps of a pipeline. Each float instruction names its rounding, which keeps ptxas from fusing it.

use super::code::Width::Pred;
use super::code::{Code, Reg, compute};
use super::index;
use super::number::{Number, clear_sign, convert, flip_sign, float, ptx_type, width_of};
use crate::element::kind::{Class, Kind};
use crate::op::pipeline::Step;
use crate::plan::gpu::builder::steps_with_parameters;
use crate::plan::gpu::kernel::{Kernel, Operand, POINTERS};

/// From a source element to the pipeline's mapped type.
pub fn map(code: &mut Code, kernel: &Kernel, x: Number) -> Number {
    let pipeline = &kernel.pipeline;
    let mut x = convert(code, kernel.architecture, x, pipeline.working());
    for (index, &step) in pipeline.split_steps().0.iter().enumerate() {
        let parameters =
            steps_with_parameters(pipeline).position(|with| with == index).map(|order| {
                [0, 1].map(|which| {
                    index::load(
                        code,
                        width_of(x.kind),
                        Operand::Argument(POINTERS.len() + 2 * order + which),
                    )
                })
            });
        x = match (parameters, x.kind.is_integer()) {
            (Some([least, greatest]), _) if step == Step::Clamp => {
                x.map(|part| clamp(code, x.kind, part, least, greatest))
            }
            (Some([scale, shift]), _) => affine(code, x, scale, shift),
            (None, true) => integer_step(code, step, x),
            (None, false) => float_step(code, step, x),
        };
    }
    x
}

/// From a source element to a destination element.
pub fn transform(code: &mut Code, kernel: &Kernel, x: Number) -> Number {
    let mapped = map(code, kernel, x);
    let converted = convert(code, kernel.architecture, mapped, kernel.pipeline.destination);
    if kernel.pipeline.split_steps().1 { conjugate(code, converted) } else { converted }
}

pub fn arithmetic(code: &mut Code, name: &str, kind: Kind, a: Reg, b: Reg) -> Reg {
    let ty = ptx_type(kind);
    compute!(code, a.width, "{name}.rn.{ty}"; "{a}, {b}")
}

/// The product of two floats, real or complex.
pub fn multiply(code: &mut Code, a: Number, b: Number) -> Number {
    let kind = a.kind;
    let Some((a_im, b_im)) = a.im.zip(b.im) else {
        return a.map(|re| arithmetic(code, "mul", kind, re, b.re));
    };
    let terms = [(a.re, b.re), (a_im, b_im), (a.re, b_im), (a_im, b.re)]
        .map(|(x, y)| arithmetic(code, "mul", kind, x, y));
    let parts = [
        arithmetic(code, "sub", kind, terms[0], terms[1]),
        arithmetic(code, "add", kind, terms[2], terms[3]),
    ];
    Number::from_parts(kind, &parts)
}

fn conjugate(code: &mut Code, x: Number) -> Number {
    Number { im: x.im.map(|im| flip_sign(code, im)), ..x }
}

fn integer_step(code: &mut Code, step: Step, x: Number) -> Number {
    let Number { re, kind, .. } = x;
    let result = match step {
        Step::Neg => compute!(code, re.width, "neg.s64"; "{re}"),
        Step::Abs if kind.class() == Class::Signed => compute!(code, re.width, "abs.s64"; "{re}"),
        Step::Square => compute!(code, re.width, "mul.lo.s64"; "{re}, {re}"),
        _ => re,
    };
    Number::real(step.result(kind), result)
}

fn float_step(code: &mut Code, step: Step, x: Number) -> Number {
    let (kind, ty) = (x.kind, ptx_type(x.kind));
    match (step, x.im) {
        (Step::Conjugate, _) => conjugate(code, x),
        (Step::Neg, _) => x.map(|part| flip_sign(code, part)),
        (Step::Abs, None) => x.map(|re| clear_sign(code, re)),
        (Step::Abs, Some(im)) => Number::real(kind.part(), magnitude(code, kind.part(), x.re, im)),
        (Step::Square, _) | (Step::NormSqr, None) => multiply(code, x, x),
        (Step::NormSqr, Some(im)) => {
            let [re, im] = [x.re, im].map(|part| arithmetic(code, "mul", kind, part, part));
            Number::real(kind.part(), arithmetic(code, "add", kind, re, im))
        }
        (Step::Sqrt, _) => x.map(|re| compute!(code, re.width, "sqrt.rn.{ty}"; "{re}")),
        (Step::Round, _) => x.map(|re| compute!(code, re.width, "cvt.rni.{ty}.{ty}"; "{re}")),
        (Step::Clamp | Step::Affine, _) => unreachable!("these steps have parameters"),
    }
}

/// Comparisons rather than `min` and `max`, so that NaN and the sign of zero pass through.
fn clamp(code: &mut Code, kind: Kind, x: Reg, least: Reg, greatest: Reg) -> Reg {
    let ty = ptx_type(kind);
    let below = compute!(code, Pred, "setp.lt.{ty}"; "{x}, {least}");
    let above = compute!(code, Pred, "setp.gt.{ty}"; "{x}, {greatest}");
    let capped = code.select(above, greatest, x);
    code.select(below, least, capped)
}

fn affine(code: &mut Code, x: Number, scale: Reg, shift: Reg) -> Number {
    let ty = ptx_type(x.kind);
    let re = compute!(code, x.re.width, "fma.rn.{ty}"; "{}, {scale}, {shift}", x.re);
    Number { kind: x.kind, re, im: x.im.map(|im| arithmetic(code, "mul", x.kind, im, scale)) }
}

/// Scales very large and very small numbers by a power of two, so that their squares neither overflow nor vanish.
fn magnitude(code: &mut Code, kind: Kind, re: Reg, im: Reg) -> Reg {
    let (ty, width) = (ptx_type(kind), re.width);
    let (limit, down, up) = if kind == Kind::F32 { (40, -70, 90) } else { (300, -600, 700) };
    let power = |code: &mut Code, exponent: i32| {
        float(code, kind, f64::from_bits(((1023 + exponent) as u64) << 52))
    };
    let [re, im] = [re, im].map(|part| clear_sign(code, part));
    let larger = compute!(code, width, "max.{ty}"; "{re}, {im}");
    let [large, small] = [("gt", limit), ("lt", -limit)].map(|(test, exponent)| {
        let limit = power(code, exponent);
        compute!(code, Pred, "setp.{test}.{ty}"; "{larger}, {limit}")
    });
    let [scale, unscale] = [1, -1].map(|sign| {
        let [down, up, one] = [down, up, 0].map(|exponent| power(code, sign * exponent));
        let unless_large = code.select(small, up, one);
        code.select(large, down, unless_large)
    });
    let [re, im] = [re, im].map(|part| arithmetic(code, "mul", kind, part, scale));
    let square = arithmetic(code, "mul", kind, im, im);
    let sum = compute!(code, width, "fma.rn.{ty}"; "{re}, {re}, {square}");
    let root = compute!(code, width, "sqrt.rn.{ty}"; "{sum}");
    let result = arithmetic(code, "mul", kind, root, unscale);
    // An infinite part wins over a NaN.
    let infinite = compute!(code, Pred, "testp.infinite.{ty}"; "{larger}");
    code.select(infinite, larger, result)
}
