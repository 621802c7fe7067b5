//! A value with its derivative, and the chain rule.

use core::fmt;

/// A gradient with respect to the point, however it is held. The chain rule only scales and adds these.
pub trait Derivative: Copy + Send + Sync + 'static {
    /// The derivative of a constant.
    const ZERO: Self;

    /// True only if every partial derivative is zero.
    fn is_zero(&self) -> bool;

    /// Applies `multiply`, which multiplies by one factor, to every partial derivative.
    fn map(self, multiply: impl Fn(f64) -> f64) -> Self;

    /// The sum of two derivatives.
    fn plus(self, other: Self) -> Self;

    /// The sum of any number of terms.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum(terms: impl Iterator<Item = Number<Self>>) -> Number<Self> {
        terms.fold(Number::constant(0.0), |sum, term| sum.chain_pair(term, sum.value + term.value, [1.0, 1.0]))
    }

    /// The product with `slope`, in the sense of [`times`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scaled(self, slope: f64) -> Self {
        // One test of the slope spares a test of each partial.
        if is_finite_and_nonzero(slope) {
            return self.map(|partial| partial * slope);
        }
        rarely();
        if slope == 0.0 { Self::ZERO } else { self.map(|partial| times(partial, slope)) }
    }
}

/// In one comparison of the bits without the sign, where zero wraps around to the top. The compiler makes two.
#[cfg_attr(not(debug_assertions), inline(always))]
fn is_finite_and_nonzero(x: f64) -> bool {
    (x.to_bits() << 1).wrapping_sub(1) < (f64::INFINITY.to_bits() << 1) - 1
}

/// Tells the compiler that the calling branch is seldom taken.
#[cold]
#[inline]
fn rarely() {}

/// A product in which zero wins over ∞ and NaN: what has no effect on a result adds nothing to its gradient.
/// That keeps the gradients of a norm at 0 and of 1 / (1 + e⁹⁰⁰) finite.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// An `f64` that carries its derivative. Write it as [`Var`](super::Var) or [`Dual<N>`](super::Dual).
///
/// It has the methods of `f64`. Arithmetic, sums and comparisons take any mix of it and `f64`, and comparisons look at
/// values alone. It implements [`Real`](super::Real), nalgebra's `RealField` and `num_traits::Float`.
///
/// At a tie, `abs`, `max`, `min` and `clamp` take the mean of their two slopes. So a smooth function that is written
/// with them, such as max(s, 0) + ln(1 + e^-|s|), has the right gradient there too.
#[derive(Clone, Copy)]
pub struct Number<D> {
    value: f64,
    derivative: D,
}

impl<D: Derivative> Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) const fn from_parts(value: f64, derivative: D) -> Self {
        Self { value, derivative }
    }

    /// A number that does not depend on the point; the same as `from`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub const fn constant(value: f64) -> Self {
        Self { value, derivative: D::ZERO }
    }

    /// The plain number. No derivative flows through it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn value(self) -> f64 {
        self.value
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn derivative(self) -> D {
        self.derivative
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_constant(self) -> bool {
        self.derivative.is_zero()
    }

    /// f(`self`), from the `value` and `slope` of f.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn chain(self, value: f64, slope: f64) -> Self {
        Self { value, derivative: self.derivative.scaled(slope) }
    }

    /// The same for a slope that is worth skipping for a constant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn chain_with(self, value: f64, slope: impl FnOnce() -> f64) -> Self {
        if self.is_constant() { Self::constant(value) } else { self.chain(value, slope()) }
    }

    /// f(`self`, `other`), from the `value` of f and its slope in each.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn chain_pair(self, other: Self, value: f64, slopes: [f64; 2]) -> Self {
        Self { value, derivative: self.derivative.scaled(slopes[0]).plus(other.derivative.scaled(slopes[1])) }
    }
}

impl<D: Derivative> Default for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn default() -> Self {
        Self::constant(0.0)
    }
}

impl<D: Derivative> From<f64> for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from(constant: f64) -> Self {
        Self::constant(constant)
    }
}

impl<D: Derivative> From<&f64> for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from(constant: &f64) -> Self {
        Self::constant(*constant)
    }
}

impl<D: Derivative> From<&Self> for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from(number: &Self) -> Self {
        *number
    }
}

macro_rules! format_as_value {
    ($($format:ident)+) => {$(
        impl<D> fmt::$format for Number<D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$format::fmt(&self.value, f)
            }
        }
    )+};
}
format_as_value!(Debug Display LowerExp UpperExp);
