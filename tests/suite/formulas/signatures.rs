//! The lists of operands that a case can have. Each is a tuple type, so they are fixed when the tests are built.

use tilex::{AnyLayout, Device, Element, Operands, Result, Results, Storable, View, ViewMut};

use super::case::{Case, Operand, Role};
use super::kind::Kind;
use super::record::types::*;
use super::record::{Port, Term, Typed, record};

pub type Signature = &'static [(Role, Kind)];

/// Each type that a value can have has a signature of three inputs and so many outputs.
pub const UNIFORM_OUTPUTS: usize = 8;

type Buffers<'a, D> = dyn Iterator<Item = (&'a mut <D as Device>::Buffer<u8>, &'a Operand)> + 'a;

fn input<'a, D: Device, T: Storable>(
    next: &mut Buffers<'a, D>,
) -> Result<View<'a, D, T, AnyLayout>> {
    let (bytes, Operand { place, .. }) = next.next().expect("an operand");
    View::from_bytes(bytes, place.lead, place.layout)
}

fn output<'a, D: Device, T: Storable>(
    next: &mut Buffers<'a, D>,
) -> Result<ViewMut<'a, D, T, AnyLayout>> {
    let (bytes, Operand { place, .. }) = next.next().expect("an operand");
    ViewMut::from_bytes(bytes, place.lead, place.layout)
}

/// What a closure receives.
trait Ports {
    fn record(self, case: &Case) -> Vec<Term>;
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Port, $($rest: Port),*> Ports for ($first, $($rest),*) {
            fn record(self, case: &Case) -> Vec<Term> {
                let ($first, $($rest),*) = self;
                record(&case.program, &[&$first, $(&$rest),*])
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L);

fn map<D: Device>(
    device: &D,
    case: &Case,
    operands: impl Operands<D, Values: Ports>,
) -> Result<Vec<Vec<u8>>> {
    match &case.axes {
        None => device.map(operands, |ports| drop(ports.record(case)))?,
        Some(axes) => device.map_axes(operands, &axes[..], |ports| drop(ports.record(case)))?,
    }
    Ok(Vec::new())
}

fn map_reduce<D: Device, R: Results>(
    device: &D,
    case: &Case,
    operands: impl Operands<D, Values: Ports>,
    typed: fn(&mut dyn Iterator<Item = Term>) -> R,
) -> Result<R::Host> {
    device.map_reduce(operands, |ports| typed(&mut ports.record(case).into_iter()))
}

fn bytes<T: Element>(value: T) -> Vec<u8> {
    // SAFETY: an element has no padding.
    unsafe { std::slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) }.to_vec()
}

macro_rules! signatures {
    (random: $([$($role:ident $kind:ident),* $(; $($name:ident: $returned:ident),*)?])* uniform: $($uniform:ident)*) => {
        /// Those of random cases.
        pub const SIGNATURES: &[Signature] = &[$(
            &[$((Role::$role, Kind::$kind),)* $($((Role::Returned, Kind::$returned)),*)?]
        ),*];

        signatures!(@ call
            $([$($role $kind),* $(; $($name: $returned),*)?])*
            $([
                In $uniform, In $uniform, In $uniform, Out $uniform, Out $uniform, Out $uniform,
                Out $uniform, Out $uniform, Out $uniform, Out $uniform, Out $uniform
            ])*
        );
    };
    (@ call $([$($role:ident $kind:ident),* $(; $($name:ident: $returned:ident),*)?])*) => {
        /// Gives the bytes of each value that is returned.
        fn dispatch<'a, D: Device>(device: &D, case: &Case, next: &mut Buffers<'a, D>) -> Result<Vec<Vec<u8>>> {
            let signature: Vec<_> = case.operands.iter().map(|operand| (operand.role, operand.kind)).collect();
            match signature[..] {
                $([$((Role::$role, Kind::$kind),)* $($((Role::Returned, Kind::$returned)),*)?] => {
                    let operands = ($(signatures!(@ $role $kind)(next)?,)*);
                    signatures!(@ run device, case, operands $(, $($name: $returned),*)?)
                })*
                _ => panic!("no signature is {signature:?}"),
            }
        }
    };
    (@ In $kind:ident) => { input::<D, $kind> };
    (@ Out $kind:ident) => { output::<D, $kind> };
    (@ run $device:ident, $case:ident, $operands:ident) => { map($device, $case, $operands) };
    (@ run $device:ident, $case:ident, $operands:ident, $($name:ident: $returned:ident),*) => {{
        let ($($name,)*) = map_reduce($device, $case, $operands, |terms| {
            ($($returned::value(terms.next().expect("a value")),)*)
        })?;
        Ok(vec![$(bytes($name)),*])
    }};
}

signatures! {
    random:
    [Out F32]
    [Out I16, Out Bf16]
    [In F32, Out F32]
    [In Bf16, Out Bf16]
    [In U8, Out F32]
    [In F64, Out F16]
    [In F16, Out E2m1, Out E4m3]
    [In Bf16, Out I8, Out F32]
    [In F32, Out U8, Out U32]
    [In F32, In F32, Out F32]
    [In Bf16, In Bf16, Out Bf16]
    [In I32, In I16, Out I64]
    [In C32, In F32, Out C32]
    [In U4, In F16, In Bf16, Out F32]
    [In E4m3, In E8m0, Out E5m2, Out U4]
    [In F16, In F16, In F32, Out F16]
    [In Bf16, Out F32, Out Bf16, Out F32]
    [Out F64, In F64, In I8, Out U64]
    [In C64, In U16, Out C64, Out I32]
    [In E2m1, In E5m2, In I4, Out I4, Out E8m0]
    [In I64, In U32, In U64, Out U16, Out F32]
    [In F32, In F16, Out F16, In U8, In I32, Out F32, In F64, In Bf16, Out I8, In F32, In I8, Out F64]
    [In F32; a: F32]
    [In U8; a: U64, b: F64]
    [In Bf16, In F32; a: F32, b: U64]
    [In I32, In F16, Out F32; a: I64, b: F32, c: U8]
    [In C32, In F64; a: C64, b: F64]

    uniform: I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 C32 C64
}

/// Runs the case, and gives each operand's buffer as the call left it.
pub fn call<D: Device>(device: &D, case: &Case) -> Result<Vec<Vec<u8>>> {
    let in_memory = case.operands.iter().filter(|operand| operand.role != Role::Returned);
    let mut buffers =
        in_memory.map(|operand| device.upload(&operand.bytes)).collect::<Result<Vec<_>>>()?;
    let returned = dispatch(device, case, &mut buffers.iter_mut().zip(&case.operands))?;
    buffers
        .iter()
        .map(|buffer| device.download(buffer))
        .chain(returned.into_iter().map(Ok))
        .collect()
}
