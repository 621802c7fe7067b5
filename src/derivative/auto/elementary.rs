//! The methods of `f64`, each with its derivative. Every value is the one that `f64` gives.

use super::number::{Derivative, Number, times};
use super::singular::noting_zero;
use core::cmp::Ordering;
use core::f64::consts::{LN_2, LOG2_E, LOG10_E};

/// Beyond this value of |tanh x|, 1 - tanh² x loses more than two digits to cancellation.
const TANH_SATURATION: f64 = 0.99;

/// The slope of |x|: 0 at the kink.
#[cfg_attr(not(debug_assertions), inline(always))]
fn sign(x: f64) -> f64 {
    f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))
}

/// Functions of one argument, each with its slope as a formula in the argument and the value.
/// A slope that takes a call of its own is `lazy`: it is skipped for a constant.
macro_rules! slopes {
    (@eager $x:ident, $value:ident, $slope:expr) => { $x.chain($value, $slope) };
    (@lazy $x:ident, $value:ident, $slope:expr) => { $x.chain_with($value, || $slope) };
    ($when:ident; $($name:ident: |$x:pat_param, $y:pat_param| $slope:expr;)+) => {$(
        #[doc = concat!("See [`f64::", stringify!($name), "`].")]
        #[cfg_attr(not(debug_assertions), inline(always))]
        #[must_use]
        pub fn $name(self) -> Self {
            let value = self.value().$name();
            let ($x, $y) = (self.value(), value);
            slopes!(@$when self, value, $slope)
        }
    )+};
}

/// Functions of the value alone: steps, whose slope is zero, and tests.
macro_rules! flat {
    ($($name:ident)+ => $output:ty) => {$(
        #[doc = concat!("See [`f64::", stringify!($name), "`].")]
        #[cfg_attr(not(debug_assertions), inline(always))]
        #[must_use]
        pub fn $name(self) -> $output {
            self.value().$name().into()
        }
    )+};
}

impl<D: Derivative> Number<D> {
    slopes! {
        eager;
        abs: |x, _| sign(x);
        fract: |_, _| 1.0;
        to_degrees: |_, _| 1.0_f64.to_degrees();
        to_radians: |_, _| 1.0_f64.to_radians();
        // The root of -0 is -0, but its slope is +∞.
        sqrt: |_, y| 0.5 / noting_zero(y).abs();
        cbrt: |_, y| 1.0 / (3.0 * y * y);
        exp: |_, y| y;
        exp2: |_, y| LN_2 * y;
        ln: |x, _| 1.0 / x;
        ln_1p: |x, _| 1.0 / (1.0 + x);
        log2: |x, _| LOG2_E / x;
        log10: |x, _| LOG10_E / x;
        tan: |_, y| 1.0 + y * y;
        atan: |x, _| 1.0 / (1.0 + x * x);
        atanh: |x, _| 1.0 / ((1.0 - x) * (1.0 + x));
    }
    slopes! {
        lazy;
        exp_m1: |x, _| x.exp();
        sin: |x, _| x.cos();
        cos: |x, _| -x.sin();
        asin: |x, _| 1.0 / ((1.0 - x) * (1.0 + x)).sqrt();
        acos: |x, _| -1.0 / ((1.0 - x) * (1.0 + x)).sqrt();
        sinh: |x, _| x.cosh();
        cosh: |x, _| x.sinh();
        tanh: |x, y| if y.abs() < TANH_SATURATION { 1.0 - y * y } else { x.cosh().powi(-2) };
        asinh: |x, _| 1.0 / x.hypot(1.0);
        acosh: |x, _| 1.0 / ((x - 1.0).sqrt() * (x + 1.0).sqrt());
    }
    flat!(signum floor ceil round trunc => Self);
    flat!(is_nan is_finite is_infinite is_normal is_sign_positive is_sign_negative => bool);

    /// See [`f64::recip`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// See [`f64::sin_cos`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn sin_cos(self) -> (Self, Self) {
        let (sin, cos) = self.value().sin_cos();
        (self.chain(sin, cos), self.chain(cos, -sin))
    }

    /// See [`f64::powi`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn powi(self, n: i32) -> Self {
        let (x, value) = (self.value(), self.value().powi(n));
        let slope = match n {
            0 => 0.0,
            i32::MIN => f64::from(n) * value / x,
            _ => f64::from(n) * x.powi(n - 1),
        };
        self.chain(value, slope)
    }

    /// See [`f64::powf`]. Like every second argument, the `exponent` may be an `f64`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent: Self = exponent.into();
        let (x, p) = (self.value(), exponent.value());
        let value = x.powf(p);
        let by_base = self.chain_with(value, || times(p, if value.is_normal() { value / x } else { x.powf(p - 1.0) }));
        let by_exponent = exponent.chain_with(value, || times(value, x.ln()));
        by_base.chain_pair(by_exponent, value, [1.0, 1.0])
    }

    /// See [`f64::log`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn log(self, base: impl Into<Self>) -> Self {
        self.ln() / base.into().ln()
    }

    /// See [`f64::hypot`]. Its gradient at the origin is zero.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn hypot(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        let length = self.value().hypot(other.value());
        self.chain_pair(other, length, [self, other].map(|side| times(side.value(), length.recip())))
    }

    /// See [`f64::atan2`]. Its gradient at the origin is zero.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn atan2(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        let (y, x) = (self.value(), other.value());
        let inverse = y.hypot(x).recip();
        self.chain_pair(other, y.atan2(x), [x, -y].map(|side| times(times(side, inverse), inverse)))
    }

    /// See [`f64::mul_add`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn mul_add(self, factor: impl Into<Self>, term: impl Into<Self>) -> Self {
        let (factor, term): (Self, Self) = (factor.into(), term.into());
        Self::from_parts(self.value().mul_add(factor.value(), term.value()), (self * factor + term).derivative())
    }

    /// See [`f64::copysign`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn copysign(self, sign: impl Into<Self>) -> Self {
        self.abs() * 1.0_f64.copysign(sign.into().value())
    }

    /// See [`f64::max`]. At a tie each side has half the slope.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.extreme(other.into(), Ordering::Greater)
    }

    /// See [`f64::min`]. At a tie each side has half the slope.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.extreme(other.into(), Ordering::Less)
    }

    /// See [`f64::clamp`]. Crossed limits give `max`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        if self.is_nan() { self } else { self.max(min).min(max) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn extreme(self, other: Self, wanted: Ordering) -> Self {
        match self.value().partial_cmp(&other.value()) {
            Some(Ordering::Equal) => self.chain_pair(other, self.value(), [0.5, 0.5]),
            Some(order) if order == wanted => self,
            None if other.is_nan() => self,
            _ => other,
        }
    }
}
