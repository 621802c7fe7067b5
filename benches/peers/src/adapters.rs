//! A problem as basin and argmin want it, on each vector type that they may be fastest with.

use crate::problems::Problem;
use std::{convert::Infallible, marker::PhantomData};

/// A vector type that a peer works on.
pub trait Vector: Clone {
    fn new(entries: &[f64]) -> Self;
    fn numbers(&self) -> &[f64];
    fn numbers_mut(&mut self) -> &mut [f64];
}

macro_rules! vector {
    ($type:ty, $new:expr) => {
        impl Vector for $type {
            #[inline]
            fn new(entries: &[f64]) -> Self {
                $new(entries)
            }
            #[inline]
            fn numbers(&self) -> &[f64] {
                self.as_slice()
            }
            #[inline]
            fn numbers_mut(&mut self) -> &mut [f64] {
                self.as_mut_slice()
            }
        }
    };
}
pub type Nalgebra = downhill::nalgebra::DVector<f64>;
pub type ArgminNalgebra = argmin_nalgebra::DVector<f64>;
vector!([f64; 2], |entries: &[f64]| [entries[0], entries[1]]);
vector!(Vec<f64>, Vec::from);
vector!(Nalgebra, Nalgebra::from_column_slice);
vector!(ArgminNalgebra, ArgminNalgebra::from_column_slice);

/// A problem on the vector type `V`, with the traits of basin and argmin.
pub struct On<'a, V, P>(pub &'a P, pub PhantomData<V>);

impl<V: Vector, P: Problem> On<'_, V, P> {
    #[inline]
    fn both(&self, x: &V) -> (f64, V) {
        let mut gradient = x.clone();
        (self.0.value_and_gradient(x.numbers(), gradient.numbers_mut()), gradient)
    }
}

impl<V: Vector, P: Problem> basin::CostFunction for On<'_, V, P> {
    type Param = V;
    type Output = f64;
    type Error = Infallible;

    #[inline]
    fn cost(&self, x: &V) -> Result<f64, Infallible> {
        Ok(self.0.value(x.numbers()))
    }
}

impl<V: Vector, P: Problem> basin::Gradient for On<'_, V, P> {
    type Gradient = V;

    #[inline]
    fn gradient(&self, x: &V) -> Result<V, Infallible> {
        Ok(self.both(x).1)
    }

    #[inline]
    fn gradient_into(&self, x: &V, gradient: &mut V) -> Result<(), Infallible> {
        self.cost_and_gradient_into(x, gradient).map(drop)
    }

    #[inline]
    fn cost_and_gradient(&self, x: &V) -> Result<(f64, V), Infallible> {
        Ok(self.both(x))
    }

    #[inline]
    fn cost_and_gradient_into(&self, x: &V, gradient: &mut V) -> Result<f64, Infallible> {
        Ok(self.0.value_and_gradient(x.numbers(), gradient.numbers_mut()))
    }
}

impl<V: Vector, P: Problem> argmin::core::CostFunction for On<'_, V, P> {
    type Param = V;
    type Output = f64;

    fn cost(&self, x: &V) -> Result<f64, argmin::core::Error> {
        if self.0.is_exhausted() {
            return Err(argmin::core::Error::msg("too many evaluations"));
        }
        Ok(self.0.value(x.numbers()))
    }
}

impl<V: Vector, P: Problem> argmin::core::Gradient for On<'_, V, P> {
    type Param = V;
    type Gradient = V;

    fn gradient(&self, x: &V) -> Result<V, argmin::core::Error> {
        Ok(self.both(x).1)
    }
}
