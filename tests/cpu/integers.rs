//! Integer kernels that take a shortcut: division by one number, and Philox on neighbouring counters.

use tilex::{Cpu, Device, random};

use crate::common::{Random, view, view_mut};

#[test]
fn division_by_one_number() {
    macro_rules! check {
        ($($type:ty),*) => {$({
            let mut random = Random(5);
            let edges = [0, 1, 2, 3, 7, 64, 100, <$type>::MAX, <$type>::MAX / 2 + 2, <$type>::MIN];
            let mut x: Vec<$type> = edges.into_iter().flat_map(|x: $type| [x, x.wrapping_neg()]).collect();
            x.extend((0..60).map(|_| random.bits() as $type >> random.below(<$type>::BITS as usize)));
            let len = x.len();
            for cpu in Cpu::with_each_instruction_set() {
                let mut got = [(); 2].map(|()| vec![1 as $type; len * len]);
                let [quotients, rests] = got.each_mut().map(|y| view_mut(y, &[len, len]));
                cpu.map((view(&x, &[len]), view(&x, &[len, 1]), quotients, rests), |(a, b, quotient, rest)| {
                    quotient.set(a / b);
                    rest.set(a % b);
                })
                .unwrap();
                for index in 0..len * len {
                    let (a, b) = (x[index % len], x[index / len]);
                    let expected = if b == 0 { [0, 0] } else { [a.wrapping_div(b), a.wrapping_rem(b)] };
                    assert_eq!([got[0][index], got[1][index]], expected, "{a} by {b}");
                }
            }
        })*};
    }
    check!(u8, i8, u16, i16, u32, i32, u64, i64);
}

#[test]
fn neighbouring_counters_give_what_each_does_alone() {
    const LEN: usize = 700;

    let bits = |cpu: Cpu, seeds: &[u64], counters: &[u64]| {
        let (mut y, len) = (vec![0_u32; counters.len()], counters.len());
        let operands =
            (view(seeds, &[seeds.len()]), view(counters, &[len]), view_mut(&mut y, &[len]));
        cpu.map(operands, |(seed, counter, y)| y.set(random::bits(seed, counter))).unwrap();
        y
    };
    let seeds: Vec<u64> = (0..LEN as u64).map(|index| (index / 300 + 1) << 31).collect();
    for first in [0, 3, (1 << 34) - 70, u64::MAX - 200] {
        let counters: Vec<u64> = (0..LEN as u64).map(|index| first.wrapping_add(index)).collect();
        for seeds in [&seeds[..1], &seeds] {
            let alone =
                |at: usize| bits(Cpu::new(), &[seeds[at % seeds.len()]], &counters[at..=at])[0];
            let expected: Vec<_> = (0..LEN).map(alone).collect();
            for cpu in Cpu::with_each_instruction_set() {
                assert_eq!(bits(cpu, seeds, &counters), expected, "from {first}");
            }
        }
    }
}
