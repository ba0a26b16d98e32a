//! What a run chose and how long it took, for a comparison with other code.

use std::collections::HashMap;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::Fallible;

#[derive(Default)]
pub struct Record {
    pub device: String,
    pub weight_bytes: usize,
    pub prompt: Vec<u32>,
    pub tokens: Vec<u32>,
    /// For each of `tokens`, the time to read the one before it and to choose it.
    pub seconds: Vec<f32>,
    /// A row for each of `tokens`, if the record is to be saved.
    pub logits: Vec<f32>,
}

impl Record {
    /// From the median time, which leaves out the tokens that compile kernels.
    pub fn tokens_a_second(&self) -> f32 {
        let mut seconds = self.seconds.clone();
        seconds.sort_by(f32::total_cmp);
        seconds[seconds.len() / 2].recip()
    }

    pub fn save(&self, path: &Path) -> Fallible<()> {
        let integers = |list: &[u32]| list.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
        let floats = |list: &[f32]| list.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
        let (prompt, tokens) = (integers(&self.prompt), integers(&self.tokens));
        let (seconds, logits, count) =
            (floats(&self.seconds), floats(&self.logits), self.tokens.len());
        let tensors = [
            ("prompt", TensorView::new(Dtype::U32, vec![self.prompt.len()], &prompt)?),
            ("tokens", TensorView::new(Dtype::U32, vec![count], &tokens)?),
            ("seconds", TensorView::new(Dtype::F32, vec![count], &seconds)?),
            (
                "logits",
                TensorView::new(Dtype::F32, vec![count, self.logits.len() / count], &logits)?,
            ),
        ];
        let metadata = HashMap::from([
            ("device".into(), self.device.clone()),
            ("weight_bytes".into(), self.weight_bytes.to_string()),
        ]);
        Ok(safetensors::serialize_to_file(tensors, Some(metadata), path)?)
    }
}
