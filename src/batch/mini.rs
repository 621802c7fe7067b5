//! Mini-batches, shuffled or in order.

use super::Batch;
use crate::archive::Archive;
use crate::error::{Interrupt, Result, fault, require};
use crate::objective::{Context, FiniteSum, Value};
use alloc::vec::Vec;
use core::ops::Range;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

/// Samples are announced in groups, so that their cache misses overlap.
const LOOKAHEAD: usize = 16;

/// Each step sees the mean over the next `size` samples, and each epoch sees every sample once.
/// The last batch of an epoch may be short. Size 1 is stochastic gradient descent.
///
/// The samples are shuffled anew in each epoch, from seed 0 unless you choose another.
///
/// ```
/// # use downhill::prelude::*;
/// /// The mean of (t - y)²/2 over the samples y.
/// struct Mean(Vec<f64>);
/// impl Objective for Mean {
///     type Point = f64;
///     fn value(&self, t: &f64) -> f64 {
///         self.0.iter().map(|y| (t - y).powi(2) / 2.0).sum::<f64>() / self.0.len() as f64
///     }
/// }
/// impl Differentiable for Mean {
///     fn gradient(&self, t: &f64, g: &mut f64) { *g = t - self.0.iter().sum::<f64>() / self.0.len() as f64 }
/// }
/// impl FiniteSum for Mean {
///     fn samples(&self) -> usize { self.0.len() }
///     fn batch_value_and_gradient(&self, t: &f64, batch: &[usize], g: &mut f64) -> f64 {
///         Mean(batch.iter().map(|&i| self.0[i]).collect()).value_and_gradient(t, g)
///     }
/// }
/// let sgd = GradientDescent::new().step(Fixed(0.5)).batch(MiniBatch::new(2).in_order()).stop(MaxEpochs(1));
/// assert_eq!(sgd.minimize(&Mean(vec![1.0, 2.0, 3.0, 4.0]), 0.0)?.x, 2.125);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct MiniBatch {
    size: usize,
    #[cfg_attr(feature = "serde", serde(default))]
    seed: u64,
    #[cfg_attr(feature = "serde", serde(default))]
    in_order: bool,
}

impl MiniBatch {
    /// Batches of `size` samples, at least 1.
    pub fn new(size: usize) -> Self {
        Self { size, seed: 0, in_order: false }
    }

    /// Shuffles from this seed. A seed gives the same order on every platform.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, in_order: false, ..self }
    }

    /// Takes the samples in their own order.
    #[must_use]
    pub fn in_order(self) -> Self {
        Self { seed: 0, in_order: true, ..self }
    }

    fn shuffle_seed(&self) -> Option<u64> {
        (!self.in_order).then_some(self.seed)
    }
}

/// Where a run is in its samples.
#[derive(Debug)]
pub struct Cursor {
    order: Vec<usize>,
    batch: Range<usize>,
    announced: usize,
    /// Epochs begun.
    epochs: usize,
}

impl Cursor {
    /// The order depends only on the seed and the epoch, so a checkpoint needs to hold no generator.
    fn arrange(&mut self, seed: Option<u64>) {
        self.order.iter_mut().zip(0..).for_each(|(sample, index)| *sample = index);
        if let Some(seed) = seed {
            let stream = (self.epochs as u64).wrapping_mul(0xD134_2543_DE82_EF95);
            self.order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed ^ stream));
        }
    }
}

impl<F: FiniteSum + ?Sized> Batch<F> for MiniBatch {
    type State = Cursor;

    fn start(&self, objective: &F, _: &F::Point) -> Result<Cursor> {
        let samples = objective.samples();
        require!(self.size > 0, "the batch size must be at least 1");
        require!(samples > 0, "the objective has no samples");
        let mut order = Vec::new();
        order.try_reserve_exact(samples).map_err(|_| fault!(InvalidInput, "no memory to order {samples} samples"))?;
        order.resize(samples, 0);
        Ok(Cursor { order, batch: samples..samples, announced: 0, epochs: 0 })
    }

    #[inline(always)]
    fn advance(&self, cursor: &mut Cursor, objective: &F) -> bool {
        let samples = cursor.order.len();
        if cursor.batch.end == samples {
            (cursor.batch.end, cursor.announced, cursor.epochs) = (0, 0, cursor.epochs + 1);
            cursor.arrange(self.shuffle_seed());
        }
        let start = cursor.batch.end;
        cursor.batch = start..samples.min(start.saturating_add(self.size));
        if !self.in_order && self.size < LOOKAHEAD && cursor.announced < samples.min(cursor.batch.end + LOOKAHEAD) {
            let from = cursor.announced.max(start);
            cursor.announced = samples.min(from + LOOKAHEAD);
            objective.prefetch(&cursor.order[from..cursor.announced]);
        }
        cursor.batch.end == samples
    }

    #[inline(always)]
    fn evaluate(
        &self,
        cursor: &mut Cursor,
        objective: &F,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        objective.try_batch_value_and_gradient(x, &cursor.order[cursor.batch.clone()], gradient, context)
    }

    #[inline]
    fn weight(&self, cursor: &Cursor) -> f64 {
        cursor.batch.len() as f64 / self.size.min(cursor.order.len()) as f64
    }

    fn record(&self, cursor: &mut Cursor, archive: &mut Archive) {
        let samples = cursor.order.len();
        let settings = [samples as u64, self.size as u64, u64::from(!self.in_order), self.seed];
        let mut saved = settings;
        archive.words("mini_batch.settings", &mut saved);
        if saved != settings {
            archive.refuse(fault!(InvalidInput, "the checkpoint has another number of samples, batch size or seed"));
        }
        archive.count("mini_batch.epochs", &mut cursor.epochs, usize::MAX / 2);
        archive.count("mini_batch.position", &mut cursor.batch.end, samples);
        if archive.is_loading() {
            cursor.arrange(self.shuffle_seed());
            cursor.batch.start = cursor.batch.end.saturating_sub(1) / self.size * self.size;
        }
    }
}
