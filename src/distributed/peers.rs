//! The two collective operations that ranks share, and how they agree on a failure.

use super::notice::{Notice, verdict};
use crate::error::{Result, require};
use alloc::{vec, vec::Vec};
use mpi::collective::{CommunicatorCollectives, SystemOperation};
use mpi::topology::{Communicator, SimpleCommunicator};

/// MPI counts in `i32`, so long lists travel in pieces. At 8 MiB, a piece's latency is small beside its transfer.
const LONGEST_MESSAGE: usize = 1 << 20;

/// Refuses to go on once MPI has ended, when any other call to it would abort the job.
pub(super) fn require_running() -> Result<()> {
    require!(!mpi::environment::is_finalized(), "MPI has ended; keep its `Universe` for as long as shards are in use");
    Ok(())
}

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
        require_running()?;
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
        for piece in values.chunks_mut(LONGEST_MESSAGE) {
            // The `mpi` crate has no all-reduce in place.
            self.all_reduce_into(&piece.to_vec()[..], piece, SystemOperation::sum());
        }
    }

    fn gather(&self, values: &[f64]) -> Vec<Vec<f64>> {
        let ranks = self.place().1;
        let mut lengths = vec![0; ranks];
        self.all_gather_into(&values.len(), &mut lengths[..]);
        // Padded to one length, the lists split into the same pieces on every rank.
        let mut padded = values.to_vec();
        padded.resize(lengths.iter().copied().max().unwrap_or(0), 0.0);
        let mut lists: Vec<Vec<f64>> = lengths.iter().map(|&length| Vec::with_capacity(length)).collect();
        for piece in padded.chunks(LONGEST_MESSAGE.div_ceil(ranks)) {
            let mut pieces = vec![0.0; ranks * piece.len()];
            self.all_gather_into(piece, &mut pieces[..]);
            for ((list, length), piece) in lists.iter_mut().zip(&lengths).zip(pieces.chunks(piece.len())) {
                list.extend(piece.iter().take(length - list.len()));
            }
        }
        lists
    }
}
