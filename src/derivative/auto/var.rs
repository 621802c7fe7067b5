//! The number type of [`autodiff`](super::autodiff).

use core::iter::{Product, Sum};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};
use core::{cmp::Ordering, fmt, marker::PhantomData};
use echidna::tape::{CONSTANT, Tape};
use echidna::{Reverse, Scalar as _};
use num_traits::{Float, One, Zero};

/// An `f64` that remembers how it was computed, so that [`autodiff`](super::autodiff) can differentiate it.
///
/// Arithmetic and sums take any mix of `Var` and `f64`, and a comparison has the `Var` on its left.
/// `Var::from(0.0)` is a constant.
/// One that depends on the point belongs to that call of the loss: do not keep it for another.
///
/// ```
/// use downhill::prelude::*;
///
/// fn huber(residual: Var) -> Var {
///     if residual.abs() < 1.0 { 0.5 * residual * residual } else { residual.abs() - 0.5 }
/// }
/// let f = autodiff(|x| [1.5, 2.0, 2.5, 2.0, 90.0].iter().map(|y| huber(x[0] - y)).sum());
/// assert!((minimize(&f, 0.0_f64)?.x - 2.25).abs() < 1e-9);
/// # Ok::<(), downhill::Error>(())
/// ```
// The marker keeps it on the thread that holds its tape.
#[derive(Clone, Copy, Default)]
pub struct Var(Reverse<f64>, PhantomData<*const ()>);

impl Var {
    #[inline]
    pub(super) fn input(tape: &mut Tape<f64>, value: f64) -> Self {
        Self(Reverse::from_tape(value, tape.new_variable(value).0), PhantomData)
    }

    /// Its place on the tape; none for a constant.
    #[inline]
    pub(super) fn place(self) -> Option<u32> {
        Some(self.0.index()).filter(|&index| index != CONSTANT)
    }

    /// The plain number. No derivative flows through it.
    #[inline]
    pub fn value(self) -> f64 {
        self.0.value()
    }

    /// Constants stay off the tape, so the value alone needs none.
    #[inline(always)]
    fn combine(
        self,
        other: Self,
        plain: impl FnOnce(f64, f64) -> f64,
        taped: impl FnOnce(Reverse<f64>, Reverse<f64>) -> Reverse<f64>,
    ) -> Self {
        match self.place().or(other.place()) {
            Some(_) => Self(taped(self.0, other.0), PhantomData),
            None => plain(self.value(), other.value()).into(),
        }
    }

    /// See [`f64::powi`].
    #[inline]
    #[must_use]
    pub fn powi(self, n: i32) -> Self {
        self.combine(self, |x, _| x.powi(n), |x, _| x.powi(n))
    }

    /// See [`f64::clamp`]. Crossed limits give `max`.
    #[inline]
    #[must_use]
    pub fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        if self.value().is_nan() { self } else { self.max(min).min(max) }
    }

    /// ln(1 + eˣ), without overflow.
    #[inline]
    #[must_use]
    pub fn softplus(self) -> Self {
        if self > 0.0 { self + (-self).exp().ln_1p() } else { self.exp().ln_1p() }
    }

    /// 1 / (1 + e⁻ˣ), without overflow.
    #[inline]
    #[must_use]
    pub fn sigmoid(self) -> Self {
        (-(-self).softplus()).exp()
    }
}

macro_rules! functions {
    ($($name:ident)+; $($binary:ident)+) => {
        impl Var {
            $(
                #[doc = concat!("See [`f64::", stringify!($name), "`].")]
                #[inline]
                #[must_use]
                pub fn $name(self) -> Self {
                    self.combine(self, |x, _| x.$name(), |x, _| x.$name())
                }
            )+
            $(
                #[doc = concat!("See [`f64::", stringify!($binary), "`]. It takes a `Var` or an `f64`.")]
                #[inline]
                #[must_use]
                pub fn $binary(self, other: impl Into<Self>) -> Self {
                    self.combine(other.into(), f64::$binary, Float::$binary)
                }
            )+
        }
    };
}
functions! {
    abs signum floor ceil round recip sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
    powf log hypot atan2 max min
}

macro_rules! operator {
    ($trait:ident $method:ident, $assign_trait:ident $assign:ident) => {
        operator!($trait $method: Var, Var; Var, &Var; &Var, Var; &Var, &Var; Var, f64; Var, &f64; &Var, f64; &Var, &f64;
            f64, Var; f64, &Var; &f64, Var; &f64, &Var);

        impl<R: Into<Var>> $assign_trait<R> for Var {
            #[inline]
            fn $assign(&mut self, right: R) {
                *self = self.$method(right.into());
            }
        }
    };
    ($trait:ident $method:ident: $($left:ty, $right:ty);+) => {$(
        impl $trait<$right> for $left {
            type Output = Var;

            #[inline]
            fn $method(self, right: $right) -> Var {
                Var::from(self).combine(right.into(), $trait::$method, $trait::$method)
            }
        }
    )+};
}
operator!(Add add, AddAssign add_assign);
operator!(Sub sub, SubAssign sub_assign);
operator!(Mul mul, MulAssign mul_assign);
operator!(Div div, DivAssign div_assign);

/// The impls that differ only in the types that they convert to `Var`.
macro_rules! conversions {
    (negate $($type:ty),+; compare $($left:ty, $right:ty);+) => {
        $(impl Neg for $type {
            type Output = Var;

            #[inline]
            fn neg(self) -> Var {
                self * -1.0
            }
        })+
        $(impl PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, right: &$right) -> bool {
                self.partial_cmp(right) == Some(Ordering::Equal)
            }
        }

        impl PartialOrd<$right> for $left {
            #[inline]
            fn partial_cmp(&self, right: &$right) -> Option<Ordering> {
                Var::from(self).value().partial_cmp(&Var::from(right).value())
            }
        })+
    };
}
conversions!(negate Var, &Var; compare Var, Var; Var, f64);

impl From<f64> for Var {
    #[inline]
    fn from(constant: f64) -> Self {
        Self(Reverse::constant(constant), PhantomData)
    }
}

impl From<&f64> for Var {
    #[inline]
    fn from(constant: &f64) -> Self {
        Self::from(*constant)
    }
}

impl From<&Var> for Var {
    #[inline]
    fn from(var: &Var) -> Self {
        *var
    }
}

impl<R: Into<Var>> Sum<R> for Var {
    fn sum<I: Iterator<Item = R>>(terms: I) -> Self {
        terms.fold(Self::zero(), |sum, term| sum + term.into())
    }
}

impl<R: Into<Var>> Product<R> for Var {
    fn product<I: Iterator<Item = R>>(factors: I) -> Self {
        factors.fold(Self::one(), |product, factor| product * factor.into())
    }
}

/// With [`One`], it lets nalgebra's matrices hold `Var`s.
impl Zero for Var {
    fn zero() -> Self {
        Self::from(0.0)
    }

    /// A variable that happens to be zero still has a derivative, so no caller may skip it.
    fn is_zero(&self) -> bool {
        self.place().is_none() && *self == 0.0
    }
}

impl One for Var {
    fn one() -> Self {
        Self::from(1.0)
    }
}

impl fmt::Debug for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}
