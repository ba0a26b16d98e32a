//! What the compiler knows of an operator: its steps, and the type that each stage has.
//!
//! The types here mirror the values in `pipeline`.

use super::pipeline::{MAX_STEPS, Reducer, Step};
use super::{Reduction, ReductionInto};
use crate::element::Element;

/// Any operator or chain. Unnameable outside the crate, which seals the public operator traits.
pub trait Operator: Copy {
    /// The arithmetic that its steps need.
    type Arithmetic: Arithmetic;
    /// The type of its result, given the working type.
    type After<W: Element>: Element;

    const STEPS: Steps;
    /// The reducer, where the type alone tells it.
    const REDUCER: Option<Reducer> = None;

    #[inline]
    fn reducer(&self) -> Option<Reducer> {
        Self::REDUCER
    }

    /// Fills one slot for each step.
    #[inline]
    fn write_parameters(&self, _slots: &mut [[f64; 2]]) {}
}

/// An operator that turns each `T` into one value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transform",
    note = "a reduction can only end a chain, and goes to `reduce` or `reduce_axes`"
)]
pub trait Map<T>: Operator {
    /// A type that is complex exactly if the result is. It stays `T` where it can, so that a generic
    /// caller's bound on `T` is enough.
    type Like: Element;
}

/// The steps of a chain.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    pub count: usize,
    pub list: [Step; MAX_STEPS],
}

impl Steps {
    pub const NONE: Steps = Steps { count: 0, list: [Step::Conjugate; MAX_STEPS] };

    pub const fn one(step: Step) -> Steps {
        let mut steps = Steps { count: 1, ..Steps::NONE };
        steps.list[0] = step;
        steps
    }

    const fn then(mut self, next: Steps) -> Steps {
        assert!(
            self.count + next.count <= MAX_STEPS,
            "this chain has more than 16 transforms, Identity aside; split it into two calls"
        );
        let mut index = 0;
        while index < next.count {
            self.list[self.count] = next.list[index];
            self.count += 1;
            index += 1;
        }
        self
    }
}

/// A kind of arithmetic. A chain uses the most demanding kind that any of its steps needs.
pub trait Arithmetic {
    type Working<T: Element>: Element;
    type With<Other: Arithmetic>: Arithmetic;
    type WithWrapping: Arithmetic;
}

/// No arithmetic: values keep their type.
pub enum Exact {}
/// Integers stay integers, of 64 bits.
pub enum Wrapping {}
/// Integers become floats.
pub enum Floating {}

impl Arithmetic for Exact {
    type Working<T: Element> = T;
    type With<Other: Arithmetic> = Other;
    type WithWrapping = Wrapping;
}

impl Arithmetic for Wrapping {
    type Working<T: Element> = T::Accumulator;
    type With<Other: Arithmetic> = Other::WithWrapping;
    type WithWrapping = Wrapping;
}

impl Arithmetic for Floating {
    type Working<T: Element> = T::Floating;
    type With<Other: Arithmetic> = Floating;
    type WithWrapping = Floating;
}

/// The type of what `O` makes of `T`.
pub type Outcome<O, T> =
    <O as Operator>::After<<<O as Operator>::Arithmetic as Arithmetic>::Working<T>>;

/// One operator after another, in a single pass over memory. Each transform's `then` makes one.
///
/// A chain holds up to 16 transforms, and may end in a reduction.
///
/// ```
/// use tilex::op;
///
/// let quantise = op::Affine { scale: 127.0, shift: 0.0 }
///     .then(op::Round)
///     .then(op::Clamp { min: -127.0, max: 127.0 });
/// let sum_of_squares = op::Square.then(op::Sum);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Then<A, B>(pub(super) A, pub(super) B);

impl<A: Operator, B: Operator> Operator for Then<A, B> {
    type Arithmetic = <A::Arithmetic as Arithmetic>::With<B::Arithmetic>;
    type After<W: Element> = B::After<A::After<W>>;

    const STEPS: Steps = A::STEPS.then(B::STEPS);
    const REDUCER: Option<Reducer> = B::REDUCER;

    #[inline]
    fn reducer(&self) -> Option<Reducer> {
        self.1.reducer()
    }

    #[inline]
    fn write_parameters(&self, slots: &mut [[f64; 2]]) {
        let (first, second) = slots.split_at_mut(A::STEPS.count);
        self.0.write_parameters(first);
        self.1.write_parameters(second);
    }
}

impl<T, A: Map<T>, B: Map<A::Like>> Map<T> for Then<A, B> {
    type Like = B::Like;
}

impl<T: Element, A: Map<T>, B: Reduction<A::Like>> Reduction<T> for Then<A, B> {
    type Output = Outcome<Self, T>;
}

impl<T: Element, U: Element, A: Map<T>, B: ReductionInto<A::Like, U>> ReductionInto<T, U>
    for Then<A, B>
{
}
