//! A guess at each variable's unit, from its size.

use crate::parameters::Scalar;

/// The variance of log₂|x| that random entries of one unit have (2.6 for a normal), with a margin.
/// A spread up to this is no evidence of different units.
const CHANCE_VARIANCE: f64 = 3.0;

/// How many entries are enough to estimate a mean and a variance.
const SAMPLE: usize = 256;

/// The sizes of a set of numbers, pulled towards their geometric mean by as much as chance explains their spread
/// (a James-Stein estimate on the logarithms). Zeros have the mean size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Magnitudes {
    mean: f64,
    trust: f64,
}

impl Magnitudes {
    pub(crate) fn of<T: Scalar>(entries: &[T]) -> Self {
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        // An odd stride does not fall in step with variables that come in pairs.
        for log in entries.iter().step_by((entries.len() / SAMPLE) | 1).filter_map(|entry| log2(entry.widen())) {
            (count, sum, squares) = (count + 1.0, sum + log, squares + log * log);
        }
        let mean = if count > 0.0 { sum / count } else { 0.0 };
        let variance = if count > 1.0 { (squares - sum * mean) / (count - 1.0) } else { 0.0 };
        Self { mean, trust: if variance > CHANCE_VARIANCE { 1.0 - CHANCE_VARIANCE / variance } else { 0.0 } }
    }

    pub(crate) fn is_uniform(&self) -> bool {
        self.trust == 0.0
    }

    /// The geometric mean of the entries that are not zero, or 1 if there is none.
    pub(crate) fn typical(&self) -> f64 {
        exp2(self.mean)
    }

    /// The size of `entry`, as a multiple of [`typical`](Self::typical).
    pub(crate) fn relative<T: Scalar>(&self, entry: T) -> f64 {
        // The square of a size must stay in range.
        let limit = if size_of::<T>() == 8 { 480.0 } else { 50.0 };
        log2(entry.widen()).map_or(1.0, |log| exp2((self.trust * (log - self.mean)).clamp(-limit, limit)))
    }
}

/// The largest power of two that is at most `size` in magnitude; 0 below the normal range.
pub(crate) fn octave(size: f64) -> f64 {
    f64::from_bits(size.to_bits() & f64::INFINITY.to_bits())
}

const ONE: f64 = 1f64.to_bits() as f64;
const OCTAVE: f64 = (1u64 << 52) as f64;

/// The bits of a float are its logarithm to within 0.09, which is enough here and the same on every platform.
fn log2(value: f64) -> Option<f64> {
    value.is_normal().then(|| (value.abs().to_bits() as i64 as f64 - ONE) / OCTAVE)
}

/// The inverse of [`log2`].
fn exp2(log: f64) -> f64 {
    f64::from_bits((log * OCTAVE + ONE) as i64 as u64)
}
