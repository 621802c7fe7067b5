//! The triangular factor of the Hessian on a set of independent columns, which join and leave one at a time.

use super::root::Root;
use crate::kernel::data::columns::{axpy, dot};
use crate::kernel::sweep;
use alloc::{vec, vec::Vec};

/// A pivot from products is believed if its square is this far above their rounding; likewise a whole factor's
/// least eigenvalue.
const CLEAR_PIVOT: f64 = 1e-7;
/// Orthogonalizing a column twice more leaves only rounding.
const REFINEMENTS: usize = 2;

/// R, with RᵀR the Hessian of the `members`.
#[derive(Default)]
pub(super) struct SupportFactor {
    members: Vec<usize>,
    /// Each row from the diagonal on.
    rows: Vec<Vec<f64>>,
}

/// A column, split into a combination of the members and a rest.
pub(super) struct Projection {
    /// The combination, and R times it.
    pub(super) relation: Vec<f64>,
    whitened: Vec<f64>,
    /// The norm of the rest, and how much of that may be rounding.
    pivot: f64,
    pub(super) rounding: f64,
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
        Some(Self { members: columns, rows })
    }

    pub(super) fn members(&self) -> &[usize] {
        &self.members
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
        crate::kernel::vector::norm(&v)
    }

    /// (RᵀR)⁻¹v.
    pub(super) fn solve(&self, mut v: Vec<f64>) -> Vec<f64> {
        self.forward(&mut v);
        self.backward(v)
    }

    pub(super) fn project(&self, root: &Root, j: usize) -> Projection {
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
        let inherited: f64 =
            self.members.iter().zip(&relation).map(|(&i, t)| t.abs() * root.variable(i).rounding).sum();
        Projection { relation, whitened, pivot: square.sqrt(), rounding: variable.rounding + inherited }
    }

    pub(super) fn push(&mut self, j: usize, projection: Projection) {
        self.rows.iter_mut().zip(projection.whitened).for_each(|(row, entry)| row.push(entry));
        self.rows.push(vec![projection.pivot.max(projection.rounding).max(f64::EPSILON)]);
        self.members.push(j);
    }

    /// Removes the member at `place`. Givens rotations fold its row into those below.
    pub(super) fn remove(&mut self, place: usize) {
        self.members.remove(place);
        let mut spare = self.rows.remove(place);
        let (above, below) = self.rows.split_at_mut(place);
        for (i, row) in above.iter_mut().enumerate() {
            row.remove(place - i);
        }
        for (k, row) in below.iter_mut().enumerate() {
            let spare = &mut spare[k + 1..];
            let radius = (row[0] * row[0] + spare[0] * spare[0]).sqrt();
            let (cos, sin) = (row[0] / radius, spare[0] / radius);
            sweep([&mut row[..], spare], [], move |[a, b], []| {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
                []
            });
        }
    }
}
