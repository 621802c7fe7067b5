//! The traits of num-traits. They pass each call on to the number's own method.

use super::number::{Derivative, Number};
use core::num::FpCategory;
use num_traits::{Float, FloatConst, FromPrimitive, Num, NumCast, One, Signed, ToPrimitive, Zero};

/// Trait methods that call the inherent method of the same name.
macro_rules! inherit {
    ($($($name:ident)+: $arguments:tt -> $output:ty;)+) => {
        $($(inherit!(@one $name $arguments $output);)+)+
    };
    (@one $name:ident (&self) $output:ty) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name(&self) -> $output {
            Self::$name(*self)
        }
    };
    (@one $name:ident (self $(, $argument:ident: $type:ty)*) $output:ty) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name(self $(, $argument: $type)*) -> $output {
            Self::$name(self $(, $argument)*)
        }
    };
}
pub(super) use inherit;

/// Trait functions that return the constant of the same name that the trait gives for `f64`.
macro_rules! constants {
    ($trait:ident: $($name:ident)+) => {$(
        #[inline]
        fn $name() -> Self {
            Self::constant(<f64 as $trait>::$name())
        }
    )+};
}
pub(super) use constants;

impl<D: Derivative> Zero for Number<D> {
    constants!(Zero: zero);

    /// A variable that happens to be zero still has a derivative, so no caller may skip it. nalgebra's `lerp` would.
    #[inline]
    fn is_zero(&self) -> bool {
        self.value() == 0.0 && self.is_constant()
    }
}

impl<D: Derivative> One for Number<D> {
    constants!(One: one);

    #[inline]
    fn is_one(&self) -> bool {
        self.value() == 1.0 && self.is_constant()
    }
}

impl<D: Derivative> Num for Number<D> {
    type FromStrRadixErr = <f64 as Num>::FromStrRadixErr;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, Self::FromStrRadixErr> {
        f64::from_str_radix(text, radix).map(Self::constant)
    }
}

impl<D: Derivative> Signed for Number<D> {
    inherit!(abs signum: (&self) -> Self;);

    fn abs_sub(&self, other: &Self) -> Self {
        Float::abs_sub(*self, *other)
    }

    fn is_positive(&self) -> bool {
        Self::is_sign_positive(*self)
    }

    fn is_negative(&self) -> bool {
        Self::is_sign_negative(*self)
    }
}

impl<D: Derivative> ToPrimitive for Number<D> {
    fn to_i64(&self) -> Option<i64> {
        self.value().to_i64()
    }

    fn to_u64(&self) -> Option<u64> {
        self.value().to_u64()
    }

    #[inline]
    fn to_f64(&self) -> Option<f64> {
        Some(self.value())
    }
}

impl<D: Derivative> FromPrimitive for Number<D> {
    #[inline]
    fn from_i64(n: i64) -> Option<Self> {
        NumCast::from(n)
    }

    #[inline]
    fn from_u64(n: u64) -> Option<Self> {
        NumCast::from(n)
    }

    #[inline]
    fn from_f64(n: f64) -> Option<Self> {
        NumCast::from(n)
    }
}

/// A cast passes through `f64`, so its result is a constant.
impl<D: Derivative> NumCast for Number<D> {
    #[inline]
    fn from<T: ToPrimitive>(n: T) -> Option<Self> {
        n.to_f64().map(Self::constant)
    }
}

impl<D: Derivative> FloatConst for Number<D> {
    constants!(FloatConst: E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6
        FRAC_PI_8 LN_10 LN_2 LOG10_E LOG2_E PI SQRT_2 TAU LOG10_2 LOG2_10);
}

impl<D: Derivative> Float for Number<D> {
    constants!(Float: nan infinity neg_infinity neg_zero min_value min_positive_value max_value epsilon);
    inherit! {
        is_nan is_infinite is_finite is_normal is_sign_positive is_sign_negative: (self) -> bool;
        floor ceil round trunc fract abs signum recip sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10 to_degrees
            to_radians sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh: (self) -> Self;
        powf log hypot atan2 max min copysign: (self, other: Self) -> Self;
        mul_add clamp: (self, a: Self, b: Self) -> Self;
        powi: (self, n: i32) -> Self;
        sin_cos: (self) -> (Self, Self);
    }

    fn abs_sub(self, other: Self) -> Self {
        (self - other).clamp(0.0, f64::INFINITY)
    }

    fn classify(self) -> FpCategory {
        self.value().classify()
    }

    fn integer_decode(self) -> (u64, i16, i8) {
        self.value().integer_decode()
    }
}
