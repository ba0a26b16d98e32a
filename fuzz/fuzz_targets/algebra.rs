//! The algebra's parser, and each operation against its law.
#![no_main]

use tilex::Result;
use tilex::algebra::Layout;
use tilex_fuzz::{Input, allow_refusal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| allow_refusal(run(bytes)));

/// Text is two layouts with `;` between them. Other bytes build the two.
fn run(bytes: &[u8]) -> Result<()> {
    let input = &mut Input::huge(bytes);
    let (a, b) = match str::from_utf8(bytes).ok().and_then(|text| text.split_once(';')) {
        Some((a, b)) => (Layout::parse(a)?, Layout::parse(b)?),
        None => (build(input, 2)?, build(input, 2)?),
    };
    let checks = [unary, compose, complement, left_inverse, divide, product];
    checks.iter().for_each(|check| allow_refusal(check(&a, &b)));
    Ok(())
}

fn build(input: &mut Input, depth: usize) -> Result<Layout> {
    if depth > 0 && input.below(4) == 3 {
        let modes: Result<Vec<_>> = (0..input.below(4)).map(|_| build(input, depth - 1)).collect();
        return Ok(Layout::tuple(&modes?)?);
    }
    let shape = input.shape();
    Ok(Layout::new(&shape, &input.numbers(shape.len()))?)
}

/// The offset of any index; past the size, the last mode runs on.
fn at(layout: &Layout, mut index: u128) -> u128 {
    let (last, mut offset) = (layout.flat_modes().len().saturating_sub(1), 0);
    for (mode, (extent, stride)) in layout.flat_modes().enumerate() {
        offset += if mode == last { index } else { index % extent as u128 } * stride as u128;
        index /= extent as u128;
    }
    offset
}

/// The first indices, the last, and some between. The layout must also print and parse back.
fn samples(layout: &Layout) -> impl Iterator<Item = u128> + use<> {
    assert_eq!(Layout::parse(&layout.to_string()), Ok(*layout));
    let size = layout.size() as u128;
    assert_eq!(at(layout, size - 1) + 1, layout.cosize() as u128, "{layout}");
    (0..size.min(24)).flat_map(move |i| [i, size - 1 - i, i * 0x9E37_79B9_7F4A_7C15 % size])
}

fn unary(a: &Layout, b: &Layout) -> Result<()> {
    let (flat, inverse) = (a.coalesce(), a.right_inverse());
    assert_eq!((flat.size(), a.reverse_modes().size()), (a.size(), a.size()), "{a}");
    assert!(samples(a).all(|i| a.offset(i as usize) == Some(at(a, i) as usize)), "{a}");
    assert!(samples(&flat).all(|i| at(&flat, i) == at(a, i)), "{a} coalesces to {flat}");
    assert!(samples(&inverse).all(|i| at(a, at(&inverse, i)) == i), "{a} inverts to {inverse}");
    assert!((1..=a.size().min(b.size())).contains(&a.max_common_vector(b)), "{a} and {b}");
    Ok(a.mode(b.size() - 1).map(drop)?)
}

fn compose(a: &Layout, b: &Layout) -> Result<()> {
    let result = a.compose(b)?;
    assert_eq!(result.size(), b.size(), "{a} with {b}");
    assert!(samples(&result).all(|i| at(&result, i) == at(a, at(b, i))), "{a} with {b}: {result}");
    Ok(())
}

fn complement(a: &Layout, b: &Layout) -> Result<()> {
    let (bound, gaps) = (b.cosize(), a.complement(b.cosize())?);
    let moving = a.flat_modes().filter(|mode| mode.1 > 0).map(|mode| mode.0 as u128);
    let count = moving.product::<u128>() * gaps.size() as u128;
    assert_eq!(count, a.cosize() as u128 + gaps.cosize() as u128 - 1, "{a} in {bound}: {gaps}");
    assert!(count >= bound as u128, "{a} in {bound}: {gaps}");
    assert!(samples(&gaps).all(|i| i == 0 || at(&gaps, i - 1) < at(&gaps, i)), "{a}: {gaps}");
    Ok(())
}

fn left_inverse(a: &Layout, _: &Layout) -> Result<()> {
    let inverse = a.left_inverse()?;
    assert!(inverse.size() >= a.cosize(), "{a} inverts to {inverse}");
    assert!(samples(a).all(|i| at(&inverse, at(a, i)) == i), "{a} inverts to {inverse}");
    Ok(())
}

fn divide(a: &Layout, b: &Layout) -> Result<()> {
    let tilers = (0..b.rank()).map(|mode| b.mode(mode)).collect::<Result<Vec<_>, _>>()?;
    let by_mode = [Layout::logical_divide_by_mode, Layout::zipped_divide, Layout::tiled_divide];
    for divide in by_mode.into_iter().chain([Layout::flat_divide as _]) {
        if let Ok(tiles) = divide(a, &tilers) {
            assert!(tiles.size() >= a.size(), "{a} by the modes of {b}: {tiles}");
        }
    }
    allow_refusal(a.compose_by_mode(&tilers).map(drop).map_err(Into::into));
    let tiles = a.logical_divide(b)?;
    let rest = b.complement(a.size())?;
    let index = |i| at(b, i % b.size() as u128) + at(&rest, i / b.size() as u128);
    assert!(samples(&tiles).all(|i| at(&tiles, i) == at(a, index(i))), "{a} by {b}: {tiles}");
    Ok(())
}

fn product(a: &Layout, b: &Layout) -> Result<()> {
    for product in [Layout::blocked_product, Layout::raked_product] {
        if let Ok(copies) = product(a, b) {
            assert_eq!(copies.size(), a.size() * b.size(), "{a} times {b}: {copies}");
        }
    }
    let copies = a.logical_product(b)?;
    assert_eq!(copies.size(), a.size() * b.size(), "{a} times {b}: {copies}");
    assert!(samples(a).all(|i| at(&copies, i) == at(a, i)), "{a} times {b}: {copies}");
    Ok(())
}
