//! Objectives from closures.

use super::{Differentiable, Objective};
use crate::parameters::{Parameters, zeros_like};
use core::cell::RefCell;

/// Declares a wrapper of a closure `C` over points `P`. It is `Send` and `Sync` if the closure is.
macro_rules! closure_type {
    ($(#[$meta:meta])* $name:ident $(, $field:ident: $type:ty)*) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $name<P, C> {
            $($field: $type,)*
            closure: C,
            point: core::marker::PhantomData<fn(&P)>,
        }

        impl<P, C> $name<P, C> {
            pub(crate) fn new($($field: $type,)* closure: C) -> Self {
                Self { $($field,)* closure, point: core::marker::PhantomData }
            }
        }

        impl<P, C> core::fmt::Debug for $name<P, C> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($field), &self.$field))*.finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use closure_type;

/// An objective from a closure that writes the gradient and returns the value.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = from_fn(|x: &f64, gradient: &mut f64| {
///     *gradient = 2.0 * (x - 3.0);
///     (x - 3.0).powi(2)
/// });
/// assert!((minimize(&f, 0.0)?.x - 3.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_fn<P: Parameters, C: Fn(&P, &mut P) -> P::Scalar>(closure: C) -> FromFn<P, C> {
    FromFn::new(closure)
}

/// [`from_fn`] for a closure that changes what it captures, such as a cache. It cannot be shared between threads.
///
/// ```
/// use downhill::prelude::*;
///
/// let mut visited = Vec::new();
/// let f = from_fn_mut(|x: &f64, gradient: &mut f64| {
///     visited.push(*x);
///     *gradient = 2.0 * (x - 3.0);
///     (x - 3.0).powi(2)
/// });
/// let solution = minimize(&f, 0.0)?;
/// drop(f);
/// assert_eq!(visited.len(), solution.evaluations);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_fn_mut<P: Parameters>(
    closure: impl FnMut(&P, &mut P) -> P::Scalar,
) -> FromFn<P, impl Fn(&P, &mut P) -> P::Scalar> {
    let closure = RefCell::new(closure);
    from_fn(move |x: &P, gradient: &mut P| closure.borrow_mut()(x, gradient))
}

closure_type! {
    /// The objective that [`from_fn`] returns.
    FromFn
}

closure_type! {
    /// A closure that gives only a value, as [`finite_diff`](crate::derivative::finite_diff) holds it.
    ValueFn
}

impl<P: Parameters, C: Fn(&P) -> P::Scalar> Objective for ValueFn<P, C> {
    type Point = P;

    #[inline(always)]
    fn value(&self, x: &P) -> P::Scalar {
        (self.closure)(x)
    }
}

impl<P: Parameters, C: Fn(&P, &mut P) -> P::Scalar> Objective for FromFn<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        (self.closure)(x, &mut zeros_like(x))
    }
}

impl<P: Parameters, C: Fn(&P, &mut P) -> P::Scalar> Differentiable for FromFn<P, C> {
    fn gradient(&self, x: &P, gradient: &mut P) {
        (self.closure)(x, gradient);
    }

    #[inline(always)]
    fn value_and_gradient(&self, x: &P, gradient: &mut P) -> P::Scalar {
        (self.closure)(x, gradient)
    }
}
