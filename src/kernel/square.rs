//! Products and updates of a symmetric matrix, stored whole, row after row.

use crate::parameters::Scalar;

/// Below this order the plain loop, inlined, is faster than a dispatch.
const INLINE: usize = 8;

/// `out = matrix·v`.
#[inline(always)]
pub(crate) fn product<T: Scalar>(out: &mut [T], matrix: &[T], v: &[T]) {
    #[inline(never)]
    fn dispatched<T: Scalar>(out: &mut [T], matrix: &[T], v: &[T]) {
        out.fill(T::zero());
        super::vectorized!(_ => for (row, &v) in matrix.chunks_exact(v.len()).zip(v) {
            out.iter_mut().zip(row).for_each(|(out, &entry)| *out += v * entry);
        });
    }
    let n = out.len();
    if n >= INLINE {
        return dispatched(out, matrix, v);
    }
    for (out, row) in out.iter_mut().zip(matrix[..n * n].chunks_exact(n)) {
        *out = row.iter().zip(v).fold(T::neg_zero(), |sum, (&entry, &v)| sum + entry * v);
    }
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
    if a.len() < INLINE { rows(&mut matrix[..a.len() * a.len()], a, b) } else { dispatched(matrix, a, b) }
}

/// Overwrites `v` with `matrix⁻¹·v`, and `matrix` with scrap. A positive definite matrix needs no pivoting.
pub(crate) fn solve<T: Scalar>(matrix: &mut [T], v: &mut [T]) {
    let n = v.len();
    super::vectorized!(_ => for k in 0..n {
        let (pivot, below) = matrix[k * n..].split_at_mut(n);
        for (i, row) in (k + 1..n).zip(below.chunks_exact_mut(n)) {
            let factor = pivot[i] / pivot[k];
            row[i..].iter_mut().zip(&pivot[i..]).for_each(|(entry, &above)| *entry -= factor * above);
            let above = v[k];
            v[i] -= factor * above;
        }
    });
    for k in (0..n).rev() {
        let known: T = matrix[k * n..][k + 1..n].iter().zip(&v[k + 1..]).map(|(&entry, &v)| entry * v).sum();
        v[k] = (v[k] - known) / matrix[k * n + k];
    }
}
