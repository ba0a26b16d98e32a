//! Random formulas of gathers, folds and scatters, over dense and ragged operands, against plain loops.

use std::collections::HashSet;

use tilex::{Device, Output, Result, Skeleton, TableMut};

use super::access::{Access, Border, Combine, Write, scatter, write_by};
use super::bad_data;
use super::case::{Case, FIRST_FREE, Mistakes, Verdict, for_each_seed};
use super::domain::{Domain, Frame};
use super::memory::{Memory, Uploaded};
use super::term::{Handles, Term};
use crate::harness::random::Random;

const WRITES: [(&str, Write<i32>, Combine); 4] = [
    ("put", write_by!(put), None),
    ("add", write_by!(add), Some(|a, b| a + (b as u32 as u128))),
    ("minimum", write_by!(minimum), Some(|a, b| (a as i32).min(b as i32) as u128)),
    ("maximum", write_by!(maximum), Some(|a, b| (a as i32).max(b as i32) as u128)),
];

/// An output of `i64`, and what it is set to.
struct Stream {
    frame: Frame,
    per_element: bool,
    term: Term,
    memory: Memory,
}

/// A table of `i32`, and its writes.
struct Scatter {
    method: (&'static str, Write<i32>, Combine),
    writes: Vec<(Access, Term)>,
    expected: Vec<(usize, u128)>,
    memory: Memory,
}

/// What a call writes: one output, a table, both kinds of output and a table, or a value for the host.
struct Targets {
    streams: Vec<Stream>,
    table: Option<Scatter>,
    returned: Option<Term>,
}

impl Stream {
    fn draw(case: &mut Case, per_element: bool) -> Option<Stream> {
        let frame = case.domain.output(per_element)?;
        let term = if per_element { case.value() } else { case.result() };
        Some(Stream { memory: case.memory(&frame.shape(), 64, true), frame, per_element, term })
    }
}

impl Scatter {
    fn draw(case: &mut Case, operand: usize) -> Scatter {
        let access = case.access(Border::None, 1);
        let value = match case.random.below(3) {
            0 => case.leaf(),
            1 => case.value(),
            _ => case.result(),
        };
        let mut writes = vec![(access.clone(), value.clone())];
        match case.random.below(8) {
            0 => writes.push((access.clone(), value)),
            1 => writes.push((Access { mask: Some(case.leaf()), ..access.clone() }, case.leaf())),
            _ => {}
        }
        let mut expected = Vec::new();
        for (access, value) in &writes {
            let per_element = access.is_per_element() || value.is_per_element();
            let positions = case.resolve(access, operand, per_element).into_iter().enumerate();
            expected.extend(positions.filter_map(|(at, position)| {
                Some((position?, value.at(&case.domain, per_element, at) as u128))
            }));
        }
        let memory = case.memory(&access.shape, 32, true);
        Scatter { method: case.random.pick(&WRITES), writes, expected, memory }
    }
}

impl Targets {
    fn draw(case: &mut Case) -> Targets {
        let mut targets = Targets { streams: Vec::new(), table: None, returned: None };
        let domain = &case.domain;
        let reduces_all = domain.reduced.len() == domain.shape.len();
        let allows_both = domain.output(true).is_some()
            && domain.output(false).is_some_and(|results| !results.is_ragged);
        match case.random.below(7) {
            0 | 1 if reduces_all => targets.returned = Some(case.result()),
            0..=2 => targets.streams.extend(Stream::draw(case, false)),
            3 => targets.streams.extend(Stream::draw(case, true)),
            4 if allows_both => targets
                .streams
                .extend([true, false].map(|each| Stream::draw(case, each)).into_iter().flatten()),
            _ => {}
        }
        if targets.streams.len() != 1 && targets.returned.is_none() {
            targets.table = Some(Scatter::draw(case, FIRST_FREE + targets.streams.len()));
        }
        targets
    }

    fn memories(&self) -> impl Iterator<Item = &Memory> {
        let streams = self.streams.iter().map(|stream| &stream.memory);
        streams.chain(self.table.iter().map(|table| &table.memory))
    }

    fn record(&self, handles: &Handles, outputs: &[Output<i64>], table: Option<TableMut<i32>>) {
        for (output, stream) in outputs.iter().zip(&self.streams) {
            output.set(stream.term.record(handles));
        }
        for (table, Scatter { method, writes, .. }) in table.into_iter().zip(&self.table) {
            for (access, value) in writes {
                access.write(handles, table, method.1, value.record(handles).to::<i32>());
            }
        }
    }

    /// Makes the call, and returns its value for the host.
    fn call<D: Device>(
        &self,
        device: &D,
        case: &Case,
        shared: &[Uploaded<D>],
        written: &mut [Uploaded<D>],
    ) -> Result<Option<i64>> {
        let (axes, offsets) = (&case.domain.reduced[..], &shared[6]);
        let (a, b, c) = (shared[0].view::<i32>(), shared[1].view::<u64>(), shared[2].view::<u16>());
        let (s, t) = (shared[3].view::<i32>().table(), shared[4].view::<i32>().table());
        let whole = shared[5].view::<u8>();
        macro_rules! call {
            ($a:ident $b:ident $(, $y:ident = $output:expr)* $(; $z:ident = $table:expr)?) => {
                device.map_axes(
                    ($a, $b, c, s, t, whole, $($output,)* $($table.view_mut::<i32>().table_mut())?),
                    axes,
                    |(a, b, c, s, t, _, $($y,)* $($z)?)| {
                        self.record(&Handles::new((a, b, c, s, t)), &[$($y),*], None$(.or(Some($z)))?)
                    },
                ).map(|()| None)
            };
            ($a:ident $b:ident returning $term:ident) => {
                device.map_reduce(($a, $b, c, s, t, whole), |(a, b, c, s, t, _)| {
                    $term.record(&Handles::new((a, b, c, s, t)))
                }).map(Some)
            };
        }
        if case.domain.rows.is_none() {
            return match (&self.returned, written) {
                (Some(term), _) => call!(a b returning term),
                (_, [y]) if self.table.is_none() => call!(a b, y = y.view_mut::<i64>()),
                (_, [z]) => call!(a b; z = z),
                (_, [x, y, z]) => {
                    call!(a b, x = x.view_mut::<i64>(), y = y.view_mut::<i64>(); z = z)
                }
                _ => unreachable!("no other targets are drawn"),
            };
        }
        let (a, b) = (case.offsets.cut(offsets, a), case.offsets.cut(offsets, b));
        match (&self.returned, written) {
            (Some(term), _) => call!(a b returning term),
            (_, [z]) if self.table.is_some() => call!(a b; z = z),
            (_, [y]) if self.streams[0].frame.is_ragged => {
                call!(a b, y = case.offsets.cut(offsets, y.view_mut::<i64>()))
            }
            (_, [y]) => call!(a b, y = y.view_mut::<i64>()),
            (_, [x, y, z]) => {
                call!(a b, x = case.offsets.cut(offsets, x.view_mut::<i64>()), y = y.view_mut::<i64>(); z = z)
            }
            _ => unreachable!("no other targets are drawn"),
        }
    }

    /// What each memory should hold, given what it does.
    fn expected(&self, domain: &Domain, found: &[Memory]) -> Vec<Memory> {
        let mut all: Vec<_> = self.memories().cloned().collect();
        for (memory, Stream { frame, per_element, term, .. }) in all.iter_mut().zip(&self.streams) {
            for (at, index) in domain.indices(*per_element).iter().enumerate() {
                memory
                    .set(domain.position(frame, index), term.at(domain, *per_element, at) as u128);
            }
        }
        if let Some(table) = &self.table {
            let last = self.streams.len();
            scatter(&mut all[last], &table.expected, table.method.2, &found[last]);
        }
        all
    }

    fn describe(&self) -> String {
        let streams = self.streams.iter().map(|stream| format!("set {}", stream.term.text()));
        let writes = self.table.iter().flat_map(|Scatter { method, writes, .. }| {
            writes
                .iter()
                .map(|(at, value)| format!("{} {} {}", method.0, at.describe(), value.text()))
        });
        let returned = self.returned.iter().map(|term| format!("return {}", term.text()));
        streams.chain(writes).chain(returned).collect::<Vec<_>>().join("; ")
    }
}

fn run<D: Device>(device: &D, case: &mut Case, targets: &Targets) -> Verdict {
    let shared = case.upload(device)?;
    let mut written: Vec<_> =
        targets.memories().map(|memory| memory.upload(device)).collect::<Result<_>>()?;
    let mut returned = None;
    let call = targets.call(device, case, &shared, &mut written).map(|value| returned = value);
    let error = bad_data(device, call)?;
    case.judge(error)?;
    let downloads = targets
        .memories()
        .zip(&written)
        .map(|(memory, uploaded)| memory.download(device, uploaded));
    let found: Vec<_> = downloads.collect::<Result<_>>()?;
    // Offsets that are spoilt give other rows even where they are good, so only the guards are known.
    let has_other_rows = case.mistakes == Mistakes::InOffsets;
    for (mut expected, found) in targets.expected(&case.domain, &found).into_iter().zip(&found) {
        if has_other_rows {
            expected.fill(|position| found.get(position));
        }
        expected.compare(found)?;
    }
    let expected = targets.returned.as_ref().map(|term| term.values()[0]);
    if error.is_none() && !has_other_rows && returned != expected {
        return Err(format!("it returned {returned:?}, and not {expected:?}").into());
    }
    Ok(())
}

/// Draws a formula for a case, and judges its call.
pub fn try_case<D: Device>(device: &D, mut case: Case) -> Verdict {
    if case.mistakes == Mistakes::InOffsets {
        super::dirty_new_memory();
    }
    let targets = Targets::draw(&mut case);
    let verdict = run(device, &mut case, &targets);
    case.explain(&targets.describe(), verdict)
}

fn check<D: Device>(
    device: &D,
    (name, cost): (&str, u64),
    mistakes: Mistakes,
    domain: fn(&mut Random) -> Domain,
) -> Result<()> {
    for_each_seed(name, cost, |_, mut random| {
        try_case(device, Case::new(domain(&mut random), mistakes, random))
    });
    Ok(())
}

pub fn small_dense(random: &mut Random) -> Domain {
    Domain::dense(random.pick(&[30, 500, 4000]), 1, !random.one_in(4), random)
}

pub fn small_ragged(random: &mut Random) -> Domain {
    Domain::ragged(random.pick(&[20, 500, 3000]), random)
}

fn tables_in_formulas<D: Device>(device: &D) -> Result<()> {
    check(device, ("tables", 1), Mistakes::None, small_dense)
}

fn tables_in_large_formulas<D: Device>(device: &D) -> Result<()> {
    let large = |random: &mut Random| Domain::dense(250_000, 1, random.one_in(2), random);
    check(device, ("large tables", 24), Mistakes::None, large)
}

fn ragged_rows_in_formulas<D: Device>(device: &D) -> Result<()> {
    check(device, ("ragged", 1), Mistakes::None, small_ragged)
}

fn long_ragged_rows_in_formulas<D: Device>(device: &D) -> Result<()> {
    check(device, ("long ragged", 24), Mistakes::None, |random| Domain::ragged(200_000, random))
}

fn any_bits_in_coordinates<D: Device>(device: &D) -> Result<()> {
    let either = |random: &mut Random| {
        if random.one_in(3) { small_ragged(random) } else { small_dense(random) }
    };
    check(device, ("bad coordinates", 1), Mistakes::InCoordinates, either)
}

fn any_bits_in_offsets<D: Device>(device: &D) -> Result<()> {
    check(device, ("bad offsets", 2), Mistakes::InOffsets, small_ragged)
}

on_every_device!(
    tables_in_formulas,
    tables_in_large_formulas,
    ragged_rows_in_formulas,
    long_ragged_rows_in_formulas,
    any_bits_in_coordinates,
    any_bits_in_offsets,
);

/// With `TILEX_PTX_DIR` set they are written there, for ptxas to assemble.
#[test]
fn a_sample_of_the_kernels_is_written_for_each_architecture() {
    let mut reached = HashSet::new();
    for_each_seed("assembled", 1, |seed, mut random| {
        let (major, minor) = [(9, 0), (8, 0), (7, 5)][seed as usize % 3];
        let domain =
            if seed % 2 == 0 { small_dense(&mut random) } else { small_ragged(&mut random) };
        let mut case = Case::new(domain, Mistakes::None, random);
        let targets = Targets::draw(&mut case);
        let plans = tilex::explain_for((major, minor), 132, |device| {
            let (shared, written) =
                (case.upload(device)?, targets.memories().map(|memory| memory.upload(device)));
            targets.call(device, &case, &shared, &mut written.collect::<Result<Vec<_>>>()?)
        })?;
        for plan in plans {
            let text = plan.ptx();
            reached.insert(plan.skeleton());
            assert!(text.contains(&format!(".target sm_{major}{minor}")), "{plan}");
            if let Some(folder) = std::env::var_os("TILEX_PTX_DIR") {
                std::fs::write(
                    std::path::Path::new(&folder).join(format!("indexed_{seed}.ptx")),
                    text,
                )?;
            }
        }
        Ok(())
    });
    let expected = [Skeleton::Stream, Skeleton::Row, Skeleton::Segments, Skeleton::Teams];
    assert!(expected.iter().all(|skeleton| reached.contains(skeleton)), "{reached:?}");
}
