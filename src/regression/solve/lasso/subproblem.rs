//! The quadratic model with the lasso term, g·d + dᵀHd/2 + Σ lⱼ|xⱼ + dⱼ|, on a working set of columns;
//! and the cheap ways to lower it.

use super::root::Root;
use crate::kernel::data::columns::{axpy, dot};
use crate::regression::solve::{curvature::Request, objective::least_subgradient};
use alloc::{vec, vec::Vec};

/// How often a step that crosses zeros is shortened before it is given up.
const MOST_CUTS: i32 = 4;

/// Vectors have an entry for every column, in the working set or not.
pub(super) struct Subproblem<'a> {
    pub(super) root: &'a Root,
    pub(super) request: &'a Request<'a>,
    pub(super) working: &'a [usize],
    /// The weights l.
    pub(super) l1: &'a [f64],
    change: Vec<f64>,
    /// Ad is `image - image_mean·roots`, so that a sparse column changes few of its entries.
    image: Vec<f64>,
    image_mean: f64,
}

impl<'a> Subproblem<'a> {
    pub(super) fn new(root: &'a Root, request: &'a Request<'a>, working: &'a [usize], l1: &'a [f64]) -> Self {
        Self { root, request, working, l1, change: vec![0.0; l1.len()], image: vec![0.0; root.rows], image_mean: 0.0 }
    }

    /// xⱼ + dⱼ.
    #[inline]
    pub(super) fn entry(&self, j: usize) -> f64 {
        self.request.point[j] + self.change[j]
    }

    /// The columns that are not at zero, or have no penalty.
    pub(super) fn support(&self) -> Vec<usize> {
        self.working.iter().copied().filter(|&j| self.entry(j) != 0.0 || self.l1[j] == 0.0).collect()
    }

    /// Changes an entry. The slopes are stale until [`refresh`](Self::refresh).
    pub(super) fn shift(&mut self, j: usize, by: f64) {
        self.change[j] += by;
    }

    /// Makes an entry exactly zero, likewise.
    pub(super) fn zero(&mut self, j: usize) {
        self.change[j] = -self.request.point[j];
    }

    pub(super) fn refresh(&mut self) {
        let changes: Vec<f64> = self.working.iter().map(|&j| self.change[j]).collect();
        (self.image, self.image_mean) = (self.root.combine(self.working, &changes), 0.0);
    }

    /// g + Hd for column `j`, from its product with Ad.
    #[inline]
    fn slope(&self, j: usize, product: f64) -> f64 {
        self.request.gradient[j] + (product + self.root.variable(j).ridge * self.change[j])
    }

    pub(super) fn slopes(&self, columns: &[usize]) -> Vec<f64> {
        columns.iter().zip(self.root.dots(columns, &self.image)).map(|(&j, product)| self.slope(j, product)).collect()
    }

    fn set(&mut self, j: usize, change: f64) {
        let (variable, by) = (self.root.variable(j), change - self.change[j]);
        if by != 0.0 {
            variable.stored.add_to(by, &mut self.image);
            (self.image_mean, self.change[j]) = (self.image_mean + by * variable.mean, change);
        }
    }

    /// One round of coordinate descent. Returns whether every subgradient that it met was within its `tolerance`.
    pub(super) fn sweep(&mut self, tolerance: &dyn Fn(usize) -> f64) -> bool {
        let mut is_settled = true;
        for &j in self.working {
            let (variable, entry, weight) = (self.root.variable(j), self.entry(j), self.l1[j]);
            let slope = self.slope(j, variable.stored.dot(&self.image) - variable.mean * self.image_mean);
            is_settled &= least_subgradient(entry, slope, weight).abs() <= tolerance(j);
            let pull = variable.diagonal * entry - slope;
            if pull.abs() <= weight {
                self.set(j, -self.request.point[j]);
            } else if variable.diagonal > f64::EPSILON {
                self.set(j, self.change[j] - (slope + weight.copysign(pull)) / variable.diagonal);
            }
        }
        is_settled
    }

    /// Up to `most` conjugate gradient steps on the support, where the model is smooth; entries that would change their
    /// sign stop at zero. Returns the steps taken, and whether any entry stopped.
    pub(super) fn descend_support(&mut self, most: usize, tolerance: &dyn Fn(usize) -> f64) -> (usize, bool) {
        let (root, support) = (self.root, self.support());
        let downhill = |(&j, slope): (&usize, f64)| -least_subgradient(self.entry(j), slope, self.l1[j]);
        let descent: Vec<f64> = support.iter().zip(self.slopes(&support)).map(downhill).collect();
        let ridges: Vec<f64> = support.iter().map(|&j| root.variable(j).ridge).collect();
        let tolerances: Vec<f64> = support.iter().map(|&j| tolerance(j) / 4.0).collect();
        let ridge_term = |v: &[f64]| v.iter().zip(&ridges).map(|(v, ridge)| ridge * v * v).sum::<f64>();
        let (mut residual, mut direction, mut change) = (descent.clone(), descent.clone(), vec![0.0; support.len()]);
        let (mut squares, mut steps) = (dot(&residual, &residual), 0);
        while steps < most && residual.iter().zip(&tolerances).any(|(left, tolerance)| left.abs() > *tolerance) {
            let image = root.combine(&support, &direction);
            let size = squares / (dot(&image, &image) + ridge_term(&direction));
            if !size.is_finite() {
                break;
            }
            axpy(size, &direction, &mut change);
            for (k, product) in root.dots(&support, &image).into_iter().enumerate() {
                residual[k] -= size * (product + ridges[k] * direction[k]);
            }
            let last = core::mem::replace(&mut squares, dot(&residual, &residual));
            crate::kernel::vector::axpby(&mut direction, squares / last, 1.0, &residual);
            steps += 1;
        }
        for cut in 0..=MOST_CUTS {
            let stops = |k: usize, by: f64| self.l1[support[k]] > 0.0 && by / self.entry(support[k]) <= -1.0;
            let tried = change.iter().map(|by| by * 0.3_f64.powi(cut)).enumerate();
            let (moves, stopped): (Vec<f64>, Vec<bool>) =
                tried.map(|(k, by)| if stops(k, by) { (-self.entry(support[k]), true) } else { (by, false) }).unzip();
            let image = root.combine(&support, &moves);
            if dot(&image, &image) + ridge_term(&moves) < 2.0 * dot(&descent, &moves) {
                for (k, &j) in support.iter().enumerate() {
                    if stopped[k] { self.zero(j) } else { self.shift(j, moves[k]) }
                }
                axpy(1.0, &image, &mut self.image);
                return (steps, cut > 0 || stopped.contains(&true));
            }
        }
        (steps, true)
    }

    /// d, and dᵀHd.
    pub(super) fn finish(mut self) -> (Vec<f64>, f64) {
        if self.image_mean != 0.0 {
            self.refresh();
        }
        let ridge: f64 = self.working.iter().map(|&j| self.root.variable(j).ridge * self.change[j].powi(2)).sum();
        (self.change, dot(&self.image, &self.image) + ridge)
    }
}
