//! Loads `model.safetensors` onto a device.

use safetensors::{Dtype, SafeTensors};
use tilex::{Device, OwnedBuffer};

use crate::Fallible;
use crate::config::Config;
use crate::matrix::{Array, Matrix, Plain, Precision, Quantisation, bytes_of, fixed};

pub struct Weights<D: Device> {
    pub embedding: Plain<D>,
    pub layers: Vec<Layer<D>>,
    pub norm: Array<D>,
    /// The output matrix, unless that is the embedding.
    pub head: Option<Plain<D>>,
    /// The memory that all of them take on the device.
    pub bytes: usize,
}

pub struct Layer<D: Device> {
    pub attention_norm: Array<D>,
    /// The rows that make values, then those for keys, then those for queries.
    pub projection: Matrix<D>,
    pub output: Matrix<D>,
    pub mlp_norm: Array<D>,
    pub gate: Matrix<D>,
    pub up: Matrix<D>,
    pub down: Matrix<D>,
}

impl<D: Device> Weights<D> {
    /// Only the layers' matrices are quantised: errors in the output matrix would go straight to the logits.
    pub fn load(
        dev: &D,
        config: &Config,
        bytes: &[u8],
        quantisation: Option<Quantisation>,
    ) -> Fallible<Self> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| format!("damaged, or not a safetensors file: {cause}"))?;
        let mut loader = Loader { dev, config, file, quantisation, bytes: 0 };
        Ok(Weights {
            embedding: loader.token_table("model.embed_tokens")?,
            layers: (0..config.layers).map(|index| loader.layer(index)).collect::<Fallible<_>>()?,
            norm: loader.norm("model.norm")?,
            head: loader.head()?,
            bytes: loader.bytes,
        })
    }
}

struct Loader<'a, D> {
    dev: &'a D,
    config: &'a Config,
    file: SafeTensors<'a>,
    quantisation: Option<Quantisation>,
    bytes: usize,
}

impl<'a, D: Device> Loader<'a, D> {
    fn layer(&mut self, index: usize) -> Fallible<Layer<D>> {
        let Config { hidden, intermediate, .. } = *self.config;
        let (queries, keys) = (self.config.query_size(), self.config.key_size());
        let name = |part| format!("model.layers.{index}.{part}");
        let projection = [
            (name("self_attn.v_proj"), keys),
            (name("self_attn.k_proj"), keys),
            (name("self_attn.q_proj"), queries),
        ];
        Ok(Layer {
            attention_norm: self.norm(&name("input_layernorm"))?,
            projection: self.matrix(&projection, hidden)?,
            output: self.matrix(&[(name("self_attn.o_proj"), hidden)], queries)?,
            mlp_norm: self.norm(&name("post_attention_layernorm"))?,
            gate: self.matrix(&[(name("mlp.gate_proj"), intermediate)], hidden)?,
            up: self.matrix(&[(name("mlp.up_proj"), intermediate)], hidden)?,
            down: self.matrix(&[(name("mlp.down_proj"), hidden)], intermediate)?,
        })
    }

    /// One matrix of all `parts`, each a name and its number of rows.
    fn matrix(&mut self, parts: &[(String, usize)], columns: usize) -> Fallible<Matrix<D>> {
        let first = &parts[0].0;
        let (_, precision) = self.find(first, &[parts[0].1, columns])?;
        let mut bytes = Vec::new();
        for (name, rows) in parts {
            let (part, own_precision) = self.find(name, &[*rows, columns])?;
            if own_precision != precision {
                return Err(format!("{name} and {first} must have one type").into());
            }
            bytes.extend_from_slice(part);
        }
        let shape = [parts.iter().map(|(_, rows)| rows).sum(), columns];
        let plain = Plain { bytes: self.dev.upload(&bytes)?, precision, shape };
        let matrix = Matrix::new(self.dev, plain, self.quantisation)
            .map_err(|cause| format!("cannot quantise {first}: {cause}"))?;
        self.bytes += matrix.bytes();
        Ok(matrix)
    }

    /// As in transformers, an output matrix that differs from the embedding undoes a tie.
    fn head(&mut self) -> Fallible<Option<Plain<D>>> {
        let [head, embedding] =
            ["lm_head.weight", "model.embed_tokens.weight"].map(|name| self.file.tensor(name).ok());
        let is_embedding = self.config.is_tied && (head.is_none() || head == embedding);
        (!is_embedding).then(|| self.token_table("lm_head")).transpose()
    }

    fn token_table(&mut self, name: &str) -> Fallible<Plain<D>> {
        let shape = [self.config.vocabulary, self.config.hidden];
        let (bytes, precision) = self.find(name, &shape)?;
        let plain = Plain::<D> { bytes: self.dev.upload(bytes)?, precision, shape };
        self.bytes += plain.bytes.len();
        Ok(plain)
    }

    fn norm(&mut self, name: &str) -> Fallible<Array<D>> {
        let hidden = self.config.hidden;
        let (bytes, precision) = self.find(name, &[hidden])?;
        let plain = Plain { bytes: self.dev.upload(bytes)?, precision, shape: [1, hidden] };
        let mut norm = self.dev.zero_tensor(fixed([hidden])?)?;
        plain.copy_row(self.dev, 0, &mut norm)?;
        self.bytes += bytes_of(&norm);
        Ok(norm)
    }

    fn find(&self, name: &str, shape: &[usize]) -> Fallible<(&'a [u8], Precision)> {
        let name = format!("{name}.weight");
        let tensor = self.file.tensor(&name).map_err(|_| format!("there is no tensor {name}"))?;
        if tensor.shape() != shape {
            let found = tensor.shape();
            return Err(format!("{name} is {found:?}, but config.json makes it {shape:?}").into());
        }
        let precision = match tensor.dtype() {
            Dtype::F32 => Precision::F32,
            Dtype::F16 => Precision::F16,
            Dtype::BF16 => Precision::Bf16,
            other => return Err(format!("{name} is {other}, not F32, F16 or BF16").into()),
        };
        Ok((tensor.data(), precision))
    }
}
