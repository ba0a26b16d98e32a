//! Several prompts at once: the batch, the paged cache, and what is printed.

use std::fs;

use safetensors::Dtype;
use serde_json::Value as Json;

use crate::folder::{CONTEXT, Folder, words};
use crate::{assert_refused, check_batch, tiny};

/// Of lengths on both sides of a page, and of each size of piece in which a prompt is read.
fn prompts() -> Vec<Vec<u32>> {
    [1, 66, 17, 2, 50, 16, 33].map(|len| (0..len).map(|at| (at * at + len) % 50).collect()).into()
}

/// The prompt and the token of each line of `--json`, in the order in which they came.
pub fn stream(folder: &Folder, prompts: &[Vec<u32>], flags: &[&str]) -> Vec<(usize, u32)> {
    let run = folder.run_all(prompts, &[flags, &["--json"]].concat());
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let pair = |line: Json| {
        (line["prompt"].as_u64().unwrap() as usize, line["token"].as_u64().unwrap() as u32)
    };
    run.stdout.lines().map(|line| pair(serde_json::from_str(line).unwrap())).collect()
}

pub fn texts(folder: &Folder, prompts: &[Vec<u32>], flags: &[&str]) -> Vec<Vec<u32>> {
    let mut texts = vec![Vec::new(); prompts.len()];
    stream(folder, prompts, flags).into_iter().for_each(|(number, id)| texts[number - 1].push(id));
    texts
}

pub fn check_serving(device: &str) {
    let flags: &[&str] = if device == "CPU" { &["--cpu"] } else { &[] };
    let folder = tiny();
    let alone = check_batch(
        &folder,
        &prompts(),
        &[flags, &["--tokens", "20", "--batch", "1"]].concat(),
        None,
    );
    let together = [flags, &["--tokens", "20"]].concat();
    assert_eq!(check_batch(&folder, &prompts(), &together, None), alone);
    // Here requests wait, and get pages that others have filled.
    for limit in [["--cache", "100"], ["--batch", "3"]] {
        assert_eq!(
            check_batch(&folder, &prompts(), &[&together, &limit[..]].concat(), None),
            alone
        );
    }
    for form in ["fp8", "int4"] {
        check_batch(&Folder::new(Dtype::BF16, true), &prompts()[..3], &together, Some(form));
    }

    let end = alone[0][5];
    folder.configure("eos_token_id", end.into());
    let until_end =
        |text: &Vec<u32>| text.split_inclusive(|&id| id == end).next().unwrap().to_vec();
    let ended: Vec<_> = alone.iter().map(until_end).collect();
    for burst in [&[][..], &["--burst", "8"]] {
        assert_eq!(
            texts(&folder, &prompts(), &[&together, burst, &["--batch", "4"]].concat()),
            ended
        );
    }
}

#[test]
fn a_request_does_not_depend_on_its_neighbours() {
    check_serving("CPU");
}

#[test]
fn a_request_waits_for_a_place_and_for_pages() {
    let order = |prompts: &[Vec<u32>], flags: &[&str]| -> Vec<usize> {
        let stream = stream(&tiny(), prompts, &[flags, &["--cpu", "--tokens", "3"]].concat());
        stream.into_iter().map(|(number, _)| number).collect()
    };
    let short = [vec![1], vec![2], vec![3]];
    assert_eq!(order(&short, &[]), [1, 2, 3, 1, 2, 3, 1, 2, 3]);
    assert_eq!(order(&short, &["--cache", "32"]), [1, 2, 1, 2, 1, 2, 3, 3, 3]);
    let first_ends_at_once = [vec![1; CONTEXT], vec![2], vec![3]];
    assert_eq!(order(&first_ends_at_once, &["--batch", "2"]), [1, 2, 2, 3, 2, 3, 3]);
}

#[test]
fn a_small_cache_ends_a_text_or_refuses_its_prompt() {
    let (folder, message) = (tiny(), "prompt 2: the prompt has 33 tokens, and the cache holds 32");
    assert_refused(&folder, "t1", &[&words(&[1; 33]), "--cache", "20"], message);
    let run = folder.run(&words(&[1; 30]), &["--cpu", "--cache", "32"]);
    assert_eq!(run.stdout.split_whitespace().count(), 3);
    assert!(run.stderr.starts_with("stopped, since the cache holds at most 32 tokens\n"));
}

#[test]
fn narrower_types_move_the_logits_a_little() {
    let logits = |flags: &[&str]| {
        let folder = tiny();
        folder.run(
            &words(&prompts()[2]),
            &[flags, &["--cpu", "--tokens", "1", "--record", "record"]].concat(),
        );
        folder.recorded("logits", 0).into_iter().map(f32::from_bits).collect::<Vec<_>>()
    };
    let exact = logits(&[]);
    for (flags, most) in [(["--cache-type", "bf16"], 0.05), (["--quantise-output", "fp8"], 0.2)] {
        let error =
            exact.iter().zip(logits(&flags)).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(error > 0.0 && error < most, "{flags:?}: {error}");
    }
}

#[test]
fn a_file_of_prompts_is_read_as_people_save_it() {
    let (folder, flags) = (tiny(), ["--cpu", "--tokens", "4"]);
    let expected = texts(&folder, &[vec![9], vec![1, 2], vec![3]], &flags);
    let expected: String = (1..)
        .zip(&expected)
        .map(|(number, text)| format!("==> {number} <==\n{}\n", words(text)))
        .collect();
    let flags = [&flags[..], &["--prompts", "list"]].concat();
    for text in ["t1 t2\nt3\n", "\u{feff}t1 t2\r\n \r\nt3", "t1 t2\rt3\r"] {
        fs::write(folder.path("list"), text).unwrap();
        assert_eq!(folder.run("t9", &flags).stdout, expected, "{text:?}");
    }
    for (bytes, message) in [
        (&b"t1\n\nt50\n"[..], "list, line 3: the tokenizer gave token 50"),
        (b"\n", "list: it has no prompts"),
        (b"\xff\xfet\x001\0", "valid UTF-8"),
        (b"t\x001\0", "save it as UTF-8"),
    ] {
        fs::write(folder.path("list"), bytes).unwrap();
        assert_refused(&folder, "t9", &flags[1..], message);
    }
}
