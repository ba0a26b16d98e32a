//! How far the positions and the counts in a formula reach, so that no output silently loses one.
//!
//! A *tally* is a position or a count. It is followed, as a range of whole numbers, through choices, exact
//! conversions and the arithmetic of integers. Arithmetic in floats makes an ordinary number of it.

use std::cell::Cell;

use self::Origin::{Data, Host, Tally};
use crate::element::kind::{Class, Kind};
use crate::formula::Function::{self, *};
use crate::formula::{Draft, Fold, Formula, Id, MAX_OPERANDS, MAX_RETURNED, Node};
use crate::lean::LeanArray;
use crate::plan::quantity::Quantity;

/// What each port was set to, before its conversion.
///
/// The stores cannot tell: `set(x)` and `set(x.to::<u8>())` store the same term, but only the second accepts a loss.
#[derive(Clone, Copy, Default)]
pub struct Given([Id; MAX_OPERANDS + MAX_RETURNED]);

impl Given {
    /// Gives `x` to a port that holds `kind`.
    #[inline]
    pub fn set(&mut self, draft: &mut Draft, port: usize, kind: Kind, x: Id) {
        let converted = draft.convert(x, kind);
        // A bool asks only whether a tally is 0.
        self.0[port] = if kind == Kind::Bool { converted } else { x };
        let element = draft.as_number(converted);
        draft.store(port, element);
    }

    /// Shows `check` each port that is given a tally, with its least and its greatest value.
    ///
    /// The formula has been analysed for the whole `shape`, and each fold takes at most `count` elements.
    #[inline]
    pub fn try_for_each_tally<E>(
        &self,
        draft: &Draft,
        shape: &[Quantity],
        count: u64,
        mut check: impl FnMut(usize, [i128; 2]) -> Result<(), E>,
    ) -> Result<(), E> {
        let formula = &draft.formula;
        let is_tally =
            |(_, fold, x): (Id, Fold, Id)| fold.finds_position() || counts(formula, fold, x);
        let has_tally = formula.positions != 0 || formula.has_scans;
        if !has_tally && (formula.passes == 0 || !formula.folds().any(is_tally)) {
            return Ok(());
        }
        let reaches = SPARE.try_with(Cell::take).unwrap_or_default();
        let mut analysis = Analysis { draft, shape, count: count.into(), reaches };
        analysis.run();
        let streamed = formula.stores.iter().filter(|store| formula.scatter(store).is_none());
        let set = streamed.map(|store| (store.port, self.0[usize::from(store.port)]));
        let scattered = draft.scattered.iter().filter(|(port, _)| formula.written >> port & 1 == 1);
        let verdict =
            set.chain(scattered.copied()).try_for_each(|(port, x)| match analysis.of(x) {
                Reach { origin: Tally, low, high } => check(port.into(), [low, high]),
                _ => Ok(()),
            });
        let _ = SPARE.try_with(|spare| spare.set(analysis.reaches));
        verdict
    }
}

thread_local! {
    /// Memory that the next call reuses.
    static SPARE: Cell<Vec<Reach>> = const { Cell::new(Vec::new()) };
}

/// Whether a fold counts the elements for which a condition holds.
fn counts(formula: &Formula, fold: Fold, x: Id) -> bool {
    fold == Fold::Sum
        && formula.widened_from(x).is_some_and(|condition| formula[condition].kind == Kind::Bool)
}

/// Where a value comes from. A choice between two has the later origin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// Whole numbers of the host.
    Host,
    /// Anything that is not followed, such as an operand's elements. It is never the cause of a refusal.
    Data,
    /// A position or a count.
    Tally,
}

/// The whole numbers from `low` to `high`.
#[derive(Clone, Copy)]
struct Reach {
    origin: Origin,
    low: i128,
    high: i128,
}

impl Reach {
    fn any(kind: Kind) -> Self {
        let [low, high] = kind.whole_numbers();
        Reach { origin: Data, low, high }
    }

    /// A constant or a host number, from its bits.
    fn number(kind: Kind, bits: u64) -> Self {
        let float = |x: f64| (x as i128, x.fract() == 0.0);
        let spare_bits = 64 - kind.bits();
        let (value, is_whole) = match kind.class() {
            Class::Float if kind == Kind::F32 => float(f32::from_bits(bits as u32).into()),
            Class::Float => float(f64::from_bits(bits)),
            Class::Signed => (((bits as i64) << spare_bits >> spare_bits).into(), true),
            _ => (bits.into(), true),
        };
        Reach { origin: if is_whole { Host } else { Data }, low: value, high: value }.within(kind)
    }

    /// The part that a type holds. What wraps or rounds in a formula's own arithmetic is its author's choice.
    fn within(self, kind: Kind) -> Self {
        let any = Reach::any(kind);
        let (low, high) = (self.low.max(any.low), self.high.min(any.high));
        if low <= high { Reach { low, high, ..self } } else { any }
    }

    /// Through a function whose extremes are at the corners.
    fn corners(self, other: Reach, rule: fn(i128, i128) -> i128) -> [i128; 2] {
        let [a, b] =
            [self.low, self.high].mapped(|x| [other.low, other.high].mapped(|y| rule(x, y)));
        [a[0].min(a[1]).min(b[0]).min(b[1]), a[0].max(a[1]).max(b[0]).max(b[1])]
    }

    /// Either of two. Beside a position or a count, data is converted as it would be alone.
    fn or(self, other: Reach) -> Self {
        match (self.origin, other.origin) {
            (Tally, Data) => self,
            (Data, Tally) => other,
            (a, b) => Reach {
                origin: a.max(b),
                low: self.low.min(other.low),
                high: self.high.max(other.high),
            },
        }
    }
}

struct Analysis<'a> {
    draft: &'a Draft,
    shape: &'a [Quantity],
    count: i128,
    /// That of each term so far.
    reaches: Vec<Reach>,
}

impl Analysis<'_> {
    fn of(&self, x: Id) -> Reach {
        self.reaches[usize::from(x.0)]
    }

    fn node(&self, x: Id) -> Node {
        self.draft.formula[x].node
    }

    fn run(&mut self) {
        self.reaches.clear();
        for (id, term) in (0..).map(Id).zip(&self.draft.formula.terms) {
            let reach = self.follow(id, term.node, term.kind).map(|reach| reach.within(term.kind));
            self.reaches.push(reach.unwrap_or(Reach::any(term.kind)));
        }
    }

    /// The reach of a term, unless nothing is known of it.
    fn follow(&self, id: Id, node: Node, kind: Kind) -> Option<Reach> {
        let tally = |high| Some(Reach { origin: Tally, low: 0, high });
        match node {
            Node::Position(axis) => tally(i128::from(self.shape[usize::from(axis)].get) - 1),
            Node::Fold(fold, _) if fold.finds_position() => tally(self.count - 1),
            Node::Fold(fold, x) if counts(&self.draft.formula, fold, x) => tally(self.count),
            Node::Fold(fold, x) if fold.picks() => Some(self.of(x)),
            // A sum picks a position too, where a mask leaves only one.
            Node::Fold(Fold::Sum, x) if kind.is_integer() && self.of(x).origin == Tally => {
                Some(self.of(x))
            }
            Node::Scan(scan, [x, _]) if counts(&self.draft.formula, scan.fold, x) => {
                tally(self.count - i128::from(scan.is_exclusive))
            }
            Node::Scan(scan, [x, _]) if scan.fold.picks() => Some(self.of(x)),
            Node::Select([key, ..]) => Some(self.of(key)),
            Node::Constant(_) | Node::Argument(_) => {
                Some(Reach::number(kind, self.draft.known_bits(id)?))
            }
            Node::Apply(Convert, [x, ..]) => {
                let (x, any) = (self.of(x), Reach::any(kind));
                (any.low <= x.low && x.high <= any.high).then_some(x)
            }
            Node::Apply(function @ (Min | Max), [a, b, _]) => {
                Some(extreme(function, self.of(a), self.of(b)))
            }
            Node::Apply(Select, [condition, a, b]) => {
                let arms = [self.arm(a, condition, true), self.arm(b, condition, false)];
                arms.into_iter().flatten().reduce(Reach::or)
            }
            Node::Apply(function, operands) if kind.is_integer() => {
                let [a, b] = [operands[0], operands[function.arity() - 1]].mapped(|x| self.of(x));
                if a.origin == Data || b.origin == Data {
                    return with_data(function, a, b);
                }
                let [low, high] = arithmetic(function, kind, a, b)?;
                Some(Reach { origin: a.origin.max(b.origin), low, high })
            }
            Node::Apply(..) | Node::Fold(..) | Node::Load(_) | Node::Count => None,
            Node::Scan(..) | Node::Require(..) => None,
            // An element of a table is data, even at a position.
            Node::Inside(..) | Node::Gather(..) | Node::Scatter(..) => None,
        }
    }

    /// The reach of `x` where `condition` is `truth`, unless it cannot be.
    fn arm(&self, x: Id, condition: Id, truth: bool) -> Option<Reach> {
        let (mut reach, kind) = (self.of(x), self.draft.kind(x));
        // All ones is the usual mark of "none", and stays all ones in any narrower integer.
        let all_ones = if kind.class() == Class::Signed { -1 } else { Reach::any(kind).high };
        if kind.is_integer() && reach.origin == Host && reach.low == all_ones {
            return Some(Reach::any(kind));
        }
        let is_nan_test = |test| matches!(self.node(test), Node::Apply(Ne, [a, b, _]) if a == b);
        let facts = match self.node(condition) {
            // As in the clamp of floats. A whole number is no NaN.
            Node::Apply(Or, [test, other, _]) if is_nan_test(other) => [test; 2],
            Node::Apply(Or, [a, b, _]) if !truth => [a, b],
            Node::Apply(And, [a, b, _]) if truth => [a, b],
            _ => [condition; 2],
        };
        // Each fact that compares `x` cuts off one end of its reach.
        for fact in facts {
            let Node::Apply(order @ (Lt | Le), [a, b, _]) = self.node(fact) else { continue };
            let (lesser, greater) = if truth { (a, b) } else { (b, a) };
            // A strict order keeps whole numbers 1 apart, but data may have a fraction.
            let is_strict = (order == Lt) == truth;
            let gap = |other| i128::from(is_strict && self.of(other).origin != Data);
            if x == lesser {
                reach.high = reach.high.min(self.of(greater).high - gap(greater));
            } else if x == greater {
                reach.low = reach.low.max(self.of(lesser).low + gap(lesser));
            }
        }
        (reach.low <= reach.high).then_some(reach)
    }
}

/// The lesser or the greater of two.
fn extreme(function: Function, a: Reach, b: Reach) -> Reach {
    let [low, high] = a.corners(b, if function == Min { i128::min } else { i128::max });
    let either = a.or(b);
    let [low, high] = [low, high].mapped(|end| end.clamp(either.low, either.high));
    Reach { low, high, ..either }
}

/// An offset or a factor that is not negative, such as a mask, cannot be trusted to make a tally smaller.
fn with_data(function: Function, a: Reach, b: Reach) -> Option<Reach> {
    let (data, other) = if a.origin == Data { (a, b) } else { (b, a) };
    (matches!(function, Add | Mul) && other.origin == Tally && data.low >= 0).then_some(other)
}

/// The least and the greatest result of a function of integers. One of a single operand takes `a`.
fn arithmetic(function: Function, kind: Kind, a: Reach, b: Reach) -> Option<[i128; 2]> {
    let (is_natural, magnitude) = (a.low >= 0 && b.low >= 0, |x: Reach| x.high.max(-x.low));
    Some(match function {
        Add => [a.low + b.low, a.high + b.high],
        Sub => [a.low - b.high, a.high - b.low],
        Neg => [-a.high, -a.low],
        Abs => [a.low.max(-a.high).max(0), magnitude(a)],
        Mul => a.corners(b, i128::saturating_mul),
        Div if b.low > 0 || b.high < 0 => a.corners(b, |x, y| x / y),
        Div if is_natural => [0, a.high],
        Div => [-magnitude(a), magnitude(a)],
        Rem => {
            let most = (magnitude(b) - 1).max(0);
            [a.low.clamp(-most, 0), a.high.clamp(0, most)]
        }
        Shl if b.low >= 0 => a.corners(b, |x, y| x.saturating_mul(1 << y.min(64))),
        Shr if b.low >= 0 => a.corners(b, |x, y| x >> y.min(64)),
        And => [0, [a, b].into_iter().filter(|x| x.low >= 0).map(|x| x.high).min()?],
        Or | Xor if is_natural => {
            let ones = (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1;
            [0, ones.min(a.high + b.high)]
        }
        Not if kind.class() == Class::Signed => [!a.high, !a.low],
        _ => return None,
    })
}
