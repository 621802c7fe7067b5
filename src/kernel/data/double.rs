//! Double-double arithmetic.
//!
//! Ogita, Rump and Oishi, *Accurate sum and dot product*, 2005.

/// The number `high + low`, with about twice the digits of an `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Double {
    pub(crate) high: f64,
    pub(crate) low: f64,
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Double {
    /// `a + b`, exactly.
    #[inline(always)]
    pub(crate) fn sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let part = high - a;
        Self { high, low: (a - (high - part)) + (b - part) }
    }

    #[inline(always)]
    pub(crate) fn plus(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self { high: sum.high, low: self.low + (sum.low + other.low) }
    }

    #[inline(always)]
    pub(crate) fn times(self, factor: f64) -> Self {
        let high = self.high * factor;
        Self { high, low: self.low.mul_add(factor, self.high.mul_add(factor, -high)) }
    }

    /// The nearest `f64`. An overflow stays infinite, although its error term is NaN.
    #[inline(always)]
    pub(crate) fn rounded(self) -> f64 {
        if self.high.is_finite() { self.high + self.low } else { self.high }
    }
}
