//! Second derivatives along chosen directions, each with its error.

use super::interval::{best_stencil, first_step};
use super::noise::precision;
use super::power::{CENTRAL_STEP, CURVATURE_STEP, MOST_DIGITS, TESTED_STEP};
use super::section::{Function, Section};
use super::stairs::{over_hidden_stairs, stair_reach};
use super::stencil::{Goal, Stencil};
use crate::error::{Error, Interrupt, Result, fault, require};
use crate::magnitude::{Magnitudes, octave};
use crate::objective::{Context, Differentiable, Value};
use crate::parameters::{Parameters, Scalar, first_non_finite, require_length, widened};
use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::vec::Vec;
use nalgebra::{DMatrix, DVector};
use num_traits::Float;

/// An entry whose error is at most this share of the diagonal's leaves the Hessian its first digit.
const SLIGHT: f64 = 0.05;
/// The share of the digits that is asked of a second difference: nine or ten in `f64`, which the longest smooth step
/// of an ordinary function just gives.
const CURVATURE_DIGITS: f64 = 0.65;
/// The share that a sum of ten thousand terms keeps.
const LONG_SUM: f64 = 6.0 / 7.0;

/// The share of a stencil's step at which a search for jumps starts.
const WITHIN_STEP: f64 = 0.01;

/// The lower and the upper bound of every entry.
pub(crate) type Bounds<'a, T> = Option<(&'a [T], &'a [T])>;

/// An objective, with the type of its point hidden so that what follows is compiled once.
pub(super) trait Loss<T> {
    fn value(&self, x: &[T]) -> Result<f64, Interrupt>;
    /// It may hold NaN, and does wherever the value is not finite.
    fn gradient(&self, x: &[T]) -> Result<DVector<f64>, Interrupt>;
    fn is_differenced(&self) -> bool;
}

/// An objective, a point that it can take, and the bounds within which it may be called.
pub(super) struct Checked<'a, F: Differentiable + ?Sized>(&'a F, &'a F::Point, Bounds<'a, Value<F>>);

impl<'a, F: Differentiable + ?Sized> Checked<'a, F> {
    pub(super) fn new(f: &'a F, x: &'a F::Point, bounds: Bounds<'a, Value<F>>) -> Result<Self> {
        x.check_layout()?;
        require!(!x.entries().is_empty(), "x has no entries");
        f.check_start(x)?;
        require_finite("x", x.entries())?;
        Ok(Self(f, x, bounds))
    }

    fn arguments(&self, entries: &[Value<F>]) -> (F::Point, Context<'a, Value<F>>) {
        let mut point = self.1.clone();
        point.entries_mut().copy_from_slice(entries);
        (point, Context { bounds: self.2, ..Context::default() })
    }
}

impl<F: Differentiable + ?Sized> Loss<Value<F>> for Checked<'_, F> {
    fn value(&self, x: &[Value<F>]) -> Result<f64, Interrupt> {
        let (x, mut context) = self.arguments(x);
        Ok(self.0.try_value(&x, &mut context)?.widen())
    }

    fn gradient(&self, x: &[Value<F>]) -> Result<DVector<f64>, Interrupt> {
        let (x, mut context) = self.arguments(x);
        let mut gradient = x.clone();
        gradient.entries_mut().fill(Float::nan());
        if !self.0.try_value_and_gradient(&x, &mut gradient, &mut context)?.is_finite() {
            gradient.entries_mut().fill(Float::nan());
        }
        require_length("the gradient", &gradient, x.entries().len())?;
        Ok(DVector::from_vec(widened(&gradient)))
    }

    fn is_differenced(&self) -> bool {
        self.0.hints().differenced
    }
}

pub(super) fn require_finite<T: Scalar>(what: &str, entries: &[T]) -> Result<()> {
    first_non_finite(entries).map_or(Ok(()), |(i, entry)| {
        let entry = entry.widen();
        Err(fault!(NonFinite, "entry {i} of {what} is {entry}; use finite points inside the objective's domain"))
    })
}

/// The Hessian of z ↦ f(x + basis·z) at 0.
pub(super) struct Curvature {
    pub(super) hessian: DMatrix<f64>,
    pub(super) errors: DMatrix<f64>,
    /// Whether the errors are small enough for the entries to mean something.
    pub(super) is_resolved: bool,
}

/// A loss around a point at which it is finite.
pub(super) struct Surface<'a, T> {
    loss: &'a dyn Loss<T>,
    bounds: Bounds<'a, T>,
    x: Vec<T>,
    pub(super) value: f64,
    pub(super) gradient: DVector<f64>,
}

impl<'a, T: Scalar> Surface<'a, T> {
    pub(super) fn new(loss: &'a dyn Loss<T>, x: &[T], bounds: Bounds<'a, T>) -> Result<Self> {
        let gradient = loss.gradient(x)?;
        require_finite("the gradient", gradient.as_slice())?;
        Ok(Self { loss, bounds, x: x.to_vec(), value: loss.value(x)?, gradient })
    }

    /// The surface around x + `step`, or `None` if the loss is not finite there.
    pub(super) fn moved(&self, step: &DVector<f64>) -> Result<Option<Self>> {
        match Self::new(self.loss, &self.point(step, 1.0), self.bounds) {
            Err(Error::NonFinite(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// A column for each of `variables`, as long as a first step along it, and a power of two.
    pub(super) fn axes(&self, variables: &[usize]) -> DMatrix<f64> {
        let magnitudes = Magnitudes::of(&self.x);
        let step = |i: usize| first_step(self.x[i], &magnitudes) * precision::<T>(CURVATURE_STEP - CENTRAL_STEP);
        // An entry that is all but zero says nothing of its unit, and so short a step may move only some terms.
        let least = precision::<T>(MOST_DIGITS);
        let entry = |i, k: usize| if i == variables[k] { octave(step(i).max(least)) } else { 0.0 };
        DMatrix::from_fn(self.x.len(), variables.len(), entry)
    }

    /// From gradients, or from values if the gradient is a difference itself: it has too few digits for another.
    pub(super) fn curvature(&self, basis: &DMatrix<f64>) -> Result<Curvature> {
        if self.loss.is_differenced() {
            self.curvature_from_values(basis, Goal::curvature(precision::<T>(CURVATURE_DIGITS)))
        } else {
            self.curvature_from_gradients(basis)
        }
    }

    /// The search for each direction's step starts at its column.
    pub(super) fn curvature_from_values(&self, basis: &DMatrix<f64>, goal: Goal) -> Result<Curvature> {
        let n = basis.ncols();
        let pure = (0..n).map(|k| self.stencil(&basis.column(k).into(), 1.0, 0.0, goal));
        let pure = pure.collect::<Result<Vec<_>>>()?;
        let (mut hessian, mut errors) = (DMatrix::zeros(n, n), DMatrix::zeros(n, n));
        let mut is_resolved = pure.iter().all(|stencil| self.is_sound(stencil));
        for i in 0..n {
            (hessian[(i, i)], errors[(i, i)]) = second_derivative(&pure[i]);
            for j in 0..i {
                // The curvatures along the two diagonals differ by four times the mixed derivative.
                let steps = [paired_step(&pure[i], &pure[j]), paired_step(&pure[j], &pure[i])];
                let (along, across) = (basis.column(i) * steps[0], basis.column(j) * steps[1]);
                let noise = pure[i].noise.min(pure[j].noise);
                let sum = self.stencil(&(&along + &across), 0.5, noise, goal)?;
                let difference = self.stencil(&(along - across), 0.5, noise, goal)?;
                let [(more, error), (less, other_error)] = [&sum, &difference].map(second_derivative);
                let per_area = |number: f64| number / 4.0 / steps[0] / steps[1];
                for at in [(i, j), (j, i)] {
                    (hessian[at], errors[at]) = (per_area(more - less), per_area(error + other_error));
                }
                is_resolved &=
                    (self.is_sound(&sum) && self.is_sound(&difference)) || is_slight(&hessian, &errors, (i, j));
            }
        }
        Ok(Curvature { hessian, errors, is_resolved })
    }

    /// Whether the stencil is clear, or level to within what a long sum loses by rounding.
    fn is_sound(&self, stencil: &Stencil) -> bool {
        let change = stencil.variation() + stencil.higher_terms();
        let size = (self.value.abs() + change).max(T::min_positive_value().widen());
        stencil.is_clear() || stencil.value_error() <= precision::<T>(LONG_SUM) * size
    }

    fn curvature_from_gradients(&self, basis: &DMatrix<f64>) -> Result<Curvature> {
        let n = basis.ncols();
        let (slopes, goal) = (basis.tr_mul(&self.gradient), Goal::best_slope::<T>());
        let (mut hessian, mut errors) = (DMatrix::zeros(n, n), DMatrix::zeros(n, n));
        let mut is_clear = DMatrix::repeat(n, n, true);
        for j in 0..n {
            // Each entry of a column picks its own steps, but most pick the same ones.
            let (direction, mut seen) = (basis.column(j).into(), BTreeMap::new());
            for i in 0..n {
                let mut function = |t: T| {
                    Ok(match seen.entry(t.widen().to_bits()) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(unknown) => {
                            unknown.insert(basis.tr_mul(&self.loss.gradient(&self.point(&direction, t.widen()))?))
                        }
                    }[i])
                };
                // The column is a step for second differences, and these are first ones.
                let first = precision::<T>(TESTED_STEP - CURVATURE_STEP);
                let stencil = best_stencil(&mut self.section(&mut function, &direction, slopes[i]), first, 0.0, goal)?;
                (hessian[(i, j)], errors[(i, j)]) = (stencil.slope(), stencil.slope_error());
                is_clear[(i, j)] = stencil.linear == 0.0 || stencil.is_clear();
            }
        }

        for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))) {
            // Of two estimates of one number keep the surer, unless rounding has hidden it altogether.
            let doubt = |at: (usize, usize)| (hessian[at] == 0.0, errors[at]);
            let surer = if doubt((i, j)) <= doubt((j, i)) { (i, j) } else { (j, i) };
            let (entry, error) = (hessian[surer], errors[surer]);
            (hessian[(i, j)], hessian[(j, i)], errors[(i, j)], errors[(j, i)]) = (entry, entry, error, error);
        }
        let is_sound = |i, j| is_clear[(i, j)] || is_clear[(j, i)] || is_slight(&hessian, &errors, (i, j));
        let is_resolved = (0..n).all(|i| (0..=i).all(|j| is_sound(i, j)));
        Ok(Curvature { hessian, errors, is_resolved })
    }

    /// The values along `direction`, at the best step from `first` on.
    pub(super) fn stencil(&self, direction: &DVector<f64>, first: f64, noise: f64, goal: Goal) -> Result<Stencil> {
        let mut function = |t: T| self.loss.value(&self.point(direction, t.widen()));
        Ok(best_stencil(&mut self.section(&mut function, direction, self.value), first, noise, goal)?)
    }

    /// The [`stencil`](Self::stencil) from `first` on or, if it lies within one stair of a rounded term, one over many.
    /// Stairs are sought up to twice as far as `direction` is long.
    pub(super) fn stencil_over_stairs(&self, direction: &DVector<f64>, first: f64, goal: Goal) -> Result<Stencil> {
        let mut function = |t: T| self.loss.value(&self.point(direction, t.widen()));
        let section = &mut self.section(&mut function, direction, self.value);
        let stencil = best_stencil(section, first, 0.0, goal)?;
        // Jumps to either side can cancel in a second difference, so the search starts well within its step.
        let smooth = (WITHIN_STEP * stencil.step, direction.dot(&self.gradient), stencil.value_error());
        let reach = stair_reach::<T>() * first;
        Ok(over_hidden_stairs(section, smooth, reach.min(2.0), goal)?.unwrap_or(stencil))
    }

    /// The greater of the value's rises over `step` and its opposite. A bound or the edge of the domain is infinitely high.
    pub(super) fn greater_rise(&self, step: &DVector<f64>) -> Result<f64> {
        let mut function = |t: T| self.loss.value(&self.point(step, t.widen()));
        let rises = self.section(&mut function, step, self.value).pair(1.0)?.map(|(_, rise)| rise);
        Ok(if rises.iter().any(|rise| rise.is_nan()) { f64::INFINITY } else { rises[0].max(rises[1]) })
    }

    /// x + t·`direction`, which rounding never takes out of the bounds.
    fn point(&self, direction: &DVector<f64>, t: f64) -> Vec<T> {
        let entry = |(i, at): (usize, &T)| {
            let to = T::narrow(at.widen() + t * direction[i]);
            self.bounds.map_or(to, |(lower, upper)| Float::min(Float::max(to, lower[i]), upper[i]))
        };
        self.x.iter().enumerate().map(entry).collect()
    }

    /// `function` of t, on the part of the line x + t·`direction` that is within the bounds.
    fn section<'f>(&self, function: Function<'f, T>, direction: &DVector<f64>, value: f64) -> Section<'f, T> {
        let (mut behind, mut ahead, mut magnitude) = (f64::NEG_INFINITY, f64::INFINITY, 0.0);
        let mut unit = f64::INFINITY;
        for (i, &along) in direction.iter().enumerate().filter(|(_, along)| **along != 0.0) {
            let at = self.x[i].widen();
            magnitude = (at / along).abs().max(magnitude);
            unit = unit.min(at.abs().max(1.0) / along.abs());
            if let Some((lower, upper)) = self.bounds {
                let ends = [lower[i], upper[i]].map(|bound| (bound.widen() - at) / along);
                (behind, ahead) = (behind.max(ends[0].min(ends[1])), ahead.min(ends[0].max(ends[1])));
            }
        }
        let section = Section::new(function, T::narrow(0.0), value).displacing(magnitude, unit);
        section.between(T::narrow(behind), T::narrow(ahead))
    }
}

fn is_slight(hessian: &DMatrix<f64>, errors: &DMatrix<f64>, (i, j): (usize, usize)) -> bool {
    errors[(i, j)] <= SLIGHT * Float::sqrt(hessian[(i, i)].abs()) * Float::sqrt(hessian[(j, j)].abs())
}

/// The step along `own` in a diagonal that it shares with `other`. Neither's curvature may drown the other's.
fn paired_step(own: &Stencil, other: &Stencil) -> f64 {
    match [own, other].map(|stencil| stencil.quadratic.abs() > stencil.quadratic_error()) {
        [true, true] => own.step * octave(2.0 * Float::sqrt((other.quadratic / own.quadratic).abs())).min(1.0),
        [true, false] => own.step,
        // A direction without curvature may have been followed very far, and its product with another does curve.
        [false, _] => own.step.min(1.0),
    }
}

/// The second derivative and its error. It is zero if the error hides it.
pub(super) fn second_derivative(stencil: &Stencil) -> (f64, f64) {
    let per_area = |term: f64| 2.0 * term / stencil.step / stencil.step;
    let is_hidden = stencil.quadratic.abs() <= stencil.noise;
    (if is_hidden { 0.0 } else { per_area(stencil.quadratic) }, per_area(stencil.quadratic_error()))
}
