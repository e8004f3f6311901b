//! Runs all-MiniLM-L6-v2, which makes a vector of a text.

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rten::{ModelOptions, RunOptions, ThreadPool, Value, op_registry};

use super::tokenizer::Tokenizer;
use super::vector::{DIMENSIONS, Vector};
use crate::common::fingerprint;
use crate::common::logging::Timer;

/// The first that a folder has is used. The 8-bit weights rank as well as the full ones, and load faster.
const WEIGHTS: [&str; 4] =
    ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
const VOCABULARIES: [&str; 2] = ["tokenizer.json", "vocab.txt"];

/// A text, and how its vector starts in ONNX Runtime. Any export of this model comes close, and no
/// other model does.
const SAMPLE: (&str, [i8; 16]) = (
    "Fix the slow database query",
    [65, 19, 14, 38, -57, -28, 56, -23, -5, -2, 55, -29, 30, -41, -62, -4],
);

/// The two files that make a model.
pub struct ModelFiles {
    weights: PathBuf,
    vocabulary: PathBuf,
}

impl ModelFiles {
    pub fn find(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "there is no such folder");
        let first = |names: &[&str]| names.iter().map(|it| folder.join(it)).find(|it| it.is_file());
        match (first(&WEIGHTS), first(&VOCABULARIES)) {
            (Some(weights), Some(vocabulary)) => Ok(Self { weights, vocabulary }),
            (Some(_), None) => bail!("it has neither tokenizer.json nor vocab.txt"),
            (None, _) if folder.join("model.safetensors").exists() => {
                bail!("its weights are safetensors, and deja reads only ONNX")
            }
            (None, _) => bail!("it has neither onnx/model_quantized.onnx nor onnx/model.onnx"),
        }
    }

    /// A hash of the files' paths, sizes and times.
    pub fn stamp(&self) -> u64 {
        fingerprint(
            &[&self.weights, &self.vocabulary]
                .map(|file| (file, file.metadata().ok().map(|it| (it.len(), it.modified().ok())))),
        )
    }
}

pub struct Model {
    network: rten::Model,
    pub(super) tokenizer: Tokenizer,
}

impl Model {
    pub fn load(ModelFiles { weights, vocabulary }: &ModelFiles) -> Result<Self> {
        let _timer = Timer::start("loading the model");
        // Naming the operators keeps all the others out of the binary.
        #[rustfmt::skip]
        let operators = op_registry!(
            Add, Cast, Concat, ConstantOfShape, DequantizeLinear, Div, DynamicQuantizeLinear, Equal, Erf,
            Expand, Gather, Gelu, Identity, LayerNormalization, MatMul, MatMulInteger, Mul, Pow,
            ReduceMean, Reshape, Shape, Slice, Softmax, Sqrt, Sub, Transpose, Unsqueeze, Where
        );
        let damaged = |file: &Path| format!("cannot load {}", file.display());
        Ok(Self {
            network: without_panic(|| Ok(ModelOptions::with_ops(operators).load_file(weights)?))
                .with_context(|| damaged(weights))?,
            tokenizer: Tokenizer::load(vocabulary).with_context(|| damaged(vocabulary))?,
        })
    }

    /// Vectors of different models cannot be compared, and the ranking is tuned for this one.
    pub fn verify(&self) -> Result<()> {
        let (text, expected) = SAMPLE;
        let is_close = |(&got, expected): (&i8, i8)| got.abs_diff(expected) <= 20;
        ensure!(
            self.embed(text)?.components.iter().zip(expected).all(is_close),
            "it is damaged, or is another model than all-MiniLM-L6-v2"
        );
        Ok(())
    }

    pub fn embed(&self, text: &str) -> Result<Vector> {
        self.run(text, &one_thread())
    }

    /// Each text runs alone on one thread. That is faster than sharing one among threads, and an 8-bit
    /// model would give a text a slightly different vector in each batch.
    pub fn embed_all(&self, texts: &[&str], threads: usize) -> Result<Vec<Vector>> {
        let share = |texts: &[&str]| {
            let options = one_thread();
            texts.iter().map(|text| self.run(text, &options)).collect::<Result<Vec<_>>>()
        };
        thread::scope(|scope| {
            let shares = texts.chunks(texts.len().div_ceil(threads).max(1));
            let workers = Vec::from_iter(shares.map(|texts| scope.spawn(|| share(texts))));
            let mut vectors = Vec::new();
            for worker in workers {
                vectors.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
            }
            Ok(vectors)
        })
    }

    /// A text's vector is the mean of its tokens' vectors.
    fn run(&self, text: &str, options: &RunOptions) -> Result<Vector> {
        let tokens = self.tokenizer.encode(text);
        let length = tokens.len();
        let mut inputs = Vec::new();
        for (name, row) in [
            ("input_ids", tokens),
            ("attention_mask", vec![1; length]),
            ("token_type_ids", vec![0; length]),
        ] {
            inputs.push((self.network.node_id(name)?, Value::from_shape([1, length], row)?.into()));
        }
        let output = *self.network.output_ids().first().context("the model has no output")?;
        let [output] =
            without_panic(|| Ok(self.network.run_n(inputs, [output], Some(options.clone()))?))?;
        let ([_, _, width], values) = output.into_shape_vec::<f32, 3>()?;
        ensure!(width == DIMENSIONS, "it is another model than all-MiniLM-L6-v2");
        let mut sum = [0.0; DIMENSIONS];
        for token in values.chunks_exact(DIMENSIONS) {
            sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
        }
        Ok(Vector::new(&sum))
    }
}

fn one_thread() -> RunOptions {
    RunOptions::default().with_thread_pool(Some(Arc::new(ThreadPool::with_num_threads(1))))
}

/// rten may panic on a damaged file.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| anyhow!("the model is damaged"))?
}
