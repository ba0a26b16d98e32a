//! Loads a model's tensors onto a device.

use safetensors::Dtype;
use tilex::{Device, ElementType, OwnedBuffer};

use crate::Fallible;
use crate::config::Config;
use crate::folder::Tensors;
use crate::matrix::{Array, Matrix, Numbers, Quantisation, fixed};

pub struct Weights<D: Device> {
    pub embedding: Matrix<D>,
    pub layers: Vec<Layer<D>>,
    pub norm: Numbers<D>,
    /// The output matrix, unless that is the embedding.
    pub head: Option<Matrix<D>>,
    /// The memory that all of them take on the device.
    pub bytes: usize,
}

pub struct Layer<D: Device> {
    pub attention_norm: Numbers<D>,
    /// The heads that make values, then those for keys, then those for queries.
    pub projection: Matrix<D>,
    /// For each of those heads: the biases of its first half, those of its second, and RoPE's frequencies.
    pub finish: Array<D>,
    pub output: Matrix<D>,
    pub mlp_norm: Numbers<D>,
    /// The rows of the gate, then those of the up projection.
    pub gate_and_up: Matrix<D>,
    pub down: Matrix<D>,
}

impl<D: Device> Weights<D> {
    /// Errors in the output matrix go straight to the logits, so it has a form of its own.
    pub fn load(
        dev: &D,
        config: &Config,
        tensors: &Tensors,
        layer_form: Option<Quantisation>,
        head_form: Option<Quantisation>,
    ) -> Fallible<Self> {
        let mut loader = Loader { dev, config, tensors, bytes: 0 };
        let embedding = [("model.embed_tokens".into(), config.vocabulary)];
        Ok(Weights {
            embedding: loader.matrix(&embedding, config.hidden, None)?,
            layers: (0..config.layers)
                .map(|index| loader.layer(index, layer_form))
                .collect::<Fallible<_>>()?,
            norm: loader.norm("model.norm")?,
            head: loader.head(head_form)?,
            bytes: loader.bytes,
        })
    }
}

struct Loader<'a, D> {
    dev: &'a D,
    config: &'a Config,
    tensors: &'a Tensors<'a>,
    bytes: usize,
}

impl<'a, D: Device> Loader<'a, D> {
    fn layer(&mut self, index: usize, form: Option<Quantisation>) -> Fallible<Layer<D>> {
        let Config { hidden, intermediate, .. } = *self.config;
        let (queries, keys) = (self.config.query_size(), self.config.key_size());
        let name = |part| format!("model.layers.{index}.{part}");
        let projection = [
            (name("self_attn.v_proj"), keys),
            (name("self_attn.k_proj"), keys),
            (name("self_attn.q_proj"), queries),
        ];
        let gate_and_up = ["mlp.gate_proj", "mlp.up_proj"].map(|part| (name(part), intermediate));
        Ok(Layer {
            attention_norm: self.norm(&name("input_layernorm"))?,
            projection: self.matrix(&projection, hidden, form)?,
            finish: self.finish(&projection)?,
            output: self.matrix(&[(name("self_attn.o_proj"), hidden)], queries, form)?,
            mlp_norm: self.norm(&name("post_attention_layernorm"))?,
            gate_and_up: self.matrix(&gate_and_up, hidden, form)?,
            down: self.matrix(&[(name("mlp.down_proj"), hidden)], intermediate, form)?,
        })
    }

    /// One matrix of all `parts`, each a name and its number of rows.
    fn matrix(
        &mut self,
        parts: &[(String, usize)],
        columns: usize,
        form: Option<Quantisation>,
    ) -> Fallible<Matrix<D>> {
        let first = &parts[0].0;
        let (_, element) = self.find(&format!("{first}.weight"), &[parts[0].1, columns])?;
        let mut bytes = Vec::new();
        for (name, rows) in parts {
            let (part, own_element) = self.find(&format!("{name}.weight"), &[*rows, columns])?;
            if own_element != element {
                return Err(format!("{name} and {first} must have one type").into());
            }
            bytes.extend_from_slice(part);
        }
        let shape = [parts.iter().map(|(_, rows)| rows).sum(), columns];
        let mut matrix = Matrix::plain(Numbers { bytes: self.dev.upload(&bytes)?, element }, shape);
        if let Some(form) = form {
            matrix = matrix
                .quantised(self.dev, form)
                .map_err(|cause| format!("cannot quantise {first}: {cause}"))?;
        }
        self.bytes += matrix.bytes();
        Ok(matrix)
    }

    /// Values are not turned, so their frequencies are 0.
    fn finish(&self, projection: &[(String, usize)]) -> Fallible<Array<D>> {
        let (dev, Config { head_size, frequencies, .. }) = (self.dev, self.config);
        let (unturned, mut rows) = (vec![0.0; head_size / 2], Vec::new());
        for ((name, len), frequencies) in
            projection.iter().zip([&unturned, frequencies, frequencies])
        {
            let mut biases = dev.zero_tensor::<f32, _>(fixed([*len])?)?;
            if self.config.has_biases {
                let stored = self.vector(&format!("{name}.bias"), *len)?;
                dev.map((stored.view(0, *biases.layout())?, &mut biases), |(x, y)| y.set(x))?;
            }
            for head in dev.download(biases.buffer())?.chunks(*head_size) {
                rows.extend(head.iter().chain(frequencies));
            }
        }
        let heads = self.config.heads + 2 * self.config.kv_heads;
        Ok(dev.tensor::<f32, _>(&rows, fixed([heads, 3, head_size / 2])?)?)
    }

    /// As in transformers, an output matrix that differs from the embedding undoes a tie.
    fn head(&mut self, form: Option<Quantisation>) -> Fallible<Option<Matrix<D>>> {
        let [head, embedding] =
            ["lm_head.weight", "model.embed_tokens.weight"].map(|name| self.tensors.get(name));
        let is_embedding = self.config.is_tied && (head.is_none() || head == embedding);
        let name = if is_embedding { "model.embed_tokens" } else { "lm_head" };
        let Config { vocabulary, hidden, .. } = *self.config;
        (!is_embedding || form.is_some())
            .then(|| self.matrix(&[(name.into(), vocabulary)], hidden, form))
            .transpose()
    }

    fn norm(&mut self, name: &str) -> Fallible<Numbers<D>> {
        let norm = self.vector(&format!("{name}.weight"), self.config.hidden)?;
        self.bytes += norm.bytes.len();
        Ok(norm)
    }

    fn vector(&self, name: &str, len: usize) -> Fallible<Numbers<D>> {
        let (bytes, element) = self.find(name, &[len])?;
        Ok(Numbers { bytes: self.dev.upload(bytes)?, element })
    }

    fn find(&self, name: &str, shape: &[usize]) -> Fallible<(&'a [u8], ElementType)> {
        let tensor = self.tensors.get(name).ok_or_else(|| format!("there is no tensor {name}"))?;
        if tensor.shape() != shape {
            let found = tensor.shape();
            return Err(format!("{name} is {found:?}, but config.json makes it {shape:?}").into());
        }
        let element = match tensor.dtype() {
            Dtype::F32 => ElementType::F32,
            Dtype::F16 => ElementType::F16,
            Dtype::BF16 => ElementType::Bf16,
            other => return Err(format!("{name} is {other}, not F32, F16 or BF16").into()),
        };
        Ok((tensor.data(), element))
    }
}
