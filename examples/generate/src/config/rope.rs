//! RoPE's frequencies, from `rope_parameters` or from its older name, `rope_scaling`.

use std::f32::consts::TAU;

use serde::Deserialize;
use serde_json::json;

use super::unread::{Rule, Unread};
use crate::Fallible;

const DEFAULT_THETA: f32 = 10_000.0;

#[derive(Default, Deserialize, PartialEq)]
#[serde(expecting = "an object")]
pub struct Rope {
    rope_type: Option<Scaling>,
    /// The older name of `rope_type`. Many files have both.
    r#type: Option<Scaling>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
    #[serde(flatten)]
    unread: Unread,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Scaling {
    Default,
    Linear,
    Llama3,
}

impl Rope {
    /// Whichever of the two says anything.
    pub fn either(parameters: Option<Rope>, scaling: Option<Rope>) -> Fallible<Rope> {
        match [parameters, scaling].map(|rope| rope.filter(|rope| *rope != Rope::default())) {
            [Some(parameters), Some(scaling)] if parameters != scaling => {
                Err("rope_parameters and rope_scaling differ; keep one of them".into())
            }
            [parameters, scaling] => Ok(parameters.or(scaling).unwrap_or_default()),
        }
    }

    /// The angle for each pair of a head's elements, at position 1.
    pub fn frequencies(
        mut self,
        outer_theta: Option<f32>,
        head_size: usize,
        context: usize,
    ) -> Fallible<Vec<f32>> {
        let is_partial = |name: &str| name == "partial_rotary_factor";
        self.unread.check(|name| is_partial(name).then(|| Rule::Only(vec![json!(1)])))?;
        let theta = self.rope_theta.or(outer_theta).unwrap_or(DEFAULT_THETA);
        let theta = positive("rope_theta", Some(theta))?;
        let plain =
            (0..head_size).step_by(2).map(|i| theta.powf(i as f32 / head_size as f32).recip());

        let frequencies = match self.rope_type.or(self.r#type).unwrap_or(Scaling::Default) {
            Scaling::Default => plain.collect(),
            Scaling::Linear => {
                let factor = positive("factor", self.factor.take())?;
                plain.map(|frequency| frequency / factor).collect()
            }
            Scaling::Llama3 => plain.map(self.take_llama3(context)?).collect(),
        };
        let left_over = [
            ("factor", self.factor),
            ("low_freq_factor", self.low_freq_factor),
            ("high_freq_factor", self.high_freq_factor),
            ("original_max_position_embeddings", self.original_max_position_embeddings),
        ];
        match left_over.iter().find(|(_, value)| value.is_some()) {
            Some((name, _)) => Err(format!("RoPE's {name} needs a rope_type that uses it").into()),
            None => Ok(frequencies),
        }
    }

    /// Slows the pairs that made few turns over the original context, and blends into the fast ones.
    fn take_llama3(&mut self, context: usize) -> Fallible<impl Fn(f32) -> f32 + use<>> {
        let factor = positive("factor", self.factor.take())?;
        let low = positive("low_freq_factor", self.low_freq_factor.take())?;
        let high = positive("high_freq_factor", self.high_freq_factor.take())?;
        let original = self.original_max_position_embeddings.take().unwrap_or(context as f32);
        let original = positive("original_max_position_embeddings", Some(original))?;
        if high <= low {
            return Err("RoPE's high_freq_factor must be above its low_freq_factor".into());
        }
        Ok(move |frequency: f32| {
            let turns = original * frequency / TAU;
            let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            frequency * (kept + (1.0 - kept) / factor)
        })
    }
}

fn positive(name: &str, value: Option<f32>) -> Fallible<f32> {
    match value {
        Some(value) if value > 0.0 && value.is_finite() => Ok(value),
        Some(value) => {
            Err(format!("RoPE's {name} is {value}, and must be finite and above 0").into())
        }
        None => Err(format!("this rope_type needs {name}").into()),
    }
}
