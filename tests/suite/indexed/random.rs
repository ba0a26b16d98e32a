//! Random numbers, against Philox written out plainly.

use tilex::{ColMajor, Device, Result, indices, random};

use crate::properties::seeded;

fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [a, b] = [(0xD251_1F53, counter[0]), (0xCD9E_8D57, counter[2])]
            .map(|(factor, word): (u64, u32)| factor * u64::from(word));
        counter = [
            (b >> 32) as u32 ^ counter[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ counter[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

fn plain_bits(seed: u64, counter: u64) -> u32 {
    let block = [(counter / 4) as u32, (counter >> 34) as u32, 0, 0];
    philox(block, [seed as u32, (seed >> 32) as u32])[counter as usize % 4]
}

/// A formula can name only the first of these counters, so the rest vouch for the plain one.
#[test]
fn the_plain_philox_gives_the_known_answers_of_random123() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    assert_eq!(
        philox([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]),
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    );
}

fn bits_of_any_seeds_and_counters<D: Device>(device: &D) -> Result<()> {
    let mut draws = seeded("philox", 0);
    let [seeds, counters]: [Vec<u64>; 2] =
        [(); 2].map(|()| (0..300).map(|_| draws.bits()).collect());
    let mut y = device.zero_tensor::<u32, _>((300,))?;
    let operands = (&device.tensor(&seeds, (300,))?, &device.tensor(&counters, (300,))?, &mut y);
    device.map(operands, |(seed, counter, y)| y.set(random::bits(seed, counter)))?;
    let expected: Vec<_> =
        seeds.iter().zip(counters).map(|(&seed, counter)| plain_bits(seed, counter)).collect();
    assert_eq!(device.read(&y)?, expected);
    Ok(())
}

/// Neighbours share a block of four words, unless the counter starts or a row ends inside one.
fn runs_of_counters_in_any_layout<D: Device>(device: &D) -> Result<()> {
    let seed = 0x299f_31d0_a409_3822;
    for (shape, start) in [
        ((8, 64), 0),
        ((8, 64), 3),
        ((7, 37), 0),
        ((3, 64), (1 << 34) - 70),
        ((2, 8), u64::MAX - 6),
    ] {
        let mut bits = device.zero_tensor::<u32, _>(shape)?;
        let mut floats = device.zero_tensor::<f32, _>(ColMajor::new(shape))?;
        device.map((indices(shape), &mut bits), |(i, y)| y.set(random::bits(seed, i + start)))?;
        device
            .map((indices(shape), &mut floats), |(i, y)| y.set(random::uniform(seed, i + start)))?;
        let counters = (0..(shape.0 * shape.1) as u64).map(|i| i.wrapping_add(start));
        let expected: Vec<_> = counters.map(|counter| plain_bits(seed, counter)).collect();
        let scaled: Vec<_> =
            expected.iter().map(|bits| (bits >> 8) as f32 / 16_777_216.0).collect();
        assert_eq!(
            (device.read(&bits)?, device.read(&floats)?),
            (expected, scaled),
            "{shape:?} from {start}"
        );
    }
    Ok(())
}

/// With seed 0, these counters give the least word, the greatest, and others near both ends.
const TAILS: [u64; 10] = [
    20349, 157418, 173326, 1547531, 9320226, 59535980, 653402648, 1227056444, 5992377491,
    6153212237,
];

fn normal_is_the_quantile_of_the_bits<D: Device>(device: &D) -> Result<()> {
    let counters: Vec<u64> = (0..4000).chain(TAILS).collect();
    let mut y = device.zero_tensor::<f32, _>((counters.len(),))?;
    device.map((&device.tensor(&counters, (counters.len(),))?, &mut y), |(i, y)| {
        y.set(random::normal(0, i))
    })?;
    let below = |z: f64| 0.5 * libm::erfc(-z / std::f64::consts::SQRT_2);
    let words = counters.iter().map(|&counter| plain_bits(0, counter));
    assert_eq!((words.clone().min(), words.clone().max()), (Some(0), Some(u32::MAX)));
    for (word, z) in words.zip(device.read(&y)?) {
        let (share, z) = ((f64::from(word) + 0.5) / 2_f64.powi(32), f64::from(z));
        assert!(
            z.abs() < 6.34 && below(z - 3e-6) <= share && share <= below(z + 3e-6),
            "{z} of {word}"
        );
    }
    Ok(())
}

on_every_device!(
    each_architecture:
    bits_of_any_seeds_and_counters,
    runs_of_counters_in_any_layout,
    normal_is_the_quantile_of_the_bits,
);
