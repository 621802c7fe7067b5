//! The traits that nalgebra asks of a scalar: `RealField`, and what it builds on.

use super::float::{constants, inherit};
use super::number::{Derivative, Number};
use approx::{AbsDiffEq, RelativeEq, UlpsEq};
use simba::scalar::{ComplexField, Field, RealField, SubsetOf};
use simba::simd::{PrimitiveSimdValue, SimdValue};

/// A number is a vector of one lane.
impl<D: Derivative> SimdValue for Number<D> {
    const LANES: usize = 1;
    type Element = Self;
    type SimdBool = bool;

    #[inline]
    fn splat(element: Self) -> Self {
        element
    }

    #[inline]
    fn extract(&self, _lane: usize) -> Self {
        *self
    }

    #[inline]
    fn replace(&mut self, _lane: usize, element: Self) {
        *self = element;
    }

    #[inline]
    fn select(self, condition: bool, other: Self) -> Self {
        if condition { self } else { other }
    }

    #[expect(unsafe_code, reason = "the trait dictates the signature; the body is safe")]
    unsafe fn extract_unchecked(&self, lane: usize) -> Self {
        self.extract(lane)
    }

    #[expect(unsafe_code, reason = "the trait dictates the signature; the body is safe")]
    unsafe fn replace_unchecked(&mut self, lane: usize, element: Self) {
        self.replace(lane, element);
    }
}

impl<D: Derivative> PrimitiveSimdValue for Number<D> {}

impl<D: Derivative> Field for Number<D> {}

/// What `cast` and `convert` go through, from the type's way `up` to a number and back `down`.
macro_rules! subset {
    ($($type:ty: $up:expr, $down:expr;)+) => {$(
        impl<D: Derivative> SubsetOf<Number<D>> for $type {
            #[inline]
            fn to_superset(&self) -> Number<D> {
                $up(*self)
            }

            #[inline]
            fn from_superset_unchecked(number: &Number<D>) -> Self {
                $down(*number)
            }

            #[inline]
            fn is_in_subset(_number: &Number<D>) -> bool {
                true
            }
        }
    )+};
}
subset! {
    Number<D>: Number::from, Number::from;
    f64: Number::constant, Number::value;
    f32: |x: f32| Number::constant(x.into()), |x: Number<D>| x.value() as f32;
}

impl<D: Derivative> AbsDiffEq for Number<D> {
    type Epsilon = Self;
    constants!(AbsDiffEq: default_epsilon);

    fn abs_diff_eq(&self, other: &Self, epsilon: Self) -> bool {
        self.value().abs_diff_eq(&other.value(), epsilon.value())
    }
}

impl<D: Derivative> RelativeEq for Number<D> {
    constants!(RelativeEq: default_max_relative);

    fn relative_eq(&self, other: &Self, epsilon: Self, max_relative: Self) -> bool {
        self.value().relative_eq(&other.value(), epsilon.value(), max_relative.value())
    }
}

impl<D: Derivative> UlpsEq for Number<D> {
    fn default_max_ulps() -> u32 {
        f64::default_max_ulps()
    }

    fn ulps_eq(&self, other: &Self, epsilon: Self, max_ulps: u32) -> bool {
        self.value().ulps_eq(&other.value(), epsilon.value(), max_ulps)
    }
}

/// The methods of a complex number, as formulas for a real one.
macro_rules! on_the_real_line {
    ($($name:ident($x:pat_param $(, $y:ident)?) = $formula:expr;)+) => {$(
        #[inline]
        fn $name(self $(, $y: Self)?) -> Self {
            let $x = self;
            $formula
        }
    )+};
}

impl<D: Derivative> ComplexField for Number<D> {
    type RealField = Self;

    inherit! {
        floor ceil round trunc fract abs recip sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10
            sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh: (self) -> Self;
        powf log hypot: (self, other: Self) -> Self;
        mul_add: (self, a: Self, b: Self) -> Self;
        powi: (self, n: i32) -> Self;
        sin_cos: (self) -> (Self, Self);
        is_finite: (&self) -> bool;
    }
    on_the_real_line! {
        real(x) = x;
        imaginary(_) = Self::constant(0.0);
        conjugate(x) = x;
        modulus(x) = x.abs();
        modulus_squared(x) = x * x;
        norm1(x) = x.abs();
        argument(x) = Self::constant(x.value().argument());
        scale(x, factor) = x * factor;
        unscale(x, factor) = x / factor;
        powc(x, exponent) = x.powf(exponent);
        // The trait's own versions test `is_zero`, and so would divide a variable at 0 by itself.
        sinc(x) = if x == 0.0 { Self::constant(1.0) } else { x.sin() / x };
        sinhc(x) = if x == 0.0 { Self::constant(1.0) } else { x.sinh() / x };
        cosc(x) = if x == 0.0 { Self::constant(1.0) } else { x.cos() / x };
        coshc(x) = if x == 0.0 { Self::constant(1.0) } else { x.cosh() / x };
    }

    #[inline]
    fn from_real(real: Self) -> Self {
        real
    }

    #[inline]
    fn to_exp(self) -> (Self, Self) {
        let sign = self.value().to_exp().1;
        (self * sign, Self::constant(sign))
    }

    /// A variable at 0 has no root with a slope. Refusing it makes Cholesky refuse a singular matrix, as for `f64`.
    #[inline]
    fn try_sqrt(self) -> Option<Self> {
        (self > 0.0 || (self == 0.0 && self.is_constant())).then(|| self.sqrt())
    }
}

impl<D: Derivative> RealField for Number<D> {
    constants!(RealField: pi two_pi frac_pi_2 frac_pi_3 frac_pi_4 frac_pi_6 frac_pi_8 frac_1_pi frac_2_pi
        frac_2_sqrt_pi e log2_e log10_e ln_2 ln_10);
    inherit! {
        is_sign_positive is_sign_negative: (&self) -> bool;
        copysign max min atan2: (self, other: Self) -> Self;
        clamp: (self, min: Self, max: Self) -> Self;
    }

    fn min_value() -> Option<Self> {
        Some(Self::constant(f64::MIN))
    }

    fn max_value() -> Option<Self> {
        Some(Self::constant(f64::MAX))
    }
}
