//! Tells progress from stalling, and growth from divergence, without a constant that has units.

use crate::archive::Archive;

/// A gradient norm is a record at this share of the last one.
const NORM_RECORD: f64 = 0.9;
/// Growth is sustained once the rise above the starting value has doubled this often.
/// Adam, started next to a minimum, manages three.
const DOUBLINGS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Monitor {
    pub(super) record_value: f64,
    record_norm: f64,
    /// Full-data iterations since either record.
    pub(super) idle: usize,
    /// How long a stall must be to be probed, and at what length the present one will be.
    patience: usize,
    due: usize,
    /// A gradient norm at or below this suggests that entries are heading for exactly zero.
    pub(super) vanishing: f64,
    /// Moves since the last record that a probe made on the word of slopes alone.
    pub(super) blind_moves: usize,
    /// The rise at the last doubling, how many there were, and the iteration of the last.
    rise: f64,
    doublings: usize,
    doubled_at: usize,
}

impl Monitor {
    #[inline(always)]
    pub(super) fn new(value: f64, norm: f64, epsilon: f64) -> Self {
        let (patience, vanishing) = (3, norm * epsilon);
        let rise = 4.0 * epsilon * value.abs();
        let (idle, blind_moves, doublings, doubled_at) = (0, 0, 0, 0);
        Self {
            record_value: value,
            record_norm: norm,
            idle,
            patience,
            due: patience,
            vanishing,
            blind_moves,
            rise,
            doublings,
            doubled_at,
        }
    }

    /// Takes in figures of the whole objective.
    #[inline(always)]
    pub(super) fn track(&mut self, value: f64, norm: f64, rounding: f64) {
        if value < self.record_value - rounding {
            self.record_value = value;
        } else if norm >= NORM_RECORD * self.record_norm {
            self.idle += 1;
            return;
        }
        (self.record_norm, self.idle, self.due, self.blind_moves) = (norm, 0, self.patience, 0);
    }

    /// Takes in how far the value is above the starting value.
    #[inline(always)]
    pub(super) fn track_rise(&mut self, rise: f64, iteration: usize) {
        if rise > 2.0 * self.rise {
            (self.rise, self.doublings, self.doubled_at) = (rise, self.doublings + 1, iteration);
        }
    }

    #[inline(always)]
    pub(super) fn needs_attention(&self, norm: f64) -> bool {
        self.idle >= self.due || norm <= self.vanishing
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.idle >= self.due
    }

    /// Looks again later. Each fruitless probe doubles the wait, so a run makes only a logarithmic number of them.
    pub(super) fn postpone(&mut self, probed: bool) {
        if probed {
            self.patience = self.patience.saturating_mul(2);
        }
        self.due = self.idle.saturating_add(self.patience);
    }

    #[inline(always)]
    fn has_doubled(&self, times: usize, iteration: usize) -> bool {
        self.doublings >= times && iteration - self.doubled_at <= (iteration / 4).max(2)
    }

    /// Whether the value has been growing, and still is.
    #[inline(always)]
    pub(super) fn is_diverging(&self, iteration: usize) -> bool {
        self.has_doubled(DOUBLINGS, iteration)
    }

    /// Whether growth explains an overflow, for which less evidence is enough.
    #[inline(always)]
    pub(super) fn was_growing(&self, iteration: usize) -> bool {
        self.has_doubled(2, iteration)
    }

    pub(super) fn record(&mut self, iteration: usize, archive: &mut Archive) {
        archive.float("monitor.record_value", &mut self.record_value);
        archive.float("monitor.record_norm", &mut self.record_norm);
        archive.float("monitor.vanishing", &mut self.vanishing);
        archive.float("monitor.rise", &mut self.rise);
        archive.count("monitor.idle", &mut self.idle, iteration);
        archive.count("monitor.patience", &mut self.patience, usize::MAX);
        archive.count("monitor.due", &mut self.due, usize::MAX);
        archive.count("monitor.blind_moves", &mut self.blind_moves, iteration);
        archive.count("monitor.doublings", &mut self.doublings, iteration);
        archive.count("monitor.doubled_at", &mut self.doubled_at, iteration);
    }
}
