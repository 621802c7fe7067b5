//! The step that minimizes a damped quadratic model, 2gᵀd + ‖Rd‖² + λ‖Dd‖², over the variables that are free.

use super::centre::Centre;
use crate::archive::Archive;
use crate::kernel::qr::{Factor, Tile};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// A column depends on those before it if its pivot is within this multiple of the columns' error.
const RANK_MARGIN: f64 = 30.0;
/// Where one does, the least √λ is this share of the least true pivot: too little to slow the steps, and enough to keep
/// rounding from moving x along the directions that change nothing.
const RANK_DAMPING: f64 = 1e-4;
/// A step is on the trust radius if it is within this share of it.
const RADIUS_TOLERANCE: f64 = 0.15;
/// Newton's method finds λ in two or three steps.
const MOST_NEWTON_STEPS: usize = 12;

#[derive(Clone, Debug)]
pub(super) struct Subproblem {
    /// D.
    pub(super) scale: Vec<f64>,
    pub(super) free: Vec<bool>,
    /// The share of the least true pivot that √λ now is, where rank is lost.
    rank_damping: f64,
    /// The factor of RᵀR + λD², and the space to make it in.
    damped: Factor,
    tile: Tile,
    work: Vec<f64>,
}

impl Subproblem {
    pub(super) fn new(variables: usize) -> Self {
        let (zeros, mut tile) = (vec![0.0; variables], Tile::default());
        tile.resize(variables, variables);
        let (free, damped) = (vec![true; variables], Factor::zeros(variables));
        Self { scale: zeros.clone(), free, rank_damping: RANK_DAMPING, damped, tile, work: zeros }
    }

    pub(super) fn reset(&mut self) {
        self.rank_damping = RANK_DAMPING;
    }

    /// Learns that a direction which seemed to change nothing does lead down.
    pub(super) fn relax(&mut self) {
        self.rank_damping /= 2.0;
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        archive.floats("gauss_newton.scale", &mut self.scale);
        archive.float("gauss_newton.rank_damping", &mut self.rank_damping);
    }

    /// ‖D`step`‖.
    pub(super) fn length(&mut self, step: &[f64]) -> f64 {
        (0..step.len()).for_each(|j| self.work[j] = self.scale[j] * step[j]);
        vector::norm(&self.work)
    }

    /// The factor of the last solution.
    pub(super) fn factor(&self) -> &Factor {
        &self.damped
    }

    fn damp(&mut self, factor: &Factor, damping: f64) {
        let root = Float::sqrt(damping);
        self.damped.assign(factor);
        self.damped.damp(&mut self.tile, |j| self.free[j].then(|| root * self.scale[j]));
    }

    fn substitute(&self, gradient: &[f64], step: &mut [f64]) {
        (0..step.len()).for_each(|j| step[j] = if self.free[j] { -gradient[j] } else { 0.0 });
        self.damped.solve(step);
    }

    /// Writes the `step` for this `damping`.
    pub(super) fn solve(&mut self, factor: &Factor, gradient: &[f64], damping: f64, step: &mut [f64]) {
        self.damp(factor, damping);
        self.substitute(gradient, step);
    }

    /// Writes the `step` of the least damping that the error of the `centre`'s Jacobian allows, and returns that damping.
    pub(super) fn solve_undamped(
        &mut self,
        factor: &Factor,
        centre: &Centre,
        gradient: &[f64],
        step: &mut [f64],
    ) -> f64 {
        self.damp(factor, 0.0);
        let (mut least, mut is_deficient) = (1.0, false);
        for j in (0..step.len()).filter(|&j| self.free[j]) {
            let pivot = self.damped.get(j, j).abs();
            if pivot > (RANK_MARGIN * centre.accuracy).min(RANK_DAMPING) * centre.norms[j] {
                least = f64::min(least, pivot / self.scale[j]);
            } else {
                is_deficient = true;
            }
        }
        let damping = if is_deficient { (self.rank_damping * least).powi(2).max(f64::MIN_POSITIVE) } else { 0.0 };
        if is_deficient {
            self.damp(factor, damping);
        }
        self.substitute(gradient, step);
        damping
    }

    /// Shortens the `step` that was last solved for, at the damping `least`, to the `radius`. Returns the new damping.
    ///
    /// 1/‖Dd‖ is concave in λ and nearly straight, so no Newton step on it passes the solution from below.
    pub(super) fn shorten(
        &mut self,
        factor: &Factor,
        gradient: &[f64],
        (least, guess): (f64, f64),
        radius: f64,
        step: &mut [f64],
    ) -> f64 {
        let (mut damping, mut lower) = (least, least);
        (0..step.len()).for_each(|j| self.work[j] = if self.free[j] { gradient[j] / self.scale[j] } else { 0.0 });
        let mut upper = vector::norm(&self.work) / radius;
        for steps in 0..MOST_NEWTON_STEPS {
            let length = self.length(step);
            let excess = length / radius - 1.0;
            if excess <= RADIUS_TOLERANCE && (steps == 0 || excess >= -RADIUS_TOLERANCE) {
                break;
            }
            if excess < 0.0 {
                upper = damping;
            }
            (0..step.len()).for_each(|j| self.work[j] = self.work[j] / length * self.scale[j]);
            self.damped.solve_transposed(&mut self.work);
            let newton = damping + excess / vector::dot(&self.work, &self.work);
            damping = if newton > lower {
                lower = newton.min(upper);
                if steps == 0 { guess.max(lower).min(upper) } else { lower }
            } else {
                (Float::sqrt(lower) * Float::sqrt(upper)).max(1e-3 * upper)
            };
            self.solve(factor, gradient, damping, step);
        }
        damping
    }

    /// Follows the `step` to the first bound in its way, holds that variable there, and solves again for the others.
    pub(super) fn stay_in_bounds(
        &mut self,
        (factor, centre): (&Factor, &Centre),
        gradient: &[f64],
        damping: f64,
        step: &mut [f64],
        [inside, slopes]: &mut [Vec<f64>; 2],
    ) {
        if (0..step.len()).all(|j| centre.clip(j, step[j]) == step[j]) {
            return;
        }
        inside.fill(0.0);
        loop {
            let crossing = |j: usize| {
                let edge = centre.clip(j, step[j]);
                (self.free[j] && edge != step[j]).then(|| ((edge - inside[j]) / (step[j] - inside[j]), j, edge))
            };
            let Some((share, j, edge)) = (0..step.len()).filter_map(crossing).min_by(|a, b| a.0.total_cmp(&b.0)) else {
                return;
            };
            vector::axpby(inside, 1.0 - share, share, step);
            // A little beyond, so that rounding cannot leave x short of the bound.
            (inside[j], self.free[j]) = (edge * (1.0 + 4.0 * centre.epsilon), false);
            for (k, scale) in self.scale.iter().enumerate() {
                slopes[k] = gradient[k] + damping * scale * (scale * inside[k]);
            }
            factor.add_product(1.0, inside, slopes);
            self.solve(factor, slopes, damping, step);
            vector::axpby(step, 1.0, 1.0, inside);
        }
    }
}
