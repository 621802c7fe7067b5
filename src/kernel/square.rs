//! Products and updates of a symmetric matrix, stored whole, row after row.

use crate::parameters::Scalar;

/// Below this order the plain loop, inlined, is faster than a dispatch.
const INLINE: usize = 8;

/// `out = matrix·v`.
#[inline(always)]
pub(crate) fn product<T: Scalar>(out: &mut [T], matrix: &[T], v: &[T]) {
    #[inline(always)]
    fn rows<T: Scalar>(out: &mut [T], matrix: &[T], v: &[T]) {
        let n = out.len();
        out.fill(T::zero());
        for i in 0..n {
            for (out, &entry) in out.iter_mut().zip(&matrix[i * n..][..n]) {
                *out += v[i] * entry;
            }
        }
    }
    #[inline(never)]
    fn dispatched<T: Scalar>(out: &mut [T], matrix: &[T], v: &[T]) {
        super::vectorized!(_ => rows(out, matrix, v));
    }
    if out.len() < INLINE { rows(out, matrix, v) } else { dispatched(out, matrix, v) }
}

/// `matrix += a·bᵀ + b·aᵀ`, which keeps it symmetric to the last bit.
#[inline(always)]
pub(crate) fn add_outer<T: Scalar>(matrix: &mut [T], a: &[T], b: &[T]) {
    #[inline(always)]
    fn rows<T: Scalar>(matrix: &mut [T], a: &[T], b: &[T]) {
        let n = a.len();
        for i in 0..n {
            let (a_i, b_i) = (a[i], b[i]);
            for ((entry, &a_j), &b_j) in matrix[i * n..][..n].iter_mut().zip(a).zip(b) {
                *entry += a_i * b_j + b_i * a_j;
            }
        }
    }
    #[inline(never)]
    fn dispatched<T: Scalar>(matrix: &mut [T], a: &[T], b: &[T]) {
        super::vectorized!(_ => rows(matrix, a, b));
    }
    if a.len() < INLINE { rows(matrix, a, b) } else { dispatched(matrix, a, b) }
}
