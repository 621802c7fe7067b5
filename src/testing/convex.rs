//! Whether a loss lies below its chords.

use super::check::{Check, Effort};
use super::counterexample::{Counterexample, Fault, Verdict};
use super::domain::{Domain, MOST_AXES};
use super::gradient::outside_domain;
use super::rounding::Rounding;
use crate::derivative::noise::between;
use crate::error::require_non_negative;
use crate::kernel::vector;
use crate::objective::Objective;
use crate::parameters::{Parameters, Scalar};
use nalgebra::DMatrix;
use proptest::strategy::Strategy;
use std::{vec, vec::Vec};

/// A chord is cut into this many pieces, and so is its least curved part, this many times in all.
const PIECES: usize = 16;
const ZOOMS: usize = 3;
/// How many moves look for a place where the least curved direction curves still less.
const MOVES: usize = 32;
/// A violation must exceed this many rounding errors.
const MARGIN: f64 = 8.0;

/// Checks the chord inequality f(λw + (1-λ)z) ≤ λf(w) + (1-λ)f(z). It needs no gradient, and allows kinks and +∞.
///
/// It scans chords between generated points and zooms in on their least curved parts. Random chords miss one bad
/// direction among many good ones, so it also tries each entry alone, and the direction of least curvature that
/// second differences show (among 128 entries at a time). The counterexample is always a chord with λ = ½.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let double_well = finite_diff(|x: &f64| x.powi(4) / 4.0 - x * x / 2.0);
/// assert!(check_convex(&double_well, within(0.6, 2.0)).is_ok());
/// assert!(check_convex(&double_well, within(0.5, 2.0)).is_err());
/// ```
pub fn check_convex<F>(f: &F, points: impl Strategy<Value = F::Point>) -> Result<(), Counterexample>
where
    F: Objective + ?Sized,
{
    Check::new().convex(f, points)
}

/// Checks, as [`check_convex`] does, that f(x) - μ/2·‖x‖² is convex for μ = `modulus`: the curvature is at least μ.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = finite_diff(|&[x, y]: &[f64; 2]| x * x + 10.0 * y * y);
/// assert!(check_strongly_convex(&f, within([-1.0; 2], [1.0; 2]), 2.0).is_ok());
/// assert!(check_strongly_convex(&f, within([-1.0; 2], [1.0; 2]), 2.01).is_err());
/// ```
pub fn check_strongly_convex<F>(
    f: &F,
    points: impl Strategy<Value = F::Point>,
    modulus: f64,
) -> Result<(), Counterexample>
where
    F: Objective + ?Sized,
{
    Check::new().strongly_convex(f, points, modulus)
}

impl Check {
    /// See [`check_convex`].
    pub fn convex<F>(self, f: &F, points: impl Strategy<Value = F::Point>) -> Result<(), Counterexample>
    where
        F: Objective + ?Sized,
    {
        self.strongly_convex(f, points, 0.0)
    }

    /// See [`check_strongly_convex`].
    pub fn strongly_convex<F>(
        self,
        f: &F,
        points: impl Strategy<Value = F::Point>,
        modulus: f64,
    ) -> Result<(), Counterexample>
    where
        F: Objective + ?Sized,
    {
        require_non_negative("the modulus", modulus)?;
        // A case that builds a Hessian costs the square of the variables.
        let effort = |n: usize| Effort { shrinks: (4096 / n / n).min(256), ..Effort::per_entry(n) };
        let value = |x: &F::Point| f.value(x).widen();
        for (points, cases) in self.draw(f, points, effort)? {
            let (domain, rounding) = (Domain::new(&points), Rounding::new(&value, &points));
            let chords = Chords { function: &value, points: &points, modulus, domain, rounding };
            cases.run(|pair, index| chords.check(pair, index))?;
        }
        Ok(())
    }
}

struct Chords<'a, P> {
    function: &'a dyn Fn(&P) -> f64,
    points: &'a [P],
    modulus: f64,
    domain: Domain<P>,
    rounding: Rounding<'a, P>,
}

impl<P: Parameters> Chords<'_, P> {
    fn check(&self, [w, z]: &[P; 2], index: usize) -> Verdict {
        self.test(w, z)?;
        self.scan(w, z)?;
        // Long chords see through more rounding, and short ones see smaller regions and fit near the edges.
        let shares = [0.75, 0.125, Domain::<P>::slight_share().max(1.0 / 256.0)];
        let share = shares[index % 3];
        let x = self.domain.inward(w, share);
        for axis in &self.domain.axes {
            let [w, z] = [-0.9, 0.9].map(|side| self.domain.moved(&x, [(axis, side * share * axis.reach)]));
            self.test(&w, &z)?;
        }
        let period = 2 * self.domain.axes.len();
        if period > 2 && index.is_multiple_of(period) {
            self.search(w, shares[index / period % 3], index)?;
        }
        Ok(())
    }

    fn value(&self, x: &P) -> Verdict<f64> {
        let value = (self.function)(x);
        if value > f64::NEG_INFINITY { Ok(value) } else { Err(outside_domain(x, value)) }
    }

    /// μ/2·‖a - b‖².
    fn bowl(&self, a: &P, b: &P) -> f64 {
        if self.modulus == 0.0 { 0.0 } else { 0.5 * self.modulus * vector::distance(a.entries(), b.entries()).powi(2) }
    }

    /// Judges the chord from `w` to `z`. Returns how far its midpoint is above the limit, which is at most rounding.
    fn test(&self, w: &P, z: &P) -> Verdict<f64> {
        let middle = between(w, z, 0.5);
        let (at_w, at_z, value) = (self.value(w)?, self.value(z)?, self.value(&middle)?);
        let limit = 0.5 * at_w + 0.5 * at_z - 0.25 * self.bowl(w, z);
        let excess = value - limit;
        let size = at_w.abs().max(at_z.abs()).max(limit.abs());
        if !(excess > MARGIN * self.rounding.typical(size)
            && [&middle, w, z].iter().all(|x| excess > MARGIN * self.rounding.near(x)))
        {
            return Ok(excess);
        }
        let (headline, label) = match self.modulus {
            0.0 => ("not convex: the loss lies above the chord from w to z", "(f(w) + f(z))/2"),
            _ => ("not strongly convex: f(m) exceeds (f(w) + f(z))/2 - μ‖w - z‖²/8", "that limit"),
        };
        let found = Counterexample::new(Fault::NotConvex, headline).point("w", w).point("z", z);
        Err(found.point("m = (w + z)/2", &middle).comparing(("f(m)", value), (label, limit)))
    }

    /// Tests the least curved part of the chord at each of several widths.
    fn scan(&self, w: &P, z: &P) -> Verdict {
        let mut ends = [w.clone(), z.clone()];
        for _ in 0..ZOOMS {
            let nodes: Vec<P> = (0..=PIECES).map(|k| between(&ends[0], &ends[1], k as f64 / PIECES as f64)).collect();
            let values = nodes.iter().map(|node| self.value(node)).collect::<Verdict<Vec<f64>>>()?;
            for width in [4, 1] {
                // Where an end is infinite, `max` turns NaN into no excess.
                let excess = |k: usize| (values[k] - 0.5 * values[k - width] - 0.5 * values[k + width]).max(f64::MIN);
                let worst = (width..=PIECES - width).max_by(|&a, &b| excess(a).total_cmp(&excess(b))).unwrap_or(width);
                ends = [worst - width, worst + width].map(|k| nodes[k].clone());
                self.test(&ends[0], &ends[1])?;
            }
        }
        Ok(())
    }

    /// Tests the direction of least curvature near `start`, moves to where it curves less, and tests afresh there.
    fn search(&self, start: &P, share: f64, index: usize) -> Verdict {
        let test = |anchor: &P, direction: &[f64]| self.test_along(anchor, share, direction);
        let Some(direction) = self.least_curved(start, share, index) else { return Ok(()) };
        self.test_extremes(&direction)?;
        let (mut anchor, mut highest) = (start.clone(), test(start, &direction)?);
        for (other, stride) in
            self.points.iter().cycle().skip(index).take(MOVES).zip([1.0, 0.5, 0.25, 0.125].iter().cycle())
        {
            let candidate = between(&anchor, other, *stride);
            let excess = test(&candidate, &direction)?;
            if excess > highest {
                (anchor, highest) = (candidate, excess);
            }
        }
        self.least_curved(&anchor, share, index + 1).map_or(Ok(()), |direction| test(&anchor, &direction).map(drop))
    }

    fn test_along(&self, anchor: &P, share: f64, direction: &[f64]) -> Verdict<f64> {
        let [w, z] = self.domain.chord(&self.domain.inward(anchor, share), share, direction);
        self.test(&w, &z)
    }

    /// Tests `direction` at the generated points that lie farthest along it, where a fading curvature is least.
    fn test_extremes(&self, direction: &[f64]) -> Verdict {
        let along = |x: &P| -> f64 {
            self.domain.axes.iter().zip(direction).map(|(axis, step)| step * x.entries()[axis.entry].widen()).sum()
        };
        let placed = self.points.iter().map(|x| (along(x), x));
        let extremes = [placed.clone().min_by(|a, b| a.0.total_cmp(&b.0)), placed.max_by(|a, b| a.0.total_cmp(&b.0))];
        extremes.into_iter().flatten().try_for_each(|(_, x)| self.test_along(x, 1.0 / 32.0, direction).map(drop))
    }

    /// The lowest eigenvector of the second differences, with a component for each axis.
    fn least_curved(&self, anchor: &P, share: f64, turn: usize) -> Option<Vec<f64>> {
        let (axes, x) = (&self.domain.axes, self.domain.inward(anchor, share));
        let chosen: Vec<usize> = (0..axes.len().min(MOST_AXES)).map(|k| (k + turn * MOST_AXES) % axes.len()).collect();
        let at_x = (self.function)(&x);
        let bend = |along: &[usize]| -> f64 {
            let end =
                |side: f64| self.domain.moved(&x, along.iter().map(|&k| (&axes[k], side * share * axes[k].reach)));
            [end(-0.45), end(0.45)].iter().map(|end| (self.function)(end) - at_x - self.bowl(end, &x)).sum()
        };
        let mut hessian = DMatrix::zeros(chosen.len(), chosen.len());
        for (i, &row) in chosen.iter().enumerate() {
            hessian[(i, i)] = bend(&[row]);
            for (j, &column) in chosen[..i].iter().enumerate() {
                hessian[(i, j)] = 0.5 * (bend(&[row, column]) - hessian[(i, i)] - hessian[(j, j)]);
            }
        }
        if !hessian.iter().all(|entry| entry.is_finite()) {
            return None;
        }
        // Only the lower triangle is read.
        let eigen = hessian.try_symmetric_eigen(f64::EPSILON, 100 * chosen.len())?;
        let mut direction = vec![0.0; axes.len()];
        for (&k, component) in chosen.iter().zip(eigen.eigenvectors.column(eigen.eigenvalues.imin())) {
            direction[k] = component * axes[k].reach;
        }
        Some(direction)
    }
}
