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
        let Moments { count, means: [mean, _], squares, .. } =
            Moments::of(sample(entries).flatten().map(|log| (log, 0.0)));
        let variance = if count > 1.0 { squares / (count - 1.0) } else { 0.0 };
        Self { mean, trust: if variance > CHANCE_VARIANCE { 1.0 - CHANCE_VARIANCE / variance } else { 0.0 } }
    }

    /// The sizes of `x`, trusted only as far as the `gradient` bears them out: an entry whose unit is twice as large has
    /// half the slope. Half of that is enough.
    pub(crate) fn confirmed<T: Scalar>(x: &[T], gradient: &[T]) -> Self {
        let this = Self::of(x);
        if this.is_uniform() {
            return this;
        }
        let logs = sample(x).zip(sample(gradient)).filter_map(|(x, g)| x.zip(g));
        let slope = Moments::of(logs).slope();
        Self { trust: if slope.is_finite() { this.trust * (-2.0 * slope).clamp(0.0, 1.0) } else { this.trust }, ..this }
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

/// The logarithms of evenly spaced entries.
fn sample<T: Scalar>(entries: &[T]) -> impl Iterator<Item = Option<f64>> {
    // An odd stride does not fall in step with variables that come in pairs.
    entries.iter().step_by((entries.len() / SAMPLE) | 1).map(|entry| log2(entry.widen()))
}

/// Of pairs (a, b): the means, and the sums of a² and of ab about them.
struct Moments {
    count: f64,
    means: [f64; 2],
    squares: f64,
    products: f64,
}

impl Moments {
    fn of(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let [count, a, b, squares, products] = pairs
            .fold([0.0; 5], |sums, (a, b)| [sums[0] + 1.0, sums[1] + a, sums[2] + b, sums[3] + a * a, sums[4] + a * b]);
        let means = [a, b].map(|sum| sum / count.max(1.0));
        Self { count, means, squares: squares - a * means[0], products: products - a * means[1] }
    }

    /// Of the least-squares line through them.
    fn slope(&self) -> f64 {
        self.products / self.squares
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
