use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use tilex::consts::{U4, U8, U16};
use tilex::layouts::{Morton, Swizzle};
use tilex::{AnyLayout, ColMajor, Expr, Ik, Layout, RowMajor, Tile, eval, expr};

use crate::{assert_refused, offsets};

/// The functions are `constexpr`, so a C++ compiler checks their values with `static_assert`, and
/// refuses any undefined behaviour on the way.
#[test]
#[cfg_attr(not(unix), ignore = "needs a C compiler, as `cc`, that takes C++")]
fn a_compiler_finds_the_same_values() -> Result<(), Box<dyn std::error::Error>> {
    let mut source = String::new();
    let mut add = |name: &str, function: String, values: Vec<u64>| {
        source += &function;
        for (k, value) in values.iter().enumerate() {
            writeln!(source, "static_assert({name}({k}) == {value}ull, \"{name}\");").unwrap();
        }
    };
    macro_rules! expressions {
        ($($name:literal: $type:ty,)*) => {$(
            let values = (0..80).map(|k| eval::<$type>(k) as u64).collect();
            add($name, <$type>::cuda_function($name)?.to_string(), values);
        )*};
    }
    expressions! {
        "same": Ik,
        "fixed": expr!(0xffff_ffff_ffff_ffff),
        "arithmetic": expr!((k * 0x1_0000_0001 + 7 - k) / 3 % 1_000_000_000_007),
        "bits": expr!((k | 9) ^ (k & 12) << 40),
        "shifts": expr!((0xffff_ffff_ffff_ffff >> k) + (k >> 64)),
        "extremes": expr!(min(k, 30) * max(k, 50)),
        "rounded": expr!(div_ceil(0xffff_ffff_ffff_ffff - k, 7) + round_up(k, k % 5 + 1)),
        "nested": expr!(substitute(substitute(k * k, k + 1), k / 2)),
    }
    let swizzled = Tile::<(U8, U16), Swizzle<3, 1, 3>>::new();
    for (name, layout) in [
        ("scalar", RowMajor::new(()).to_any()?),
        ("empty", RowMajor::new((3, 0)).to_any()?),
        ("rows", RowMajor::new((2, 1, 3, 4)).to_any()?),
        ("columns", ColMajor::new((2, 3, 4)).to_any()?),
        ("backwards", AnyLayout::new(&[2, 3, 2, 2], &[0, -5, -2, -1], 20)?),
        ("swizzled", swizzled.to_any()?),
        ("part", swizzled.repeat(2, 200).flip(1)?.slice(2, 3, 4, 3)?.permute([2, 0, 1])?.to_any()?),
        ("morton", Morton::<U4, U8>::new().to_any()?),
    ] {
        let values = offsets(layout).into_iter().map(u64::from).collect();
        add(name, layout.cuda_function(name)?.to_string(), values);
    }

    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("functions.cpp");
    std::fs::write(&path, source)?;
    let output = Command::new("cc").args(["-std=c++14", "-fsyntax-only"]).arg(&path).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

#[test]
fn the_text_is_a_function_for_host_and_device() -> tilex::Result<()> {
    let expected = "\
// k + k / 32
#ifdef __CUDACC__
__host__ __device__
#endif
constexpr unsigned long long padded(unsigned long long k) {
    const unsigned long long t0 = k / 32ull;
    const unsigned long long t1 = k + t0;
    return t1;
}
";
    assert_eq!(<expr!(k + k / 32)>::cuda_function("padded")?.to_string(), expected);
    for (name, place) in [("", "byte 0"), ("2d", "byte 0"), ("my tile", "byte 2")] {
        assert_refused(Ik::cuda_function(name).map(drop), &["not an identifier", place]);
    }
    Ok(())
}
