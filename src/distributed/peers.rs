//! The two collective operations that ranks share, and how they agree on a failure.

use super::notice::{Notice, verdict};
use crate::error::Result;
use alloc::{vec, vec::Vec};
use mpi::collective::{CommunicatorCollectives, SystemOperation};
use mpi::datatype::PartitionMut;
use mpi::topology::{Communicator, SimpleCommunicator};

/// The ranks of a job. Every rank must make the same calls in the same order, and gets the same bits.
pub(crate) trait Peers {
    /// This rank's index, and the number of ranks.
    fn place(&self) -> (usize, usize);

    /// Replaces each entry by its sum over the ranks, which must all pass the same length.
    fn sum(&self, values: &mut [f64]);

    /// Every rank's `values`, in the order of the ranks. The lengths may differ.
    fn gather(&self, values: &[f64]) -> Vec<Vec<f64>>;

    /// `result` if every rank has an `Ok`; otherwise the first error, on all of them.
    fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let (value, own) = match result {
            Ok(value) => (Some(value), None),
            Err(error) => (None, Some(error.into())),
        };
        match verdict(&self.exchange(&Notice::of(own.as_ref())), self.place().0, own) {
            Some(reason) => Err(reason.into()),
            None => Ok(value.expect("a rank without a value has given a reason")),
        }
    }

    /// Every rank's `notice`, in the order of the ranks.
    fn exchange(&self, notice: &Notice) -> Vec<Notice> {
        self.gather(&notice.encode()).iter().map(|words| Notice::decode(words)).collect()
    }
}

impl Peers for SimpleCommunicator {
    fn place(&self) -> (usize, usize) {
        (self.rank() as usize, self.size() as usize)
    }

    fn sum(&self, values: &mut [f64]) {
        // The `mpi` crate has no all-reduce in place.
        self.all_reduce_into(&values.to_vec()[..], values, SystemOperation::sum());
    }

    fn gather(&self, values: &[f64]) -> Vec<Vec<f64>> {
        let mut lengths = vec![0; self.place().1];
        self.all_gather_into(&(values.len() as mpi::Count), &mut lengths[..]);
        let starts: Vec<_> =
            lengths.iter().scan(0, |end, length| Some(core::mem::replace(end, *end + length))).collect();
        let mut all = vec![0.0; lengths.iter().map(|&length| length as usize).sum()];
        self.all_gather_varcount_into(values, &mut PartitionMut::new(&mut all[..], &lengths[..], &starts[..]));
        starts.iter().zip(&lengths).map(|(&start, &length)| all[start as usize..][..length as usize].to_vec()).collect()
    }
}
