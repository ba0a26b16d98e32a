//! Jobs over a range of row lengths. Their extents are given at run time, so few kernels serve.
//!
//! Names are `family/axis/length`, from which `order_jobs.py` makes the peer's job, and `chart.py` a point.

use tilex::Result;

use super::{Size, scans, sorts};
use crate::job::Job;
use crate::table::Baking;

const LONGEST: usize = 1 << 26;
const LENGTHS: &[usize] = &[2, 9, 32, 200, 1000, 4096, 30_000, 1 << 18, 1 << 22, LONGEST];
/// For the top 1,024, which is a whole sort of any shorter row.
const LONGER_LENGTHS: &[usize] =
    &[2, 200, 1024, 2000, 4096, 10_000, 30_000, 1 << 18, 1 << 22, LONGEST];

type Maker = fn(name: &str, shape: [usize; 2], axis: usize) -> Result<Job>;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let families: [(&str, usize, &[usize], Maker); _] = [
        ("cumsum", 1 << 26, LENGTHS, scans::cumsum),
        ("sort", 1 << 24, LENGTHS, sorts::sort),
        ("top_8", 1 << 25, LENGTHS, sorts::top::<8>),
        ("top_1024", 1 << 25, LONGER_LENGTHS, sorts::top::<1024>),
    ];
    let mut jobs = Vec::new();
    for (family, elements, lengths, make) in families {
        for (series, axis) in [("last_axis", 1), ("first_axis", 0)] {
            for &length in lengths {
                let mut shape = [size(elements).div_ceil(length); 2];
                shape[axis] = length.min(size(LONGEST));
                jobs.push(
                    make(&format!("{family}/{series}/{length}"), shape, axis)?
                        .baked(Baking::Nothing),
                );
            }
        }
    }
    Ok(jobs)
}
