//! Which columns depend on the others, and which of the many equally good fits to descend to.

use crate::kernel::data::columns::{axpy, dot};
use crate::kernel::data::{for_each, triangle::Triangle};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// Columns that are reduced together, so that each of the others is read once for all of their reflections.
const PANEL: usize = 32;
/// A panel's column is taken while its merit is at least this share of the best that one outside may have.
const GOOD_ENOUGH: f64 = 0.1;
/// Merits within this factor are tied, as those of copies are, and the first column is taken.
const TIED: f64 = 1.01;
/// A residual of this many times the greatest rounding is no combination of roundings.
const CLEARLY_INDEPENDENT: f64 = 1e9;

/// The subspace that holds the fit of least norm. Its coordinates are the entries of the *basic* columns, which are
/// independent; each other column's entry is a fixed combination of those.
#[derive(Clone, Debug, Default)]
pub(super) struct ColumnBasis {
    basic: Vec<usize>,
    dependent: Vec<usize>,
    /// For each dependent column: the combination of the first basic entries that its own entry is.
    shares: Vec<Vec<f64>>,
    blur: f64,
}

/// What [`ColumnBasis::find`] needs to know about a column.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) index: usize,
    /// How far rounding may have moved it.
    pub(super) noise: f64,
    /// The factor of its entry in the norm; 0 for the intercept.
    pub(super) cost: f64,
}

/// A column, as reflections reduce it.
struct Reduced {
    of: Candidate,
    entries: Vec<f64>,
    /// The norm of what the basic columns do not explain.
    residual: f64,
}

/// A Householder reflection of the rows from `first` on.
struct Reflection {
    first: usize,
    normal: Vec<f64>,
}

impl ColumnBasis {
    /// QR with column pivoting on the columns of `root`. Returns the factor of the basic columns too.
    ///
    /// The column that gives the most for its cost comes first, which keeps the shares small. A column is dependent if
    /// rounding, of itself and of the columns that it resembles, explains its residual.
    pub(super) fn find(root: &[Vec<f64>], candidates: impl Iterator<Item = Candidate>) -> (Self, Triangle) {
        let column =
            |of: Candidate| Reduced { of, entries: root[of.index].clone(), residual: vector::norm(&root[of.index]) };
        let mut open: Vec<Reduced> = candidates.map(column).collect();
        let clear = CLEARLY_INDEPENDENT * open.iter().fold(0.0, |most, column| column.of.noise.max(most));
        let (mut basic, mut basis): (Vec<Reduced>, _) = (Vec::new(), Self::default());
        while !open.is_empty() && basic.len() < root[0].len() {
            open.sort_by_cached_key(|column| (-(column.merit().ln() / TIED.ln()) as i64, column.of.index));
            let mut panel: Vec<Reduced> = open.drain(..PANEL.min(open.len())).collect();
            panel.sort_by_key(|column| column.of.index);
            let (rival, mut reflections) = (open.first().map_or(0.0, Reduced::merit), Vec::new());
            while let Some(best) =
                best_of(&panel).filter(|&k| reflections.is_empty() || panel[k].merit() >= GOOD_ENOUGH * rival)
            {
                let mut column = panel.remove(best);
                if let Some(relation) = (column.residual <= clear).then(|| column.relation(&basic)).flatten() {
                    basis.push_dependent(&column, relation);
                    continue;
                }
                let reflection = [column.reflect(basic.len())];
                panel.iter_mut().for_each(|other| other.apply(&reflection));
                reflections.extend(reflection);
                basic.push(column);
            }
            for_each(&mut open, reflections.len() * root[0].len(), |_, column| column.apply(&reflections));
            open.append(&mut panel);
        }
        // The rows are used up, so all that remain are dependent.
        let mut relations = vec![None; open.len()];
        for_each(&mut relations, basic.len().pow(2), |k, relation| *relation = open[k].relation(&basic));
        open.iter()
            .zip(relations)
            .for_each(|(column, relation)| basis.push_dependent(column, relation.unwrap_or_default()));
        let mut factor = Triangle::zeros(basic.len());
        for i in 0..basic.len() {
            factor.row_mut(i).iter_mut().zip(&basic[i..]).for_each(|(entry, column)| *entry = column.entries[i]);
        }
        (Self { basic: basic.iter().map(|column| column.of.index).collect(), ..basis }, factor)
    }

    fn push_dependent(&mut self, column: &Reduced, (shares, noise): (Vec<f64>, f64)) {
        self.dependent.push(column.of.index);
        self.shares.push(shares);
        self.blur = self.blur.max(noise);
    }

    pub(super) fn rank(&self) -> usize {
        self.basic.len()
    }

    pub(super) fn dependent(&self) -> &[usize] {
        &self.dependent
    }

    /// The greatest residual that rounding was taken to explain.
    pub(super) fn blur(&self) -> f64 {
        self.blur
    }

    /// The same subspace for columns whose scales are `new` in place of `old`.
    pub(super) fn rescaled(&self, old: &[f64], new: &[f64]) -> Self {
        let mut basis = self.clone();
        for (shares, &k) in basis.shares.iter_mut().zip(&self.dependent) {
            shares.iter_mut().zip(&self.basic).for_each(|(share, &i)| *share *= old[k] / new[k] * (new[i] / old[i]));
        }
        basis
    }

    /// Stacks on `factor` the diagonal matrix that has these entries, restricted to the subspace.
    pub(super) fn stack_diagonal(&self, factor: &mut Triangle, entry: impl Fn(usize) -> f64) {
        let (basic, dependent): (Vec<f64>, Vec<f64>) =
            (self.basic.iter().map(|&j| entry(j)).collect(), self.dependent.iter().map(|&k| entry(k)).collect());
        factor.stack(basic.len(), &|i, j| if i == j { basic[i] } else { 0.0 });
        factor.stack(dependent.len(), &|k, j| self.shares[k].get(j).map_or(0.0, |share| dependent[k] * share));
    }

    /// All `count` entries, from the basic ones.
    pub(super) fn expand(&self, point: &[f64], count: usize) -> Vec<f64> {
        let mut entries = vec![0.0; count];
        self.basic.iter().zip(point).for_each(|(&j, &entry)| entries[j] = entry);
        self.shares.iter().zip(&self.dependent).for_each(|(shares, &k)| entries[k] = dot(shares, point));
        entries
    }

    /// The transpose of [`expand`](Self::expand).
    pub(super) fn contract(&self, entry: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut out: Vec<f64> = self.basic.iter().map(|&j| entry(j)).collect();
        self.shares.iter().zip(&self.dependent).for_each(|(shares, &k)| axpy(entry(k), shares, &mut out));
        out
    }
}

/// The first of the columns that are tied for the greatest merit.
fn best_of(columns: &[Reduced]) -> Option<usize> {
    (0..columns.len()).reduce(|best, k| if columns[k].merit() > TIED * columns[best].merit() { k } else { best })
}

impl Reduced {
    fn merit(&self) -> f64 {
        self.residual / self.of.cost
    }

    /// If this column depends on the `basic` ones: its shares, and the rounding that explains its residual.
    fn relation(&self, basic: &[Self]) -> Option<(Vec<f64>, f64)> {
        let mut relation = self.combination(basic, 0.0);
        let noise = self.of.noise + relation.iter().zip(basic).map(|(t, b)| t.abs() * b.of.noise).sum::<f64>();
        if self.residual > noise {
            return None;
        }
        // A cost can magnify a term that is only noise, so those go.
        if relation.iter().zip(basic).any(|(t, b)| t.abs() * b.residual <= noise) {
            relation = self.combination(basic, noise);
        }
        Some((relation.iter().zip(basic).map(|(t, b)| t * (b.of.cost / self.of.cost).powi(2)).collect(), noise))
    }

    /// The combination of the `basic` columns that is nearest to this one, without those that add no more than `noise`.
    fn combination(&self, basic: &[Self], noise: f64) -> Vec<f64> {
        let mut terms = self.entries[..basic.len()].to_vec();
        for (i, earlier) in basic.iter().enumerate().rev() {
            terms[i] = if terms[i].abs() <= noise { 0.0 } else { terms[i] / earlier.entries[i] };
            axpy(-terms[i], &earlier.entries[..i], &mut terms);
        }
        terms
    }

    /// Makes this column end at row `first`, and returns the reflection that does so.
    fn reflect(&mut self, first: usize) -> Reflection {
        let mut normal: Vec<f64> = self.entries[first..].iter().map(|entry| entry / self.residual).collect();
        self.entries[first] = -self.residual.copysign(normal[0]);
        normal[0] += 1.0_f64.copysign(normal[0]);
        Reflection { first, normal }
    }

    fn apply(&mut self, reflections: &[Reflection]) {
        for Reflection { first, normal } in reflections {
            let entries = &mut self.entries[*first..];
            axpy(-dot(normal, entries) / normal[0].abs(), normal, entries);
        }
        if let Some(last) = reflections.last() {
            self.residual = vector::norm(&self.entries[last.first + 1..]);
        }
    }
}
