//! `display`. Each text without a precision is what NumPy 2.4 prints.

use tilex::{AnyLayout, Complex, Cpu, Device, Element, Result, View, bf16, f16, u4};

#[track_caller]
fn assert_prints<T: Element>(values: &[T], shape: &[usize], expected: &str) {
    let view = View::new(values, shape).unwrap();
    assert_eq!(Cpu::new().display(view).unwrap().to_string(), expected);
}

#[track_caller]
fn assert_row_prints<T: Element>(values: &[T], expected: &str) {
    assert_prints(values, &[values.len()], expected);
}

#[test]
fn floats_take_the_fewest_digits_of_their_type() {
    assert_row_prints(&[0.1_f32, 1.0 / 3.0], "[0.1        0.33333334]");
    assert_row_prints(&[0.1_f64, 1.0 / 3.0], "[0.1        0.33333333]");
    assert_row_prints(&[0.1, 1.0 / 3.0].map(f16::from_f64), "[0.1    0.3333]");
    assert_row_prints(&[1.0, f64::NAN, -f64::INFINITY, -0.0], "[  1.  nan -inf  -0.]");
    assert_row_prints(
        &[Complex::new(1.0_f32, 2.5), Complex::new(-3.25, -10.0)],
        "[ 1.   +2.5j -3.25-10.j ]",
    );
}

#[test]
fn floats_of_a_wide_range_take_exponents() {
    assert_row_prints(&[1e-5, 1.5, f32::NAN, -f32::INFINITY], "[1.0e-05 1.5e+00     nan    -inf]");
    assert_row_prints(&[1e100, -2.25], "[ 1.00e+100 -2.25e+000]");
    assert_row_prints(&[1.0_f32, 1001.0], "[1.000e+00 1.001e+03]");
    assert_row_prints(&[1e6_f32, 2e6], "[1.e+06 2.e+06]");
    assert_row_prints(&[1e6_f64, 2e6], "[1000000. 2000000.]");
}

#[test]
fn axes_nest_and_long_rows_wrap() {
    let blocks = "[[[-15 -10]\n  [ -5   0]]\n\n [[  5  10]\n  [ 15  20]]]";
    assert_prints(&Vec::from_iter((-3..5).map(|n| n * 5)), &[2, 2, 2], blocks);
    assert_row_prints(&[true, false], "[ True False]");
    assert_prints(&[true], &[], "True");
    assert_prints(&[2.0_f32], &[], "2.0");
    assert_prints::<f32>(&[], &[3, 0], "[]");
    let lines = [
        "[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25",
        " 3.5  3.75 4.   4.25 4.5  4.75 5.   5.25 5.5  5.75 6.   6.25 6.5  6.75",
        " 7.   7.25]",
    ];
    assert_row_prints(&Vec::from_iter((0..30).map(|n| n as f32 / 4.0)), &lines.join("\n"));
}

#[test]
fn a_precision_fixes_the_digits() -> Result<()> {
    let (dev, values) = (Cpu::new(), [0.1, -12.0, 1e-6].map(bf16::from_f32));
    assert_eq!(format!("{:.3}", dev.display(View::new(&values, (2,))?)?), "[  0.100 -12.000]");
    assert_eq!(
        format!("{:.1}", dev.display(View::new(&values, (3,))?)?),
        "[ 1.0e-01 -1.2e+01  1.0e-06]"
    );
    assert_eq!(
        format!("{:.1}", dev.display(View::from_bytes::<u4>(&[0xF1], 0, (2,))?)?),
        "[ 1 15]"
    );
    Ok(())
}

fn only_the_ends_of_a_large_tensor_are_read<D: Device>(dev: &D) -> Result<()> {
    let x = dev.tensor(&Vec::from_iter(0..800), (8, 100))?;
    // No memory could hold a copy of this.
    let huge = View::new(x.buffer(), AnyLayout::new(&[1 << 50, 100], &[0, 1], 0)?)?;
    let rows = ["[ 0  1  2 ... 97 98 99]"; 3].join("\n ");
    assert_eq!(dev.display(huge)?.to_string(), format!("[{rows}\n ...\n {rows}]"));

    let block = "[[  0   1   2 ...  97  98  99]
  [100 101 102 ... 197 198 199]
  [200 201 202 ... 297 298 299]
  ...
  [500 501 502 ... 597 598 599]
  [600 601 602 ... 697 698 699]
  [700 701 702 ... 797 798 799]]";
    let twice = x.view().broadcast((2, 8, 100))?;
    assert_eq!(dev.display(twice)?.to_string(), format!("[{block}\n\n {block}]"));
    Ok(())
}

on_every_device!(only_the_ends_of_a_large_tensor_are_read);
