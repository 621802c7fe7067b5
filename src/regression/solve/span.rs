//! Which columns depend on the others, and which of the many equally good fits to descend to.

use crate::kernel::data::triangle::Triangle;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// The subspace of a frame that holds the fit of least norm. Its coordinates are the entries of the *basic* columns,
/// which are independent; each other column's entry is a fixed combination of those.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(super) basic: Vec<usize>,
    pub(super) dependent: Vec<usize>,
    /// For each dependent column: the combination of the first basic columns that it equals.
    pub(super) relations: Vec<Vec<f64>>,
    /// For each dependent column: the combination of the first basic entries that its own entry is.
    shares: Vec<Vec<f64>>,
}

/// What [`Span::find`] needs to know about a column.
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
    norm: f64,
}

impl Span {
    /// QR with column pivoting on the columns of `root`. The column that gives the most for its cost comes first, which keeps the
    /// shares small. A column is dependent if rounding, of itself and of the columns it resembles, explains its residual.
    pub(super) fn find(root: &[Vec<f64>], candidates: impl Iterator<Item = Candidate>) -> Self {
        let column =
            |of: Candidate| Reduced { of, norm: vector::norm(&root[of.index]), entries: root[of.index].clone() };
        let (mut open, mut basic): (Vec<Reduced>, Vec<Reduced>) = (candidates.map(column).collect(), Vec::new());
        let mut span = Self { basic: vec![], dependent: vec![], relations: vec![], shares: vec![] };
        let mut residuals: Vec<f64> = open.iter().map(|column| column.norm).collect();
        while !open.is_empty() {
            // Of columns that are as good as tied, such as copies, the first is taken.
            // Once the rows are used up, all that remain are dependent, in any order.
            let merit = |k: usize| residuals[k] / open[k].of.cost;
            let first = if basic.len() < open[0].entries.len() { 0 } else { open.len() - 1 };
            let best = (first..open.len()).fold(first, |best, k| if merit(k) > 1.01 * merit(best) { k } else { best });
            let (mut column, residual) = (open.remove(best), residuals.remove(best));
            let mut relation = column.entries[..basic.len()].to_vec();
            for (i, earlier) in basic.iter().enumerate().rev() {
                relation[i] /= earlier.entries[i];
                let solved = relation[i];
                vector::blend(&mut relation[..i], 1.0, -solved, &earlier.entries[..i]);
            }
            let noise = column.of.noise + relation.iter().zip(&basic).map(|(t, b)| t.abs() * b.of.noise).sum::<f64>();
            if residual > noise {
                column.reflect(basic.len(), residual, &mut open, &mut residuals);
                basic.push(column);
                continue;
            }
            // A cost can magnify a term that is only noise, so those go.
            relation.iter_mut().zip(&basic).filter(|(t, b)| t.abs() * b.norm <= noise).for_each(|(t, _)| *t = 0.0);
            let ratios = basic.iter().map(|basic| basic.of.cost / column.of.cost);
            span.shares.push(relation.iter().zip(ratios).map(|(t, ratio)| t * ratio * ratio).collect());
            span.relations.push(relation);
            span.dependent.push(column.of.index);
        }
        Self { basic: basic.iter().map(|column| column.of.index).collect(), ..span }
    }

    /// The same subspace in a frame whose scales are `new` in place of `old`.
    pub(super) fn rescaled(&self, old: &[f64], new: &[f64]) -> Self {
        let mut span = self.clone();
        for (shares, &k) in span.shares.iter_mut().zip(&self.dependent) {
            shares.iter_mut().zip(&self.basic).for_each(|(share, &i)| *share *= old[k] / new[k] * (new[i] / old[i]));
        }
        span
    }

    /// Stacks on `factor` the diagonal matrix of the frame that has these entries, restricted to the span.
    pub(super) fn stack_diagonal(&self, factor: &mut Triangle, entry: impl Fn(usize) -> f64) {
        let (basic, dependent): (Vec<f64>, Vec<f64>) =
            (self.basic.iter().map(|&j| entry(j)).collect(), self.dependent.iter().map(|&k| entry(k)).collect());
        factor.stack(basic.len(), &|i, j| if i == j { basic[i] } else { 0.0 });
        factor.stack(dependent.len(), &|k, j| self.shares[k].get(j).map_or(0.0, |share| dependent[k] * share));
    }

    /// All `count` of the frame's entries, from the basic ones.
    pub(super) fn expand(&self, point: &[f64], count: usize) -> Vec<f64> {
        let mut entries = vec![0.0; count];
        self.basic.iter().zip(point).for_each(|(&j, &entry)| entries[j] = entry);
        for (shares, &k) in self.shares.iter().zip(&self.dependent) {
            entries[k] = vector::dot(shares, &point[..shares.len()]);
        }
        entries
    }

    /// The transpose of [`expand`](Self::expand).
    pub(super) fn contract(&self, entry: impl Fn(usize) -> f64, out: &mut [f64]) {
        out.iter_mut().zip(&self.basic).for_each(|(out, &j)| *out = entry(j));
        for (shares, &k) in self.shares.iter().zip(&self.dependent) {
            let entry = entry(k);
            if entry != 0.0 {
                vector::blend(&mut out[..shares.len()], 1.0, entry, shares);
            }
        }
    }
}

impl Reduced {
    /// Reflects all columns so that this one, whose norm from row `at` on is `residual`, ends at that row.
    fn reflect(&mut self, at: usize, residual: f64, others: &mut [Reduced], residuals: &mut [f64]) {
        let mut normal: Vec<f64> = self.entries[at..].iter().map(|entry| entry / residual).collect();
        self.entries[at] = -residual.copysign(normal[0]);
        normal[0] += 1.0_f64.copysign(normal[0]);
        for (other, residual) in others.iter_mut().zip(residuals) {
            let entries = &mut other.entries[at..];
            vector::blend(entries, 1.0, -vector::dot(&normal, entries) / normal[0].abs(), &normal);
            *residual = vector::norm(&entries[1..]);
        }
    }
}
