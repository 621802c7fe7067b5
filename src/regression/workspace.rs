//! What a model keeps between evaluations.

use crate::kernel::data::{Rows, pass::Scratch};
use alloc::{sync::Arc, vec, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// What evaluations reuse, so that none of them allocates. Clones of a model share it.
#[derive(Clone, Debug)]
pub(super) struct Workspace<T> {
    pub(super) buffers: Arc<Mutex<Buffers>>,
    /// For shuffled batches over large data that are stored by columns.
    pub(super) by_rows: Arc<OnceLock<Vec<T>>>,
    pub(super) coming: Arc<Coming>,
}

/// The order of the samples that were announced last, as a ring. It is only a hint, so threads may mix it up.
#[derive(Debug, Default)]
pub(super) struct Coming {
    rows: [AtomicUsize; 32],
    written: AtomicUsize,
    read: AtomicUsize,
}

impl Coming {
    pub(super) fn announce(&self, samples: &[usize]) {
        let first = self.written.load(Relaxed);
        self.rows.iter().cycle().skip(first).zip(samples).for_each(|(slot, &i)| slot.store(i, Relaxed));
        self.written.store((first + samples.len()) % self.rows.len(), Relaxed);
    }

    /// The row three after row `i`, which leaves time to fetch it; `i` if that is not known.
    #[inline]
    pub(super) fn after(&self, i: usize) -> usize {
        let (count, expected) = (self.rows.len(), self.read.load(Relaxed));
        let Some(at) = (expected..expected + count).find(|at| self.rows[at % count].load(Relaxed) == i) else {
            return i;
        };
        self.read.store((at + 1) % count, Relaxed);
        self.rows[(at + 3) % count].load(Relaxed)
    }
}

#[derive(Debug)]
pub(super) struct Buffers {
    pub(super) coefficients: Vec<f64>,
    pub(super) zeros: Vec<f64>,
    pub(super) scratch: Scratch,
}

impl Buffers {
    pub(super) fn new(x: &dyn Rows) -> Self {
        Self { coefficients: vec![0.0; x.columns()], zeros: vec![0.0; x.columns()], scratch: Scratch::new(x) }
    }
}

impl<T> Workspace<T> {
    pub(super) fn new(x: &dyn Rows) -> Self {
        Self { buffers: Arc::new(Mutex::new(Buffers::new(x))), by_rows: Arc::default(), coming: Arc::default() }
    }
}
