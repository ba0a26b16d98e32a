//! The recipes of `tilex::quant`, against plain loops and at their edges.

use tilex::quant::{self, FloatCode, MxRule, Scale, SignedCode, UnsignedCode};
use tilex::{ConvertTo, Device, Real, Result, RowMajor, Value, ViewMut};
use tilex::{bf16, e2m1, e4m3, e5m2, e8m0, f16, i4, u4};

use super::formats::{Small, power};
use crate::calls::assert_refused;
use crate::harness::random::Random;

const GROUP: usize = 32;
const LEAST_F16: f32 = 1.0 / 16384.0;

/// A code, a scale and a zero point.
type Parts<T> = [T; 3];

/// A recipe, and the same for one group on the host.
struct Recipe {
    name: String,
    formula: Box<dyn Fn(Value<f32>) -> Parts<Value<f32>>>,
    plain: Box<Plain>,
    least_scale: f32,
    /// The greatest error, as a fraction of the group's greatest magnitude.
    error: f32,
}

type Plain = dyn Fn(&[f32]) -> Vec<Parts<f32>>;

fn greatest(group: &[f32]) -> f32 {
    group.iter().fold(0.0, |greatest, x| x.abs().max(greatest))
}

fn stored<S: Real>(scale: f32) -> f32 {
    ConvertTo::<S>::convert(scale).convert()
}

fn nearest<C: Small>() -> impl Fn(f32) -> f32 {
    let format = C::format();
    move |x| format.round(x)
}

fn symmetric<C: SignedCode, S: Scale + Real>(
    (largest, least_scale, error): (f32, f32, f32),
    round: impl Fn(f32) -> f32 + 'static,
) -> Recipe {
    let formula = |x| {
        let (code, scale) = quant::symmetric::<C, S>(x);
        [code.to::<f32>(), scale, Value::from(0.0)]
    };
    let plain = move |group: &[f32]| {
        let scale = stored::<S>((greatest(group) / largest).max(least_scale));
        group.iter().map(|x| [round(x / scale), scale, 0.0]).collect()
    };
    let name = format!("symmetric {}", std::any::type_name::<(C, S)>());
    Recipe { name, formula: Box::new(formula), plain: Box::new(plain), least_scale, error }
}

fn asymmetric<C: UnsignedCode, S: Scale + Real>(largest: f32, least_scale: f32) -> Recipe {
    let formula = |x| {
        let (code, scale, zero) = quant::asymmetric::<C, S>(x);
        [code.to::<f32>(), scale, zero.to::<f32>()]
    };
    let plain = move |group: &[f32]| {
        let (low, high) = group.iter().fold((0.0, 0.0), |(low, high), x| (x.min(low), x.max(high)));
        let scale = stored::<S>(((high - low) / largest).max(least_scale));
        let zero = (-low / scale).round_ties_even();
        let code = |x: f32| ((x / scale).round_ties_even() + zero).clamp(0.0, largest);
        group.iter().map(|&x| [code(x), scale, zero]).collect()
    };
    let name = format!("asymmetric {}", std::any::type_name::<(C, S)>());
    let error = 1.3 / largest;
    Recipe { name, formula: Box::new(formula), plain: Box::new(plain), least_scale, error }
}

fn mx<C: FloatCode + Small>(rule: MxRule, largest: f64, error: f32) -> Recipe {
    let formula = move |x| {
        let (code, scale) = quant::mx::<C>(x, rule);
        [code, scale, Value::from(0.0)]
    };
    let round = nearest::<C>();
    let plain = move |group: &[f32]| {
        let greatest = f64::from(greatest(group));
        let fits = |&scale: &f64| match rule {
            MxRule::Floor => greatest / scale < power(largest.log2().ceil() as i32),
            // The quotient is an f32's, which shows where it is subnormal.
            _ => (greatest / largest) as f32 <= scale as f32,
        };
        let scale = (-127..=127).map(power).find(fits).unwrap() as f32;
        group.iter().map(|x| [round(x / scale), scale, 0.0]).collect()
    };
    let (name, least_scale) = (format!("mx {} {rule:?}", C::NAME), e8m0::MIN.to_f32());
    Recipe { name, formula: Box::new(formula), plain: Box::new(plain), least_scale, error }
}

/// Its scale includes the tensor's.
fn nvfp4(tensor_scale: f32) -> Recipe {
    let formula = move |x| {
        let (code, scale) = quant::nvfp4(x, tensor_scale);
        [code, scale * tensor_scale, Value::from(0.0)]
    };
    let (round_scale, round) = (nearest::<e4m3>(), nearest::<e2m1>());
    let plain = move |group: &[f32]| {
        let scale = round_scale((greatest(group) / 6.0 / tensor_scale).max(1.0 / 64.0));
        let code = |x: f32| round(x * (1.0 / tensor_scale / scale));
        group.iter().map(|&x| [code(x), scale * tensor_scale, 0.0]).collect()
    };
    let (name, least_scale) = ("nvfp4".into(), tensor_scale / 64.0);
    Recipe { name, formula: Box::new(formula), plain: Box::new(plain), least_scale, error: 0.18 }
}

fn recipes() -> Vec<Recipe> {
    let least = f32::MIN_POSITIVE;
    vec![
        symmetric::<i8, f32>((127.0, least, 0.501 / 127.0), f32::round_ties_even),
        symmetric::<i8, bf16>((127.0, least, 0.503 / 127.0), f32::round_ties_even),
        symmetric::<i4, f16>((7.0, LEAST_F16, 0.501 / 7.0), f32::round_ties_even),
        symmetric::<e4m3, f32>((448.0, least, 1.0 / 27.0), nearest::<e4m3>()),
        symmetric::<e5m2, f32>((57344.0, least, 1.0 / 13.0), nearest::<e5m2>()),
        symmetric::<e2m1, f16>((6.0, LEAST_F16, 0.17), nearest::<e2m1>()),
        asymmetric::<u8, f32>(255.0, least),
        asymmetric::<u4, f16>(15.0, LEAST_F16),
        mx::<e4m3>(MxRule::Floor, 448.0, 0.125),
        mx::<e5m2>(MxRule::Floor, 57344.0, 0.125),
        mx::<e2m1>(MxRule::Floor, 6.0, 0.25),
        mx::<e4m3>(MxRule::Ceil, 448.0, 1.0 / 16.0),
        mx::<e5m2>(MxRule::Ceil, 57344.0, 1.0 / 8.0),
        mx::<e2m1>(MxRule::Ceil, 6.0, 0.2),
        nvfp4(0.3),
    ]
}

impl Recipe {
    /// The parts of each value, in groups of `GROUP`.
    fn run<D: Device>(&self, device: &D, values: &[f32]) -> Result<Vec<Parts<f32>>> {
        let groups = quant::groups(values.len(), GROUP)?;
        let x = device.tensor(values, (groups, GROUP))?;
        let mut codes = device.zero_tensor::<f32, _>((groups, GROUP))?;
        let mut scales = device.zero_tensor::<f32, _>((groups,))?;
        let mut zeros = device.zero_tensor::<f32, _>((groups,))?;
        device.map_axes((&x, &mut codes, &mut scales, &mut zeros), [1], |(x, a, b, c)| {
            [a, b, c]
                .into_iter()
                .zip((self.formula)(x))
                .for_each(|(output, part)| output.set(part));
        })?;
        let (codes, scales, zeros) =
            (device.read(&codes)?, device.read(&scales)?, device.read(&zeros)?);
        Ok((0..values.len()).map(|k| [codes[k], scales[k / GROUP], zeros[k / GROUP]]).collect())
    }

    /// Runs it, and checks it against the plain loop.
    fn checked<D: Device>(&self, device: &D, values: &[f32]) -> Result<Vec<Parts<f32>>> {
        let parts = self.run(device, values)?;
        for (group, parts) in values.chunks(GROUP).zip(parts.chunks(GROUP)) {
            assert_eq!(parts, (self.plain)(group), "{} of {group:?}", self.name);
        }
        Ok(parts)
    }
}

fn decode([code, scale, zero]: Parts<f32>) -> f32 {
    (code - zero) * scale
}

/// Groups of several magnitudes, of which some have only one sign.
fn assorted(groups: usize) -> Vec<f32> {
    let mut random = Random(groups as u64);
    let value = |k: usize| {
        let (shift, size) =
            ([0.5, 0.5, 0.0, 1.0][k / GROUP % 4], 1.0 + (k / GROUP % 23) as f64 * 9.7);
        ((random.fraction() - shift) * size) as f32
    };
    (0..groups * GROUP).map(value).collect()
}

fn each_recipe_is_its_plain_loop_and_decodes_closely<D: Device>(device: &D) -> Result<()> {
    let values = assorted(100);
    for recipe in recipes() {
        let parts = recipe.checked(device, &values)?;
        for (group, parts) in values.chunks(GROUP).zip(parts.chunks(GROUP)) {
            let errors: Vec<f32> =
                group.iter().zip(parts).map(|(x, &parts)| x - decode(parts)).collect();
            assert!(
                greatest(&errors) <= recipe.error * greatest(group),
                "{} of {group:?}",
                recipe.name
            );
        }
    }
    Ok(())
}

fn a_power_of_two_or_the_largest_code_is_on_the_right_side<D: Device>(device: &D) -> Result<()> {
    let exponents = [-140, -127, -126, -120, -112, -3, 0, 40, 111];
    let edges = [1.0, 6.0, 448.0, 57344.0].map(|x| exponents.map(|e| (x * power(e)) as f32));
    let around = edges.as_flattened().iter().flat_map(|&x| [x.next_down(), x, x.next_up()]);
    let values: Vec<f32> = around.chain([f32::MAX]).flat_map(|x| [-x; GROUP]).collect();
    for recipe in recipes().iter().filter(|recipe| recipe.name.starts_with("mx")) {
        recipe.checked(device, &values)?;
    }
    Ok(())
}

fn zeros_and_tiny_groups_get_the_least_scale<D: Device>(device: &D) -> Result<()> {
    for recipe in recipes() {
        let (least, name) = (recipe.least_scale, &recipe.name);
        let groups = [0.0, -0.0, f32::from_bits(1), 2.0 * least];
        let values: Vec<f32> = groups.into_iter().flat_map(|x| [x; GROUP]).collect();
        let parts = recipe.checked(device, &values)?;
        assert!(parts.iter().all(|&[_, scale, _]| scale == least), "{name}");
        assert!(parts[..3 * GROUP].iter().all(|&parts| decode(parts) == 0.0), "{name}");
        assert_eq!(decode(parts[3 * GROUP]), 2.0 * least, "{name}");
    }
    Ok(())
}

fn a_nan_or_an_infinity_spoils_only_its_group<D: Device>(device: &D) -> Result<()> {
    let clean = assorted(4);
    let mut values = clean.clone();
    (values[GROUP + 5], values[2 * GROUP + 30]) = (-f32::NAN, f32::NEG_INFINITY);
    for recipe in recipes() {
        let (parts, name) = (recipe.run(device, &values)?, &recipe.name);
        let groups: Vec<_> = parts.chunks(GROUP).collect();
        assert_eq!(groups[0], (recipe.plain)(&clean[..GROUP]), "{name}");
        assert_eq!(groups[3], (recipe.plain)(&clean[3 * GROUP..]), "{name}");
        assert!(groups[1].iter().all(|[_, scale, _]| scale.is_nan()), "{name}");

        let (scale, decoded) = (groups[2][30][1], decode(groups[2][30]));
        match name.split(' ').next() {
            Some("mx") => assert_eq!((scale, decoded), (e8m0::MAX.to_f32(), f32::NEG_INFINITY)),
            Some("nvfp4") => assert_eq!((scale, decoded), (448.0 * 0.3, -6.0 * (448.0 * 0.3))),
            _ => assert!(scale.is_nan(), "{name}"),
        }
    }
    Ok(())
}

fn a_scale_overflows_only_its_own_type<D: Device>(device: &D) -> Result<()> {
    let values = [[3e38; GROUP / 2], [-3e38; GROUP / 2]].concat();
    let parts = asymmetric::<u8, f32>(255.0, f32::MIN_POSITIVE).run(device, &values)?;
    assert!(values.iter().zip(parts).all(|(x, parts)| (decode(parts) / x - 1.0).abs() < 0.005));
    let parts = asymmetric::<u4, f16>(15.0, LEAST_F16).run(device, &values)?;
    assert!(parts.into_iter().all(|parts| decode(parts).is_nan()));
    Ok(())
}

fn the_tensor_scale_suits_any_finite_tensor<D: Device>(device: &D) -> Result<()> {
    let tensor_scale =
        |x| device.map_reduce(&device.tensor(&[x], (1,))?, quant::nvfp4_tensor_scale);
    for x in [0.0, 1e-35, 1e-30, -3.0, 3e38] {
        let parts = nvfp4(tensor_scale(x)?).checked(device, &[x; GROUP])?;
        assert!((decode(parts[0]) - x).abs() <= 0.07 * x.abs(), "{x}: {:?}", parts[0]);
    }
    assert_eq!(tensor_scale(0.0)?, power(-120) as f32);
    for x in [f32::NAN, f32::INFINITY] {
        let parts = nvfp4(tensor_scale(x)?).run(device, &[1.0; GROUP])?;
        assert!(parts.into_iter().all(|parts| decode(parts).is_nan()));
    }
    Ok(())
}

fn the_axes_choose_what_shares_a_scale<D: Device>(device: &D) -> Result<()> {
    // Which scale belongs to each element of a 256 × 256 matrix, cut as (2, 128, 2, 128).
    type Owner = fn(usize, usize) -> usize;
    let cases: [(&[usize], Owner); 5] = [
        (&[0, 1, 2, 3], |_, _| 0),
        (&[2, 3], |row, _| row),
        (&[0, 1], |_, column| column),
        (&[3], |row, column| row * 2 + column / 128),
        (&[1, 3], |row, column| row / 128 * 2 + column / 128),
    ];
    let (values, shape) = (assorted(256 * 256 / GROUP), [2, 128, 2, 128]);
    let x = device.tensor(&values, shape)?;
    for (axes, owner) in cases {
        let owner = |k: usize| owner(k / 256, k % 256);
        let mut wanted = vec![0.0_f32; owner(values.len() - 1) + 1];
        for (k, x) in values.iter().enumerate() {
            wanted[owner(k)] = wanted[owner(k)].max((x * 0.37).abs() / 448.0);
        }

        let kept = [0, 1, 2, 3].map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] });
        let mut codes = device.zero_tensor::<e4m3, _>(shape)?;
        let mut scales = device.zeros::<f32>(wanted.len())?;
        let operands = (&x, &mut codes, ViewMut::new(&mut scales, RowMajor::new(kept))?);
        device.map_axes(operands, axes, |(x, codes, scales)| {
            let (code, scale) = quant::symmetric::<e4m3, f32>(x * 0.37);
            codes.set(code);
            scales.set(scale);
        })?;
        assert_eq!(device.download(&scales)?, wanted, "{axes:?}");
        for (k, code) in device.read(&codes)?.into_iter().enumerate() {
            assert_eq!(
                code,
                e4m3::from_f32(values[k] * 0.37 / wanted[owner(k)]),
                "{axes:?} at {k}"
            );
        }
    }
    Ok(())
}

on_every_device!(
    each_recipe_is_its_plain_loop_and_decodes_closely,
    a_power_of_two_or_the_largest_code_is_on_the_right_side,
    zeros_and_tiny_groups_get_the_least_scale,
    a_nan_or_an_infinity_spoils_only_its_group,
    a_scale_overflows_only_its_own_type,
    the_tensor_scale_suits_any_finite_tensor,
    the_axes_choose_what_shares_a_scale,
);

#[test]
fn a_short_last_group_is_refused() {
    assert_eq!((quant::groups(0, 32), quant::groups(576, 32)), (Ok(0), Ok(18)));
    assert_refused(quant::groups(576, 128), &["576", "128", "only 64", "a call of their own"]);
    assert_refused(quant::groups(576, 0), &["group is 0"]);
}
