//! Whether Newton steps still get anywhere. Near the optimum only their lengths can tell, and far from it only values.

/// A step is a record at this share of the shortest since the value last fell.
const SHORTER: f64 = 0.7;
/// The Hessian is measured anew after this many steps in a row without a record.
const PATIENCE: usize = 3;
/// A fit has failed after this many steps in a row without a record, or this many in all.
const MOST_IDLE: usize = 40;
const MOST_STEPS: usize = 20_000;

pub(super) struct Progress {
    /// Steps taken, and steps planned.
    iterations: usize,
    plans: usize,
    lowest: f64,
    shortest: f64,
    idle: usize,
    /// The length of the last step that was taken, and of the one that is planned.
    lengths: [f64; 2],
    was_rejected: bool,
}

impl Progress {
    pub(super) fn new() -> Self {
        let (lowest, shortest, lengths) = (f64::INFINITY, f64::INFINITY, [f64::INFINITY, 0.0]);
        Self { iterations: 0, plans: 0, lowest, shortest, idle: 0, lengths, was_rejected: false }
    }

    /// Takes in a planned step of this `length`, from a point whose `value` has this `rounding`.
    pub(super) fn record(&mut self, length: f64, value: f64, rounding: f64) {
        if value < self.lowest - rounding - 4.0 * f64::EPSILON * value.abs() {
            (self.lowest, self.shortest, self.idle) = (value, length, 0);
        } else if length < SHORTER * self.shortest {
            (self.shortest, self.idle) = (length, 0);
        } else {
            self.idle += 1;
        }
        (self.lengths[1], self.plans) = (length, self.plans + 1);
    }

    pub(super) fn note_step(&mut self, is_taken: bool) {
        self.was_rejected = !is_taken;
        if is_taken {
            (self.lengths, self.iterations) = ([self.lengths[1], self.lengths[1] * self.rate()], self.iterations + 1);
        }
    }

    /// The length of the planned step over that of the one before; 0 for the first.
    /// Until the next is planned, it is that of the last.
    pub(super) fn rate(&self) -> f64 {
        if self.lengths[0] > 0.0 { self.lengths[1] / self.lengths[0] } else { 1.0 }
    }

    pub(super) fn iterations(&self) -> usize {
        self.iterations
    }

    /// How many steps in a row have set no record.
    pub(super) fn idle(&self) -> usize {
        self.idle
    }

    pub(super) fn wants_new_model(&self) -> bool {
        self.was_rejected || self.idle == PATIENCE
    }

    /// Quasi-Newton steps may need one for every few `columns` to learn a valley.
    pub(super) fn is_spent(&self, columns: usize) -> bool {
        self.idle >= MOST_IDLE + columns.min(10 * MOST_IDLE) / 10 || self.plans >= MOST_STEPS
    }
}
