//! What happens on the host while a closure records: nesting, panics, threads and limits.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use tilex::{Cpu, Device, Result, RowMajor, Tensor, Value, f16};

use crate::calls::assert_refused;

const FOREIGN: &[&str] = &["from another call"];

fn pair() -> Tensor<Cpu, f32, RowMajor<(usize,)>> {
    Cpu::new().tensor(&[1.0, 2.0], (2,)).unwrap()
}

#[test]
fn a_closure_may_make_calls_of_its_own() -> Result<()> {
    let (dev, x, mut y) = (Cpu::new(), pair(), pair());
    dev.map((&x, &mut y), |(value, y)| {
        let doubled = value * 2.0;
        let total = dev.map_reduce(&x, |x| x.sum()).unwrap();
        let greatest = dev.reduce(tilex::op::Max, x.view()).unwrap();
        assert!(dev.map(&x, |x| _ = x.sum()).is_err());
        assert!(catch_unwind(AssertUnwindSafe(|| dev.map(&x, |_| panic!("inner")))).is_err());
        y.set((doubled + total) * greatest);
    })?;
    assert_eq!(dev.read(&y)?, [10.0, 14.0]);
    Ok(())
}

#[test]
fn nested_calls_refuse_each_others_values_and_outputs() -> Result<()> {
    let (dev, x, mut y) = (Cpu::new(), pair(), pair());
    dev.map((&x, &mut y), |(outer, y)| {
        y.set(outer * 3.0);
        assert_refused(dev.map_reduce(&x, |inner| (inner + outer).sum()), FOREIGN);
        assert_refused(dev.map(&x, |inner| y.set(inner)), FOREIGN);
        assert_refused(dev.map_reduce(&x, |_| y.get().sum()), FOREIGN);
    })?;
    let escaped = dev.map(&mut y, |y| {
        let mut kept = None;
        dev.map(&x, |inner| kept = Some(inner)).unwrap();
        y.set(kept.unwrap());
    });
    assert_refused(escaped, FOREIGN);
    assert_eq!(dev.read(&y)?, [3.0, 6.0]);
    Ok(())
}

#[test]
fn a_value_of_another_thread_or_of_no_call_is_refused() -> Result<()> {
    let (dev, x) = (Cpu::new(), pair());
    // Each is the first call of its thread, so a count for each thread would confuse them.
    let made = thread::spawn(move || {
        let mut kept = None;
        dev.map(&pair(), |x| kept = Some(x)).map(|()| kept.unwrap())
    });
    let made = made.join().unwrap()?;
    let used = thread::spawn(move || dev.map_reduce(&pair(), |_| made.sum()));
    assert_refused(used.join().unwrap(), FOREIGN);

    let early = Value::from(2.0_f32) + 1.0;
    assert_refused(dev.map_reduce(&x, |x| (x * early).sum()), FOREIGN);
    assert_refused(
        dev.map_reduce(&x, |x| thread::spawn(move || x + x).join().unwrap().sum()),
        FOREIGN,
    );
    Ok(())
}

#[test]
fn a_panic_leaves_nothing_open() -> Result<()> {
    let (dev, mut y, kept) = (Cpu::new(), pair(), Cell::new(None));
    let call = AssertUnwindSafe(|| {
        dev.map(&mut y, |y| {
            y.set(7.0);
            kept.set(Some(y.get()));
            panic!("halfway")
        })
    });
    assert!(catch_unwind(call).is_err());
    assert_refused(dev.map(&mut y, |y| y.set(kept.get().unwrap())), FOREIGN);
    assert_eq!(dev.map_reduce(&y, |y| y.sum())?, 3.0);
    Ok(())
}

#[test]
fn a_thread_may_call_while_it_ends() {
    struct Last(mpsc::Sender<Result<f32>>);
    impl Drop for Last {
        fn drop(&mut self) {
            self.0.send(Cpu::new().map_reduce(&pair(), |x| x.sum())).unwrap();
        }
    }
    thread_local!(static LAST: Cell<Option<Last>> = const { Cell::new(None) });

    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        // Made first, it is dropped after what the call below keeps.
        LAST.set(Some(Last(sender)));
        Cpu::new().map_reduce(&pair(), |x| x.max())
    });
    assert_eq!(receiver.recv().unwrap(), Ok(3.0));
}

#[test]
fn the_limits_count_what_was_written() -> Result<()> {
    let (dev, x) = (Cpu::new(), pair());
    let added = |count| dev.map_reduce(&x, |x| (0..count).fold(x, |x, _| x + 1.0).max());
    assert_eq!(added(256)?, 258.0);
    assert_refused(added(257), &["257 operations", "256"]);
    // More terms than a formula can number.
    assert_refused(added(70_000), &["70000 operations"]);

    // Each of these is three folds.
    let norms = |count| {
        let norm = |x: Value<f64>, step: i32| (x * f64::from(step)).norm();
        dev.map_reduce(&x, |x| {
            (1..=count).map(|step| norm(x.eq(1.0).to::<f64>(), step)).reduce(|a, b| a + b).unwrap()
        })
    };
    assert_eq!(norms(8)?, 36.0);
    assert_refused(norms(9), &["9 reductions", "8"]);

    let numbers = |count: u32| {
        dev.map_reduce(&x, |_| {
            (1..=count).map(|n| Value::from(f64::from(n))).fold(None, |_, n| Some(n)).unwrap()
        })
    };
    assert_eq!(numbers(256)?, 256.0);
    assert_refused(numbers(257), &["2056 bytes", "2048"]);
    Ok(())
}

#[test]
fn the_last_set_counts_and_get_is_from_before() -> Result<()> {
    let (dev, mut y) = (Cpu::new(), pair());
    dev.map(&mut y, |y| {
        y.set(100.0);
        y.set(y.get() + 1.0);
    })?;
    assert_eq!(dev.read(&y)?, [2.0, 3.0]);
    Ok(())
}

fn host_numbers_keep_their_bits_in_any_order<D: Device>(dev: &D) -> Result<()> {
    let (x, z) = (dev.tensor(&[0_u8], (1,))?, tilex::Complex::new(0.1, -0.2));
    let returned = dev.map_reduce(&x, |_| {
        let (byte, long, truth) =
            (Value::from(-3_i8), Value::from(u64::MAX - 1), Value::from(true));
        (byte, long, truth, Value::from(z), Value::from(0.1_f32), Value::from(-2_i16).to::<i64>())
    })?;
    assert_eq!(returned, (-3, u64::MAX - 1, true, z, 0.1, -2));
    Ok(())
}

fn a_widened_input_set_to_its_own_type_keeps_its_bits<D: Device>(dev: &D) -> Result<()> {
    let bits = [0x7C01, 0xFE55, 0x8000];
    let (x, mut y) =
        (dev.tensor(&bits.map(f16::from_bits), (3,))?, dev.zero_tensor::<f16, _>((3,))?);
    dev.map((&x, &mut y), |(x, y)| y.set(x))?;
    assert!(dev.read(&y)?.into_iter().map(f16::to_bits).eq(bits));
    Ok(())
}

fn only_exact_conversions_are_seen_through<D: Device>(dev: &D) -> Result<()> {
    let (signed, unsigned) = (dev.tensor(&[-1_i8, 5], (2,))?, dev.tensor(&[200_u8, 100], (2,))?);
    let reduced = dev.map_reduce((&signed, &unsigned), |(s, u)| {
        (
            s.to::<u16>().max(),
            s.to::<u16>().sum(),
            s.to::<i32>().min(),
            u.to::<i8>().argmax(),
            u.to::<i32>().sum(),
        )
    })?;
    assert_eq!(reduced, (65535, 65540, -1, 1, 300));
    let odd = dev.tensor(&[(1_i32 << 24) + 1], (1,))?;
    assert_eq!(dev.map_reduce(&odd, |x| x.to::<f32>().to::<i32>())?, 1 << 24);
    Ok(())
}

on_every_device!(
    host_numbers_keep_their_bits_in_any_order,
    a_widened_input_set_to_its_own_type_keeps_its_bits,
    only_exact_conversions_are_seen_through,
);
