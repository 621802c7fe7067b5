//! Newton steps by preconditioned conjugate gradients, for data with too many columns for a dense factor.
//!
//! The preconditioner is at first diagonal. A factor takes its place once the iterations have cost as much as it
//! will, so a fit never takes much more than twice as long as with the better of the two.

mod row_space;
#[cfg(feature = "sparse")]
mod sparse_factor;

use super::curvature::{Curvature, Request, Step};
use super::problem::Problem;
use crate::error::{Result, fault};
use crate::kernel::data::pass::{Affine, Scratch};
use crate::kernel::vector;
use alloc::vec::Vec;
use row_space::RowSpace;
#[cfg(feature = "sparse")]
use sparse_factor::SparseFactor;

/// Below this share of its column's curvature, a ridge's pull is lost in the rounding of the gradient.
pub(super) const SLIGHT_RIDGE: f64 = 1e-8;
/// A metric is at least this share of the Hessian's diagonal, or it would hardly precondition.
const LEAST_METRIC: f64 = 1e-4;
/// The most and the least of the gradient that an incomplete step leaves.
const FORCING: [f64; 2] = [0.1, 1e-10];
/// By how much one entry of a finished residual may exceed its rounding.
const STRAY: f64 = 100.0;

/// An approximate inverse of the Hessian.
enum Preconditioner {
    /// The [`metric`].
    Diagonal,
    #[cfg(feature = "sparse")]
    Sparse(alloc::boxed::Box<SparseFactor>),
    RowSpace(RowSpace),
}

pub(super) struct Iterative {
    preconditioner: Preconditioner,
    /// How many products of one step make a sparse factor worth another look, and one in the space of the rows.
    due: [f64; 2],
    /// The products that one step may take.
    most_products: f64,
    first_norm: Option<f64>,
}

/// The diagonal of the norm in which the fit is least, where the data leave a choice; standardized.
///
/// Steps that are preconditioned by it, or by the Hessian plus a multiple of it, stay where that fit is. For a ridge that
/// the gradient shows, any norm leads there, and the Hessian's own diagonal leads fastest unless the data are wide.
fn metric(problem: &Problem, curvature: &Curvature, ridges: &[f64]) -> Vec<f64> {
    let (scale, count) = (&curvature.scaling.scale, problem.count());
    let is_live = |j: usize| j < count && scale[j] > 0.0;
    if problem.settings.l2 == 0.0 {
        let variance = |j: usize| (scale[j] * problem.spread(&problem.columns, j)).powi(2).min(f64::MAX);
        return (0..=count).map(|j| if is_live(j) { variance(j) } else { 1.0 }).collect();
    }
    let is_wide = problem.rows < count as f64 && 4.0 * problem.stored > problem.rows * count as f64;
    let follows_ridge = |j: usize| is_live(j) && problem.ridge(j) > 0.0 && (is_wide || ridges[j] < SLIGHT_RIDGE);
    let mut followed: Vec<f64> = (0..count).filter(|&j| follows_ridge(j)).map(|j| ridges[j]).collect();
    let middle = followed.len().min(problem.rows as usize) / 2;
    let unit = if followed.is_empty() { 1.0 } else { *followed.select_nth_unstable_by(middle, f64::total_cmp).1 };
    (0..=count).map(|j| if follows_ridge(j) { (ridges[j] / unit).max(LEAST_METRIC) } else { 1.0 }).collect()
}

impl Iterative {
    pub(super) fn new(problem: &Problem, most_products: f64) -> Self {
        let is_alone = problem.communicator.is_alone();
        #[cfg(feature = "sparse")]
        let sparse = SparseFactor::least_cost(problem);
        #[cfg(not(feature = "sparse"))]
        let sparse = f64::INFINITY;
        let due = [sparse, RowSpace::cost(problem)].map(|cost| if is_alone { cost } else { f64::INFINITY });
        Self { preconditioner: Preconditioner::Diagonal, due, most_products, first_norm: None }
    }

    /// Brings a factor up to date with `curvature`.
    pub(super) fn remeasure(&mut self, problem: &Problem, curvature: &Curvature) {
        let is_factored = match &mut self.preconditioner {
            Preconditioner::Diagonal => true,
            #[cfg(feature = "sparse")]
            Preconditioner::Sparse(factor) => {
                let ridges = ridges(problem, curvature);
                factor.refactor(problem, curvature, &ridges, &metric(problem, curvature, &ridges))
            }
            Preconditioner::RowSpace(factor) => factor.refactor(problem, curvature),
        };
        if !is_factored {
            self.preconditioner = Preconditioner::Diagonal;
        }
    }

    /// Makes a factor, if one costs no more than `spent` products. Returns whether it did.
    fn upgrade(&mut self, problem: &Problem, curvature: &Curvature, [ridges, metric]: [&[f64]; 2], spent: f64) -> bool {
        #[cfg(feature = "sparse")]
        if spent >= self.due[0] {
            match SparseFactor::new(problem, curvature, ridges, metric, spent) {
                Ok(factor) => {
                    (self.preconditioner, self.due) = (Preconditioner::Sparse(factor.into()), [f64::INFINITY; 2])
                }
                Err(cost) => self.due[0] = cost,
            }
            return matches!(self.preconditioner, Preconditioner::Sparse(_));
        }
        if spent < self.due[1] {
            return false;
        }
        self.due = [f64::INFINITY; 2];
        let factor = RowSpace::new(problem, curvature, ridges, metric);
        factor.map(|factor| self.preconditioner = Preconditioner::RowSpace(factor)).is_some()
    }

    fn precondition(&self, problem: &Problem, curvature: &Curvature, metric: &[f64], v: &[f64]) -> Vec<f64> {
        match &self.preconditioner {
            Preconditioner::Diagonal => v.iter().zip(metric).map(|(v, metric)| v / metric).collect(),
            #[cfg(feature = "sparse")]
            Preconditioner::Sparse(factor) => factor.solve(v),
            Preconditioner::RowSpace(factor) => factor.solve(problem, curvature, v),
        }
    }

    /// A step is complete once a ridge bounds its error, or rounding explains all that is left of the gradient.
    /// A small gradient alone would prove nothing along nearly dependent columns.
    pub(super) fn step(&mut self, problem: &Problem, curvature: &Curvature, request: &Request) -> Result<Step> {
        let (scaling, count, ridges) = (&curvature.scaling, problem.count(), ridges(problem, curvature));
        let metric = metric(problem, curvature, &ridges);
        let blurs: Vec<f64> = (0..=count).map(|j| curvature.data_rounding(problem, j)).collect();
        // Roundings of the data are independent, so their sum grows with the root of the rows.
        let blurred = if problem.settings.l2 > 0.0 { 0.0 } else { 4.0 * request.residual / problem.rows.sqrt() };
        let roundings: Vec<f64> = blurs.iter().map(|blur| request.gradient_rounding + blurred * blur).collect();
        let bounds: Vec<f64> =
            (0..=count).map(|j| if j < count { ridges[j].recip().min(f64::MAX) } else { 1.0 }).collect();

        let mut residual: Vec<f64> = request.gradient.iter().map(|slope| -slope).collect();
        let norm = vector::norm(&residual);
        let fall = norm / *self.first_norm.get_or_insert(norm);
        let forcing = if problem.is_least_squares() { FORCING[1] } else { fall.sqrt().clamp(FORCING[1], FORCING[0]) };
        let [mut change, mut direction, mut entries] = [(); 3].map(|()| alloc::vec![0.0; count + 1]);
        let (mut scratch, mut squared_length, mut last_fit, mut products) =
            (Scratch::new(problem.samples.x), 0.0, f64::INFINITY, 0.0);
        let is_complete = loop {
            let [squares, error] =
                crate::kernel::sweep([], [&residual[..], &bounds], |_, [r, bound]| [r * r, r * r * bound]);
            if error <= request.accuracy.powi(2) {
                break true;
            }
            if squares.sqrt() <= forcing * norm && squared_length > request.last_length.powi(2) {
                break false;
            }
            if self.upgrade(problem, curvature, [&ridges, &metric], products) {
                last_fit = f64::INFINITY;
            }
            let solved = self.precondition(problem, curvature, &metric, &residual);
            let [fit, noise] = crate::kernel::sweep([], [&residual[..], &solved, &roundings], |_, [r, z, rounding]| {
                [r * z, z.abs() * rounding]
            });
            // The preconditioner may all but ignore some entries, so each must be small by itself too.
            let is_left = |j: usize| {
                residual[j].abs() > STRAY * roundings[j] && residual[j].powi(2) * bounds[j] > request.accuracy.powi(2)
            };
            if fit.abs() <= noise && !(0..count).any(is_left) {
                break true;
            }
            if !(products < self.most_products && fit > 0.0) {
                let advice = "the columns are too nearly dependent for so many of them; a ridge may help";
                return Err(fault!(NotConverged, "a Newton step has not settled after {products} passes: {advice}"));
            }
            vector::axpby(&mut direction, fit / last_fit, 1.0, &solved);
            entries.iter_mut().zip(&direction).zip(&scaling.scale).for_each(|((entry, d), scale)| *entry = d * scale);
            let line = Affine { centre: &scaling.centre, coefficients: &entries[..count], intercept: entries[count] };
            let (mut product, along) = curvature.product(problem, line, &mut scratch);
            let [penalty] = crate::kernel::sweep([&mut product[..]], [&direction, &ridges], |[product], [d, ridge]| {
                *product += ridge * d;
                [ridge * d * d]
            });
            // Where the curvature has vanished, the line search has to find the length.
            let size = fit / (along + penalty).max(f64::EPSILON.powi(2) * vector::dot(&direction, &direction));
            vector::axpby(&mut change, 1.0, size, &direction);
            vector::axpby(&mut residual, 1.0, -size, &product);
            (squared_length, last_fit, products) = (squared_length + size * fit, fit, products + 1.0);
        };
        let blur = if blurred > 0.0 { vector::largest(&blurs) } else { 0.0 };
        Ok(Step { change, length: squared_length.sqrt(), is_complete, least_curvature: 1.0, residue: 0.0, blur })
    }
}

/// What the ridge adds to each entry of the standardized Hessian's diagonal.
fn ridges(problem: &Problem, curvature: &Curvature) -> Vec<f64> {
    (0..=problem.count()).map(|j| curvature.scaling.diagonal_root(problem, j).powi(2)).collect()
}
