use tilex::algebra::{ConstLayout, Layout, Lifted, layout, unwrap};
use tilex::{Expr, eval, expr};

use crate::model::apply;

/// A 4 × 6 matrix, stored as row-major 2 × 2 blocks.
struct Blocks;

impl ConstLayout for Blocks {
    const LAYOUT: Layout =
        unwrap(layout("(2,2):(2,1)").blocked_product(&layout("(2,3):(3,1)"))).reverse_modes();
}

struct Listed<const I: usize>;

impl<const I: usize> ConstLayout for Listed<I> {
    const LAYOUT: Layout =
        layout(["1:0", "5:3", "(2,3,2):(1,0,7)", "(4,1):(1,7)", "((2,3),(1,5)):((40,1),(9,3))"][I]);
}

/// The most modes that a layout can have, none of which merge.
struct BitReversal;

impl ConstLayout for BitReversal {
    const LAYOUT: Layout = {
        let (mut strides, mut i) = ([0; 32], 0);
        while i < 32 {
            strides[i] = 1 << (31 - i);
            i += 1;
        }
        unwrap(Layout::new(&[2; 32], &strides))
    };
}

#[test]
fn a_lifted_layout_evaluates_to_its_offsets_and_runs_on() {
    fn check<L: ConstLayout>() {
        let values: Vec<_> = (0..100).map(eval::<Lifted<L>>).collect();
        assert_eq!(values, apply(&L::LAYOUT, 0..100), "{}", L::LAYOUT);
    }
    check::<Blocks>();
    check::<Listed<0>>();
    check::<Listed<1>>();
    check::<Listed<2>>();
    check::<Listed<3>>();
    check::<Listed<4>>();
    const _: () = assert!(eval::<Lifted<BitReversal>>(0x9234_5679) == 0x9E6A_2C49);
}

#[test]
fn a_lifted_layout_has_no_idle_operators_and_is_an_operand() {
    assert_eq!(Lifted::<Listed<2>>::infix().to_string(), "k % 2 + k / 6 * 7");
    assert_eq!(eval::<expr!({ Lifted<Listed<1>> } + 100)>(2), 106);
}

#[cfg(feature = "std")]
#[test]
fn a_lifted_layout_drives_a_device() -> tilex::Result<()> {
    use tilex::{Const, Cpu, Device, RowMajor, Tile, View, ViewMut, op};

    type Shape = (Const<4>, Const<6>);

    fn pack<D: Device, L: ConstLayout>(device: &D, rows: &[i32]) -> tilex::Result<Vec<i32>> {
        let (source, mut packed) = (device.upload(rows)?, device.zeros::<i32>(rows.len())?);
        let source = View::new(&source, RowMajor::new((4, 6)))?;
        let blocks = ViewMut::new(&mut packed, Tile::<Shape, Lifted<L>>::new())?;
        device.transform(op::Identity, source, blocks)?;
        device.download(&packed)
    }

    let packed = pack::<_, Blocks>(&Cpu::new(), &(0..24).collect::<Vec<_>>())?;
    assert_eq!(packed[..12], [0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11]);
    assert_eq!(packed[12..], [12, 13, 18, 19, 14, 15, 20, 21, 16, 17, 22, 23]);

    let mut row_sums = vec![0_i64; 4];
    let blocks = View::new(&packed, Tile::<Shape, Lifted<Blocks>>::new())?;
    Cpu::new().reduce_axes(
        op::Sum,
        blocks,
        [1],
        ViewMut::new(&mut row_sums, RowMajor::new((4,)))?,
    )?;
    assert_eq!(row_sums, [15, 51, 87, 123]);
    Ok(())
}

#[test]
fn large_lifted_tiles_are_proved_at_build_time() {
    use tilex::{Const, Tile};

    /// An N × N matrix of row-major 16 × 8 blocks.
    struct Large<const N: usize>;

    impl<const N: usize> ConstLayout for Large<N> {
        const LAYOUT: Layout = {
            let pattern = unwrap(Layout::new(&[N / 16, N / 8], &[N / 8, 1]));
            unwrap(layout("(16,8):(8,1)").blocked_product(&pattern)).reverse_modes()
        };
    }

    type Square<const N: usize> = Tile<(Const<N>, Const<N>), Lifted<Large<N>>>;
    const _: () = assert!(Square::<4096>::IS_BIJECTION && Square::<4096>::WIDEST_VECTOR == 8);
    const _: () = assert!(Square::<4800>::IS_BIJECTION && Square::<4800>::WIDEST_VECTOR == 8);
    assert_eq!(Tile::<(Const<{ 1 << 32 }>,), Lifted<BitReversal>>::SPAN, 1 << 32);
}
