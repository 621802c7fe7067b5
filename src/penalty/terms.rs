//! The bounds and L1 weights of every entry.

use super::passes::clip;
use crate::archive::checksum;
use crate::error::{Result, require, require_non_negative};
use crate::kernel::{sweep, vector};
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};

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

/// The settings, checked and spelled out.
#[derive(Debug)]
pub(super) struct Terms<T> {
    lower: Vec<T>,
    upper: Vec<T>,
    weights: Vec<T>,
    has_l1: bool,
}

impl<T: Scalar> Terms<T> {
    /// Also moves `x` inside the bounds.
    #[inline(never)]
    pub(super) fn new(bounds: Option<&[PerEntry; 2]>, l1: Option<&PerEntry>, x: &mut [T]) -> Result<Self> {
        let n = x.len();
        let lower: Vec<T> = PerEntry::spread(bounds.map(|b| &b[0]), f64::NEG_INFINITY, "lower bounds", n)?;
        let upper: Vec<T> = PerEntry::spread(bounds.map(|b| &b[1]), f64::INFINITY, "upper bounds", n)?;
        let weights: Vec<T> = PerEntry::spread(l1, 0.0, "L1 weights", n)?;
        for (i, x) in x.iter_mut().enumerate() {
            let (low, high) = (lower[i], upper[i]);
            require!(
                low <= high && low < T::infinity() && high > T::neg_infinity(),
                "the bounds of entry {i}, from {low} to {high}, hold no number"
            );
            *x = clip(*x, low, high);
        }
        if l1.is_some() {
            weights.iter().try_for_each(|weight| require_non_negative("an L1 weight", weight.widen()))?;
        }
        Ok(Self { lower, upper, weights, has_l1: l1.is_some() })
    }

    pub(super) fn bounds(&self) -> (&[T], &[T]) {
        (&self.lower, &self.upper)
    }

    pub(super) fn weights(&self) -> &[T] {
        &self.weights
    }

    pub(super) fn has_l1(&self) -> bool {
        self.has_l1
    }

    pub(super) fn checksum(&self) -> u64 {
        let settings = self.lower.iter().chain(&self.upper).chain(&self.weights);
        checksum(settings.map(|setting| setting.widen().to_bits()))
    }

    #[inline(never)]
    pub(super) fn linear_box(this: Option<&Self>, x: &[f64], gradient: &mut [f64]) -> ([Vec<f64>; 2], Vec<f64>) {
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

    pub(super) fn contains(&self, x: &[T]) -> bool {
        x.iter().zip(&self.lower).zip(&self.upper).all(|((x, lower), upper)| lower <= x && x <= upper)
    }

    /// Moves `x` inside the bounds.
    pub(super) fn confine(&self, x: &mut [T]) {
        sweep([x], [&self.lower, &self.upper], |[x], [lower, upper]| {
            *x = clip(*x, lower, upper);
            []
        });
    }

    /// The L1 term.
    #[inline(never)]
    pub(super) fn penalty(&self, x: &[T]) -> f64 {
        sweep([], [x, &self.weights], |_, [x, weight]| [weight * x.abs()])[0]
    }

    /// Zeroes infinite slopes that only press an entry against its bound, as that of √x does at 0.
    /// Returns the norm of what is left.
    #[cold]
    #[inline(never)]
    pub(super) fn mask_active_bounds(&self, x: &[T], gradient: &mut [T]) -> f64 {
        for (i, g) in gradient.iter_mut().enumerate() {
            if g.is_infinite() && x[i] == if *g > T::zero() { self.lower[i] } else { self.upper[i] } {
                *g = T::zero();
            }
        }
        vector::norm(gradient)
    }
}
