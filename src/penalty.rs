//! Bounds and the L1 penalty, for every direction alike.
//!
//! Clipping or shrinking after an arbitrary direction converges to the wrong point. Instead the direction gets the
//! smallest subgradient, which is zero only at the optimum, and the step stays in the box where the penalty is linear.

mod passes;

use crate::archive::{Archive, checksum};
use crate::error::{Result, require, require_non_negative};
use crate::kernel::{sweep, vector};
use crate::parameters::{Parameters, Scalar};
use alloc::{vec, vec::Vec};
use passes::{clip, is_blocked};

/// A setting with one number for each entry, or one for all.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PerEntry {
    All(f64),
    Each(Vec<f64>),
}

impl PerEntry {
    pub(crate) fn spread<T: Scalar>(setting: Option<&Self>, absent: f64, name: &str, length: usize) -> Result<Vec<T>> {
        match setting.unwrap_or(&Self::All(absent)) {
            Self::All(value) => Ok(vec![T::narrow(*value); length]),
            Self::Each(values) => {
                require!(values.len() == length, "there are {} {name} for a point of {length} entries", values.len());
                Ok(values.iter().map(|&value| T::narrow(value)).collect())
            }
        }
    }
}

/// The caller's settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Penalty {
    pub(crate) bounds: Option<[PerEntry; 2]>,
    pub(crate) l1: Option<PerEntry>,
}

impl Penalty {
    /// Checks the settings against `x`, and moves `x` inside the bounds. `None` if there is no penalty.
    #[inline]
    pub(crate) fn start<P: Parameters>(&self, x: &mut P) -> Result<Option<ActiveSet<P>>> {
        if self.bounds.is_none() && self.l1.is_none() { Ok(None) } else { ActiveSet::new(self, x).map(Some) }
    }
}

/// The penalty as one run sees it, around its current point.
#[derive(Debug)]
pub(crate) struct ActiveSet<P: Parameters> {
    lower: Vec<P::Scalar>,
    upper: Vec<P::Scalar>,
    weights: Vec<P::Scalar>,
    has_l1: bool,
    /// The box in which the penalty is linear. It pins an entry that is optimal where it is.
    low: Vec<P::Scalar>,
    high: Vec<P::Scalar>,
    /// The smallest subgradient.
    reduced: P,
    free: Vec<bool>,
    /// The entries of `free` that changed since a direction last saw it.
    flipped: Vec<usize>,
}

/// What a move along a line did.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Move {
    /// The change in value that the gradient at the start predicts. It is not finite if the new point is not.
    pub(crate) predicted: f64,
    /// The L1 term at the new point, and how much it changed.
    pub(crate) penalty: f64,
    pub(crate) penalty_change: f64,
    pub(crate) bent: bool,
}

impl Move {
    /// A move without a penalty.
    #[inline]
    pub(crate) fn plain(predicted: f64) -> Self {
        Self { predicted, ..Self::default() }
    }
}

impl<P: Parameters<Scalar = T>, T: Scalar> ActiveSet<P> {
    fn new(penalty: &Penalty, x: &mut P) -> Result<Self> {
        let (n, bounds) = (x.entries().len(), penalty.bounds.as_ref());
        let lower: Vec<T> = PerEntry::spread(bounds.map(|b| &b[0]), f64::NEG_INFINITY, "lower bounds", n)?;
        let upper: Vec<T> = PerEntry::spread(bounds.map(|b| &b[1]), f64::INFINITY, "upper bounds", n)?;
        let weights: Vec<T> = PerEntry::spread(penalty.l1.as_ref(), 0.0, "L1 weights", n)?;
        for (i, x) in x.entries_mut().iter_mut().enumerate() {
            let (low, high) = (lower[i], upper[i]);
            require!(
                low <= high && low < T::infinity() && high > T::neg_infinity(),
                "the bounds of entry {i}, from {low} to {high}, hold no number"
            );
            require_non_negative("an L1 weight", weights[i].widen())?;
            *x = clip(*x, low, high);
        }
        let (low, high) = (lower.clone(), upper.clone());
        Ok(Self {
            lower,
            upper,
            weights,
            has_l1: penalty.l1.is_some(),
            low,
            high,
            reduced: x.clone(),
            free: vec![true; n],
            flipped: Vec::with_capacity(n),
        })
    }

    pub(crate) fn bounds(&self) -> (&[T], &[T]) {
        (&self.lower, &self.upper)
    }

    /// The smallest subgradient.
    pub(crate) fn reduced_gradient(&self) -> &P {
        &self.reduced
    }

    /// Which entries may move.
    pub(crate) fn free(&self) -> &[bool] {
        &self.free
    }

    /// The entries of [`free`](Self::free) that changed since a direction last saw it.
    pub(crate) fn flipped(&self) -> &[usize] {
        &self.flipped
    }

    /// The box around `x` in which any penalty is linear, and the L1 term's slopes there, which it adds to `gradient`.
    /// An entry at zero gets the side on which the value rises less.
    pub(crate) fn linear_box(this: Option<&Self>, x: &[f64], gradient: &mut [f64]) -> ([Vec<f64>; 2], Vec<f64>) {
        let [mut lower, mut upper] = [f64::NEG_INFINITY, f64::INFINITY].map(|side| vec![side; x.len()]);
        let Some(this) = this else { return ([lower, upper], Vec::new()) };
        vector::convert(&mut lower, &this.lower);
        vector::convert(&mut upper, &this.upper);
        let mut slopes = vec![0.0; x.len()];
        for (i, weight) in
            this.weights.iter().map(|weight| weight.widen()).enumerate().filter(|(_, weight)| *weight > 0.0)
        {
            if x[i] > 0.0 || (x[i] == 0.0 && upper[i] > 0.0 && (gradient[i] <= 0.0 || lower[i] == 0.0)) {
                (lower[i], slopes[i]) = (lower[i].max(0.0), weight);
            } else {
                (upper[i], slopes[i]) = (upper[i].min(0.0), -weight);
            }
            gradient[i] += slopes[i];
        }
        ([lower, upper], slopes)
    }

    /// Saves or loads the set around `x`. Returns whether the saved bounds and weights are these, as far as is known.
    pub(crate) fn record(&mut self, x: &[T], gradient: &[T], archive: &mut Archive) -> bool {
        let settings = self.lower.iter().chain(&self.upper).chain(&self.weights);
        let own = checksum(settings.map(|setting| setting.widen().to_bits()));
        let (mut saved, mut is_flipped) = ([own], vec![false; x.len()]);
        self.flipped.iter().for_each(|&i| is_flipped[i] = true);
        archive.flags("penalty.flipped", &mut is_flipped);
        archive.words("penalty.checksum", &mut saved);
        if archive.is_loading() {
            self.reduce(x, gradient);
            self.flipped.clear();
            self.flipped.extend((0..x.len()).filter(|&i| is_flipped[i]));
        }
        saved == [own] || saved == [0]
    }

    pub(crate) fn contains(&self, x: &[T]) -> bool {
        x.iter().zip(&self.lower).zip(&self.upper).all(|((x, lower), upper)| lower <= x && x <= upper)
    }

    /// Moves `x` inside the bounds.
    pub(crate) fn confine(&self, x: &mut [T]) {
        sweep([x], [&self.lower, &self.upper], |[x], [lower, upper]| {
            *x = clip(*x, lower, upper);
            []
        });
    }

    /// The L1 term.
    pub(crate) fn penalty(&self, x: &[T]) -> f64 {
        sweep([], [x, &self.weights], |_, [x, weight]| [weight * x.abs()])[0]
    }

    /// Zeroes infinite slopes that only press an entry against its bound, as that of √x does at 0.
    /// Returns the norm of what is left.
    #[cold]
    pub(crate) fn mask_active_bounds(&self, x: &[T], gradient: &mut [T]) -> f64 {
        for (i, g) in gradient.iter_mut().enumerate() {
            if g.is_infinite() && x[i] == if *g > T::zero() { self.lower[i] } else { self.upper[i] } {
                *g = T::zero();
            }
        }
        vector::norm(gradient)
    }

    /// Centres the set on `x`, and returns the norm of the smallest subgradient.
    pub(crate) fn reduce(&mut self, x: &[T], gradient: &[T]) -> f64 {
        let outputs = [self.reduced.entries_mut(), &mut self.low, &mut self.high];
        let inputs = [x, gradient, &self.lower, &self.upper, &self.weights];
        let reduce = if self.has_l1 { passes::reduce::<T, true> } else { passes::reduce::<T, false> };
        let norm = reduce(outputs, inputs);
        passes::free_open(&mut self.free, &mut self.flipped, &self.low, &self.high);
        norm
    }

    /// Zeroes the entries of `direction` that the box stops at once.
    pub(crate) fn restrict(&self, x: &[T], direction: &mut [T]) {
        sweep([direction], [x, &self.low, &self.high], |[d], [x, low, high]| {
            *d = if is_blocked(x, *d, low, high) { T::zero() } else { *d };
            []
        });
    }

    /// Pins the free entries that `direction` pushes straight out of the box. Returns whether there were any.
    pub(crate) fn pin_blocked(&mut self, x: &[T], direction: &[T]) -> bool {
        self.flipped.clear();
        if !passes::is_any_blocked(x, direction, &self.low, &self.high) {
            return false;
        }
        for (i, (&x, &d)) in x.iter().zip(direction).enumerate() {
            if self.free[i] & is_blocked(x, d, self.low[i], self.high[i]) {
                (self.low[i], self.high[i], self.reduced.entries_mut()[i]) = (x, x, T::zero());
                self.free[i] = false;
                self.flipped.push(i);
            }
        }
        !self.flipped.is_empty()
    }

    /// A size just past that at which the box first stops an entry.
    pub(crate) fn first_bend(&self, x: &[T], direction: &[T]) -> f64 {
        let sizes = (0..x.len())
            .map(|i| (if direction[i] < T::zero() { self.low[i] } else { self.high[i] } - x[i]) / direction[i]);
        (1.0 + 4.0 * T::PRECISION) * sizes.filter(|size| *size > T::zero()).fold(T::infinity(), T::min).widen()
    }

    /// `to = clip(from + size·direction)`.
    pub(crate) fn advance(&self, to: &mut [T], from: &[T], size: T, direction: &[T]) -> Move {
        let inputs = [from, direction, self.reduced.entries(), &self.low, &self.high, &self.weights];
        let advance = if self.has_l1 { passes::advance::<T, true> } else { passes::advance::<T, false> };
        let [predicted, penalty, penalty_change, stopped] = advance(to, size, inputs);
        Move { predicted, penalty, penalty_change, bent: stopped > 0.0 }
    }
}
