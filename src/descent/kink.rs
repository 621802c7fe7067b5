//! The probe for a kink, where every entry of the gradient settles because the gradient jumps.
//!
//! The shortest mean of the gradients on all sides of `x` is the steepest way down, and is zero only at a minimum.

use super::floor::Probe;
use super::line::GENERAL;
use crate::batch::Batch;
use crate::error::{Interrupt, fault};
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::parameters::{Parameters, Scalar, widened};
use alloc::vec::Vec;
use nalgebra::{DMatrix, DVector};

/// Each kink that meets the others needs a few samples, and room for one.
const MOST_SAMPLES: usize = 600;
const MOST_KEPT: usize = 128;

/// Vectors, with the weights of the shortest point of their convex hull.
/// Wolfe, *Finding the nearest point in a polytope*, 1976.
#[derive(Default)]
struct Hull(Vec<(Vec<f64>, f64)>);

impl Hull {
    /// Returns false if the vector adds nothing that rounding lets it use.
    fn add(&mut self, vector: Vec<f64>) -> bool {
        self.0.push((vector, if self.0.is_empty() { 1.0 } else { 0.0 }));
        loop {
            // The shortest point of their affine hull has weights in proportion to (Gram + 1)⁻¹·1.
            let count = self.0.len();
            let gram = DMatrix::from_fn(count, count, |i, j| vector::dot(&self.0[i].0, &self.0[j].0) + 1.0);
            let Some(factor) = gram.cholesky() else { return false };
            let mut target = factor.solve(&DVector::repeat(count, 1.0));
            target /= target.sum();
            let limits = self.0.iter().zip(&target).enumerate().filter(|(_, (_, target))| **target <= 0.0);
            let first = limits
                .map(|(i, ((_, weight), target))| (i, weight / (weight - target)))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            let share = first.map_or(1.0, |(_, share)| share);
            self.0.iter_mut().zip(&target).for_each(|((_, weight), target)| *weight += share * (target - *weight));
            let Some((dropped, _)) = first else { return true };
            self.0.remove(dropped);
            if !(share > 0.0) {
                return false;
            }
        }
    }

    fn write_shortest<T: Scalar>(&self, out: &mut [T]) {
        for (i, out) in out.iter_mut().enumerate() {
            *out = T::narrow(self.0.iter().map(|(vector, weight)| weight * vector[i]).sum());
        }
    }
}

impl<F: Differentiable + ?Sized, B: Batch<F>> Probe<'_, '_, F, B> {
    /// Returns whether it left a point in `there` that refutes the floor. It allocates only if the gradient jumps.
    pub(super) fn follow_kink(&mut self) -> Result<bool, Interrupt> {
        let (norm, distance) = (self.line.here.norm, Self::nudge() * self.reach);
        // `scratch` holds the shortest mean so far. All gradients are over the norm of the one at `x`.
        vector::scaled(self.scratch.entries_mut(), Scalar::narrow(1.0 / norm), self.line.reduced());
        let mut hull = Hull::default();
        for _ in 0..MOST_SAMPLES {
            let mean = self.scratch.entries();
            let (squares, size) = (vector::dot(mean, mean), distance / vector::largest(mean));
            self.line.aim::<GENERAL>(|_, direction| vector::negated(direction.entries_mut(), mean));
            if !(squares > Self::EPSILON && self.look_finite(size)?.is_some()) {
                return Ok(false);
            }
            self.take_gradient_change();
            let line = &mut *self.line;
            let reduced = line.region.as_ref().map_or(&line.here.gradient, |region| &region.reduced).entries();
            vector::blend(line.there.gradient.entries_mut(), Scalar::narrow(1.0), Scalar::narrow(1.0 / norm), reduced);
            let sample = &line.there.gradient;
            // At a smooth minimum the gradient is rounding, which a nudge dwarfs.
            if !(vector::norm(sample.entries()) < 100.0) {
                return Ok(false);
            }
            if vector::dot(sample.entries(), self.scratch.entries()) > 0.5 * squares {
                if self.search(size)? {
                    return Ok(true);
                }
                break;
            }
            if hull.0.is_empty() {
                hull.add(widened(&*self.scratch));
            }
            if hull.0.len() == MOST_KEPT || !hull.add(widened(sample)) {
                break;
            }
            hull.write_shortest(self.scratch.entries_mut());
        }
        // Noise in the gradient also jumps, but promises no fall that the value could show.
        let slope = vector::norm(self.scratch.entries());
        if hull.0.len() > 2 && slope > 1e-3 && slope * norm * distance > 4.0 * Self::EPSILON * self.line.scale() {
            let remedy = "smooth them, as Huber's loss does, or leave absolute values of variables to `l1`";
            return Err(fault!(
                NotConverged,
                "x is stuck where kinks of the objective meet, and may not be the minimum; {remedy}"
            )
            .into());
        }
        Ok(false)
    }
}
