//! The gradient of one sample, where setting up a pass would cost more than the arithmetic.

use super::Units;
use super::lines::{LANES, load, split};
use super::prefetch::distant_hint;
use crate::kernel::vectorized;
use crate::parameters::Scalar;
use fearless_simd::{f64x8, prelude::*};

/// One row of the data, and a point's coefficients.
pub(crate) struct Sample<'a, T> {
    pub(crate) row: &'a [T],
    pub(crate) coefficients: &'a [T],
    /// The units of the coefficients, if they are not those of the data.
    pub(crate) units: Option<Units<'a>>,
    pub(crate) l2: f64,
    /// A row that will be needed soon.
    pub(crate) next: &'a [T],
}

impl<T: Scalar> Sample<'_, T> {
    /// Writes the coefficients' gradient, ridge included. `loss` turns the score, less the intercept, into the value
    /// and its derivative. Returns both, with the ridge term added to the value.
    #[inline(always)]
    pub(crate) fn differentiate(&self, gradient: &mut [T], loss: impl Fn(f64) -> (f64, f64)) -> (f64, f64) {
        match self.units {
            None => vectorized!(simd => self.run::<_, false>(simd, Units { centre: &[], scale: &[] }, gradient, loss)),
            Some(units) => vectorized!(simd => self.run::<_, true>(simd, units, gradient, loss)),
        }
    }

    #[inline(always)]
    fn run<S: Simd, const SCALED: bool>(
        &self,
        simd: S,
        units: Units,
        gradient: &mut [T],
        loss: impl Fn(f64) -> (f64, f64),
    ) -> (f64, f64) {
        let (length, l2, next) = (gradient.len(), self.l2, self.next.as_ptr());
        let (row, coefficients) = (split(self.row, length), split(self.coefficients, length));
        let [centre, scale] =
            [units.centre, units.scale].map(|figures| split(figures, if SCALED { length } else { 0 }));
        // Each gives a centred entry, its coefficient in the units of the data, and its scale.
        macro_rules! terms {
            ($part:tt, $at:expr, $load:expr, $one:expr) => {{
                let (x, w) = ($load(simd, &row.$part[$at]), $load(simd, &coefficients.$part[$at]));
                let scale = if SCALED { $load(simd, &scale.$part[$at]) } else { $one };
                (if SCALED { x - $load(simd, &centre.$part[$at]) } else { x }, w * scale, scale)
            }};
        }
        let (vectors, rest) = gradient.as_chunks_mut::<LANES>();
        let (one, zero) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
        let (mut scores, mut squares) = ([zero; 2], [zero; 2]);
        for at in 0..vectors.len() {
            let (x, w, _) = terms!(0, at, load, one);
            // Two sums in turn, so that each addition need not wait for the one before.
            scores = [scores[1], x.mul_add(w, scores[0])];
            squares = [squares[1], (w * l2).mul_add(w, squares[0])];
            distant_hint(next.wrapping_add(at * LANES / 2));
        }
        let (mut score, mut ridge) = ((scores[0] + scores[1]).reduce_sum(), (squares[0] + squares[1]).reduce_sum());
        for at in 0..rest.len() {
            let (x, w, _) = terms!(1, at, load_one, 1.0);
            (score, ridge) = (score + x * w, ridge + w * l2 * w);
        }
        let (value, slope) = loss(score);
        for at in 0..vectors.len() {
            let (x, w, scale) = terms!(0, at, load, one);
            let slopes: [f64; LANES] = (x.mul_add(slope, w * l2) * scale).into();
            for lane in 0..LANES {
                vectors[at][lane] = T::narrow(slopes[lane]);
            }
            distant_hint(next.wrapping_add((length + at * LANES) / 2));
        }
        for at in 0..rest.len() {
            let (x, w, scale) = terms!(1, at, load_one, 1.0);
            rest[at] = T::narrow((x * slope + w * l2) * scale);
        }
        (value + ridge / 2.0, slope)
    }
}

#[inline(always)]
fn load_one<S, T: Scalar>(_: S, entry: &T) -> f64 {
    entry.widen()
}
