//! How much of a difference between two values rounding can explain.

use crate::derivative::noise::{from_grid, noise};
use crate::parameters::{Parameters, Scalar};
use std::vec::Vec;

/// How many chords are measured for the typical error, and how many from a point under suspicion.
const TYPICAL_CHORDS: usize = 15;
const LOCAL_CHORDS: usize = 3;
/// A chord that starts where the function is flat shows nothing, and another is tried.
const MOST_CHORDS: usize = 64;
const MOST_LOCAL_CHORDS: usize = 8;

/// The error in one value of a function, as measured among the generated points.
pub(super) struct Rounding<'a, P> {
    function: &'a dyn Fn(&P) -> f64,
    points: &'a [P],
    typical: f64,
}

/// A median ignores the chords that cross a kink or end at a pole.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

impl<'a, P: Parameters> Rounding<'a, P> {
    pub(super) fn new(function: &'a dyn Fn(&P) -> f64, points: &'a [P]) -> Self {
        let chords = points.windows(2).take(MOST_CHORDS).map(|ends| noise(function, &ends[0], &ends[1]));
        let measured = median(chords.filter(|&noise| noise > 0.0).take(TYPICAL_CHORDS));
        let values: Vec<f64> =
            points.iter().take(MOST_CHORDS).map(function).filter(|value| value.is_finite()).collect();
        // A value far below the usual ones may have lost all its digits, as ln(1 + e⁻⁴⁰) has, and then shows no noise.
        let usual = median(values.iter().map(|value| value.abs()));
        Self { function, points, typical: measured.max(from_grid(&values)).max(0.5 * P::Scalar::PRECISION * usual) }
    }

    /// The error to expect in a value of this `size`. It costs nothing, and clears most cases.
    pub(super) fn typical(&self, size: f64) -> f64 {
        // Below the normal numbers, the spacing of floats stops shrinking.
        let least = <P::Scalar as num_traits::Float>::min_positive_value().widen();
        self.typical.max(P::Scalar::PRECISION * size.abs().max(least))
    }

    /// The error measured next to `x`, which no fault is reported without.
    pub(super) fn near(&self, x: &P) -> f64 {
        let chords = self.points.iter().rev().take(MOST_LOCAL_CHORDS).map(|other| noise(self.function, x, other));
        chords.filter(|&noise| noise > 0.0).take(LOCAL_CHORDS).fold(self.typical(0.0), f64::max)
    }
}
