//! The one all-reduce in which ranks meet, whether they come to evaluate or to leave.
//!
//! Because both use the same message, a rank that leaves early is heard by the others in their next evaluation.

use super::notice::{Notice, verdict};
use super::peers::Peers;
use crate::error::{Interrupt, fault};
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};

// The slots of a message. The value and the gradient follow them.
/// How many ranks have a notice.
const NOTICES: usize = 0;
/// How many ranks are leaving, each weighted by its [`Leaving`].
const LEAVING: usize = 1;
/// The sum of the ranks' fingerprints, and of their squares.
const PRINTS: usize = 2;
const SQUARES: usize = 3;
const VALUE: usize = 4;
const GRADIENT: usize = 5;

/// What a rank leaves. It waits until no rank is further behind.
#[derive(Clone, Copy)]
pub(super) enum Leaving {
    Run,
    Objective,
}

/// One rank's part of an evaluation.
pub(super) struct Share<'a, T> {
    pub(super) weight: f64,
    pub(super) value: f64,
    /// Empty where only the value is wanted, or this rank has no samples to add.
    pub(super) gradient: &'a [T],
}

pub(super) struct Rounds<C> {
    pub(super) peers: C,
    /// As long on every rank, at all times.
    message: Vec<f64>,
}

impl<C: Peers> Rounds<C> {
    pub(super) fn new(peers: C) -> Self {
        Self { peers, message: vec![0.0; GRADIENT] }
    }

    /// Sums the shares of an evaluation at a point of `length` entries. Returns the value and the gradient.
    pub(super) fn evaluate<T: Scalar>(
        &mut self,
        length: usize,
        fingerprint: u16,
        share: Result<Share<'_, T>, Interrupt>,
    ) -> Result<(f64, &[f64]), Interrupt> {
        let share = share.map_err(|reason| self.announce(reason, 0.0))?;
        if self.message.len() != GRADIENT + length {
            self.resize(length)?;
        }
        let print = f64::from(fingerprint);
        self.message.fill(0.0);
        self.message[PRINTS..GRADIENT].copy_from_slice(&[print, print * print, share.weight * share.value]);
        for (slot, entry) in self.message[GRADIENT..].iter_mut().zip(share.gradient) {
            *slot = share.weight * entry.widen();
        }
        self.peers.sum(&mut self.message);
        if self.message[NOTICES] > 0.0 {
            return Err(self.settle(&Notice::Fine, None).unwrap_or_else(unequal_lengths));
        }
        // The fingerprints are all equal exactly when their variance is zero. Every figure here is an exact integer.
        let [prints, squares] = [PRINTS, SQUARES].map(|slot| self.message[slot] as u128);
        if prints * prints != squares * self.peers.place().1 as u128 {
            return Err(Interrupt::Fail(fault!(
                InvalidInput,
                "the ranks ask for different points or samples; give all the same start and settings, the same kind of \
                 processor, and observers that agree on whether they need full data"
            )));
        }
        Ok((self.message[VALUE], &self.message[GRADIENT..]))
    }

    /// Answers every evaluation with `reason` until all ranks have left. Returns the reason that they agree on.
    pub(super) fn leave(&mut self, what: Leaving, mut reason: Interrupt) -> Interrupt {
        let ranks = self.peers.place().1 as f64;
        // Leaving the objective outweighs all ranks leaving a run, so one slot counts both.
        let heavy = ranks + 1.0;
        let weight = match what {
            Leaving::Run => 1.0,
            Leaving::Objective => heavy,
        };
        loop {
            reason = self.announce(reason, weight);
            let (gone, done) = ((self.message[LEAVING] / heavy).floor(), self.message[LEAVING] % heavy);
            if gone == ranks || (matches!(what, Leaving::Run) && gone + done == ranks) {
                return reason;
            }
        }
    }

    fn announce(&mut self, reason: Interrupt, leaving: f64) -> Interrupt {
        self.raise_flag(leaving);
        self.settle(&Notice::of(Some(&reason)), Some(reason)).expect("this rank has given a reason")
    }

    fn resize(&mut self, length: usize) -> Result<(), Interrupt> {
        self.raise_flag(0.0);
        let notices = self.peers.exchange(&Notice::Resize(length));
        if notices.iter().any(|notice| *notice != Notice::Resize(length)) {
            return Err(verdict(&notices, self.peers.place().0, None).unwrap_or_else(unequal_lengths));
        }
        self.message.resize(GRADIENT + length, 0.0);
        Ok(())
    }

    fn raise_flag(&mut self, leaving: f64) {
        self.message.fill(0.0);
        (self.message[NOTICES], self.message[LEAVING]) = (1.0, leaving);
        self.peers.sum(&mut self.message);
    }

    fn settle(&self, notice: &Notice, own: Option<Interrupt>) -> Option<Interrupt> {
        verdict(&self.peers.exchange(notice), self.peers.place().0, own)
    }
}

fn unequal_lengths() -> Interrupt {
    fault!(InvalidInput, "the ranks' points have different lengths; give all the same start").into()
}

/// Sixteen bits of a hash of what a rank was asked to evaluate. Ranks that have parted ways are caught within a round
/// or two.
pub(super) fn fingerprint<T: Scalar>(x: &[T], batch: &[usize]) -> u16 {
    let words = x.iter().map(|entry| entry.widen().to_bits()).chain(batch.iter().map(|&sample| sample as u64));
    let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (words.fold(1, mix) >> 48) as u16
}
