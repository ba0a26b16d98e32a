//! A warp's registers, and the way that poison passes through them.

use crate::emulator::program::{Function, Lanes, MAX_OPERANDS, Program, Reg, Row, WARP, each_lane};

/// The lanes of a register that have any poison, and those of them in which only some bits do.
#[derive(Clone, Copy, Default)]
struct Taint {
    any: Lanes,
    partly: Lanes,
}

/// It outlasts a launch, since fresh pages would cost more than a small kernel does.
#[derive(Default)]
pub struct Storage {
    values: Vec<Row>,
    taints: Vec<Taint>,
    /// The poisoned bits of a lane that is partly so.
    poison: Vec<Row>,
}

pub struct Registers<'a> {
    program: &'a Program,
    pub storage: Storage,
}

impl<'a> Registers<'a> {
    pub fn unwritten(program: &'a Program, mut storage: Storage) -> Self {
        let count = program.masks.len();
        storage.values.resize(count.max(storage.values.len()), [0; WARP]);
        storage.taints.clear();
        storage.taints.resize(program.constants.len(), Taint::default());
        storage.taints.resize(count, Taint { any: Lanes::MAX, partly: 0 });
        Registers { program, storage }
    }

    pub fn row(&self, register: Reg) -> &Row {
        self.program.constants.get(register).unwrap_or_else(|| &self.storage.values[register])
    }

    pub fn tainted(&self, register: Reg) -> Lanes {
        self.storage.taints[register].any
    }

    /// The lanes in which a predicate holds.
    pub fn holding(&self, predicate: Reg) -> Lanes {
        let row = self.row(predicate);
        (0..WARP).fold(0, |lanes, lane| lanes | (row[lane] as Lanes & 1) << lane)
    }

    /// A value, and its poison.
    pub fn get(&self, register: Reg, lane: usize) -> (u64, u64) {
        let Taint { any, partly } = self.storage.taints[register];
        let poison = match (any >> lane & 1, partly >> lane & 1) {
            (0, _) => 0,
            (_, 0) => self.program.masks[register],
            _ => self.storage.poison[register][lane],
        };
        (self.row(register)[lane], poison)
    }

    pub fn set(&mut self, register: Reg, lane: usize, (value, poison): (u64, u64)) {
        let (mask, storage) = (self.program.masks[register], &mut self.storage);
        let (taint, poison) = (&mut storage.taints[register], poison & mask);
        let is_partial = poison != 0 && poison != mask;
        storage.values[register][lane] = value & mask;
        taint.any = taint.any & !(1 << lane) | Lanes::from(poison != 0) << lane;
        taint.partly = taint.partly & !(1 << lane) | Lanes::from(is_partial) << lane;
        if is_partial {
            storage.poison.resize(storage.poison.len().max(register + 1), [0; WARP]);
            storage.poison[register][lane] = poison;
        }
    }

    pub fn write(&mut self, register: Reg, lanes: Lanes, row: &Row) {
        let (mask, values) = (self.program.masks[register], &mut self.storage.values[register]);
        if lanes == Lanes::MAX {
            values.iter_mut().zip(row).for_each(|(value, new)| *value = new & mask);
        } else {
            for (lane, (value, new)) in values.iter_mut().zip(row).enumerate() {
                *value = if u64::from(lanes) >> lane & 1 == 1 { new & mask } else { *value };
            }
        }
        self.storage.taints[register].any &= !lanes;
    }

    pub fn spoil(&mut self, register: Reg, lanes: Lanes) {
        let taint = &mut self.storage.taints[register];
        *taint = Taint { any: taint.any | lanes, partly: taint.partly & !lanes };
    }

    /// `results` is room to work in.
    pub fn compute(
        &mut self,
        function: &Function,
        target: Reg,
        sources: &[Reg],
        lanes: Lanes,
        results: &mut Row,
    ) {
        let sources: [Reg; MAX_OPERANDS] =
            std::array::from_fn(|at| *sources.get(at).unwrap_or(&sources[0]));
        let [a, b, c, d] = sources;
        (function.apply)([self.row(a), self.row(b), self.row(c), self.row(d)], results);
        let tainted =
            lanes & (self.tainted(a) | self.tainted(b) | self.tainted(c) | self.tainted(d));
        if tainted != 0 && function.is_bitwise {
            let poison = self.bits_that_vary(
                function,
                &sources[..function.operands.len()],
                tainted,
                results,
            );
            self.write(target, lanes, results);
            each_lane(tainted)
                .for_each(|lane| self.set(target, lane, (results[lane], poison[lane])));
        } else {
            self.write(target, lanes, results);
            self.spoil(target, tainted);
        }
    }

    /// The bits of the results that change as the poison of each operand is taken for zeros or for ones.
    fn bits_that_vary(
        &self,
        function: &Function,
        sources: &[Reg],
        lanes: Lanes,
        results: &Row,
    ) -> Row {
        let (mut extremes, mut varied) = ([[[0; WARP]; 2]; MAX_OPERANDS], 0);
        for (operand, &source) in sources.iter().enumerate() {
            extremes[operand] = [*self.row(source); 2];
            for lane in each_lane(lanes & self.tainted(source)) {
                let (value, poison) = self.get(source, lane);
                (extremes[operand][0][lane], extremes[operand][1][lane]) =
                    (value & !poison, value | poison);
                varied |= 1 << operand;
            }
        }
        let (mut poison, mut trial) = ([0; WARP], [0; WARP]);
        for choice in (0..=varied).filter(|choice| choice & !varied == 0) {
            (function.apply)(std::array::from_fn(|at| &extremes[at][choice >> at & 1]), &mut trial);
            (0..WARP).for_each(|lane| poison[lane] |= trial[lane] ^ results[lane]);
        }
        poison
    }
}
