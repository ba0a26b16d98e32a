//! What a run chose and how long it took, for a comparison with other code.

use std::collections::HashMap;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::Fallible;
use crate::prompts::Prompt;
use crate::server::Token;

pub struct Record {
    pub device: String,
    pub weight_bytes: usize,
    traces: Vec<Trace>,
    /// For each token, the tokens a second of its step.
    rates: Vec<f32>,
}

#[derive(Default)]
struct Trace {
    prompt: Vec<u32>,
    tokens: Vec<u32>,
    /// For each of `tokens`, the time to read the one before it and to choose it.
    seconds: Vec<f32>,
    /// A row for each of `tokens`, if the record is to be saved.
    logits: Vec<f32>,
}

impl Record {
    pub fn new(device: String, weight_bytes: usize, prompts: &[Prompt]) -> Self {
        let trace = |prompt: &Prompt| Trace { prompt: prompt.tokens.clone(), ..Trace::default() };
        Record {
            device,
            weight_bytes,
            traces: prompts.iter().map(trace).collect(),
            rates: Vec::new(),
        }
    }

    pub fn add(&mut self, token: &Token) {
        let trace = &mut self.traces[token.request];
        trace.tokens.push(token.id);
        trace.seconds.push(token.seconds);
        trace.logits.extend(token.logits);
        self.rates.push(token.requests as f32 / token.seconds);
    }

    pub fn tokens(&self) -> usize {
        self.rates.len()
    }

    /// The median, which leaves out the steps that compile kernels.
    pub fn tokens_a_second(&self) -> f32 {
        let mut rates = self.rates.clone();
        rates.sort_by(f32::total_cmp);
        rates[rates.len() / 2]
    }

    /// The names of the second prompt's tensors end in `.2`, and so on.
    pub fn save(&self, path: &Path) -> Fallible<()> {
        let integers = |list: &[u32]| list.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
        let floats = |list: &[f32]| list.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
        let mut parts = Vec::new();
        for (number, Trace { prompt, tokens, seconds, logits }) in (1..).zip(&self.traces) {
            let name =
                |name: &str| if number == 1 { name.into() } else { format!("{name}.{number}") };
            let count = tokens.len();
            parts.extend([
                (name("prompt"), Dtype::U32, vec![prompt.len()], integers(prompt)),
                (name("tokens"), Dtype::U32, vec![count], integers(tokens)),
                (name("seconds"), Dtype::F32, vec![count], floats(seconds)),
                (name("logits"), Dtype::F32, vec![count, logits.len() / count], floats(logits)),
            ]);
        }
        let tensors = parts.iter().map(|(name, dtype, shape, bytes)| {
            TensorView::new(*dtype, shape.clone(), bytes).map(|tensor| (name, tensor))
        });
        let metadata = HashMap::from([
            ("device".into(), self.device.clone()),
            ("weight_bytes".into(), self.weight_bytes.to_string()),
        ]);
        Ok(safetensors::serialize_to_file(
            tensors.collect::<Result<Vec<_>, _>>()?,
            Some(metadata),
            path,
        )?)
    }
}
