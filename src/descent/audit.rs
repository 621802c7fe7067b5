//! Evidence that a gradient is not the derivative of its value.

use crate::error::{Result, fault};
use crate::step::Trial;

/// Watches trials at several distances along one line.
///
/// A smooth or kinked function changes by an amount between what its slopes at the two ends predict, up to higher
/// orders. An excess that is proportional to the distance at three distances far apart is neither that, nor noise, nor a jump.
#[derive(Debug, Default)]
pub(super) struct Audit {
    rate: f64,
    streak: usize,
    largest: f64,
    first_size: f64,
}

impl Audit {
    /// Returns whether the trial is suspicious. `sign` converts to the caller's sign.
    pub(super) fn see(&mut self, trial: &Trial, rounding: f64, noise: f64, sign: f64) -> Result<bool> {
        let Trial { size, change, start_slope, slope, .. } = *trial;
        let measured = change / size;
        let rate = measured - measured.max(start_slope.min(slope)).min(start_slope.max(slope));
        let stands_out = (rate * size).abs() > 16.0 * rounding && rate.abs() > (slope - start_slope).abs();
        // A value that does not change at all has been rounded coarsely.
        if !(stands_out && change != 0.0 && change.is_finite()) {
            *self = Self::default();
            return Ok(false);
        }
        if (rate / self.rate - 1.0).abs() > 0.25 {
            *self = Self { first_size: size, ..Self::default() };
        }
        *self = Self { rate, streak: self.streak + 1, largest: self.largest.max((rate * size).abs()), ..*self };
        let span = (size / self.first_size).max(self.first_size / size);
        if self.streak < 3 || span < 200.0 || self.largest <= noise {
            return Ok(true);
        }
        Err(fault!(
            GradientMismatch,
            "along one line the value has a slope of {:.3e}, but the gradient claims {:.3e}; \
             find the wrong entry with `testing::check_gradient`",
            sign * measured,
            sign * start_slope
        ))
    }
}
