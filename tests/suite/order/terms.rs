//! Scans and selections as terms of a random formula. Each works in a type of its own, on numbers that it has exactly.

use tilex::{Complex, Value, f16};

use super::plain::{self, running};
use crate::indexed::case::Case;
use crate::indexed::domain::Domain;
use crate::indexed::term::{MODULO, SUB, Term};

/// The reductions that may be drawn here. The others are left to the stores.
const REDUCTIONS: usize = 5;

/// Its name, and itself on the host and in a formula. Only a recurrence looks at the second operand.
type Scan = (&'static str, fn(&[[i64; 2]]) -> Vec<i64>, fn(Value<i64>, Value<i64>) -> Value<i64>);

macro_rules! scan {
    ($name:literal, $start:expr, |$state:ident, $a:ident, $b:tt| $step:expr, $recorded:expr) => {
        (
            $name,
            |row| running(row, $start, |$state: i64, [$a, $b]| $step),
            |$a, $b| $recorded.to::<i64>(),
        )
    };
}

fn before(mut inclusive: Vec<i64>) -> Vec<i64> {
    inclusive.insert(0, 0);
    inclusive.pop();
    inclusive
}

const SCANS: [Scan; 20] = [
    scan!("cumsum", 0, |h, x, _| h.wrapping_add(x), x.cumsum()),
    scan!("cumsum i8", 0, |h, x, _| h + i64::from(x as i8), x.to::<i8>().cumsum()),
    scan!("cumsum u32", 0, |h, x, _| h + i64::from(x as u32), x.to::<u32>().cumsum()),
    scan!("cumsum f32", 0, |h, x, _| h + (x & 7), (x & 7).to::<f32>().cumsum()),
    scan!("cumsum f32", 0, |h, x, _| h + (x & 7) - 3, ((x & 7) - 3).to::<f32>().cumsum()),
    scan!("cumsum f64", 0, |h, x, _| h + i64::from(x as i32), x.to::<i32>().to::<f64>().cumsum()),
    scan!(
        "cumsum complex",
        0,
        |h, x, _| h + (x & 7),
        (x & 7).to::<f32>().to::<Complex<f32>>().cumsum().re()
    ),
    scan!("cumprod", 1, |h, x, _| h.wrapping_mul(x | 1), (x | 1).cumprod()),
    scan!("cumprod f32", 1, |h, x, _| h * ((x & 2) - 1), ((x & 2) - 1).to::<f32>().cumprod()),
    scan!("cummax", i64::MIN, |h, x, _| h.max(x), x.cummax()),
    scan!("cummax u16", 0, |h, x, _| h.max((x as u16).into()), x.to::<u16>().cummax()),
    scan!("cummin i32", i64::MAX, |h, x, _| h.min((x as i32).into()), x.to::<i32>().cummin()),
    scan!(
        "cummin f32",
        i64::MAX,
        |h, x, _| h.min((x as i16).into()),
        x.to::<i16>().to::<f32>().cummin()
    ),
    scan!(
        "recurrence",
        0,
        |h, b, a| (a | 1).wrapping_mul(h).wrapping_add(b),
        Value::recurrence(a | 1, b)
    ),
    scan!(
        "recurrence f32",
        0,
        |h, b, a| ((a & 2) - 1) * h + (b & 7),
        Value::recurrence(((a & 2) - 1).to::<f32>(), (b & 7).to::<f32>())
    ),
    scan!(
        "recurrence f64",
        0,
        |h, b, a| (a & 63).min(1) * h + (b & 255),
        Value::recurrence((a & 63).minimum(1).to::<f64>(), (b & 255).to::<f64>())
    ),
    (
        "exclusive_cumsum",
        |row| before(running(row, 0, |h: i64, [x, _]| h.wrapping_add(x))),
        |x, _| x.exclusive_cumsum(),
    ),
    (
        "exclusive_cumsum f32",
        |row| before(running(row, 0, |h, [x, _]| h + (x & 7))),
        |x, _| (x & 7).to::<f32>().exclusive_cumsum().to::<i64>(),
    ),
    (
        "count_before",
        |row| before(running(row, 0, |h, [x, _]| h + (x & 1))),
        |x, _| (x & 1).eq(1).count_before().to::<i64>(),
    ),
    (
        "count_before few",
        |row| before(running(row, 0, |h, [x, _]| h + i64::from(x & 31 == 0))),
        |x, _| (x & 31).eq(0).count_before().to::<i64>(),
    ),
];

/// Its name, the reductions that it counts as, and itself. The number is from 0 to below 2^20.
type Selection =
    (&'static str, usize, fn(&[i64], i64) -> i64, fn(Value<i64>, Value<i64>) -> Value<i64>);

macro_rules! kth_largest {
    ($type:ident, $ranks:literal) => {
        (
            concat!("kth_largest ", stringify!($type)),
            1,
            |row, n| {
                let mut keys: Vec<_> = row.iter().map(|&x| x as $type).collect();
                keys.sort_by(|a, b| a.partial_cmp(b).expect("no NaN"));
                plain::kth_largest(&keys, (n % $ranks + 1) as usize).unwrap_or($type::MIN) as i64
            },
            |x, n| x.to::<$type>().kth_largest(n % $ranks + 1).to::<i64>(),
        )
    };
}

fn sorted(row: &[i64], mask: i64) -> Vec<f64> {
    plain::sorted(&Vec::from_iter(row.iter().map(|&x| (x & mask) as f64)))
}

fn eighths(n: i64) -> f64 {
    (n % 9) as f64 / 8.0
}

const SELECTIONS: [Selection; 12] = [
    kth_largest!(i64, 7),
    kth_largest!(u64, 1000),
    kth_largest!(i32, 100_000),
    kth_largest!(i16, 50),
    kth_largest!(u8, 3000),
    kth_largest!(f32, 300),
    kth_largest!(f64, 20),
    (
        "median",
        2,
        |row, _| (plain::quantile(&sorted(row, 0xFFFF), 0.5) * 2.0) as i64,
        |x, _| (x.to::<u16>().median() * 2.0).to::<i64>(),
    ),
    (
        "median f16",
        2,
        |row, _| (plain::quantile(&sorted(row, 1023), 0.5) * 2.0) as i64,
        |x, _| ((x & 1023).to::<f16>().to::<f32>().median() * 2.0).to::<i64>(),
    ),
    (
        "quantile f32",
        2,
        |row, n| (plain::quantile(&sorted(row, 0xFFFF), eighths(n)) * 8.0) as i64,
        |x, n| ((x & 0xFFFF).to::<f32>().quantile((n % 9).to::<f32>() / 8.0) * 8.0).to::<i64>(),
    ),
    (
        "nucleus f32",
        3,
        |row, n| plain::nucleus(&sorted(row, 0xFFFF), eighths(n)) as i64,
        |x, n| (x & 0xFFFF).to::<f32>().nucleus((n % 9).to::<f64>() / 8.0).to::<i64>(),
    ),
    (
        "nucleus f64",
        3,
        |row, n| plain::nucleus(&sorted(row, 15), eighths(n)) as i64,
        |x, n| (x & 15).to::<f64>().nucleus((n % 9).to::<f32>() / 8.0).to::<i64>(),
    ),
];

/// As [`Case::extension`], with scans and selections.
pub fn ordered(case: &mut Case, x: &Term, per_element: bool) -> Option<Term> {
    if case.domain.reduced.is_empty() || case.random.one_in(if per_element { 8 } else { 2 }) {
        return None;
    }
    if !per_element {
        return draw_selection(case, x);
    }
    if case.random.one_in(4) || !case.domain.has_positions() {
        let selected = draw_selection(case, x)?;
        return Some(x.clone().with(&case.domain, SUB, selected));
    }
    let mut x = x.clone();
    if case.folds < 2 && case.random.one_in(4) {
        let operand = if case.random.one_in(2) { case.leaf() } else { x.clone() };
        let folded = case.fold(operand);
        x = x.with(&case.domain, SUB, folded);
    }
    for _ in 0..case.random.pick(&[1, 1, 1, 2, 2, 3]).min(REDUCTIONS.saturating_sub(case.folds)) {
        let (kind, second) = (case.random.pick(&SCANS), case.leaf());
        x = scan(&case.domain, kind, [x, second]);
        case.folds += 1;
    }
    Some(x)
}

fn scan(domain: &Domain, (name, plain, recorded): Scan, [x, second]: [Term; 2]) -> Term {
    let mut values = vec![0; domain.elements.len()];
    for members in &domain.members {
        let operands = members.iter().map(|&at| [&x, &second].map(|x| x.at(domain, true, at)));
        let row = plain(&operands.collect::<Vec<_>>());
        members.iter().zip(row).for_each(|(&at, value)| values[at] = value);
    }
    let per_element = (0..domain.shape.len()).any(|axis| domain.varies_along(axis));
    Term::new(
        format!("{name}({}, {})", x.text(), second.text()),
        per_element,
        values,
        move |handles| recorded(x.record(handles), second.record(handles)),
    )
}

fn draw_selection(case: &mut Case, x: &Term) -> Option<Term> {
    let (name, reductions, plain, recorded) = case.random.pick(&SELECTIONS);
    if case.folds + reductions > REDUCTIONS {
        return None;
    }
    case.folds += reductions;
    // Any leaf that is per result gives each its own `k`, `q` or `p`.
    let (leaf, shift) = (case.leaf(), case.random.below(1 << 20) as i64);
    let (domain, x) = (&case.domain, x.clone());
    let number = match leaf.is_per_element() {
        true => Term::host(domain, shift),
        false => {
            let shifted = leaf.with(domain, SUB, Term::host(domain, shift));
            shifted.with(domain, MODULO, Term::host(domain, 1 << 20))
        }
    };
    let row = |(result, members): (usize, &Vec<usize>)| {
        let row: Vec<_> = members.iter().map(|&at| x.at(domain, true, at)).collect();
        plain(&row, number.values()[result])
    };
    let values = domain.members.iter().enumerate().map(row).collect();
    Some(Term::new(
        format!("{name}({}, {})", x.text(), number.text()),
        false,
        values,
        move |handles| recorded(x.record(handles), number.record(handles)),
    ))
}
