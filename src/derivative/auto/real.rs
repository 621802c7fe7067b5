//! One trait for `f64`, `Var` and `Dual<N>`, with the functions that it adds to those of `f64`.

use super::number::{Derivative, Number};
use super::special;
use core::iter::{Product, Sum};
use nalgebra::RealField;
use num_traits::{NumAssignOps, NumOps};

/// `f64`, [`Var`](super::Var) or [`Dual<N>`](super::Dual), so that one generic function serves all three.
///
/// It has the methods of nalgebra's [`RealField`], and works in that crate's matrices and rotations. An `f64` goes on
/// the right of an operator. Elsewhere, as in `x.max(T::from(0.0))`, make it a `T` first.
///
/// ```
/// use downhill::prelude::*;
///
/// fn loss<T: Real>(x: &[T]) -> T { (x[0] - 1.0).powi(2) + (x[1] + 2.0).ln_gamma() }
///
/// let reverse = minimize(&autodiff(|x| loss(x)), vec![0.0_f64; 2])?;
/// let forward = minimize(&autodiff_forward(|x| loss(x)), [0.0; 2])?;
/// assert_eq!(reverse.value, loss(&reverse.x));
/// // The gamma function is least at 1.4616321...
/// assert!((forward.x[1] + 2.0 - 1.461_632_1).abs() < 1e-7);
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not `f64`, `Var` or `Dual<N>`")]
pub trait Real:
    RealField
    + Copy
    + Default
    + From<f64>
    + PartialOrd<f64>
    + NumOps<f64>
    + NumAssignOps<f64>
    + for<'a> NumOps<&'a f64>
    + for<'a> NumOps<&'a Self>
    + Sum
    + for<'a> Sum<&'a Self>
    + Product
    + for<'a> Product<&'a Self>
{
    /// The plain number. No derivative flows through it.
    fn value(self) -> f64;

    /// Your own function of one argument, from its `value` and its `slope`. The slope is called only where needed.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// fn cube<T: Real>(x: T) -> T { x.primitive(|x| x * x * x, |x| 3.0 * x * x) }
    /// assert_eq!(cube(Dual::new(2.0, [1.0])).partials(), [12.0]);
    /// ```
    #[must_use]
    fn primitive(self, value: impl FnOnce(f64) -> f64, slope: impl FnOnce(f64) -> f64) -> Self;

    /// Your own function of several arguments, from its `value` and each argument with the slope in it.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// fn area<T: Real>(a: T, b: T) -> T { T::from_slopes(a.value() * b.value(), [(a, b.value()), (b, a.value())]) }
    /// let [a, b] = Dual::variables([2.0, 3.0]);
    /// assert_eq!(area(a, b).partials(), [3.0, 2.0]);
    /// ```
    fn from_slopes(value: f64, slopes: impl IntoIterator<Item = (Self, f64)>) -> Self;

    /// Σ aᵢbᵢ, where `b` holds plain data or numbers like `a`. On the tape it takes one entry for each variable.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let ridge = autodiff(|w| (Var::dot(w, &[3.0, 4.0]) - 26.0).powi(2) + Var::dot(w, w));
    /// assert!((minimize(&ridge, [0.0_f64; 2])?.x[1] - 4.0).abs() < 1e-9);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the lengths differ, as an index out of range does.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn dot<B: Copy + Into<Self>>(a: &[Self], b: &[B]) -> Self {
        assert_eq!(a.len(), b.len(), "the two sides of a dot product must have the same length");
        let pairs = || a.iter().zip(b).map(|(&a, &b)| (a, b.into()));
        let value = pairs().map(|(a, b)| a.value() * b.value()).sum();
        let through_a = Self::from_slopes(value, pairs().map(|(a, b)| (a, b.value())));
        through_a + Self::from_slopes(0.0, pairs().map(|(a, b)| (b, a.value())))
    }

    /// ln Σ exp xᵢ, without overflow. Its gradient is the softmax of `x`.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let total = Real::log_sum_exp(&Dual::variables([1000.0, 1000.0]));
    /// assert_eq!((total.value(), total.partials()), (1000.0 + 2_f64.ln(), [0.5, 0.5]));
    /// ```
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn log_sum_exp(x: &[Self]) -> Self {
        let largest = x.iter().map(|x| x.value()).fold(f64::NEG_INFINITY, f64::max);
        // The result does not depend on the shift, so no derivative need flow through it.
        let shift = if largest.is_finite() { largest } else { 0.0 };
        x.iter().map(|&x| (x - shift).exp()).sum::<Self>().ln() + shift
    }

    /// ln(1 + eˣ), without overflow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    fn softplus(self) -> Self {
        self.primitive(special::softplus, special::sigmoid)
    }

    /// 1 / (1 + e⁻ˣ), without overflow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    fn sigmoid(self) -> Self {
        self.primitive(special::sigmoid, special::sigmoid_slope)
    }

    /// ln |Γ(x)|.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    fn ln_gamma(self) -> Self {
        self.primitive(libm::lgamma, special::digamma)
    }

    /// The error function, 2/√π ∫₀ˣ exp(-t²) dt.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    fn erf(self) -> Self {
        self.primitive(libm::erf, special::erf_slope)
    }

    /// 1 - erf x, with all its digits for large x.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    fn erfc(self) -> Self {
        self.primitive(libm::erfc, |x| -special::erf_slope(x))
    }

    /// ln Φ(x), the log of the standard normal distribution function, with all its digits in both tails.
    #[doc(alias = "log_ndtr", alias = "logcdf")]
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    fn ln_normal_cdf(self) -> Self {
        self.primitive(special::ln_normal_cdf, special::ln_normal_cdf_slope)
    }

    /// See [`f64::is_nan`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_nan(self) -> bool {
        self.value().is_nan()
    }
}

impl Real for f64 {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(self) -> f64 {
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn primitive(self, value: impl FnOnce(f64) -> f64, _slope: impl FnOnce(f64) -> f64) -> Self {
        value(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from_slopes(value: f64, _slopes: impl IntoIterator<Item = (Self, f64)>) -> Self {
        value
    }
}

impl<D: Derivative> Real for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(self) -> f64 {
        self.value()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn primitive(self, value: impl FnOnce(f64) -> f64, slope: impl FnOnce(f64) -> f64) -> Self {
        self.chain_with(value(self.value()), || slope(self.value()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from_slopes(value: f64, slopes: impl IntoIterator<Item = (Self, f64)>) -> Self {
        let terms = slopes.into_iter().filter(|(x, _)| !x.is_constant()).map(|(x, slope)| x.chain(0.0, slope));
        Self::from_parts(value, D::sum(terms).derivative())
    }
}

/// These need no import, and win over a method of the same name in any other trait.
macro_rules! inherent {
    ($($name:ident)+) => {
        impl<D: Derivative> Number<D> {$(
            #[doc = concat!("See [`Real::", stringify!($name), "`].")]
            #[cfg_attr(not(debug_assertions), inline(always))]
            #[must_use]
            pub fn $name(self) -> Self {
                Real::$name(self)
            }
        )+}
    };
}
inherent!(softplus sigmoid ln_gamma erf erfc ln_normal_cdf);
