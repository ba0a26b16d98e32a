//! What `explain` says of the traffic of a call, and of kernels that are slower than they could be.

use tilex::{Const, Device, DryRun, Result, bf16, explain};

fn report(call: impl FnOnce(&DryRun) -> Result<()>) -> String {
    explain(call).unwrap()[0].to_string()
}

#[track_caller]
fn assert_says(report: &str, line: &str) {
    assert!(report.contains(line), "no `{line}` in\n{report}");
}

fn product(vectors: usize, normalises: bool) -> String {
    report(|device| {
        let x = device.zero_tensor::<bf16, _>((vectors, 1, 4096))?;
        let matrix = device.zero_tensor::<bf16, _>((14_336, 4096))?;
        let mut y = device.zero_tensor::<bf16, _>((vectors, 14_336))?;
        device.map_axes((&matrix, &x, &mut y), [2], |(w, x, y)| {
            y.set(if normalises { (w * x - (w * x).mean()).max() } else { (w * x).sum() })
        })
    })
}

#[test]
fn an_operand_that_is_broadcast_along_a_slow_axis_is_swept() {
    assert_says(&product(8, true), "operand0, bf16: swept 8 times");
    assert_says(&product(8, true), "operand1, bf16: swept 14336 times");
    assert_says(&product(64, false), "operand0, bf16: swept 8 times");
}

#[test]
fn results_that_share_an_operand_read_it_once() {
    for vectors in 2..=8 {
        assert_says(&product(vectors, false), "operand0, bf16: read once");
    }
    assert_says(&product(8, false), "8 results share each load of operand0");
}

#[test]
fn a_general_kernel_comes_with_its_remedy() {
    fn softmax(shape: impl tilex::IntoLayout) -> String {
        report(|device| {
            let mut x = device.zero_tensor::<f32, _>(shape)?;
            device.map_axes(&mut x, [2], |x| x.set(x.get().softmax()))
        })
    }
    assert_says(
        &softmax((1, 500, 1024)),
        "general kernel: a run-time extent is 1; write it as `Const::<1>`",
    );
    assert_says(&softmax((4, 500, 1025)), "make the fastest extents static");
    assert_says(&softmax((1 << 12, 1 << 10, 1 << 10)), "its indices need 64 bits");
    for remedied in [softmax((Const::<1>, 500, 1024)), softmax((4, 500, Const::<1025>))] {
        assert!(!remedied.contains("general kernel"), "{remedied}");
    }
}

#[test]
fn a_reduction_that_many_results_share_is_computed_ahead() {
    let attention = report(|device| {
        let scores = device.zero_tensor::<f32, _>((32, 4096, Const::<1>))?;
        let values = device.zero_tensor::<bf16, _>((32, 4096, Const::<128>))?;
        let mut y = device.zero_tensor::<bf16, _>((32, Const::<128>))?;
        device.map_axes((&scores, &values, &mut y), [1], |(s, v, y)| y.set((s.softmax() * v).sum()))
    });
    assert_says(&attention, "a workspace of 256 bytes");
    assert_says(&attention, "then OuterReduce");
}
