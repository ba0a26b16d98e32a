//! Runs the emitted index arithmetic in a small interpreter, beside `eval` and plain division.

use std::collections::HashMap;

use proptest::prelude::*;

use super::code::Width::{B32, B64};
use super::code::{Code, Reg, Width};
use super::index;
use crate::expr::node::{BinaryOp, Node};
use crate::plan::channel::Channel;
use crate::plan::gpu::numbers::{Input, Reciprocal, WalkPart};
use crate::plan::gpu::target::Architecture;

/// The values of `outputs` after `code` has run with `input` set.
fn interpret<const N: usize>(
    code: &Code,
    input: (Reg, u64),
    arguments: &[u64],
    outputs: [Reg; N],
) -> [u64; N] {
    let mut registers = HashMap::from([(input.0.to_string(), input.1)]);
    for line in code.text.lines() {
        let words: Vec<&str> =
            line.split([' ', ',', ';', '\t']).filter(|word| !word.is_empty()).collect();
        let (opcode, ty) = words[0].rsplit_once('.').unwrap();
        let bits = if words[1].starts_with("%xd") { 64 } else { 32 };
        assert!(opcode.starts_with("cvt") || ty[1..] == bits.to_string(), "{line}");
        let operand = |index: usize| -> u128 {
            let word = words[index + 2];
            let value = match word.strip_prefix("[arguments+") {
                Some(offset) => {
                    arguments[offset.trim_end_matches(']').parse::<usize>().unwrap() / 8]
                }
                None => word.parse().unwrap_or_else(|_| registers[word]),
            };
            value.into()
        };
        let a = operand(0);
        let result = match opcode {
            "mov" | "ld.param" | "cvt.u32" | "cvt.u64" => a,
            "add" => a + operand(1),
            "sub" => a.wrapping_sub(operand(1)),
            "mul.lo" => a * operand(1),
            "mul.hi" => (a * operand(1)) >> bits,
            "mad.lo" => a * operand(1) + operand(2),
            "mad.hi" => ((a * operand(1)) >> bits) + operand(2),
            "div" => a / operand(1),
            "rem" => a % operand(1),
            "min" => a.min(operand(1)),
            "max" => a.max(operand(1)),
            "and" => a & operand(1),
            "or" => a | operand(1),
            "xor" => a ^ operand(1),
            "shl" => a << operand(1).min(bits),
            "shr" => a >> operand(1).min(bits),
            _ => panic!("the interpreter does not know {line}"),
        };
        registers.insert(words[1].into(), (result & ((1 << bits) - 1)) as u64);
    }
    outputs.map(|output| registers[&output.to_string()])
}

/// Numbers of every size, often beside a power of two.
fn number(bits: u32) -> impl Strategy<Value = u64> {
    (1..=bits, any::<u64>(), 0..5).prop_map(|(bits, random, kind)| {
        let most = u64::MAX >> (64 - bits);
        [most, most / 2 + 1, most.min(most / 2 + 2), random & most, random & most][kind as usize]
    })
}

fn tree() -> impl Strategy<Value = &'static Node> {
    use BinaryOp::*;
    const OPS: &[BinaryOp] =
        &[Add, Sub, Mult, Div, Mod, Min, Max, And, Or, Xor, Shl, Shr, DivCeil, RoundUp];
    let leak = |node| &*Box::leak(Box::new(node));
    let literal = prop_oneof![4 => 0..70_u64, 1 => number(64)].prop_map(Node::Literal);
    prop_oneof![Just(Node::Index), literal].prop_map(leak).prop_recursive(4, 12, 2, move |inner| {
        (0..=OPS.len(), inner.clone(), inner).prop_map(move |(op, a, b)| {
            leak(OPS.get(op).map_or(Node::Substitute(a, b), |&op| Node::Binary(op, a, b)))
        })
    })
}

fn widths() -> impl Strategy<Value = Width> {
    prop_oneof![Just(B32), Just(B64)]
}

fn divisor_arguments(divisor: u64, width: Width) -> [u64; 3] {
    let Reciprocal { multiplier, shift } = Reciprocal::new(divisor, width.bits());
    [divisor, multiplier, shift.into()]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        max_global_rejects: 40_000,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn multiplying_and_shifting_divides(
        (width, divisor, dividend) in widths().prop_flat_map(|w| (Just(w), number(w.bits() - 1), number(w.bits() - 1)))
    ) {
        let divisor = divisor.max(1);
        let multiple = dividend / divisor * divisor;
        for operand in [Input::Baked(divisor as i64), Input::Divisor(0)] {
            let mut code = Code::new(Architecture::Sm75);
            let input = code.fresh(width);
            let outputs = index::divide(&mut code, input, operand);
            prop_assert!(!code.text.contains("div") && !code.text.contains("rem"));
            for n in [dividend, multiple, multiple.saturating_sub(1)] {
                prop_assert_eq!(interpret(&code, (input, n), &divisor_arguments(divisor, width), outputs), [n / divisor, n % divisor]);
            }
        }
    }

    #[test]
    fn an_emitted_expression_equals_eval(expr in tree(), k in number(40), slack in number(20), width in widths()) {
        let len = k + 1 + slack;
        let expected = expr.eval(k).ok().filter(|&value| width == B64 || value.max(len) < 1 << 31);
        prop_assume!(expected.is_some());
        let mut code = Code::new(Architecture::Sm75);
        let input = code.fresh(width);
        let output = index::tile_offset(&mut code, (expr, len as usize), input);
        prop_assert_eq!(Some(interpret(&code, (input, k), &[], [output])[0]), expected, "{}\n{}", expr, code.text);
    }

    #[test]
    fn a_walk_sums_digits_times_strides(
        radices in [1..500_u64, 1..500], strides in [-999..999_i64, -999..999, -999..999], n in 0..1_u64 << 20, width in widths()
    ) {
        let digit = |radix, stride| [WalkPart::Digit(radix), WalkPart::Stride(Channel::offset(1), stride)];
        let digits = [
            digit(Some(Input::Baked(radices[0] as i64)), Input::Argument(3)),
            digit(Some(Input::Divisor(0)), Input::Baked(strides[1])),
            digit(None, Input::Baked(strides[2])),
        ];
        let arguments = [&divisor_arguments(radices[1], width)[..], &[strides[0] as u64]].concat();
        let mut code = Code::new(Architecture::Sm75);
        let input = code.fresh(width);
        let place = index::Cursor::zero(width).walk(&mut code, input, digits.into_iter().flatten());
        let fields = [0, 1, 2].map(|port| place.get(&mut code, Channel::offset(port)));
        let values = [n % radices[0], n / radices[0] % radices[1], n / radices[0] / radices[1]];
        let sum: i64 = values.iter().zip(strides).map(|(&value, stride)| value as i64 * stride).sum();
        let expected = sum as u64 & (u64::MAX >> (64 - width.bits()));
        prop_assert_eq!(interpret(&code, (input, n), &arguments, fields), [0, expected, 0]);
    }
}
