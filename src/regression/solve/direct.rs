//! Newton steps from a dense factor, which the last few steps keep current as L-BFGS does the identity.

use super::curvature::{Curvature, Request, Step};
use super::factor::Factor;
use super::problem::Problem;
use crate::kernel::vector;
use alloc::{collections::VecDeque, vec::Vec};

/// The steps that are remembered.
const MEMORY: usize = 10;

pub(super) struct Direct {
    pub(super) factor: Factor,
    /// Each step s, its gradient change y, and s·y.
    pairs: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    /// How much flatter the last step found the objective than the factor has it.
    stretch: f64,
    /// The point and the gradient of the last request.
    last: Option<(Vec<f64>, Vec<f64>)>,
}

impl Direct {
    pub(super) fn new(factor: Factor) -> Self {
        Self { factor, pairs: VecDeque::new(), stretch: 1.0, last: None }
    }

    pub(super) fn remeasure(&mut self, problem: &Problem, curvature: &Curvature) {
        *self = Self::new(self.factor.updated(problem, curvature));
    }

    pub(super) fn step(&mut self, problem: &Problem, request: &Request) -> Step {
        if !problem.is_least_squares() {
            self.learn(request);
        }
        let mut change: Vec<f64> = request.gradient.iter().map(|slope| -slope).collect();
        let mut parts = Vec::with_capacity(self.pairs.len());
        for (s, y, curvature) in self.pairs.iter().rev() {
            let part = vector::dot(s, &change) / curvature;
            vector::axpby(&mut change, 1.0, -part, y);
            parts.push(part);
        }
        change = self.factor.solve(&change);
        vector::scale(&mut change, self.stretch);
        for ((s, y, curvature), part) in self.pairs.iter().zip(parts.into_iter().rev()) {
            let factor = part - vector::dot(y, &change) / curvature;
            vector::axpby(&mut change, 1.0, factor, s);
        }
        // The corrections may have overstated the curvature, so the factor's own word counts too.
        let length =
            vector::dot(request.gradient, &change).abs().sqrt().max(self.factor.inverse_norm(request.gradient));
        let Factor { least, residue, .. } = self.factor;
        Step { change, length, is_complete: true, least_curvature: least, residue, blur: self.factor.blur() }
    }

    fn learn(&mut self, request: &Request) {
        let Some((mut s, mut y)) = self.last.replace((request.point.to_vec(), request.gradient.to_vec())) else {
            return;
        };
        vector::axpby(&mut s, -1.0, 1.0, request.point);
        vector::axpby(&mut y, -1.0, 1.0, request.gradient);
        let curvature = vector::dot(&s, &y);
        let stretch = curvature / self.factor.inverse_norm(&y).powi(2);
        if stretch > 0.0 && stretch.is_finite() {
            if self.pairs.len() == MEMORY {
                self.pairs.pop_front();
            }
            self.pairs.push_back((s, y, curvature));
            self.stretch = stretch;
        }
    }
}
