//! A preconditioner for data with fewer rows than columns, by Woodbury's identity:
//! (ZᵀZ + Λ)⁻¹ = Λ⁻¹ - Λ⁻¹Zᵀ(I + ZΛ⁻¹Zᵀ)⁻¹ZΛ⁻¹.

use crate::kernel::data::gram::row_products;
use crate::kernel::data::pass::Affine;
use crate::kernel::data::{Units, triangle::Triangle};
use crate::regression::solve::curvature::Curvature;
use crate::regression::solve::problem::{PRODUCTS_PER_READ, Problem};
use alloc::{vec, vec::Vec};

/// Λ is at least this multiple of the metric. The identity cancels as many digits as it has zeros.
const SHIFT: f64 = 1e-6;
/// Two square matrices of more rows would take gigabytes.
const MOST_ROWS: f64 = 8192.0;

pub(super) struct RowSpace {
    /// Λ^(-1/2), in the units of the data.
    inverse_root: Vec<f64>,
    /// XΛ⁻¹Xᵀ, which serves any weights.
    kernel: Triangle,
    /// Of I + ZΛ⁻¹Zᵀ.
    factor: Triangle,
    roots: Vec<f64>,
}

impl RowSpace {
    /// In passes over the data; infinite if it cannot be had.
    pub(super) fn cost(problem: &Problem) -> f64 {
        let (rows, columns) = (problem.rows, problem.count() as f64);
        let is_possible = rows <= MOST_ROWS && rows <= columns;
        if is_possible {
            rows * rows * (columns + rows) / PRODUCTS_PER_READ / (problem.stored + 10.0 * columns)
        } else {
            f64::INFINITY
        }
    }

    pub(super) fn new(problem: &Problem, curvature: &Curvature, ridges: &[f64], metric: &[f64]) -> Option<Self> {
        let scaling = &curvature.scaling;
        let inverse_root = |j: usize| scaling.scale[j] / (scaling.curvature * ridges[j].max(SHIFT * metric[j])).sqrt();
        let inverse_root: Vec<f64> = (0..problem.count()).map(inverse_root).collect();
        let kernel = row_products(problem.samples.x, Units { centre: &scaling.centre, scale: &inverse_root });
        let mut space = Self { inverse_root, kernel, factor: Triangle::zeros(0), roots: Vec::new() };
        space.refactor(problem, curvature).then_some(space)
    }

    /// Weights the kernel anew, and centres it under those weights. Returns whether it could be factored.
    pub(super) fn refactor(&mut self, problem: &Problem, curvature: &Curvature) -> bool {
        let (roots, mut matrix) = (curvature.roots(problem), self.kernel.clone());
        let shares: Vec<f64> =
            roots.iter().map(|root| root * root * f64::from(problem.settings.has_intercept)).collect();
        let means = matrix.symmetric_product(&shares);
        let mean = crate::kernel::vector::dot(&means, &shares);
        for i in 0..roots.len() {
            let (row, factor) = (matrix.row_mut(i), curvature.scaling.curvature * roots[i]);
            for ((entry, other), root) in row.iter_mut().zip(&means[i..]).zip(&roots[i..]) {
                *entry = (*entry - other + (mean - means[i])) * factor * root;
            }
            row[0] += 1.0;
        }
        self.roots = roots;
        matrix.cholesky(0.0).map(|factor| self.factor = factor).is_some()
    }

    /// Applies the inverse to a standardized `v`.
    pub(super) fn solve(&self, problem: &Problem, curvature: &Curvature, v: &[f64]) -> Vec<f64> {
        let (scaling, x) = (&curvature.scaling, problem.samples.x);
        // Λ⁻¹ in standardized units is the square of this.
        let root = |j: usize| if scaling.scale[j] > 0.0 { self.inverse_root[j] / scaling.scale[j] } else { 0.0 };
        let inverse = |j: usize| scaling.curvature * root(j).powi(2);
        let coefficients: Vec<f64> = (0..problem.count()).map(|j| v[j] * inverse(j) * scaling.scale[j]).collect();
        let mut scores = vec![0.0; x.rows()];
        Affine { centre: &scaling.centre, coefficients: &coefficients, intercept: 0.0 }.map_scores(
            x,
            &mut scores,
            &|_, _| {},
        );
        scores.iter_mut().zip(&self.roots).for_each(|(score, root)| *score *= root);
        self.factor.solve(&mut scores);
        scores.iter_mut().zip(&self.roots).for_each(|(score, root)| *score *= root);
        let sums = crate::kernel::data::pass::transposed_product(x, &scaling.centre, &scores);
        (0..problem.count())
            .map(|j| (v[j] - sums[j] * scaling.scale[j]) * inverse(j))
            .chain([v[problem.count()]])
            .collect()
    }
}
