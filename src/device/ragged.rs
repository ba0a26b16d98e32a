//! Where ragged rows lie in the whole shape, and what they ask of the other operands.

use super::check::{self, Roles};
use crate::CallError;
use crate::formula::{Axes, Formula};
use crate::lean::LeanArray;
use crate::plan::{Addressing, Port, RaggedAxes, members};

/// Finds the two axes of the ragged ports, if there are any. The ports are yet to be aligned, and the offsets are last.
pub fn locate(
    ports: &[Port<'_>],
    roles: Roles,
    (rank, reduced): (usize, Axes),
    capacity: usize,
) -> Result<Option<RaggedAxes>, CallError> {
    let axes_of =
        |operand: usize| check::own_axes(roles, operand, ports[operand].layout.rank, rank, reduced);
    let is_ragged = |port: &Port<'_>| port.addressing == Addressing::Ragged;
    let Some(first) = ports.iter().position(is_ragged) else { return Ok(None) };
    let axis = axes_of(first)?.trailing_zeros() as usize;
    let ragged =
        RaggedAxes { axis, offsets: ports.len() - 1, capacity: capacity as i64, operand: first };
    if reduced & ragged.rows() != 0 && reduced & ragged.places() == 0 {
        return Err(CallError::RowsReducedAlone { axis });
    }

    let rows = ports[first].layout.axes[0].extent;
    for (operand, port) in ports.iter().enumerate() {
        match port.addressing {
            Addressing::Indexed => {}
            Addressing::Ragged => {
                let mut own = members(axes_of(operand)?.into());
                let found = [(); 2].mapped(|()| own.next().unwrap_or(rank));
                if found != [axis, axis + 1] {
                    return Err(CallError::RaggedAxes {
                        operand,
                        found,
                        expected: [axis, axis + 1],
                    });
                }
            }
            Addressing::Streamed => {
                let own = || members(axes_of(operand).unwrap_or(0).into()).zip(port.layout.axes());
                let is_per_element = reduced & ragged.places() == 0
                    || own().any(|(whole, own)| reduced >> whole & 1 == 1 && own.extent != 1);
                let must_be_ragged = roles.is_output(operand) && is_per_element;
                for (own_axis, (whole, own)) in own().enumerate() {
                    let found = own.extent;
                    if whole == axis + 1 && (found != 1 || must_be_ragged) {
                        return Err(CallError::NotRagged { operand, axis: own_axis, found });
                    }
                    // One row does not broadcast, since the offsets name no second.
                    if whole == axis && found != 1 && found != rows {
                        return Err(CallError::RowCount { operand, axis: own_axis, found, rows });
                    }
                }
            }
        }
    }
    Ok(Some(ragged))
}

/// A position among the reduced axes, or the order of a scan, has no meaning if a reduced axis steps over ragged rows.
pub fn check_positions(ragged: RaggedAxes, formula: &Formula) -> Result<(), CallError> {
    let outer = formula.reduced & (ragged.rows() - 1);
    if outer != 0 && formula.reduced & ragged.places() != 0 && formula.finds_position() {
        return Err(CallError::PositionAcrossRows { axis: outer.trailing_zeros() as usize });
    }
    Ok(())
}
