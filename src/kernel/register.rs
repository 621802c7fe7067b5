//! The widest register of a level of vector instructions.

use crate::parameters::Scalar;
use fearless_simd::{Simd, SimdBase};

pub(super) type Register<S, T> = <T as fearless_simd::SimdFloatElement>::Native<S>;

#[inline(always)]
pub(super) fn load<S: Simd, T: Scalar>(simd: S, entries: &[T], at: usize) -> Register<S, T> {
    Register::<S, T>::from_slice(simd, &entries[at..at + lanes::<S, T>(simd)])
}

#[inline(always)]
pub(super) fn lanes<S: Simd, T: Scalar>(_: S) -> usize {
    Register::<S, T>::LEN
}

/// Fewer entries than a register holds, padded with zeros.
#[inline(always)]
pub(super) fn load_tail<S: Simd, T: Scalar>(simd: S, entries: &[T]) -> Register<S, T> {
    Register::<S, T>::from_fn(
        simd,
        #[inline(always)]
        |lane| entries.get(lane).copied().unwrap_or(T::zero()),
    )
}
