//! The lowest that a figure has been, which is how every stall is noticed.

/// The lowest that a figure has been, and the epoch in which it last fell by enough.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    lowest: f64,
    epoch: usize,
}

impl Record {
    pub(crate) const NONE: Self = Self::at(f64::INFINITY, 0);

    pub(crate) const fn at(lowest: f64, epoch: usize) -> Self {
        Self { lowest, epoch }
    }

    #[inline]
    pub(crate) fn lowest(&self) -> f64 {
        self.lowest
    }

    /// Takes in a figure. Returns the epochs since it last fell by more than `margin`.
    #[inline]
    pub(crate) fn age(&mut self, figure: f64, margin: f64, epoch: usize) -> usize {
        if figure < self.lowest - margin {
            *self = Self { lowest: figure, epoch };
        }
        epoch.saturating_sub(self.epoch)
    }

    /// The record as a checkpoint holds it.
    pub(crate) fn figures(&self) -> [f64; 2] {
        [self.lowest, self.epoch as f64]
    }

    pub(crate) fn from_figures([lowest, epoch]: [f64; 2]) -> Self {
        Self { lowest, epoch: epoch as usize }
    }
}
