//! Recording the reads and the writes of tables.

use arrayvec::ArrayVec;

use super::{CallId, Mark, Recording, binary, in_open};
use crate::CallError;
use crate::element::kind::{Class, Kind};
use crate::formula::{Combine, Function, Id, Node, Outside};
use crate::layout::description::{Description, MAX_RANK};

/// A table of some call, with the mask on its reads or writes.
#[derive(Clone, Copy)]
pub struct Access {
    call: CallId,
    port: u8,
    kind: Kind,
    /// Its place among the draft's layouts.
    layout: usize,
    mask: Option<Mark>,
}

impl Access {
    /// The table at a port of the call that is being recorded.
    pub fn new(call: CallId, port: usize, kind: Kind, description: &Description) -> Self {
        let mut layout = 0;
        in_open(|recording| {
            layout = recording.draft.table_layouts.len();
            recording.draft.table_layouts.push(*description);
            Mark::STRAY
        });
        Access { call, port: port as u8, kind, layout, mask: None }
    }

    pub fn when(self, mask: Mark) -> Self {
        let both = |earlier| binary(earlier, mask, |draft, a, b| draft.binary(Function::And, a, b));
        Access { mask: Some(self.mask.map_or(mask, both)), ..self }
    }
}

/// The element at some coordinates, widened, or `fill` where there is one and the read is skipped.
pub fn read(table: Access, coordinates: &[Mark], outside: Outside, fill: Option<Mark>) -> Mark {
    in_open(|recording| {
        let id = recording.address(table, coordinates, outside, fill).map(|[offset, live]| {
            let (stored, named) = (recording.stored(table.port.into(), table.kind), table.kind);
            let draft = &mut recording.draft;
            let element = draft.term(Node::Gather(table.port, [offset, live]), stored.in_memory());
            let element = draft.widen_as(element, stored, named);
            // An e8m0 of zero bits is 2^-127.
            let zero = || {
                let zero =
                    [stored, named].contains(&Kind::E8m0).then(|| draft.float(Kind::F32, 0.0))?;
                Some(draft.convert(zero, named.widened()))
            };
            match fill.map(|fill| fill.id).or_else(zero) {
                Some(fill) if draft.formula[live].node != Node::Constant(1) => {
                    draft.choose(live, element, fill)
                }
                _ => element,
            }
        });
        Mark { call: recording.call, id: id.unwrap_or_default() }
    })
}

pub fn write(table: Access, coordinates: &[Mark], combine: Combine, value: Mark) {
    in_open(|recording| {
        let address = recording.address(table, coordinates, Outside::Reported, Some(value));
        let Some([offset, live]) = address else { return Mark::STRAY };
        let stored = recording.stored(table.port.into(), table.kind);
        let (draft, combine) = (&mut recording.draft, as_done_on(stored, combine));
        let earlier = draft.formula.stores.iter().find(|store| store.port == table.port);
        let earlier = earlier.and_then(|store| draft.formula.scatter(store));
        if let Some(earlier) = earlier.filter(|earlier| earlier.combine != combine) {
            let [first, second] = [earlier.combine, combine].map(|how| method(how, stored));
            recording.refuse(CallError::MixedWrites { operand: table.port.into(), first, second });
        } else {
            let kind = if combine == Combine::Sum { stored.widened() } else { stored };
            draft.scatter(table.port, combine, [offset, live, value.id], kind);
        }
        Mark::STRAY
    });
}

/// How a table whose memory has this type does an addition.
fn as_done_on(stored: Kind, combine: Combine) -> Combine {
    match (combine, stored.class()) {
        (Combine::Sum | Combine::Add, Class::Bool) => Combine::Max,
        (Combine::Sum | Combine::Add, Class::Signed | Class::Unsigned) => Combine::Add,
        (Combine::Add, _) if !matches!(stored, Kind::F32 | Kind::F64) => Combine::Sum,
        _ => combine,
    }
}

fn method(combine: Combine, kind: Kind) -> &'static str {
    match combine {
        Combine::Put => "put",
        Combine::Add if kind.is_integer() => "add",
        Combine::Sum => "add",
        Combine::Add => "add_unordered",
        Combine::Min => "minimum",
        Combine::Max if kind == Kind::Bool => "add",
        Combine::Max => "maximum",
    }
}

impl Recording {
    /// Counts and checks an access, which may have a value too. Gives its offset and its bool, unless it is refused.
    fn address(
        &mut self,
        table: Access,
        coordinates: &[Mark],
        outside: Outside,
        value: Option<Mark>,
    ) -> Option<[Id; 2]> {
        self.operations += 1;
        let marks = coordinates.iter().chain(&table.mask).chain(&value);
        if !self.accepts(marks.map(|mark| mark.call).chain([table.call])) {
            return None;
        }
        let (operand, layout) = (table.port.into(), self.draft.table_layouts[table.layout]);
        if coordinates.len() != layout.rank {
            let (found, rank) = (coordinates.len(), layout.rank);
            self.refuse(CallError::CoordinateCount { operand, found, rank });
            return None;
        }
        let empty_axis = layout.axes().iter().position(|axis| axis.extent == 0);
        if let Some(axis) = empty_axis.filter(|_| outside != Outside::Reported) {
            self.refuse(CallError::BorderOfEmptyTable { operand, axis });
            return None;
        }
        let ids: ArrayVec<Id, MAX_RANK> = coordinates.iter().map(|mark| mark.id).collect();
        let mask = table.mask.map(|mask| mask.id);
        Some(self.draft.address((table.port, &layout), &ids, outside, mask))
    }
}
