//! The triangular factor of the Hessian on a set of independent columns, which join and leave one at a time.
//!
//! Products of columns are enough to update R while it is well conditioned. Beyond that their errors compound, so the
//! orthonormal Q of a QR factorization is kept too.

use super::root::Root;
use crate::kernel::data::columns::{axpy, dot};
use crate::kernel::{sweep, vector};
use alloc::{vec, vec::Vec};

/// A pivot from products is believed if its square is this far above their rounding; likewise a whole factor's
/// least eigenvalue.
const CLEAR_PIVOT: f64 = 1e-7;
/// Orthogonalizing a column twice more leaves only rounding.
const REFINEMENTS: usize = 2;
/// A pivot whose square is below this share of its terms leaves later products only a few digits.
const DOUBTFUL_PIVOT: f64 = 1e-9;
/// Rounding seldom reaches this share of its bound, so a ridge that is larger does set a column apart.
const LIKELY_ROUNDING: f64 = 1e-2;
/// The entries of Q that each doubtful pivot pays for, and the most such pivots that R is believed with otherwise.
const ENTRIES_PER_DOUBT: usize = 4_000_000;
const MOST_DOUBTS: usize = 8;

/// R, with RᵀR the Hessian of the `members`.
#[derive(Default)]
pub(super) struct SupportFactor {
    members: Vec<usize>,
    /// Each row from the diagonal on.
    rows: Vec<Vec<f64>>,
    /// The columns of Q. After the rows of the data, each has an entry for each member's ridge.
    orthonormal: Option<Vec<Vec<f64>>>,
    /// The doubtful pivots that R has taken without Q.
    doubts: usize,
}

/// A column, split into a combination of the members and a rest.
pub(super) struct Projection {
    /// The combination, and R times it.
    pub(super) relation: Vec<f64>,
    whitened: Vec<f64>,
    /// The norm of the rest, and how much of that may be rounding.
    pivot: f64,
    pub(super) rounding: f64,
    /// The rest itself, if Q is kept.
    rest: Vec<f64>,
}

impl Projection {
    pub(super) fn is_dependent(&self) -> bool {
        self.pivot <= self.rounding
    }
}

impl SupportFactor {
    /// All of `columns` at once, unless they are close to dependent.
    pub(super) fn of(root: &Root, columns: Vec<usize>) -> Option<Self> {
        let factor =
            root.hessian(&columns).cholesky(CLEAR_PIVOT).filter(|factor| factor.least_eigenvalue() > CLEAR_PIVOT)?;
        let rows = (0..columns.len()).map(|i| factor.row(i)[..columns.len() - i].to_vec()).collect();
        Some(Self { members: columns, rows, ..Self::default() })
    }

    pub(super) fn members(&self) -> &[usize] {
        &self.members
    }

    /// Whether a short step from this factor shows that the minimum is near.
    pub(super) fn is_reliable(&self) -> bool {
        self.doubts <= MOST_DOUBTS
    }

    pub(super) fn least_curvature(&self) -> f64 {
        self.rows.iter().fold(1.0, |least, row| (row[0] * row[0]).min(least))
    }

    /// `v = R⁻ᵀv`.
    fn forward(&self, v: &mut [f64]) {
        for (i, row) in self.rows.iter().enumerate() {
            v[i] /= row[0];
            if v[i] != 0.0 {
                axpy(-v[i], &row[1..], &mut v[i + 1..]);
            }
        }
    }

    /// R⁻¹v.
    fn backward(&self, mut v: Vec<f64>) -> Vec<f64> {
        for (i, row) in self.rows.iter().enumerate().rev() {
            v[i] = (v[i] - dot(&row[1..], &v[i + 1..])) / row[0];
        }
        v
    }

    /// √(vᵀ(RᵀR)⁻¹v).
    pub(super) fn inverse_norm(&self, mut v: Vec<f64>) -> f64 {
        self.forward(&mut v);
        vector::norm(&v)
    }

    /// (RᵀR)⁻¹v.
    pub(super) fn solve(&self, mut v: Vec<f64>) -> Vec<f64> {
        self.forward(&mut v);
        self.backward(v)
    }

    pub(super) fn project(&self, root: &Root, j: usize) -> Projection {
        let (whitened, relation, pivot, rest) = match &self.orthonormal {
            Some(orthonormal) => {
                let (whitened, rest) = orthogonalize(orthonormal, root, j);
                (whitened.clone(), self.backward(whitened), vector::norm(&rest), rest)
            }
            None => {
                let (whitened, relation, pivot) = self.project_by_products(root, j);
                (whitened, relation, pivot, Vec::new())
            }
        };
        let terms = || self.members.iter().copied().zip(relation.iter().copied()).chain([(j, 1.0)]);
        let rounding: f64 = terms().map(|(i, t)| t.abs() * root.variable(i).rounding).sum();
        let of_ridge = terms().map(|(i, t)| t * t * root.variable(i).ridge).sum::<f64>().sqrt();
        let rounding = if of_ridge > LIKELY_ROUNDING * rounding { rounding.min(of_ridge / 2.0) } else { rounding };
        Projection { relation, whitened, pivot, rounding, rest }
    }

    /// By the corrected seminormal equations: R times the relation, the relation, and the pivot.
    fn project_by_products(&self, root: &Root, j: usize) -> (Vec<f64>, Vec<f64>, f64) {
        let (variable, column) = (root.variable(j), root.combine(&[j], &[1.0]));
        let mut whitened = root.dots(&self.members, &column);
        self.forward(&mut whitened);
        let mut relation = self.backward(whitened.clone());
        let mut square = variable.diagonal - dot(&whitened, &whitened);
        if square <= CLEAR_PIVOT * (1.0 + dot(&relation, &relation)) {
            let ridges: Vec<f64> = self.members.iter().map(|&i| root.variable(i).ridge).collect();
            for round in 0..=REFINEMENTS {
                let mut excess = root.combine(&self.members, &relation);
                axpy(-1.0, &column, &mut excess);
                let pulls: Vec<f64> = relation.iter().zip(&ridges).map(|(t, ridge)| t * ridge).collect();
                square = dot(&excess, &excess) + variable.ridge + dot(&pulls, &relation);
                if round < REFINEMENTS {
                    let mut correction = root.dots(&self.members, &excess);
                    axpy(1.0, &pulls, &mut correction);
                    self.forward(&mut correction);
                    axpy(-1.0, &correction, &mut whitened);
                    axpy(-1.0, &self.backward(correction), &mut relation);
                }
            }
        }
        (whitened, relation, square.sqrt())
    }

    pub(super) fn push(&mut self, root: &Root, j: usize, projection: Projection) {
        let Projection { relation, whitened, pivot: found, rounding, mut rest } = projection;
        let pivot = found.max(rounding).max(f64::EPSILON);
        self.rows.iter_mut().zip(whitened).for_each(|(row, entry)| row.push(entry));
        self.rows.push(vec![pivot]);
        self.members.push(j);
        if let Some(orthonormal) = &mut self.orthonormal {
            // What the pivot was raised by acts as a ridge.
            let own = rest.len() - 1;
            rest[own] = rest[own].hypot(((pivot - found) * (pivot + found)).sqrt());
            vector::scale(&mut rest, pivot.recip());
            orthonormal.iter_mut().for_each(|column| column.push(0.0));
            orthonormal.push(rest);
        } else if pivot * pivot < DOUBTFUL_PIVOT * (1.0 + dot(&relation, &relation)) {
            self.doubts += 1;
            let order = self.members.len();
            if (root.rows + order) * order <= self.doubts.min(MOST_DOUBTS) * ENTRIES_PER_DOUBT {
                let empty = Self { orthonormal: Some(Vec::new()), ..Self::default() };
                for j in core::mem::replace(self, empty).members {
                    self.push(root, j, self.project(root, j));
                }
            }
        }
    }

    /// Removes the member at `place`. Givens rotations fold its row into those below.
    pub(super) fn remove(&mut self, place: usize) {
        self.members.remove(place);
        let mut spare = self.rows.remove(place);
        let (above, below) = self.rows.split_at_mut(place);
        for (i, row) in above.iter_mut().enumerate() {
            row.remove(place - i);
        }
        let mut columns = self.orthonormal.as_mut().map(|columns| (columns.remove(place), columns));
        for (k, row) in below.iter_mut().enumerate() {
            let spare = &mut spare[k + 1..];
            let radius = (row[0] * row[0] + spare[0] * spare[0]).sqrt();
            let (cos, sin) = (row[0] / radius, spare[0] / radius);
            rotate(row, spare, cos, sin);
            if let Some((spare, columns)) = &mut columns {
                rotate(&mut columns[place + k], spare, cos, sin);
            }
        }
        for column in self.orthonormal.iter_mut().flatten() {
            column.remove(column.len() - 1 - self.members.len() + place);
        }
    }
}

/// Column `j` with its ridge, split by Gram and Schmidt into parts along the `orthonormal` columns and a rest.
fn orthogonalize(orthonormal: &[Vec<f64>], root: &Root, j: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut parts, mut rest) = (vec![0.0; orthonormal.len()], root.combine(&[j], &[1.0]));
    rest.resize(root.rows + orthonormal.len(), 0.0);
    rest.push(root.variable(j).ridge.sqrt());
    for _ in 0..REFINEMENTS {
        for (part, column) in parts.iter_mut().zip(orthonormal) {
            let along = dot(column, &rest);
            axpy(-along, column, &mut rest);
            *part += along;
        }
    }
    (parts, rest)
}

fn rotate(first: &mut [f64], second: &mut [f64], cos: f64, sin: f64) {
    sweep([first, second], [], move |[a, b], []| {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
        []
    });
}
