//! Temperature, top-k, top-p and seeds.

use crate::serving::texts;
use crate::{plain, tiny};

const DRAWS: usize = 512;

/// What transformers would draw from: the top `k`, and of those the fewest that hold `p`.
fn probabilities(logits: &[f64], temperature: f64, k: usize, p: f64) -> Vec<f64> {
    let weights: Vec<f64> = logits.iter().map(|logit| (logit / temperature).exp()).collect();
    let mut falling = weights.clone();
    falling.sort_by(|a, b| b.total_cmp(a));
    let wanted = p * falling[..k].iter().sum::<f64>();
    let kept = (1..k).find(|&count| falling[..count].iter().sum::<f64>() >= wanted).unwrap_or(k);
    let total: f64 = falling[..kept].iter().sum();
    weights
        .iter()
        .map(|&weight| if weight >= falling[kept - 1] { weight / total } else { 0.0 })
        .collect()
}

pub fn check_sampling(device: &str) {
    let (folder, on): (_, &[&str]) = (tiny(), if device == "CPU" { &["--cpu"] } else { &[] });
    let logits = &plain::logits(&folder.weights, &[7], folder.attention)[0];
    for (flags, expected) in [
        ("--temperature 0.7", probabilities(logits, 0.7, 50, 1.0)),
        ("--temperature 2 --top-k 5", probabilities(logits, 2.0, 5, 1.0)),
        ("--temperature 1 --top-p 0.5", probabilities(logits, 1.0, 50, 0.5)),
        ("--temperature 1.5 --top-k 9 --top-p 0.6", probabilities(logits, 1.5, 9, 0.6)),
    ] {
        let all =
            [on, &Vec::from_iter(flags.split(' ')), &["--tokens", "1", "--batch", "32"]].concat();
        let drawn = texts(&folder, &vec![vec![7]; DRAWS], &all).concat();
        for (token, probability) in (0..).zip(expected) {
            let count = drawn.iter().filter(|&&id| id == token).count() as f64;
            let mean = probability * DRAWS as f64;
            let slack = if mean == 0.0 { 0.0 } else { 1.0 + 4.0 * mean.sqrt() };
            assert!(
                (count - mean).abs() <= slack,
                "{flags}: {count} of t{token}, not about {mean}"
            );
        }
    }

    let run = |count, flags: &str| {
        texts(
            &folder,
            &vec![vec![7]; count],
            &[on, &Vec::from_iter(flags.split(' ')), &["--tokens", "12"]].concat(),
        )
    };
    let together = run(3, "--temperature 1 --seed 5");
    assert_ne!(together[0], together[1]);
    assert_eq!(together[2], run(1, "--temperature 1 --seed 7")[0]);
    for flags in ["--temperature 1e-30", "--temperature 9 --top-k 1", "--temperature 9 --top-p 0"] {
        assert_eq!(run(1, flags), run(1, "--temperature 0"), "{flags}");
    }
}

#[test]
fn tokens_are_drawn_with_their_probabilities() {
    check_sampling("CPU");
}

#[test]
fn a_bad_setting_is_refused() {
    for (flags, message) in [
        ("--temperature -1", "expected a number of 0 or more"),
        ("--temperature nan", "expected a number of 0 or more"),
        ("--temperature 1 --top-p 1.5", "expected a number from 0 to 1"),
        ("--temperature 1 --top-k 0", "invalid value '0' for '--top-k"),
        ("--top-k 5", "--temperature"),
    ] {
        let run = tiny().run("t7", &Vec::from_iter(flags.split(' ')));
        assert!(run.code == Some(2) && run.stderr.contains(message), "{}", run.stderr);
    }
}
