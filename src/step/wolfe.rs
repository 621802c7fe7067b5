//! The strong Wolfe line search.

use super::annealing::Annealing;
use super::{Path, Step, Trial};
use crate::archive::Archive;
use crate::error::{Interrupt, Result, require};
use core::ops::ControlFlow;
use num_traits::Float;

/// Enough to cross the whole range of `f64` and then close in.
pub(super) const MOST_TRIALS: usize = 80;
/// Trials inside a bracket whose values say nothing more, or whose best end is good enough already.
const MOST_POLISHING: usize = 8;

/// Interpolation flattens a smooth slope within this many trials. One that stays steep is taken for a kink.
const SMOOTH_TRIALS: usize = 2;

/// Finds a size that meets the strong Wolfe conditions, φ(α) ≤ φ(0) + c₁αφ′(0) and |φ′(α)| ≤ c₂|φ′(0)|,
/// by cubic interpolation. Where values tie within rounding it goes by slopes alone.
///
/// By default c₁ = 1e-4 and c₂ = 0.9, which suit quasi-Newton directions.
/// Under mini-batches, where fitting each batch would undo the others, it steps as [`Backtracking`](super::Backtracking) does.
///
/// Moré and Thuente, *Line search algorithms with guaranteed sufficient decrease*, 1994.
///
/// ```
/// # use downhill::prelude::*;
/// // NaN below zero: such a trial counts as too long.
/// let f = from_fn(|x: &f64, g: &mut f64| { *g = 50.0 - 1.0 / x; 50.0 * x - x.ln() });
/// let solution = GradientDescent::new().step(Wolfe::new(1e-4, 0.1)).minimize(&f, 0.5)?;
/// assert!((solution.x - 0.02).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Wolfe {
    decrease: f64,
    curvature: f64,
}

impl Wolfe {
    /// c₁ and c₂, with 0 < c₁ < ½ and c₁ < c₂ < 1.
    pub const fn new(decrease: f64, curvature: f64) -> Self {
        Self { decrease, curvature }
    }

    /// It makes trials in one place, since each place gets its own copy of the objective's code.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn search<F: ?Sized>(&self, path: &mut impl Path<F>, first: f64) -> Result<Option<f64>, Interrupt> {
        let (mut size, mut bracket) = (first, None);
        while let Some(trial) = path.trial(size)? {
            if bracket.is_none() && trial.decreases(self.decrease) && self.is_flat(&trial) {
                return Ok(Some(size));
            }
            match bracket.get_or_insert_with(|| Bracket::new(trial.origin())).narrow(self, trial) {
                ControlFlow::Continue(next) => size = next,
                ControlFlow::Break(found) => return Ok(found),
            }
        }
        Ok(bracket.and_then(|bracket| bracket.best()))
    }

    #[inline(always)]
    fn is_flat(&self, trial: &Trial) -> bool {
        trial.bent || trial.slope.abs() <= -self.curvature * trial.start_slope
    }
}

/// Keeps a minimum between `low`, where φ falls, and `high`.
struct Bracket {
    low: Trial,
    high: Option<Trial>,
    lowest: Trial,
    leap: f64,
    trials: usize,
    polishing: usize,
}

impl Bracket {
    #[inline]
    fn new(origin: Trial) -> Self {
        Self { low: origin, high: None, lowest: origin, leap: 4.0, trials: 0, polishing: 0 }
    }

    /// The size to settle for, if none meets both conditions.
    #[inline]
    fn best(&self) -> Option<f64> {
        (self.lowest.size > 0.0).then_some(self.lowest.size)
    }

    /// Takes in a trial, and gives the next size to try or the result of the search.
    fn narrow(&mut self, wolfe: &Wolfe, trial: Trial) -> ControlFlow<Option<f64>, f64> {
        let Self { low, high, lowest, leap, trials, polishing } = self;
        let acceptable = trial.decreases(wolfe.decrease) && (trial.tie || low.tie || trial.change <= low.change);
        // A slope that interpolation cannot flatten is a kink. Landing on it would jam the next step,
        // whereas a step across it teaches a quasi-Newton direction to follow it (Lewis and Overton, 2013).
        let has_crossed = *trials >= SMOOTH_TRIALS && trial.slope > 0.0;
        if acceptable && (wolfe.is_flat(&trial) || has_crossed) {
            return ControlFlow::Break(Some(trial.size));
        }
        if acceptable && !trial.tie && trial.change < lowest.change {
            *lowest = trial;
        }
        let behind = *low;
        if acceptable && trial.slope < 0.0 {
            *low = trial;
        } else {
            *high = Some(trial);
        }
        let size = match high {
            None => extrapolate(&behind, low, leap),
            Some(high) => {
                *polishing += usize::from(trial.tie || (lowest.size > 0.0 && high.size < 2.0 * low.size));
                zoom(low, high, leap)
            }
        };
        *trials += 1;
        let is_new = size > low.size && high.is_none_or(|high| size < high.size);
        if is_new && *polishing <= MOST_POLISHING && *trials < MOST_TRIALS {
            ControlFlow::Continue(size)
        } else {
            ControlFlow::Break(self.best())
        }
    }
}

impl Default for Wolfe {
    fn default() -> Self {
        Self::new(1e-4, 0.9)
    }
}

impl<F: ?Sized> Step<F> for Wolfe {
    type State = Annealing;

    #[inline(always)]
    fn size(&self, annealing: &mut Annealing, path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        if let Some(epoch) = path.epoch() {
            return annealing.size(path, epoch, f64::INFINITY).map(Some);
        }
        let first = path.suggestion();
        self.search(path, first)
    }

    fn validate(&self) -> Result<()> {
        let Self { decrease: c1, curvature: c2 } = *self;
        require!(
            0.0 < c1 && c1 < 0.5 && c1 < c2 && c2 < 1.0,
            "Wolfe needs 0 < c1 < 0.5 and c1 < c2 < 1, not {c1} and {c2}"
        );
        Ok(())
    }

    fn record(&self, annealing: &mut Annealing, archive: &mut Archive) {
        annealing.record(archive);
        archive.tag("wolfe");
    }
}

/// The factor for a move in the dark. It is squared on each use, so that a scale that is off by 1e100 costs few trials.
fn take_leap(leap: &mut f64) -> f64 {
    core::mem::replace(leap, (*leap * *leap).min(1e8))
}

/// The next size when both trials still fall: where their slopes extrapolate to zero, within a leap.
pub(super) fn extrapolate(behind: &Trial, ahead: &Trial, leap: &mut f64) -> f64 {
    let flat = if ahead.slope > behind.slope {
        behind.size + (ahead.size - behind.size) * secant(behind, ahead)
    } else {
        f64::INFINITY
    };
    flat.max(1.5 * ahead.size).min(take_leap(leap) * ahead.size)
}

/// The next size inside a bracket, kept clear of its ends.
pub(super) fn zoom(low: &Trial, high: &Trial, leap: &mut f64) -> f64 {
    if low.size > 0.0 && high.size > 100.0 * low.size {
        return Float::sqrt(low.size) * Float::sqrt(high.size);
    }
    let width = high.size - low.size;
    let share = if high.change.is_finite() { interpolate(low, high) } else { 0.0 };
    // A value far above the start's says little about where the minimum is.
    let least = if low.size == 0.0 && share < 0.1 { 0.4 / take_leap(leap) } else { 0.1 };
    let size = low.size + width * if share.is_nan() { 0.5 } else { share.clamp(least, 0.9) };
    // Stopping short of the bend that spoiled the trial would leave the same bend for the next line.
    if size < high.first_bend && high.first_bend < high.size { high.first_bend } else { size }
}

/// Where the slope reaches zero, as a share of the way from `a` to `b`.
fn secant(a: &Trial, b: &Trial) -> f64 {
    a.slope / (a.slope - b.slope)
}

/// The minimum of the cubic through both trials, or of a parabola where values or slopes are missing,
/// as a share of the way from `low` to `high`.
fn interpolate(low: &Trial, high: &Trial) -> f64 {
    if high.tie {
        return secant(low, high);
    }
    let width = high.size - low.size;
    // In units of the slope at `low`, nothing overflows at any scale of the objective.
    let (chord, end) = ((high.change - low.change) / (width * -low.slope), high.slope / -low.slope);
    let parabola = 0.5 / (chord + 1.0);
    let theta = end - 1.0 - 3.0 * chord;
    let root = Float::sqrt(theta * theta + end);
    let cubic = 1.0 - (end + root - theta) / (end + 1.0 + 2.0 * root);
    if cubic.is_nan() {
        parabola
    } else if chord > 0.0 && parabola < cubic {
        // After a rise the cubic overshoots if φ grows faster than it can.
        (parabola + cubic) / 2.0
    } else {
        cubic
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objective::Quadratic;

    /// φ and φ′, and the trials so far.
    struct Scripted(fn(f64) -> [f64; 2], usize);

    impl<F: ?Sized> Path<F> for Scripted {
        fn iteration(&self) -> usize {
            0
        }

        fn value(&self) -> f64 {
            self.0(0.0)[0]
        }

        fn suggestion(&self) -> f64 {
            1.0
        }

        fn trial(&mut self, size: f64) -> Result<Option<Trial>, Interrupt> {
            self.1 += 1;
            let ([start, start_slope], [value, slope]) = (self.0(0.0), self.0(size));
            Ok(Some(Trial::new(size, if value.is_nan() { f64::INFINITY } else { value - start }, start_slope, slope)))
        }

        fn exact(&mut self) -> Result<f64, Interrupt>
        where
            F: Quadratic,
        {
            unreachable!()
        }
    }

    #[test]
    fn a_size_meets_both_conditions_from_any_first_guess() {
        let lines: [fn(f64) -> [f64; 2]; 4] = [
            |a| [(a - 3.0) * (a - 3.0), 2.0 * (a - 3.0)],
            |a| [-a / (a * a + 2.0), (a * a - 2.0) / (a * a + 2.0).powi(2)],
            |a| [Float::exp(a) - 5.0 * a, Float::exp(a) - 5.0],
            |a| [-4.0 * a - Float::ln(1.0 - a), 1.0 / (1.0 - a) - 4.0],
        ];
        for (line, first) in lines.into_iter().flat_map(|line| [1e-12, 1e-3, 1.0, 1e3, 1e30].map(|first| (line, first)))
        {
            let path = &mut Scripted(line, 0);
            let Ok(Some(size)) = Wolfe::new(1e-3, 0.9).search::<()>(path, first) else { panic!("none from {first}") };
            let ([start, start_slope], [value, slope]) = (line(0.0), line(size));
            assert!(value <= start + 1e-3 * size * start_slope, "{size} from {first} does not decrease");
            // A size beyond the minimum may be taken on the weak condition.
            assert!(slope >= 0.9 * start_slope, "{size} from {first} is too short");
        }
    }

    #[test]
    fn a_parabola_takes_two_trials() {
        let path = &mut Scripted(|a| [a * (a - 1.0), 2.0 * a - 1.0], 0);
        assert!(matches!(Wolfe::new(1e-4, 0.01).search::<()>(path, 2.0), Ok(Some(size)) if (size - 0.5).abs() < 1e-12));
        assert_eq!(path.1, 2);
    }

    #[test]
    fn a_line_that_only_rises_has_no_size() {
        assert!(matches!(Wolfe::default().search::<()>(&mut Scripted(|a| [a, -1.0], 0), 1.0), Ok(None)));
    }
}
