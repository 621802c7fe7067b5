//! A dense triangular factor of the standardized Hessian, by the cheapest method that its conditioning allows.

use super::curvature::Curvature;
use super::problem::Problem;
use super::rank::{Candidate, ColumnBasis};
use crate::kernel::data::gram::{Targets, bordered_gram};
use crate::kernel::data::panels::Lane;
use crate::kernel::data::{Pick, householder, triangle::Triangle};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use core::{mem::take, ops::Range};

/// A Gram matrix is believed only if its least eigenvalue is this far above its rounding: in `f32`, and in `f64`.
const LEAST_SINGLE: f64 = 1e-4;
const LEAST_DOUBLE: f64 = 1e-8;
/// Above this least eigenvalue, the inverse of a Gram matrix of large data has as many digits as anyone reads.
const LEAST_INVERTED: f64 = 1e-5;
/// Products in `f32` save less than the extra pass that they cost, unless they take about this many operations a row.
const SINGLE_COLUMNS: usize = 64;
/// A Gram matrix shows that no column is dependent if its least eigenvalue is this many times their squared rounding.
const CLEAR_RANK: f64 = 100.0;
/// Double-double refinement converges along a direction whose curvature is this many times that.
const REFINABLE: f64 = 1e9;
/// Added to the diagonal of a QR factor, which rows whose curvature has vanished may leave singular.
const DAMPING: f64 = 1e-14;
/// The cost of an unpenalized coefficient in a ridge's norm, as a share of the least other cost.
const FREE: f64 = 1e-30;

/// R, with RᵀR close to the Hessian; if columns are dependent, to the Hessian in the subspace of their basis.
pub(super) struct Factor {
    pub(super) triangle: Triangle,
    basis: Option<ColumnBasis>,
    /// The scales of the columns when it was made.
    scale: Vec<f64>,
    /// The least eigenvalue; the largest is at least 1.
    pub(super) least: f64,
    /// The share of an error that rounding in the factor leaves after a Newton step.
    pub(super) residue: f64,
    /// For least squares on large data: the standardized coefficients that solve the normal equations, as exactly as
    /// their products allow. A fit that starts there saves a pass.
    pub(super) estimate: Option<Vec<f64>>,
}

/// A Hessian to factor.
#[derive(Clone, Copy)]
struct Hessian<'a> {
    problem: &'a Problem<'a>,
    curvature: &'a Curvature,
}

impl Factor {
    /// The factor, with a basis if the columns are not clearly independent.
    pub(super) fn rank_revealing(problem: &Problem, curvature: &Curvature) -> Self {
        let hessian = Hessian { problem, curvature };
        let rounding = hessian.squared_rounding();
        if let Some(factor) = hessian.cholesky(CLEAR_RANK * rounding) {
            return factor;
        }
        let root = hessian.root();
        // A basis is only as exact as the factor, but refinement finds a ridge's optimum wherever it curves at all well.
        let is_refined = problem.is_least_squares() && problem.settings.l2 > 0.0 && !problem.is_wide();
        let whole = is_refined.then(|| hessian.reflect(&root, None, 0.0));
        whole.filter(|factor| factor.least > REFINABLE * rounding).unwrap_or_else(|| hessian.with_basis(&root))
    }

    /// [`rank_revealing`](Self::rank_revealing), for a factor that is itself the result.
    pub(super) fn accurate(problem: &Problem, curvature: &Curvature) -> Self {
        let hessian = Hessian { problem, curvature };
        let least = LEAST_INVERTED.max(CLEAR_RANK * hessian.squared_rounding());
        let is_large = problem.rows * (problem.count() as f64).powi(2) > 1e8;
        let cheap = is_large.then(|| hessian.cholesky_in::<f64>(least)).flatten();
        cheap.unwrap_or_else(|| hessian.with_basis(&hessian.root()))
    }

    /// A factor of all the columns, whether they are independent or not.
    pub(super) fn whole(problem: &Problem, curvature: &Curvature, damping: f64) -> Self {
        let hessian = Hessian { problem, curvature };
        hessian.cholesky(0.0).unwrap_or_else(|| hessian.reflect(&hessian.root(), None, damping))
    }

    /// The factor for other weights. The rank is a matter of the data, and stays.
    pub(super) fn updated(&self, problem: &Problem, curvature: &Curvature) -> Self {
        let Some(basis) = self.basis.as_ref().filter(|basis| !basis.dependent().is_empty()) else {
            return Self::whole(problem, curvature, DAMPING);
        };
        let hessian = Hessian { problem, curvature };
        hessian.reflect(&hessian.root(), Some(basis.rescaled(&self.scale, &curvature.scaling.scale)), DAMPING)
    }

    /// The constant columns, and those that the basis leaves out.
    pub(super) fn dependent_columns(&self) -> Vec<usize> {
        let constant = (0..self.scale.len() - 1).filter(|&j| self.scale[j] == 0.0);
        let mut columns: Vec<usize> = constant.chain(self.basis.iter().flat_map(|b| b.dependent().to_vec())).collect();
        columns.sort_unstable();
        columns
    }

    /// The greatest rounding of a column, if any column has been found to depend on the others.
    pub(super) fn blur(&self) -> f64 {
        self.basis.as_ref().map_or(0.0, ColumnBasis::blur)
    }

    fn contracted(&self, v: &[f64]) -> Vec<f64> {
        self.basis.as_ref().map_or_else(|| v.to_vec(), |basis| basis.contract(|j| v[j]))
    }

    /// √(vᵀH⁻¹v).
    pub(super) fn inverse_norm(&self, v: &[f64]) -> f64 {
        let mut whitened = self.contracted(v);
        self.triangle.solve_transposed(&mut whitened);
        vector::norm(&whitened)
    }

    /// H⁻¹v; of the many solutions that dependent columns allow, that of least norm.
    pub(super) fn solve(&self, v: &[f64]) -> Vec<f64> {
        let mut solution = self.contracted(v);
        self.triangle.solve(&mut solution);
        self.basis.as_ref().map(|basis| basis.expand(&solution, v.len())).unwrap_or(solution)
    }
}

impl Hessian<'_> {
    fn squared_rounding(self) -> f64 {
        self.candidates().map(|column| column.noise.powi(2)).sum()
    }

    fn factor(self, triangle: Triangle, basis: Option<ColumnBasis>, residue: impl Fn(f64) -> f64) -> Factor {
        let least = triangle.least_eigenvalue();
        Factor {
            triangle,
            basis,
            scale: self.curvature.scaling.scale.clone(),
            least,
            residue: residue(least),
            estimate: None,
        }
    }

    fn cholesky(self, least: f64) -> Option<Factor> {
        let problem = self.problem;
        if problem.is_wide() {
            return None;
        }
        let is_worthwhile = !problem.is_small()
            && problem.normal_equations.is_none()
            && (problem.count() >= SINGLE_COLUMNS || !problem.is_least_squares());
        let single = is_worthwhile.then(|| self.cholesky_in::<f32>(LEAST_SINGLE.max(least)));
        single.flatten().or_else(|| self.cholesky_in::<f64>(LEAST_DOUBLE.max(least)))
    }

    /// From products in `U`, unless an eigenvalue is `least` or less.
    fn cholesky_in<U: Lane>(self, least: f64) -> Option<Factor> {
        let (problem, scaling) = (self.problem, &self.curvature.scaling);
        let kept = problem.normal_equations.as_ref().map(|kept| kept.rescaled(&scaling.scale));
        let (mut hessian, right_side) = kept.map_or_else(|| self.products::<U>(), |kept| (kept, None));
        (0..hessian.order()).for_each(|j| hessian.row_mut(j)[0] += scaling.diagonal_root(problem, j).powi(2));
        hessian.row_mut(problem.count())[0] = 1.0;
        let factor = self.factor(hessian.cholesky(least)?, None, |least| 4.0 * U::PRECISION / least);
        let estimate = right_side.map(|side| factor.solve(&side)).filter(|point| vector::norm(point).is_finite());
        (factor.least > least).then_some(Factor { estimate, ..factor })
    }

    /// The Gram matrix and, where an [estimate](Factor::estimate) is wanted, the right side of the normal equations.
    fn products<U: Lane>(self) -> (Triangle, Option<Vec<f64>>) {
        let (Self { problem, curvature }, samples, count) = (self, self.problem.samples, self.problem.count());
        let centre = if problem.settings.has_intercept { problem.targets.mean[0] * samples.y_scale } else { 0.0 };
        let spread = problem.spread(&problem.targets, 0) * samples.y_scale;
        let is_estimated =
            problem.is_least_squares() && !problem.is_small() && problem.offset_size == 0.0 && spread.is_normal();
        // Products of order 1 stay within the range of `f32`, whatever the number of rows and the targets' units.
        let (share, scale) = (problem.rows / curvature.moments.weight, spread.recip());
        let standardized = |rows: Range<usize>, targets: &mut [f64]| {
            samples.y.read(&Pick::Range(rows), samples.y_scale, targets);
            targets.iter_mut().for_each(|target| *target = (*target - centre) * scale);
        };
        let targets = is_estimated.then_some::<Targets>(&standardized);
        let mut sums =
            bordered_gram::<U>(samples.x, curvature.weights(problem), share, curvature.scaling.units(), targets);
        problem.communicator.sum(sums.storage_mut());
        vector::scale(sums.storage_mut(), problem.rows.recip());
        let right_side =
            is_estimated.then(|| (0..=count).map(|j| spread * take(&mut sums.row_mut(j)[count - j])).collect());
        (sums, right_side)
    }

    /// The columns of a matrix with the same products as the weighted data: their QR factor, or themselves if that
    /// would be hardly smaller.
    fn root(self) -> Vec<Vec<f64>> {
        let Self { problem, curvature } = self;
        let (x, weights, units) = (problem.samples.x, curvature.weights(problem), curvature.scaling.units());
        let (share, order) = (curvature.moments.weight.recip(), problem.count() + 1);
        if problem.rows <= 1.5 * problem.count() as f64 {
            return problem.communicator.stack_rows(&householder::copy(x, weights, share, units), order);
        }
        let factor = problem.communicator.merge_factors(householder::factor(x, weights, share, units));
        let rows: Vec<usize> = (0..order).filter(|&i| factor.row(i)[0] != 0.0).collect();
        (0..order).map(|j| rows.iter().map(|&i| factor.upper(i, j)).collect()).collect()
    }

    fn with_basis(self, root: &[Vec<f64>]) -> Factor {
        let (basis, basic) = ColumnBasis::find(root, self.candidates());
        if basis.dependent().is_empty() && self.problem.settings.l2 == 0.0 {
            return self.factor(basic, Some(basis), reflection_residue);
        }
        self.reflect(root, Some(basis), 0.0)
    }

    /// The live columns. Along a direction that the data cannot see, a ridge picks the least ‖w‖, however small it is.
    fn candidates(self) -> impl Iterator<Item = Candidate> {
        let (Self { problem, curvature }, scale) = (self, &self.curvature.scaling.scale);
        let cost = move |j: usize| {
            if problem.settings.l2 > 0.0 {
                scale[j] * problem.settings.factor(j).sqrt()
            } else {
                scale[j] * problem.spread(&problem.columns, j)
            }
        };
        let free = FREE * (0..problem.count()).map(cost).filter(|&cost| cost > 0.0).fold(1.0, f64::min);
        (0..scale.len()).filter(|&j| scale[j] > 0.0).map(move |index| Candidate {
            index,
            noise: curvature.column_rounding(problem, index),
            cost: if index == problem.count() { 0.0 } else { cost(index).max(free) },
        })
    }

    /// The QR factor of `root` with the ridge, in the subspace of `basis`, and with `damping`² added to the diagonal.
    fn reflect(self, root: &[Vec<f64>], basis: Option<ColumnBasis>, damping: f64) -> Factor {
        let ridge = |j: usize| self.curvature.scaling.diagonal_root(self.problem, j);
        let mut triangle = Triangle::zeros(basis.as_ref().map_or(root.len(), ColumnBasis::rank));
        let Some(basis) = basis else {
            (0..root.len()).for_each(|j| triangle.row_mut(j)[0] = ridge(j).hypot(damping));
            triangle.stack(root[0].len(), &|i, j| root[j][i]);
            return self.factor(triangle, None, reflection_residue);
        };
        let mut rows = vec![Vec::new(); root[0].len()];
        crate::kernel::data::for_each(&mut rows, root.len(), |i, row| *row = basis.contract(|j| root[j][i]));
        (0..triangle.order()).for_each(|j| triangle.row_mut(j)[0] = damping);
        triangle.stack(rows.len(), &|i, j| rows[i][j]);
        if self.problem.settings.l2 > 0.0 {
            basis.stack_diagonal(&mut triangle, ridge);
        }
        self.factor(triangle, Some(basis), reflection_residue)
    }
}

/// Reflections lose the square root of the digits that a Gram matrix does.
fn reflection_residue(least: f64) -> f64 {
    16.0 * f64::EPSILON / least.sqrt()
}
