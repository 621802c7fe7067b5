//! The columns of a matrix A whose products AᵀA are the standardized Hessian, made as they are needed.
//!
//! With A itself at hand, what sets nearly dependent columns apart keeps twice the digits that their products have.

use crate::kernel::data::columns::{Column, SparseColumns, axpy, dot};
use crate::kernel::data::{Dense, Units, for_each, gram::gram, triangle::Triangle};
use crate::kernel::join;
use crate::regression::solve::{curvature::Curvature, factor::Factor, problem::Problem};
use alloc::{vec, vec::Vec};

/// Tall data of up to this many columns are replaced by their triangular factor, which costs a few passes.
const MOST_FACTORED: usize = 1024;
/// Data are worked on as sparse if they store less than this share of their entries.
const SPARSE: f64 = 0.2;
/// A combination of more entries than this is shared between threads.
const THREADED: usize = 1 << 17;

/// One column of A. That of sparse data is `stored - mean·roots`.
pub(super) struct Variable {
    pub(super) stored: Column,
    pub(super) mean: f64,
    /// What the ridge adds to its product with itself, and that product with the ridge.
    pub(super) ridge: f64,
    pub(super) diagonal: f64,
    /// How far rounding may have moved it.
    pub(super) rounding: f64,
}

pub(super) struct Root {
    /// The rows of A.
    pub(super) rows: usize,
    /// See [`Factor::residue`].
    pub(super) residue: f64,
    variables: Vec<Option<Variable>>,
    /// The square root of each row's share of the weight.
    roots: Vec<f64>,
    sparse: Option<SparseColumns>,
}

impl Root {
    pub(super) fn new(problem: &Problem) -> Self {
        let is_sparse =
            problem.communicator.is_alone() && problem.stored < SPARSE * problem.rows * problem.count() as f64;
        let sparse = is_sparse.then(|| problem.samples.x.to_sparse_columns()).flatten();
        Self { rows: 0, residue: 0.0, variables: Vec::new(), roots: Vec::new(), sparse }
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// Whether A is a triangular factor, of which all columns come at once.
    pub(super) fn is_factor(&self, problem: &Problem) -> bool {
        !self.is_sparse() && problem.count() <= MOST_FACTORED && problem.rows >= 2.0 * problem.count() as f64
    }

    /// Forgets the columns, because the weights have changed.
    pub(super) fn clear(&mut self) {
        self.variables.clear();
    }

    /// Makes those of `columns` that are missing.
    pub(super) fn load(&mut self, problem: &Problem, curvature: &Curvature, columns: &[usize]) {
        let (scaling, count) = (&curvature.scaling, problem.count());
        let variable = |j: usize, stored: Column, mean: f64, ridge: f64| {
            let squares = dot(&stored.values, &stored.values);
            let (diagonal, rounding) =
                ((squares - mean * mean).max(0.0) + ridge, curvature.column_rounding(problem, j));
            Some(Variable { stored, mean, ridge, diagonal, rounding })
        };
        if self.variables.is_empty() && self.is_factor(problem) {
            let Factor { triangle, residue, .. } = Factor::whole(problem, curvature, 0.0);
            let column = |j: usize| Column::dense((0..=count).map(|i| triangle.upper(i, j)).collect());
            self.variables = (0..count).map(|j| variable(j, column(j), 0.0, 0.0)).collect();
            (self.rows, self.residue) = (count + 1, residue);
        } else if self.variables.is_empty() {
            self.variables.resize_with(count, || None);
            (self.rows, self.roots) = (problem.rows as usize, curvature.roots(problem));
        }
        let missing: Vec<usize> = columns.iter().copied().filter(|&j| self.variables[j].is_none()).collect();
        let ridge = |j: usize| scaling.diagonal_root(problem, j).powi(2);
        if let Some(sparse) = &self.sparse {
            for j in missing {
                let (stored, mean) = sparse.standardized(j, scaling.centre[j], scaling.scale[j], &self.roots);
                self.variables[j] = variable(j, stored, mean, ridge(j));
            }
        } else if !missing.is_empty() {
            let (mut copies, roots) = (problem.samples.x.read_columns(&missing), &self.roots);
            for_each(&mut copies, self.rows, |k, copy| {
                let (centre, scale) = (scaling.centre[missing[k]], scaling.scale[missing[k]]);
                copy.iter_mut().zip(roots).for_each(|(entry, root)| *entry = (*entry - centre) * root * scale);
            });
            if !problem.communicator.is_alone() {
                copies = problem.communicator.stack_rows(&copies.concat(), copies.len());
            }
            for (j, copy) in missing.into_iter().zip(copies) {
                self.variables[j] = variable(j, Column::dense(copy), 0.0, ridge(j));
            }
        }
    }

    /// A column that has been loaded.
    #[inline]
    pub(super) fn variable(&self, j: usize) -> &Variable {
        self.variables[j].as_ref().expect("the working set is loaded")
    }

    /// The entries that these columns store.
    pub(super) fn entries(&self, columns: &[usize]) -> usize {
        columns.iter().map(|&j| self.variable(j).stored.values.len()).sum()
    }

    /// Σₖ factorsₖ·A(columnsₖ).
    pub(super) fn combine(&self, columns: &[usize], factors: &[f64]) -> Vec<f64> {
        let part = |columns: &[usize], factors: &[f64]| {
            let (mut sum, mut mean) = (vec![0.0; self.rows], 0.0);
            for (&j, &factor) in columns.iter().zip(factors).filter(|(_, factor)| **factor != 0.0) {
                self.variable(j).stored.add_to(factor, &mut sum);
                mean += factor * self.variable(j).mean;
            }
            if mean != 0.0 {
                axpy(-mean, &self.roots, &mut sum);
            }
            sum
        };
        if self.entries(columns) < THREADED {
            return part(columns, factors);
        }
        let half = columns.len() / 2;
        let (mut sum, other) =
            join(|| part(&columns[..half], &factors[..half]), || part(&columns[half..], &factors[half..]));
        axpy(1.0, &other, &mut sum);
        sum
    }

    /// The products of these columns with `v`.
    pub(super) fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<f64> {
        let (mut dots, length) = (vec![0.0; columns.len()], self.entries(columns) / columns.len().max(1));
        // Gathering a sparse entry takes several times as long as reading a dense one.
        let work = length * if self.is_sparse() { 8 } else { 2 };
        let mean = if self.is_sparse() { dot(&self.roots, v) } else { 0.0 };
        for_each(&mut dots, work, |k, product| {
            let variable = self.variable(columns[k]);
            *product = variable.stored.dot(v) - variable.mean * mean;
        });
        dots
    }

    /// The Hessian of these columns, with a last row and column of the identity.
    pub(super) fn hessian(&self, columns: &[usize]) -> Triangle {
        let mut hessian = if self.is_sparse() {
            let mut hessian = Triangle::zeros(columns.len() + 1);
            for k in 0..columns.len() {
                let dots = self.dots(&columns[k..], &self.combine(&columns[k..=k], &[1.0]));
                hessian.row_mut(k)[..dots.len()].copy_from_slice(&dots);
            }
            hessian
        } else {
            let lines = columns.iter().map(|&j| &self.variable(j).stored.values[..]).collect();
            let (centre, scale) = (&vec![0.0; columns.len()], &vec![1.0; columns.len()]);
            gram::<f64>(&Dense::listed(self.rows, columns.len(), false, lines), None, 1.0, Units { centre, scale })
        };
        columns.iter().enumerate().for_each(|(k, &j)| hessian.row_mut(k)[0] += self.variable(j).ridge);
        hessian.row_mut(columns.len())[0] = 1.0;
        hessian
    }
}
