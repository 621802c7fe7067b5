//! Arithmetic, sums and comparisons, for any mix of numbers, `f64` and references to them.

use super::number::{Derivative, Number};
use super::singular::noting_zero;
use core::cmp::Ordering;
use core::iter::{Product, Sum};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

/// One side of an operator. An `f64` is known to have no derivative, so it costs no work.
trait Operand<D>: Copy {
    fn plain(self) -> f64;
    fn term(self, slope: f64) -> Option<D>;
}

impl<D> Operand<D> for f64 {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plain(self) -> f64 {
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn term(self, _slope: f64) -> Option<D> {
        None
    }
}

impl<D: Derivative> Operand<D> for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plain(self) -> f64 {
        self.value()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn term(self, slope: f64) -> Option<D> {
        Some(self.derivative().scaled(slope))
    }
}

impl<D, T: Operand<D>> Operand<D> for &T {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plain(self) -> f64 {
        T::plain(*self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn term(self, slope: f64) -> Option<D> {
        T::term(*self, slope)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn combine<D: Derivative>(value: f64, left: Option<D>, right: Option<D>) -> Number<D> {
    let derivative = match (left, right) {
        (Some(left), Some(right)) => left.plus(right),
        (left, right) => left.or(right).unwrap_or(D::ZERO),
    };
    Number::from_parts(value, derivative)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn add<D: Derivative>(a: impl Operand<D>, b: impl Operand<D>) -> Number<D> {
    combine(a.plain() + b.plain(), a.term(1.0), b.term(1.0))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn sub<D: Derivative>(a: impl Operand<D>, b: impl Operand<D>) -> Number<D> {
    combine(a.plain() - b.plain(), a.term(1.0), b.term(-1.0))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn mul<D: Derivative>(a: impl Operand<D>, b: impl Operand<D>) -> Number<D> {
    combine(a.plain() * b.plain(), a.term(b.plain()), b.term(a.plain()))
}

/// (a′ - q·b′) / b for the quotient q. In this order it survives a b whose square overflows.
#[cfg_attr(not(debug_assertions), inline(always))]
fn div<D: Derivative>(a: impl Operand<D>, b: impl Operand<D>) -> Number<D> {
    let quotient = a.plain() / b.plain();
    combine(quotient, a.term(1.0), b.term(-quotient)).chain(quotient, b.plain().recip())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn rem<D: Derivative>(a: impl Operand<D>, b: impl Operand<D>) -> Number<D> {
    let remainder = a.plain() % b.plain();
    combine(remainder, a.term(1.0), b.term(((remainder - a.plain()) / b.plain()).round()))
}

macro_rules! operator {
    ($trait:ident $method:ident, $assign_trait:ident $assign:ident) => {
        operator!($trait $method: Number<D>, Number<D>; Number<D>, &Number<D>; &Number<D>, Number<D>;
            &Number<D>, &Number<D>; Number<D>, f64; Number<D>, &f64; &Number<D>, f64; &Number<D>, &f64;
            f64, Number<D>; f64, &Number<D>; &f64, Number<D>; &f64, &Number<D>);

        impl<D: Derivative, R: Into<Self>> $assign_trait<R> for Number<D> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $assign(&mut self, right: R) {
                *self = $method(*self, right.into());
            }
        }
    };
    ($trait:ident $method:ident: $($left:ty, $right:ty);+) => {$(
        impl<D: Derivative> $trait<$right> for $left {
            type Output = Number<D>;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, right: $right) -> Number<D> {
                $method(self, right)
            }
        }
    )+};
}
operator!(Add add, AddAssign add_assign);
operator!(Sub sub, SubAssign sub_assign);
operator!(Mul mul, MulAssign mul_assign);
operator!(Div div, DivAssign div_assign);
operator!(Rem rem, RemAssign rem_assign);

impl<D: Derivative> Neg for Number<D> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Self {
        self.chain(-self.value(), -1.0)
    }
}

impl<D: Derivative> Neg for &Number<D> {
    type Output = Number<D>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Number<D> {
        -*self
    }
}

/// Each side comes with what reads its value.
macro_rules! comparison {
    ($($left:ty: $read_left:expr, $right:ty: $read_right:expr;)+) => {$(
        impl<D: Derivative> PartialEq<$right> for $left {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn eq(&self, right: &$right) -> bool {
                self.partial_cmp(right) == Some(Ordering::Equal)
            }
        }

        impl<D: Derivative> PartialOrd<$right> for $left {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn partial_cmp(&self, right: &$right) -> Option<Ordering> {
                $read_left(*self).partial_cmp(&$read_right(*right))
            }
        }
    )+};
}
comparison! {
    Number<D>: compared, Number<D>: Number::value;
    Number<D>: compared, f64: f64::from;
    f64: f64::from, Number<D>: compared;
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn compared<D: Derivative>(number: Number<D>) -> f64 {
    noting_zero(number.value())
}

impl<D: Derivative, R: Into<Self>> Sum<R> for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum<I: Iterator<Item = R>>(terms: I) -> Self {
        D::sum(terms.map(Into::into))
    }
}

impl<D: Derivative, R: Into<Self>> Product<R> for Number<D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn product<I: Iterator<Item = R>>(factors: I) -> Self {
        factors.fold(Self::constant(1.0), |product, factor| mul(product, factor.into()))
    }
}
