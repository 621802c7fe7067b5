//! Points: anything that lends a contiguous slice of `f32` or `f64`.

use crate::error::{Result, fault, require};
use alloc::{boxed::Box, vec::Vec};
use nalgebra::{DefaultAllocator, Dim, DimName, IsContiguous, Matrix, OPoint, RawStorageMut, allocator::Allocator};

/// The number type of a point: `f32` or `f64`. No other type can implement it.
#[diagnostic::on_unimplemented(message = "the entries of a point must be `f32` or `f64`, not `{Self}`")]
pub trait Scalar: num_traits::Float + fearless_simd::SimdFloatElement + Send + Sync + 'static {
    /// The gap between 1 and the next larger number.
    const PRECISION: f64;
    /// The nearest number of this type.
    fn narrow(value: f64) -> Self;
    /// The same number as an `f64`.
    fn widen(self) -> f64;
}

/// A point that can be optimized: it lends its entries as one slice.
///
/// Bare floats, arrays, `Vec`, boxed slices, owned nalgebra vectors, matrices and points, and (with the feature
/// `ndarray`) owned arrays implement it. So can your own type:
///
/// ```
/// use downhill::prelude::*;
///
/// #[derive(Clone)]
/// struct Gaussian([f64; 2]);
///
/// impl Parameters for Gaussian {
///     type Scalar = f64;
///     fn entries(&self) -> &[f64] { &self.0 }
///     fn entries_mut(&mut self) -> &mut [f64] { &mut self.0 }
/// }
/// assert_eq!(Gaussian([0.0, 1.0]).entries().len(), 2);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a point",
    note = "use `f32` or `f64`, an array, `Vec` or owned nalgebra vector of them, or implement `Parameters`",
    note = "a closure takes `&Vec<f64>` or `&[f64; N]`, not the slice `&[f64]`"
)]
pub trait Parameters: Clone {
    /// The type of the entries, and of the objective's value.
    type Scalar: Scalar;

    /// True for a bare float, which as a bound or a weight stands for every entry.
    #[doc(hidden)]
    const IS_BARE: bool = false;

    /// The entries, always in the same order.
    fn entries(&self) -> &[Self::Scalar];

    /// The same entries, to write to.
    fn entries_mut(&mut self) -> &mut [Self::Scalar];

    /// Refuses a value whose entries are not one slice. Most types need no such check.
    fn check_layout(&self) -> Result<()> {
        Ok(())
    }
}

macro_rules! scalar {
    ($float:ty) => {
        impl Scalar for $float {
            const PRECISION: f64 = <$float>::EPSILON as f64;
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
        }

        impl Parameters for $float {
            type Scalar = $float;
            const IS_BARE: bool = true;
            #[inline(always)]
            fn entries(&self) -> &[$float] {
                core::slice::from_ref(self)
            }
            #[inline(always)]
            fn entries_mut(&mut self) -> &mut [$float] {
                core::slice::from_mut(self)
            }
        }
    };
}
scalar!(f32);
scalar!(f64);

/// The items of an impl for a type that reaches its slice by the two given expressions.
macro_rules! lend {
    ($point:ident => $shared:expr, $exclusive:expr) => {
        type Scalar = T;
        #[inline(always)]
        fn entries(&self) -> &[T] {
            let $point = self;
            $shared
        }
        #[inline(always)]
        fn entries_mut(&mut self) -> &mut [T] {
            let $point = self;
            $exclusive
        }
    };
}

impl<T: Scalar, const N: usize> Parameters for [T; N] {
    lend!(point => point, point);
}

impl<T: Scalar> Parameters for Vec<T> {
    lend!(point => point, point);
}

impl<T: Scalar> Parameters for Box<[T]> {
    lend!(point => point, point);
}

impl<T: Scalar, R: Dim, C: Dim, S> Parameters for Matrix<T, R, C, S>
where
    S: RawStorageMut<T, R, C> + IsContiguous + Clone,
{
    lend!(point => point.as_slice(), point.as_mut_slice());
}

impl<T: Scalar, D: DimName> Parameters for OPoint<T, D>
where
    DefaultAllocator: Allocator<D>,
{
    lend!(point => point.coords.as_slice(), point.coords.as_mut_slice());
}

#[cfg(feature = "ndarray")]
impl<T: Scalar, D: ndarray::Dimension> Parameters for ndarray::Array<T, D> {
    // Another layout lends nothing, so that entries are never paired in the wrong order.
    lend!(point => point.as_slice().unwrap_or_default(), point.as_slice_mut().unwrap_or_default());

    fn check_layout(&self) -> Result<()> {
        require!(
            self.is_standard_layout(),
            "an ndarray point or gradient must be in standard layout; use `.as_standard_layout().into_owned()`"
        );
        Ok(())
    }
}

/// A copy of `point` with every entry zero.
pub(crate) fn zeros_like<P: Parameters>(point: &P) -> P {
    let mut zeros = point.clone();
    clear(&mut zeros);
    zeros
}

pub(crate) fn clear<P: Parameters>(point: &mut P) {
    point.entries_mut().fill(Scalar::narrow(0.0));
}

/// Copies the entries without allocating, which `clone_from` does not promise.
#[inline(always)]
pub(crate) fn assign<P: Parameters>(target: &mut P, source: &P) {
    target.entries_mut().copy_from_slice(source.entries());
}

/// Swaps two points. One without a heap is swapped as floats, which the compiler can then keep in registers.
#[inline(always)]
pub(crate) fn exchange<P: Parameters>(a: &mut P, b: &mut P) {
    if core::mem::needs_drop::<P>() {
        core::mem::swap(a, b);
    } else {
        a.entries_mut().iter_mut().zip(b.entries_mut()).for_each(|(a, b)| (*a, *b) = (*b, *a));
    }
}

pub(crate) fn widened<P: Parameters>(point: &P) -> Vec<f64> {
    #[inline(never)]
    fn widen<T: Scalar>(entries: &[T]) -> Vec<f64> {
        entries.iter().map(|entry| entry.widen()).collect()
    }
    widen(point.entries())
}

/// The index and value of the first entry that is NaN or infinite.
pub(crate) fn first_non_finite<T: Scalar>(entries: &[T]) -> Option<(usize, T)> {
    entries.iter().copied().enumerate().find(|(_, entry)| !entry.is_finite())
}

/// Refuses a `what` that has not `expected` entries.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn require_length<P: Parameters>(what: &str, point: &P, expected: usize) -> Result<()> {
    point.check_layout()?;
    let found = point.entries().len();
    require!(found == expected, "{what} has {found} entries, but {expected} are needed");
    Ok(())
}

/// Refuses a start that is not one slice of finite entries.
pub(crate) fn require_usable_start<P: Parameters>(x: &P) -> Result<()> {
    fn check<T: Scalar>(entries: &[T]) -> Result<()> {
        require!(!entries.is_empty(), "the start has no entries");
        match first_non_finite(entries) {
            Some((i, entry)) => Err(fault!(NonFinite, "entry {i} of the start is {entry}; start from a finite point")),
            None => Ok(()),
        }
    }
    x.check_layout()?;
    check(x.entries())
}
