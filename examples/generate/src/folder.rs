//! Reads the files of a Hugging Face folder, and names the file in any error.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::fs;
use std::path::Path;

use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use serde::Deserialize;

use crate::Fallible;
use crate::config::{Generation, json};

/// How the text starts that a clone without Git LFS has in place of a large file.
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

pub type Tensors<'a> = HashMap<String, TensorView<'a>>;

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Index {
    /// The file of each tensor.
    weight_map: HashMap<String, String>,
}

pub fn about<T>(path: &Path, outcome: Result<T, impl Display>) -> Fallible<T> {
    outcome.map_err(|cause| format!("{}: {cause}", path.display()).into())
}

fn read(path: &Path) -> Fallible<Vec<u8>> {
    let bytes = match fs::read(path) {
        Ok(bytes) if bytes.starts_with(LFS_POINTER) => {
            Err("a Git LFS pointer, not the file itself; fetch that with `git lfs pull`".into())
        }
        bytes => bytes.map_err(|cause| {
            format!(
                "{cause}; the folder needs config.json, tokenizer.json, and all weights in {WEIGHTS} \
                 or in the files that {INDEX} lists"
            )
        }),
    };
    about(path, bytes)
}

/// A dangling link, as a copy from the hub's cache has, is a lost file and not an absent one.
fn has(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_ok()
}

pub fn load<T>(folder: &Path, name: &str, parse: impl FnOnce(&[u8]) -> Fallible<T>) -> Fallible<T> {
    let path = folder.join(name);
    about(&path, parse(&read(&path)?))
}

/// As in transformers, `generation_config.json` replaces all that `config.json` says on its subject.
pub fn load_generation(folder: &Path) -> Fallible<Generation> {
    match has(folder, "generation_config.json") {
        true => load(folder, "generation_config.json", Generation::parse),
        false => load(folder, "config.json", Generation::parse_among_model),
    }
}

/// Lends out the tensors of all the weights' files. As in transformers, a single file comes before an index.
pub fn load_tensors<T>(folder: &Path, take: impl FnOnce(&Tensors) -> Fallible<T>) -> Fallible<T> {
    let (source, names) = match has(folder, INDEX) && !has(folder, WEIGHTS) {
        true => {
            (INDEX, load(folder, INDEX, json::parse::<Index>)?.weight_map.into_values().collect())
        }
        false => (WEIGHTS, BTreeSet::from([WEIGHTS.to_owned()])),
    };
    let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
    let files = paths.iter().map(|path| read(path)).collect::<Fallible<Vec<_>>>()?;
    let mut tensors = Tensors::new();
    for (path, bytes) in paths.iter().zip(&files) {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| format!("damaged, or not a safetensors file: {cause}"));
        tensors.extend(about(path, file)?.tensors());
    }
    about(&folder.join(source), take(&tensors))
}
