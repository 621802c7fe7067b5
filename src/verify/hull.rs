//! The shortest point of a convex hull. Wolfe, *Finding the nearest point in a polytope*, 1976.

use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

/// How far from the centre's value a plane may pass.
const DEEPEST: f64 = 2.0;

/// A linear function that touches the objective.
pub(super) struct Plane {
    pub(super) slopes: Vec<f64>,
    /// Its value at the centre, less the objective's.
    pub(super) height: f64,
}

impl Plane {
    fn mix(&mut self, own_weight: f64, weight: f64, other: &Self) {
        vector::axpby(&mut self.slopes, own_weight, weight, &other.slopes);
        self.height = own_weight * self.height + weight * other.height;
    }
}

/// Planes, with the weights that give the shortest mean of their slopes.
#[derive(Default)]
pub(super) struct Hull(Vec<(Plane, f64)>);

impl Hull {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Of the Gram matrix with 1 added to each entry, which is regular for slopes that are affinely independent.
    fn factor(&self) -> Option<Cholesky<f64, Dyn>> {
        let entry = |i: usize, j: usize| vector::dot(&self.0[i].0.slopes, &self.0[j].0.slopes) + 1.0;
        DMatrix::from_fn(self.len(), self.len(), |i, j| if j <= i { entry(i, j) } else { 0.0 }).cholesky()
    }

    /// Returns false if the plane adds nothing that rounding lets it use.
    /// One that passes far below the centre says little of it, and counts only in a mixture with the others.
    pub(super) fn add(&mut self, mut plane: Plane) -> bool {
        let share = DEEPEST / plane.height.abs();
        if share < 1.0 && !self.0.is_empty() {
            plane.mix(share, 1.0 - share, &self.shortest());
        } else if !(share >= 1.0) {
            return false;
        }
        self.0.push((plane, if self.0.is_empty() { 1.0 } else { 0.0 }));
        loop {
            let Some(factor) = self.factor() else {
                self.0.retain(|(_, weight)| *weight > 0.0);
                return false;
            };
            // These weights give the shortest point of the affine hull.
            let mut target = factor.solve(&DVector::repeat(self.len(), 1.0));
            target /= target.sum();
            let limits = self.0.iter().zip(&target).enumerate().filter(|(_, (_, target))| **target <= 0.0);
            let first = limits
                .map(|(i, ((_, weight), target))| (i, weight / (weight - target)))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            let share = first.map_or(1.0, |(_, share)| share.max(0.0));
            self.0.iter_mut().zip(&target).for_each(|((_, weight), target)| *weight += share * (target - *weight));
            let Some((dropped, _)) = first else { return true };
            self.0.remove(dropped);
            if share == 0.0 {
                return false;
            }
        }
    }

    /// The mean of the planes that has the shortest slopes.
    pub(super) fn shortest(&self) -> Plane {
        let mut mean = Plane { slopes: vec![0.0; self.0[0].0.slopes.len()], height: 0.0 };
        self.0.iter().for_each(|(plane, weight)| mean.mix(1.0, *weight, plane));
        mean
    }
}
