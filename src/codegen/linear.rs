//! Terms that gain 1 from lane to lane, such as the offsets of a gathered row. Only their first lane is computed.

use super::code::Width::{B64, Pred};
use super::code::{Code, Reg, compute};
use super::convert::convert;
use super::number::Number;
use super::scope::Scope;
use super::site::Site;
use super::{function, index};
use crate::few::FewMap;
use crate::formula::Function::{Clamped, Convert, Mirrored, Wrapped};
use crate::formula::{Id, Node};
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::numbers::{Input, Walk};

/// A term that gains 1 at each lane, beside one that is the same in all.
pub struct Line {
    pub first: Reg,
    pub level: Reg,
    /// Whether that is so of this packet, unless it is sure.
    pub holds: Option<Reg>,
}

struct Tracer<'a, 'b> {
    scope: &'a mut Scope<'b>,
    site: &'a Site<'a>,
    slopes: Vec<Option<i64>>,
    firsts: FewMap<Id, Number>,
    holds: Option<Reg>,
}

/// What a position gains from lane to lane.
fn step(site: &Site<'_>, axis: u8) -> Input {
    let walk = if site.taps > 1 { Walk::Within } else { Walk::Abreast };
    site.stride(walk, Channel::axis(axis.into())).unwrap_or_default()
}

impl Scope<'_> {
    /// Where only arguments tell how lanes move, they are taken to run along `axis`, or else the last that has a position.
    pub fn line(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        rising: Id,
        level: Id,
        axis: Option<u8>,
    ) -> Option<Line> {
        let (kernel, is_straight) = (site.kernel, site.taps == 1 || site.taps == site.lanes);
        if site.lanes == 1 || !is_straight || !site.walked.is_empty() {
            return None;
        }
        let axis = axis.or(kernel.formula.positions.checked_ilog2().map(|last| last as u8));
        let of_leaf = |leaf| match leaf {
            Node::Position(own) => match step(site, own) {
                Input::Baked(step) => Some(step),
                _ => Some((Some(own) == axis).into()),
            },
            Node::Load(port) => {
                let access =
                    kernel.accesses.iter().find(|access| access.port == usize::from(port))?;
                let is_shared = !access.per_lane && site.taps > 1;
                (is_shared || matches!(access.pattern, Pattern::Repeated | Pattern::Any))
                    .then_some(0)
            }
            Node::Fold(..) | Node::Select(_) => (site.taps > 1).then_some(0),
            Node::Scan(..) => None,
            _ => Some(0),
        };
        let mut slopes = Vec::new();
        kernel.formula.slopes(of_leaf, &mut slopes);
        if [rising, level].mapped(|id| slopes[usize::from(id.0)]) != [Some(1), Some(0)] {
            return None;
        }
        let leaves = self.below([rising, level]);
        let mut tracer = Tracer { scope: self, site, slopes, firsts: FewMap::new(), holds: None };
        leaves.into_iter().for_each(|id| tracer.test_step(code, id));
        let [first, level] = [rising, level].mapped(|id| tracer.first(code, id).re);
        Some(Line { first, level, holds: tracer.holds })
    }
}

impl Tracer<'_, '_> {
    fn require(&mut self, code: &mut Code, condition: Option<Reg>) {
        self.holds = code.both(self.holds, condition);
    }

    fn slope(&self, id: Id) -> i64 {
        self.slopes[usize::from(id.0)].expect("what lies under a line has a slope")
    }

    /// Requires a load or a position to move as it was taken to.
    fn test_step(&mut self, code: &mut Code, id: Id) {
        let (site, bits) = (self.site, self.site.place.width.bits());
        let is_right = match site.kernel.formula[id].node {
            Node::Position(axis) if !matches!(step(site, axis), Input::Baked(_)) => {
                let own = index::load(code, site.place.width, step(site, axis));
                Some(compute!(code, Pred, "setp.eq.s{bits}"; "{own}, {}", self.slope(id)))
            }
            Node::Load(port) => self.scope.port(port.into()).steps_by(code, site, 0),
            _ => None,
        };
        self.require(code, is_right);
    }

    fn last(&self, code: &mut Code, first: Number, slope: i64) -> Number {
        let (width, bits) = (first.re.width, first.re.width.bits());
        first.map(|first| compute!(code, width, "add.s{bits}"; "{first}, {}", slope * (self.site.lanes as i64 - 1)))
    }

    /// Requires a coordinate to be inside at both ends of the packet.
    fn require_inside(&mut self, code: &mut Code, x: Id, extent: Id) -> Number {
        let [first, extent] = [x, extent].mapped(|id| self.first(code, id));
        let (slope, steps) = (self.slope(x), self.site.lanes - 1);
        let least = self.last(code, first, slope.min(0));
        let count = slope.unsigned_abs() as usize * steps + 1;
        let is_inside = index::is_within(code, least.re, extent.re, count);
        self.require(code, Some(is_inside));
        first
    }

    /// Whether a term is a bool that is level only while some coordinate stays inside.
    fn is_guarded(&self, id: Id) -> bool {
        let Node::Inside(_, [x, _, mask]) = self.site.kernel.formula[id].node else { return false };
        self.slope(x) != 0 || self.is_guarded(mask)
    }

    /// A term's value in the first lane, in its own type.
    fn first(&mut self, code: &mut Code, id: Id) -> Number {
        if let Some(&known) = self.firsts.get(&id) {
            return known;
        }
        let (site, term) = (self.site, self.site.kernel.formula[id]);
        let first = match term.node {
            Node::Inside(_, [x, extent, mask]) if self.is_guarded(id) => {
                self.require_inside(code, x, extent);
                self.first(code, mask)
            }
            _ if self.slope(id) == 0 && !self.has_sloped_operand(id) => {
                self.scope.get_exact(code, site, id).numbers[0]
            }
            // That of a packet which starts early is negative.
            Node::Position(axis) => {
                let (own, bits) =
                    (site.place.get(code, Channel::axis(axis.into())), site.place.width.bits());
                Number::real(
                    term.kind,
                    if own.width == B64 {
                        own
                    } else {
                        compute!(code, B64, "cvt.s64.s{bits}"; "{own}")
                    },
                )
            }
            Node::Apply(Clamped | Wrapped | Mirrored, [x, extent, _]) => {
                self.require_inside(code, x, extent)
            }
            Node::Apply(Convert, [x, ..]) => {
                let narrow = self.first(code, x);
                let wide = convert(code, narrow, term.kind);
                if wide.re.width != narrow.re.width && wide.re.width == B64 {
                    let narrow_last = self.last(code, narrow, self.slope(x));
                    let [own, expected] = [
                        convert(code, narrow_last, term.kind),
                        self.last(code, wide, self.slope(x)),
                    ];
                    let has_not_wrapped =
                        compute!(code, Pred, "setp.eq.s64"; "{}, {}", own.re, expected.re);
                    self.require(code, Some(has_not_wrapped));
                }
                wide
            }
            Node::Apply(applied, _) => {
                let operands = term.node.operands().iter().map(|&x| self.first(code, x)).listed();
                function::apply(code, applied, &operands, term.kind)
            }
            node => unreachable!("{node:?} has no slope"),
        };
        self.firsts.insert(id, first);
        first
    }

    /// Whether a level term is so only because the slopes under it cancel.
    fn has_sloped_operand(&self, id: Id) -> bool {
        let node = self.site.kernel.formula[id].node;
        matches!(node, Node::Apply(..)) && node.operands().iter().any(|&x| self.slope(x) != 0)
    }
}
