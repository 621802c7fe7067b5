//! A reference or a box is the objective that it points to.

use super::{Context, Differentiable, FiniteSum, Hints, Objective, Quadratic, Value};
use crate::error::{Interrupt, Result};
use alloc::boxed::Box;

macro_rules! delegate {
    ($(fn $name:ident(&self $(, $argument:ident: $type:ty)*) $(-> $result:ty)?;)+) => {$(
        #[inline(always)]
        fn $name(&self $(, $argument: $type)*) $(-> $result)? {
            (**self).$name($($argument),*)
        }
    )+};
}

macro_rules! pointer {
    ($pointer:ty) => {
        impl<F: Objective + ?Sized> Objective for $pointer {
            type Point = F::Point;
            delegate! {
                fn value(&self, x: &F::Point) -> Value<F>;
                fn check_start(&self, x: &F::Point) -> Result<()>;
                fn try_value(&self, x: &F::Point, context: &mut Context<'_, Value<F>>) -> Result<Value<F>, Interrupt>;
                fn hints(&self) -> Hints;
                fn conclude(&self, reason: Interrupt) -> Interrupt;
            }
        }

        impl<F: Differentiable + ?Sized> Differentiable for $pointer {
            delegate! {
                fn gradient(&self, x: &F::Point, gradient: &mut F::Point);
                fn value_and_gradient(&self, x: &F::Point, gradient: &mut F::Point) -> Value<F>;
                fn is_sum_of_squares(&self) -> bool;
                fn try_value_and_gradient(
                    &self, x: &F::Point, gradient: &mut F::Point, context: &mut Context<'_, Value<F>>
                ) -> Result<Value<F>, Interrupt>;
            }
        }

        impl<F: FiniteSum + ?Sized> FiniteSum for $pointer {
            delegate! {
                fn samples(&self) -> usize;
                fn batch_value_and_gradient(&self, x: &F::Point, batch: &[usize], gradient: &mut F::Point) -> Value<F>;
                fn try_batch_value_and_gradient(
                    &self, x: &F::Point, batch: &[usize], gradient: &mut F::Point, context: &mut Context<'_, Value<F>>
                ) -> Result<Value<F>, Interrupt>;
                fn mean_weight(&self) -> f64;
                fn prefetch(&self, samples: &[usize]);
            }
        }

        impl<F: Quadratic + ?Sized> Quadratic for $pointer {
            delegate! {
                fn curvature(&self, direction: &F::Point) -> f64;
            }
        }
    };
}
pointer!(&F);
pointer!(Box<F>);
