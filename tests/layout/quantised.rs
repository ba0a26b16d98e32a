//! The packings of quantised matrices, against their plain definitions.

use tilex::layouts::{BlockScales, gptq, q4_0, q8_0};
use tilex::{Const, Layout, Result};

const _: () = assert!(BlockScales::<Const<32768>, Const<256>>::IS_BIJECTION);

fn block_scales<const ROWS: usize, const COLUMNS: usize>() -> Result<()> {
    let layout = BlockScales::<Const<ROWS>, Const<COLUMNS>>::new().to_any()?;
    for (row, column) in (0..ROWS * COLUMNS).map(|k| (k / COLUMNS, k % COLUMNS)) {
        let (tile, k) = (row / 128 * COLUMNS.div_ceil(4) + column / 4, row % 128 * 4 + column % 4);
        let offset = tile * 512 + k / 4 % 32 * 16 + k / 128 * 4 + k % 4;
        assert_eq!(layout.offset_at(&[row, column]), Some(offset as isize));
    }
    Ok(())
}

#[test]
fn block_scales_lie_in_padded_tiles() -> Result<()> {
    block_scales::<128, 4>()?;
    block_scales::<384, 12>()?;
    block_scales::<192, 18>()?;
    block_scales::<5, 3>()
}

#[test]
fn a_gptq_word_holds_eight_inputs() -> Result<()> {
    let layout = gptq(24, 5)?;
    assert!(layout.shape().eq([3, 8, 5]));
    for (input, output) in (0..24 * 5).map(|k| (k / 5, k % 5)) {
        let offset = (input / 8 * 5 + output) * 8 + input % 8;
        assert_eq!(layout.offset_at(&[input / 8, input % 8, output]), Some(offset as isize));
    }
    Ok(())
}

#[test]
fn a_gguf_block_is_a_scale_and_then_its_codes() -> Result<()> {
    let ((bytes, byte_scales), (halves, half_scales)) = (q8_0(2, 96)?, q4_0(2, 96)?);
    for (block, j) in (0..6 * 32).map(|k| (k / 32, k % 32)) {
        let at = |layout: &tilex::AnyLayout, j| {
            layout.offset_at(&[block / 3, block % 3, j]).unwrap() as usize
        };
        assert_eq!((at(&byte_scales, 0) * 2, at(&half_scales, 0) * 2), (block * 34, block * 18));
        assert_eq!(at(&bytes, j), block * 34 + 2 + j);
        assert_eq!(at(&halves, j), (block * 18 + 2 + j % 16) * 2 + j / 16);
    }
    Ok(())
}

#[test]
fn a_short_block_or_an_overflow_is_refused() {
    assert_eq!(
        q8_0(2, 100).unwrap_err().to_string(),
        "cannot cut 100 elements into groups of 32: the last would have only 4; \
         pad the axis, or slice those off for a call of their own"
    );
    assert_eq!(q4_0(2, 100).unwrap_err(), q8_0(2, 100).unwrap_err());
    assert!(gptq(12, 4).unwrap_err().to_string().contains("12 elements into groups of 8"));
    let huge = usize::MAX / 32 * 32;
    assert!(q8_0(2, huge).is_err() && q4_0(2, huge).is_err() && gptq(huge, 2).is_err());
}
