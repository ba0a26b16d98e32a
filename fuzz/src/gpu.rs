//! Checks the launches that calls would make on a GPU.

use std::io::Write;
use std::iter::successors;
use std::process::{Command, Stdio};

use tilex::{DryRun, Result};

use crate::Input;

pub struct Gpu {
    capability: (u32, u32),
    multiprocessors: u32,
    /// The most that a block can have.
    shared_bytes: i64,
}

impl Gpu {
    pub fn any(input: &mut Input) -> Self {
        let (capability, shared_kib) =
            input.pick(&[((9, 0), 227), ((8, 0), 163), ((7, 5), 64), ((8, 6), 99)]);
        let multiprocessors = input.pick(&[132, 40, 1, 0, 1000, u32::MAX]);
        Gpu { capability, multiprocessors, shared_bytes: shared_kib << 10 }
    }

    /// `written` is the most elements that an output of `calls` has.
    pub fn check(&self, written: usize, calls: impl FnOnce(&DryRun) -> Result<()>) -> Result<()> {
        // An output of over 2^36 elements fits no GPU, so its grid need not either.
        let most_blocks = if written >> 36 == 0 { i32::MAX.into() } else { i64::MAX };
        for plan in tilex::explain_for(self.capability, self.multiprocessors, calls)? {
            for launch in successors(Some(&plan), |launch| launch.next_launch()) {
                self.check_launch(&launch.to_string(), most_blocks);
                assemble(&launch.ptx());
            }
        }
        Ok(())
    }

    fn check_launch(&self, report: &str, most_blocks: i64) {
        let line = report.lines().find(|line| line.contains(" blocks of ")).unwrap();
        let numbers: Vec<i64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
        let most_in_cluster = if self.capability.0 >= 9 { 8 } else { 1 };
        let limits = [1..=most_blocks, 1..=1024, 0..=self.shared_bytes, 1..=most_in_cluster];
        assert_eq!(numbers.len(), 3 + usize::from(line.contains("clusters")), "{report}");
        assert!(
            limits.iter().zip(&numbers).all(|(limit, number)| limit.contains(number)),
            "{report}"
        );
    }
}

fn assemble(ptx: &str) {
    let Some(ptxas) = std::env::var_os("PTXAS") else { return };
    let mut child = Command::new(ptxas)
        .args(["-arch=sm_90", "-O0", "-o", "/dev/null", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(ptx.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "ptxas refused the kernel");
}
