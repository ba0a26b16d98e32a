//! A graph as sparse rows on a device, and the PageRank of its nodes.

use tilex::{Device, Integer, Order, Result, RowMajor, Table, Tensor, Value, indices};

const DAMPING: f32 = 0.85;
/// The ranks have converged when an iteration moves less than this in all.
const TOLERANCE: f32 = 1e-6;
/// By then only rounding can move that much, since each iteration moves at most `DAMPING` of what the last did.
const MOST_ITERATIONS: usize = 100;

pub type Vector<D, T> = Tensor<D, T, RowMajor<(usize,)>>;

/// Nodes are numbered in the order of their ids. Row `n` has the sources of the edges into node `n`.
pub struct Graph<D: Device, Id: Integer> {
    pub ids: Vector<D, Id>,
    out_degrees: Vector<D, u32>,
    offsets: Vector<D, u32>,
    sources: Vector<D, u32>,
}

impl<D: Device, Id: Integer> Graph<D, Id> {
    /// `ends` has each edge's source and then its target. One sort of them brings each node's edges together.
    pub fn new(dev: &D, ends: &Vector<D, Id>) -> Result<Self> {
        let (len, numbers) = (ends.shape()[0], |len: usize| dev.zero_tensor::<u32, _>((len,)));
        let (mut keys, mut places) = (dev.zero_tensor::<Id, _>((len,))?, numbers(len)?);
        dev.sort_by_key((ends, indices((len,))), 0, Order::Ascending, (&mut keys, &mut places))?;

        let is_target = |place: Value<u32>| (place & 1).eq(1);
        let is_last = |id: Value<Id>, all: Table<Id>| {
            let next = Value::position(0) + 1;
            next.eq(len as u64) | all.clamped().at(next).ne(id)
        };
        let all = keys.table();
        let nodes = dev.map_reduce((&keys, all), |(id, all)| is_last(id, all).count())? as usize;
        let (mut ids, mut runs) = (dev.zero_tensor::<Id, _>((nodes,))?, numbers(nodes + 1)?);
        // Each edge's source node: in the order of the file, and in that of the rows.
        let (mut from, mut sources) = (numbers(len / 2)?, numbers(len / 2)?);
        let operands = (&keys, all, &places, ids.table_mut(), runs.table_mut(), from.table_mut());
        dev.map_axes(operands, [0], |(id, all, place, ids, runs, from)| {
            let is_last = is_last(id, all);
            let node = is_last.count_before();
            ids.when(is_last).put(node, id);
            runs.when(is_last).put(node + 1, Value::position(0) + 1);
            from.when(!is_target(place)).put(place >> 1, node);
        })?;

        let (mut out_degrees, mut offsets) = (numbers(nodes)?, numbers(nodes + 1)?);
        let in_degrees = offsets.view_mut().slice(0, 1, nodes, 1)?;
        let operands = (places.view().ragged(&runs)?, &mut out_degrees, in_degrees);
        dev.map_axes(operands, [1], |(place, sent, received)| {
            sent.set((!is_target(place)).count());
            received.set(is_target(place).count());
        })?;
        dev.map_axes(&mut offsets, [0], |x| x.set(x.get().cumsum()))?;
        dev.map_axes((&places, from.table(), sources.table_mut()), [0], |(place, from, to)| {
            let keep = is_target(place);
            to.when(keep).put(keep.count_before(), from.when(keep).at(place >> 1));
        })?;
        Ok(Graph { ids, out_degrees, offsets, sources })
    }

    /// Each node's rank, and the iterations that it took. The rank of dead ends is spread evenly.
    pub fn ranks(&self, dev: &D) -> Result<(Vector<D, f32>, usize)> {
        let nodes = self.ids.shape()[0];
        let vector = || dev.zero_tensor::<f32, _>((nodes,));
        let (mut ranks, mut earlier, mut shares) = (vector()?, vector()?, vector()?);
        dev.map(&mut ranks, |rank| rank.set(1.0 / nodes as f32))?;
        for iterations in 0..MOST_ITERATIONS {
            let operands = (&ranks, &earlier, &self.out_degrees, &mut shares);
            let (moved, dead) = dev.map_reduce(operands, |(rank, earlier, degree, share)| {
                share.set(rank / degree.maximum(1).to::<f32>());
                ((rank - earlier).abs().sum(), degree.eq(0).select(rank, 0.0).sum())
            })?;
            if moved < TOLERANCE {
                return Ok((ranks, iterations));
            }
            std::mem::swap(&mut ranks, &mut earlier);
            let even = (1.0 - DAMPING + DAMPING * dead) / nodes as f32;
            let operands = (self.sources.view().ragged(&self.offsets)?, shares.table(), &mut ranks);
            dev.map_axes(operands, [1], |(source, shares, rank)| {
                rank.set(shares.at(source).sum() * DAMPING + even)
            })?;
        }
        Ok((ranks, MOST_ITERATIONS))
    }

    /// The ids and the ranks of the best `count` nodes. Of equal ranks, the lesser id is first.
    pub fn best(&self, dev: &D, ranks: &Vector<D, f32>, count: usize) -> Result<Vec<(Id, f32)>> {
        let shape = (count.min(ranks.shape()[0]),);
        let (mut top, mut ids) = (dev.zero_tensor::<f32, _>(shape)?, dev.zero_tensor(shape)?);
        dev.sort_by_key((ranks, &self.ids), 0, Order::Descending, (&mut top, &mut ids))?;
        Ok(dev.read(&ids)?.into_iter().zip(dev.read(&top)?).collect())
    }
}
