//! Several starts.

use crate::error::{Result, require};
use crate::parameters::{Parameters, Scalar, require_length};
use rand::{Rng, RngExt};

/// A point drawn evenly from the box between `lower` and `upper`.
pub(crate) fn random_point<P: Parameters>(lower: &P, upper: &P, rng: &mut impl Rng) -> Result<P> {
    lower.check_layout()?;
    require_length("the upper limit", upper, lower.entries().len())?;
    let mut point = lower.clone();
    for (i, (entry, high)) in point.entries_mut().iter_mut().zip(upper.entries()).enumerate() {
        let (low, high) = (entry.widen(), high.widen());
        require!(
            low <= high && low.is_finite() && high.is_finite(),
            "the limits of entry {i} are {low} and {high}, but must be finite, with the lower first"
        );
        *entry = Scalar::narrow(interpolate(low, high, rng.random()));
    }
    Ok(point)
}

/// (1 - `share`)·`from` + `share`·`to`, which rounding never takes beyond either.
pub(crate) fn interpolate(from: f64, to: f64, share: f64) -> f64 {
    ((1.0 - share) * from + share * to).max(from.min(to)).min(from.max(to))
}

pub(crate) mod prelude {}
