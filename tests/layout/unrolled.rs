use tilex::consts::U2;
use tilex::generic_array::GenericArray;
use tilex::{Const, Constant, Eval, LoopBody, eval, expr, static_for};

struct Squares(Vec<usize>);

impl LoopBody for Squares {
    fn step<I: Constant>(&mut self) {
        self.0.push(eval::<expr!({ I } * k)>(I::VALUE));
    }
}

#[test]
fn the_function_runs_each_step_once_and_in_order() {
    fn check<const HALF: usize, const ODD: usize>() {
        let mut squares = Squares(vec![]);
        static_for::<expr!({ Const<HALF> } * 2 + { Const<ODD> })>(&mut squares);
        assert!(squares.0.into_iter().eq((0..HALF * 2 + ODD).map(|index| index * index)));
    }
    check::<0, 0>();
    check::<0, 1>();
    check::<4, 0>();
    // More steps than the compiler's recursion limit has levels.
    check::<64, 1>();
}

#[test]
fn no_step_is_built_past_the_count() {
    struct Below<const N: usize>(usize);

    impl<const N: usize> LoopBody for Below<N> {
        fn step<I: Constant>(&mut self) {
            self.0 += const { eval::<expr!({ Const<N> } - 1 - { I })>(0) };
        }
    }
    let mut sum = Below::<5>(0);
    static_for::<Const<5>>(&mut sum);
    assert_eq!(sum.0, 4 + 3 + 2 + 1);
}

#[test]
fn the_macro_runs_each_step_once_and_in_order() {
    let mut seen = vec![];
    static_for!(I in 0..0 { seen.push(I::VALUE) });
    static_for!(I in 0..32 { seen.push(I::VALUE) });
    assert!(seen.into_iter().eq(0..32));
}

#[test]
fn the_macro_nests_and_gives_its_index_to_eval() {
    let mut lengths = vec![];
    static_for!(I in 0..2 {
        static_for!(J in 0..3 {
            lengths.push(GenericArray::<u8, Eval<expr!({I} * 10 + {J} * k), U2>>::default().len());
        });
    });
    assert_eq!(lengths, [0, 2, 4, 10, 12, 14]);
}

#[test]
fn the_macro_may_return_early() {
    fn first_at_least(limit: usize) -> Option<usize> {
        static_for!(I in 0..4 {
            if eval::<expr!({I} * {I})>(0) >= limit {
                return Some(I::VALUE);
            }
        });
        None
    }
    assert_eq!([3, 10].map(first_at_least), [Some(2), None]);
}
