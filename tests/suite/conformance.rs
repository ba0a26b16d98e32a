//! The conformance example with fewer inputs, and proof that its judges can fail.

use tilex::{Cpu, Device, Result};

use crate::harness::judge::{Effort, judge};
use crate::harness::kernel::{Buffers, Kernel, Method};
use crate::harness::random::Random;
use crate::harness::table::kernels;
use crate::harness::value::{Type, Value};
use crate::plain_loop::{Place, Trial};

const EFFORT: Effort = Effort { values: 512, matrices: 1 };

fn conforms<D: Device>(device: &D, source: Type) -> Result<()> {
    let mut all = kernels::<D>();
    all.retain(|kernel| kernel.model.source == source);
    let failures = all.iter().filter_map(|kernel| judge(device, kernel, EFFORT).err());
    let lines: Vec<String> = failures.map(|failure| failure.to_string()).take(10).collect();
    assert!(lines.is_empty(), "\n{}", lines.join("\n"));
    Ok(())
}

macro_rules! sources {
    ($($name:ident $source:ident),*) => {
        $(fn $name<D: Device>(device: &D) -> Result<()> {
            conforms(device, Type::$source)
        })*
        on_every_device!($($name),*);
    };
}

sources! {
    from_i8 I8, from_i16 I16, from_i32 I32, from_i64 I64, from_u8 U8, from_u16 U16, from_u32 U32,
    from_u64 U64, from_f16 F16, from_bf16 Bf16, from_f32 F32, from_f64 F64, from_c32 C32, from_c64 C64
}

#[test]
fn the_table_has_every_conversion() {
    let all = kernels::<Cpu>();
    for source in Type::ALL {
        for destination in Type::ALL {
            let name = format!("Identity {}->{}", source.name(), destination.name());
            let listed = all.iter().any(|kernel| kernel.model.to_string() == name);
            assert_eq!(listed, destination.is_complex() || !source.is_complex(), "{name}");
        }
    }
}

#[test]
fn the_model_rounds_once() {
    let real = |terms: [i32; 3]| Value::Real(terms.iter().map(|&e| 2_f64.powi(e)).sum());
    assert_eq!(Type::F16.encode(real([0, -11, -40])), 0x3C01);
    assert_eq!(Type::Bf16.encode(real([0, -8, -30])), 0x3F81);
    assert_eq!(Type::Bf16.encode(Value::Integer((1 << 24) + (1 << 16) + 1)), 0x4B81);
    assert_eq!(Type::F16.encode(Value::Real(65520.0)), 0x7C00);
    assert_eq!(Type::F16.encode(Value::Real(-(2_f64.powi(-25)))), 0x8000);
}

/// The CPU's kernel of this name, with its results damaged.
fn faulty(name: &str, method: Method, damage: fn(&mut Buffers)) -> Kernel<Cpu> {
    let is_it = |kernel: &Kernel<Cpu>| kernel.method == method && kernel.model.to_string() == name;
    let Kernel { model, launch, .. } = kernels().into_iter().find(is_it).expect(name);
    let launch = Box::new(move |device: &Cpu, call: &_| {
        let mut buffers = launch(device, call)?;
        damage(&mut buffers);
        Ok(buffers)
    });
    Kernel { model, method, launch }
}

#[test]
fn one_wrong_bit_is_found() {
    for (name, method) in [
        ("Identity f16->f16", Method::Transform),
        ("Identity i64->bf16", Method::Transform),
        ("Neg f64->f64", Method::InPlace),
        ("ArgMax u8->u64", Method::ReduceAxes),
        ("Product f32->f32", Method::Reduce),
    ] {
        let kernel = faulty(name, method, |buffers| buffers.written[0] ^= 1);
        assert!(judge(&Cpu::new(), &kernel, EFFORT).is_err(), "{name}");
    }
}

#[test]
fn the_plain_loop_finds_wrong_results_and_stray_writes() {
    let place = Place::strided(&[2, 2], &[4, 1]);
    let trial = Trial { source: place.clone(), axes: vec![], destination: place.guarded(1, 1) };
    let fault = |damage| {
        let kernel = faulty("Identity i32->i32", Method::Transform, damage);
        trial.run(&Cpu::new(), &kernel, &mut Random(0)).unwrap_err()
    };
    assert!(fault(|buffers| buffers.written[5] ^= 1).contains("1/4 wrong, first [2] expected"));
    assert!(fault(|buffers| buffers.written[3] = 0).contains("1 stray writes from slot 3"));
    assert!(fault(|buffers| buffers.written[7] = 0).contains("1 stray writes from slot 7"));
    assert!(fault(|buffers| buffers.source = Some(vec![])).contains("the source changed"));
}
