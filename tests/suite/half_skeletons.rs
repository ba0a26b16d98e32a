//! Fixed formulas in which a 4-bit operand is in step with a wider one, whose packets start early: more to run under a sanitiser.

use std::collections::BTreeSet;

use tilex::{Device, Result};

use crate::formulas::case::{Case, Operand, Role, check_all};
use crate::formulas::kind::Kind::{self, *};
use crate::formulas::program::Op::{Add, Mul, To};
use crate::formulas::program::Program;
use crate::formulas::program::Reduction::{Max, Sum};
use crate::formulas::random_case::Numbers;
use crate::harness::random::Random;
use crate::plain_loop::Place;

const ROWS: usize = 6;
const EACH_ROW: [usize; 2] = [ROWS, 1];

type Declared = (Role, Kind, [usize; 2]);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Map,
    Reduce,
    ReduceThenMap,
}

impl Job {
    fn axis(self) -> Option<usize> {
        (self != Job::Map).then_some(1)
    }
}

/// Dense rows, with the same start in every operand that can have it.
#[derive(Clone, Copy, Debug)]
struct Rows {
    length: usize,
    start: usize,
    is_static: bool,
}

impl Rows {
    fn all(starts: &[usize]) -> impl Iterator<Item = Rows> {
        // A map stages the short ones, and a row of the longest waits in shared memory.
        let fixed = [202, 203, 1200, 1202, 1203, 11_555].map(|length| (length, true));
        let loose = [203, 1203, 1204].map(|length| (length, false));
        fixed.into_iter().chain(loose).flat_map(|(length, is_static)| {
            starts.iter().map(move |&start| Rows { length, start, is_static })
        })
    }

    /// The first operand has the whole shape.
    fn case(self, axis: Option<usize>, program: Program, operands: &[Declared]) -> Case {
        let operand = |(index, &(role, kind, shape)): (usize, &Declared)| {
            let at_run_time: &[usize] = if self.is_static { &[] } else { &[0, 1] };
            // A destination must own whole bytes.
            let is_even = role == Role::Out && kind.bits() < 8;
            let start = if is_even { self.start & !1 } else { self.start };
            let place = Place::dense(&shape).specialized_except(at_run_time).guarded(start, 0);
            let operand = Operand::new(role, kind, &shape, place);
            match role {
                Role::In => Numbers::ordinary(self.length).fill(operand, &mut Random(index as u64)),
                _ => operand,
            }
        };
        let shape = operands[0].2.to_vec();
        let operands = operands.iter().enumerate().map(operand).collect();
        Case { program, shape, axes: axis.map(|axis| vec![axis]), operands }
    }

    /// Operand 0 has the halves. A scale for each row keeps the rows from merging into one run.
    fn read(self, job: Job) -> Case {
        let mut p = Program::default();
        let (code, scale, x) = (p.operand(0, U4), p.operand(1, F16), p.operand(2, Bf16));
        let code = p.push(To(F32), &[code]);
        let scaled = p.push(Mul, &[code, scale]);
        let y = p.push(Add, &[scaled, x]);
        let y = match job {
            Job::Map => y,
            Job::Reduce => p.reduce(Sum, y),
            Job::ReduceThenMap => {
                let greatest = p.reduce(Max, y);
                p.push(Add, &[y, greatest])
            }
        };
        p.sets = vec![(3, y)];
        let whole = [ROWS, self.length];
        let written = if job == Job::Reduce { EACH_ROW } else { whole };
        let [codes, scales, x] = [(U4, whole), (F16, EACH_ROW), (Bf16, whole)].map(input);
        self.case(job.axis(), p, &[codes, scales, x, (Role::Out, F32, written)])
    }

    /// Operands 0, 2 and 3 have halves. A column is so short that one thread has all of it, and stores early.
    fn read_columns(self) -> Case {
        let mut p = Program::default();
        let (x, scale, code) = (p.operand(0, E2m1), p.operand(1, E5m2), p.operand(2, I4));
        let code = p.push(To(F32), &[code]);
        let scaled = p.push(Mul, &[x, scale]);
        let y = p.push(Add, &[scaled, code]);
        let greatest = p.reduce(Max, y);
        p.sets = vec![(3, greatest), (4, greatest)];
        let [x, scales, codes] = [E2m1, E5m2, I4].map(|kind| input((kind, [3, self.length])));
        let [halves, bytes] = [I4, E8m0].map(|kind| (Role::Out, kind, [1, self.length]));
        self.case(Some(0), p, &[x, scales, codes, halves, bytes])
    }

    /// Operand 3 has the halves.
    fn write(self, job: Job) -> Case {
        let mut p = Program::default();
        let (x, scale) = (p.operand(0, E4m3), p.operand(1, E8m0));
        let mut y = p.push(Mul, &[x, scale]);
        if job == Job::ReduceThenMap {
            let greatest = p.reduce(Max, x);
            y = p.push(Add, &[y, greatest]);
        }
        p.sets = vec![(2, y), (3, y)];
        let whole = [ROWS, self.length];
        let [x, scales] = [(E4m3, whole), (E8m0, EACH_ROW)].map(input);
        let [wide, codes] = [E5m2, U4].map(|kind| (Role::Out, kind, whole));
        self.case(job.axis(), p, &[x, scales, wide, codes])
    }
}

fn input((kind, shape): (Kind, [usize; 2])) -> Declared {
    (Role::In, kind, shape)
}

fn reads() -> impl Iterator<Item = (Rows, Case)> {
    let jobs = [Job::Map, Job::Reduce, Job::ReduceThenMap];
    let even = Rows::all(&[2, 3]).filter(|rows| rows.length % 2 == 0);
    let columns = even.map(|rows| (rows, rows.read_columns()));
    Rows::all(&[2, 3]).flat_map(move |rows| jobs.map(|job| (rows, rows.read(job)))).chain(columns)
}

fn writes() -> impl Iterator<Item = (Rows, Case)> {
    let jobs = [Job::Map, Job::ReduceThenMap];
    Rows::all(&[2]).flat_map(move |rows| jobs.map(|job| (rows, rows.write(job))))
}

fn half_skeletons<D: Device>(device: &D) -> Result<()> {
    check_all(device, reads().chain(writes()).map(|(rows, case)| (format!("{rows:?}"), case)));
    Ok(())
}

on_every_device!(each_architecture: half_skeletons);

#[test]
fn a_source_is_read_in_packets_only_if_it_starts_a_byte() {
    let mut packed = BTreeSet::new();
    for (rows, case) in reads() {
        let plan = case.explain().remove(0);
        if plan.to_string().contains("4: read once, in packets") {
            assert_eq!(rows.start % 2, 0, "{rows:?}: {plan}");
            packed.insert(format!("{:?}", plan.skeleton()));
        }
    }
    let skeletons = ["InnerReduce", "OuterReduce", "Row", "StagedTransform", "Stream"];
    assert_eq!(Vec::from_iter(packed), skeletons);
}

#[test]
fn rows_that_share_a_byte_are_stored_by_the_half() {
    for (rows, case) in writes() {
        let plan = case.explain().remove(0);
        let is_packed = plan.to_string().contains("operand3, u4: written once, in packets");
        if rows.length % 2 == 1 {
            let has_atomics = plan.ptx().contains("red.relaxed.gpu.global.xor");
            assert!(has_atomics && !is_packed, "{rows:?}: {plan}");
        } else if rows.is_static {
            assert!(is_packed, "{rows:?}: {plan}");
        }
    }
}
