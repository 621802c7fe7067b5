//! Moves along single entries that stay in the convex hull of the generated points.
//!
//! The centre is the mean of m points. Adding weights t·w to their equal weights 1/m, where w sums to zero and is
//! orthogonal to every entry but one, moves that entry alone. The result is in the hull while no weight is negative.

use crate::derivative::noise::{between, precision};
use crate::kernel::vector::{axpby, dot};
use crate::parameters::{Parameters, Scalar};
use std::{vec, vec::Vec};

/// Finding the axes takes time in the cube of their number. Beyond this many, the points' bounding box stands in.
pub(super) const MOST_AXES: usize = 128;

/// A direction in which the domain extends.
pub(super) struct Axis {
    pub(super) entry: usize,
    /// How far the entry can move from the centre, either way.
    pub(super) reach: f64,
    /// The entries that a constraint ties to this one, and how far each moves for a unit of it.
    pub(super) followers: Vec<(usize, f64)>,
}

impl Axis {
    /// The slope along the axis, according to `gradient`.
    pub(super) fn slope<P: Parameters>(&self, gradient: &P) -> f64 {
        self.parts().map(|(i, rate)| rate * gradient.entries()[i].widen()).sum()
    }

    fn parts(&self) -> impl Iterator<Item = (usize, f64)> {
        [(self.entry, 1.0)].into_iter().chain(self.followers.iter().copied())
    }
}

pub(super) struct Domain<P> {
    centre: P,
    /// The least and the greatest of each entry.
    limits: Vec<(f64, f64)>,
    pub(super) axes: Vec<Axis>,
}

/// One entry of all the points: its deviations from their mean, over the largest of them.
struct Deviations {
    entry: usize,
    unit: f64,
    values: Vec<f64>,
    /// The weights w that move this entry by one unit, and no other that has an axis.
    weights: Vec<f64>,
    followers: Vec<(usize, f64)>,
}

impl Deviations {
    /// Gram-Schmidt: joins `free`, or becomes a follower if they explain all of it but a share `tolerance`.
    fn join(mut self, free: &mut Vec<Self>, tolerance: f64) {
        let shares: Vec<f64> = free.iter().map(|other| dot(&other.weights, &self.values)).collect();
        self.weights.clone_from(&self.values);
        free.iter().zip(&shares).for_each(|(other, &share)| axpby(&mut self.weights, 1.0, -share, &other.values));
        let squares = dot(&self.weights, &self.weights);
        if squares <= tolerance * tolerance * self.values.len() as f64 {
            for (other, share) in free.iter_mut().zip(shares).filter(|(_, share)| share.abs() > 1e-12) {
                other.followers.push((self.entry, share * self.unit / other.unit));
            }
            return;
        }
        self.weights.iter_mut().for_each(|weight| *weight /= squares);
        free.iter_mut().zip(shares).for_each(|(other, share)| axpby(&mut other.weights, 1.0, -share, &self.weights));
        free.push(self);
    }

    fn into_axis(self) -> Axis {
        let heaviest = self.weights.iter().fold(0.0, |heaviest, weight| weight.abs().max(heaviest));
        Axis { entry: self.entry, reach: self.unit / (heaviest * self.weights.len() as f64), followers: self.followers }
    }
}

impl<P: Parameters> Domain<P> {
    /// The share of the way to the centre that leaves a point all but where it was, and still has room for a step.
    pub(super) fn slight_share() -> f64 {
        precision::<P::Scalar>(0.23)
    }

    /// `points` are at least one, all finite and of one length.
    pub(super) fn new(points: &[P]) -> Self {
        let (mut centre, count) = (points[0].clone(), points.len() as f64);
        let (mut limits, mut free, mut axes) = (vec![], vec![], vec![]);
        let is_large = centre.entries().len() > MOST_AXES;
        for (entry, middle) in centre.entries_mut().iter_mut().enumerate() {
            let column = || points.iter().map(|point| point.entries()[entry].widen());
            let (first, low, high) =
                (middle.widen(), column().fold(f64::MAX, f64::min), column().fold(f64::MIN, f64::max));
            let mean = first + column().map(|value| (value - first) / count).sum::<f64>();
            let (unit, rounding) = ((high - mean).max(mean - low), 16.0 * P::Scalar::PRECISION * mean.abs());
            *middle = Scalar::narrow(mean.max(low).min(high));
            limits.push((low, high));
            if !(unit > 4.0 * rounding && unit.is_finite()) {
                continue;
            }
            if is_large {
                axes.push(Axis { entry, reach: (high - mean).min(mean - low) / 3.0, followers: vec![] });
            } else {
                let values = column().map(|value| (value - mean) / unit).collect();
                let tolerance = rounding / unit + 1e-7 + 64.0 * P::Scalar::PRECISION;
                Deviations { entry, unit, values, weights: vec![], followers: vec![] }.join(&mut free, tolerance);
            }
        }
        axes.extend(free.into_iter().map(Deviations::into_axis));
        Self { centre, limits, axes }
    }

    /// Moves `x` a `share` of the way to the centre. From there, steps whose sizes over their axes' reaches
    /// sum to no more than `share` stay in the hull.
    pub(super) fn inward(&self, x: &P, share: f64) -> P {
        between(x, &self.centre, share)
    }

    /// `x` after the given steps. Rounding takes no entry beyond those seen.
    pub(super) fn moved<'a>(&self, x: &P, steps: impl IntoIterator<Item = (&'a Axis, f64)>) -> P {
        let mut point = x.clone();
        for (axis, step) in steps {
            for (i, rate) in axis.parts() {
                let (entry, (low, high)) = (&mut point.entries_mut()[i], self.limits[i]);
                let from = entry.widen();
                *entry = Scalar::narrow((from + rate * step).max(low.min(from)).min(high.max(from)));
            }
        }
        point
    }

    /// The ends of a chord through `x`, a point moved [`inward`](Self::inward) by `share`, that uses most of its room.
    /// `direction` has a component for each axis.
    pub(super) fn chord(&self, x: &P, share: f64, direction: &[f64]) -> [P; 2] {
        let load: f64 = self.axes.iter().zip(direction).map(|(axis, step)| step.abs() / axis.reach).sum();
        let length = if load.is_normal() { 0.9 * share / load } else { return [x.clone(), x.clone()] };
        [-length, length].map(|length| self.moved(x, self.axes.iter().zip(direction.iter().map(|step| step * length))))
    }
}
