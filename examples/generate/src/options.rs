//! The command line.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::{Parser, value_parser};

use crate::batch::KEPT_TOKENS;
use crate::cache::CacheType;
use crate::matrix::Quantisation;
use crate::sampling::Sampling;

/// Continues prompts with a Llama-style model, several at once.
#[derive(Parser)]
pub struct Options {
    /// A folder with config.json, tokenizer.json, the weights as safetensors, and any generation_config.json
    pub folder: PathBuf,
    /// The texts to continue. No chat template is added
    #[arg(value_name = "PROMPT", required_unless_present = "prompt_file")]
    pub prompts: Vec<String>,
    /// A text file with a further prompt on each line
    #[arg(long = "prompts", value_name = "FILE")]
    pub prompt_file: Option<PathBuf>,
    /// The most tokens to add to each
    #[arg(long, default_value = "200")]
    pub tokens: NonZeroUsize,
    /// Print a line of JSON for each token as it comes, in place of one text after another
    #[arg(long)]
    pub json: bool,
    /// Quantise the layers' matrices as they load
    #[arg(long, value_name = "FORM")]
    pub quantise: Option<Quantisation>,
    /// Quantise the output matrix, which is faster and less accurate
    #[arg(long, value_name = "FORM")]
    pub quantise_output: Option<Quantisation>,
    /// Use the CPU even if there is a GPU
    #[arg(long)]
    pub cpu: bool,
    /// Save each new token with its logits and its time, in a new file
    #[arg(long, value_name = "FILE.safetensors")]
    pub record: Option<PathBuf>,

    /// The most requests that run together
    #[arg(long, default_value = "8", help_heading = "Serving")]
    pub batch: NonZeroUsize,
    /// The tokens that the cache holds, rounded up to pages of 16 [default: enough for a full batch]
    #[arg(long, value_name = "TOKENS", help_heading = "Serving")]
    pub cache: Option<NonZeroU32>,
    /// The type of the cache's keys and values
    #[arg(long, value_name = "TYPE", default_value = "f32", help_heading = "Serving")]
    pub cache_type: CacheType,
    /// The steps from one look at the new tokens to the next [default: 8 on a GPU, and 1 on the CPU]
    #[arg(long, value_name = "STEPS", help_heading = "Serving", conflicts_with = "record")]
    #[arg(value_parser = value_parser!(u8).range(1..=KEPT_TOKENS as i64))]
    pub burst: Option<u8>,

    #[command(flatten)]
    pub sampling: Sampling,
}
