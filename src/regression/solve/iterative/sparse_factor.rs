//! A preconditioner for sparse data: the Cholesky factor of the shifted Hessian, in an order that keeps it sparse.

use crate::kernel::data::columns::SparseColumns;
use crate::kernel::vector;
use crate::regression::solve::{curvature::Curvature, problem::Problem};
use alloc::{vec, vec::Vec};
use nalgebra::DVector;
use nalgebra_sparse::{CscMatrix, factorization::CscCholesky};

/// This multiple of the metric is added to the Hessian. About √ε balances the curvatures that it hides, which cost
/// iterations, against the rounding that it magnifies along dependent columns.
const SHIFT: f64 = 1e-8;
/// Setting up any factor takes as long as this many passes.
const SET_UP: f64 = 30.0;
/// A matrix or a factor of more entries would take gigabytes.
const MOST_ENTRIES: f64 = 5e7;

pub(super) struct SparseFactor {
    columns: SparseColumns,
    /// The entries in the order of their elimination.
    order: Vec<usize>,
    /// The standardized means that the sparse columns still hold. The intercept's column takes them out.
    means: Vec<f64>,
    factor: CscCholesky<f64>,
}

/// The entries that a pass reads, with its share of the work on vectors.
fn pass(problem: &Problem) -> f64 {
    problem.stored + problem.count() as f64
}

impl SparseFactor {
    /// What forming the Hessian costs if all rows are equally long, in passes; infinite for dense data.
    pub(super) fn least_cost(problem: &Problem) -> f64 {
        let products = problem.stored.powi(2) / problem.rows;
        if problem.samples.x.gaps().is_some() { SET_UP + 4.0 * products / pass(problem) } else { f64::INFINITY }
    }

    /// `Err` holds its cost, if that is more than `budget` passes.
    pub(super) fn new(
        problem: &Problem,
        curvature: &Curvature,
        ridges: &[f64],
        metric: &[f64],
        budget: f64,
    ) -> Result<Self, f64> {
        let columns = problem.samples.x.to_sparse_columns().ok_or(f64::INFINITY)?;
        let mut lengths = vec![0.0; problem.samples.x.rows()];
        (0..problem.count()).flat_map(|j| columns.column(j).0).for_each(|&i| lengths[i as usize] += 1.0);
        if vector::dot(&lengths, &lengths).min((problem.count() as f64).powi(2)) > MOST_ENTRIES {
            return Err(f64::INFINITY);
        }
        let natural: Vec<usize> = (0..=problem.count()).collect();
        let (matrix, _) = hessian(problem, curvature, &columns, &natural, [ridges, metric]);
        let (order, _, info) =
            amd::order(natural.len(), matrix.col_offsets(), matrix.row_indices(), &amd::Control::default())
                .map_err(|_| f64::INFINITY)?;
        let cost =
            if info.lnz as f64 > MOST_ENTRIES { f64::INFINITY } else { info.n_mult_subs_ldl as f64 / pass(problem) };
        if cost > budget {
            return Err(cost);
        }
        let (matrix, means) = hessian(problem, curvature, &columns, &order, [ridges, metric]);
        Ok(Self { columns, order, means, factor: CscCholesky::factor(&matrix).map_err(|_| f64::INFINITY)? })
    }

    /// Returns whether the Hessian for these weights could be factored.
    pub(super) fn refactor(
        &mut self,
        problem: &Problem,
        curvature: &Curvature,
        ridges: &[f64],
        metric: &[f64],
    ) -> bool {
        let (matrix, means) = hessian(problem, curvature, &self.columns, &self.order, [ridges, metric]);
        CscCholesky::factor(&matrix).map(|factor| (self.factor, self.means) = (factor, means)).is_ok()
    }

    /// Applies the inverse to a standardized `v`.
    pub(super) fn solve(&self, v: &[f64]) -> Vec<f64> {
        let last = v.len() - 1;
        let mut ordered = DVector::from_iterator(v.len(), self.order.iter().map(|&j| v[j] + self.means[j] * v[last]));
        self.factor.solve_mut(&mut ordered);
        let mut solution = vec![0.0; v.len()];
        self.order.iter().zip(ordered.iter()).for_each(|(&j, &entry)| solution[j] = entry);
        solution[last] += vector::dot(&self.means, &solution);
        solution
    }
}

/// The shifted Hessian of the weighted and scaled columns in this `order`, and the mean that each of them keeps.
fn hessian(
    problem: &Problem,
    curvature: &Curvature,
    columns: &SparseColumns,
    order: &[usize],
    [ridges, metric]: [&[f64]; 2],
) -> (CscMatrix<f64>, Vec<f64>) {
    let (scaling, roots, mut means) = (&curvature.scaling, curvature.roots(problem), vec![0.0; order.len()]);
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for (place, &j) in order.iter().enumerate() {
        let scale = scaling.scale[j];
        let column = match j < problem.count() {
            true => {
                let (column, mean) = columns.standardized(j, scaling.centre[j], scale, &roots);
                means[j] = mean;
                column
            }
            false => crate::kernel::data::columns::Column::dense(roots.iter().map(|root| root * scale).collect()),
        };
        rows.extend((0..column.values.len()).map(|k| column.rows.as_ref().map_or(k, |rows| rows[k] as usize)));
        values.extend(column.values);
        // A row of its own adds the column's term to the diagonal.
        rows.push(roots.len() + place);
        values.push((ridges[j] + if j < problem.count() { SHIFT * metric[j] } else { 0.0 }).sqrt());
        starts.push(rows.len());
    }
    let root = CscMatrix::try_from_csc_data(roots.len() + order.len(), order.len(), starts, rows, values);
    let root = root.expect("each column's rows are in order");
    (root.transpose() * root, means)
}
