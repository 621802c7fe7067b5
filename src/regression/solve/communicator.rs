//! The processes that share the rows. Every sum over rows passes through here.

use crate::kernel::data::{double::Double, moments::Moments, triangle::Triangle};
use alloc::{vec, vec::Vec};

/// All members make the same calls in the same order, and get the same bits.
pub(crate) trait Communicator {
    /// Replaces `values` by their sums over the members.
    fn sum(&self, values: &mut [f64]);
    /// Each member's `values`.
    fn gather(&self, values: &[f64]) -> Vec<Vec<f64>>;
    /// Whether this process holds all the rows, and so may work on them one by one.
    fn is_alone(&self) -> bool;
}

/// One process with all the rows.
pub(crate) struct Alone;

impl Communicator for Alone {
    fn sum(&self, _: &mut [f64]) {}

    fn gather(&self, values: &[f64]) -> Vec<Vec<f64>> {
        vec![values.to_vec()]
    }

    fn is_alone(&self) -> bool {
        true
    }
}

impl dyn Communicator + '_ {
    pub(super) fn largest<const N: usize>(&self, values: [f64; N]) -> [f64; N] {
        let all = self.gather(&values);
        core::array::from_fn(|k| all.iter().fold(f64::NEG_INFINITY, |largest, member| largest.max(member[k])))
    }

    pub(super) fn merge_moments(&self, own: Moments) -> Moments {
        if self.is_alone() {
            return own;
        }
        let columns = own.mean.len();
        let all = self.gather(&[&own.mean[..], &own.deviation, &[own.weight]].concat());
        let decode = |sent: Vec<f64>| Moments {
            mean: sent[..columns].to_vec(),
            deviation: sent[columns..2 * columns].to_vec(),
            weight: sent[2 * columns],
        };
        all.into_iter().map(decode).reduce(Moments::merge).unwrap_or(own)
    }

    pub(super) fn merge_factors(&self, mut own: Triangle) -> Triangle {
        if self.is_alone() {
            return own;
        }
        let (order, all) = (own.order(), self.gather(own.storage_mut()));
        let decode = |sent: Vec<f64>| {
            let mut factor = Triangle::zeros(order);
            factor.storage_mut().copy_from_slice(&sent);
            factor
        };
        all.into_iter().map(decode).reduce(Triangle::stacked).unwrap_or(own)
    }

    /// The members' matrices of `columns` columns, stacked. All are stored by columns.
    pub(super) fn stack_rows(&self, own: &[f64], columns: usize) -> Vec<Vec<f64>> {
        let all = self.gather(own);
        let parts =
            |j: usize| all.iter().flat_map(move |sent| &sent[j * (sent.len() / columns)..][..sent.len() / columns]);
        (0..columns).map(|j| parts(j).copied().collect()).collect()
    }

    pub(super) fn sum_doubles(&self, own: &[Double]) -> Vec<Double> {
        let all = self.gather(&own.iter().flat_map(|sum| [sum.high, sum.low]).collect::<Vec<f64>>());
        let parts = |k: usize| all.iter().map(move |sent| Double { high: sent[2 * k], low: sent[2 * k + 1] });
        (0..own.len()).map(|k| parts(k).fold(Double::default(), Double::plus)).collect()
    }
}
