//! Products and updates of a symmetric matrix, stored whole, row after row.

use crate::parameters::Scalar;

/// Below this order the plain loop, inlined, is faster than a dispatch.
const INLINE: usize = 8;

/// `out = matrix·(factor·v)`.
#[inline(always)]
pub(crate) fn product<T: Scalar>(out: &mut [T], matrix: &[T], factor: T, v: &[T]) {
    #[inline(never)]
    fn dispatched<T: Scalar>(out: &mut [T], matrix: &[T], factor: T, v: &[T]) {
        out.fill(T::zero());
        super::vectorized!(_ => add_rows(out, matrix, factor, v));
    }
    let n = out.len();
    if n >= INLINE {
        return dispatched(out, matrix, factor, v);
    }
    // Summed apart from `out`, which the compiler must assume to overlap the matrix.
    let sums = &mut [T::neg_zero(); INLINE][..n];
    add_rows(sums, &matrix[..n * n], factor, v);
    out.copy_from_slice(sums);
}

#[inline(always)]
fn add_rows<T: Scalar>(out: &mut [T], matrix: &[T], factor: T, v: &[T]) {
    for (row, &v) in matrix.chunks_exact(out.len()).zip(v) {
        out.iter_mut().zip(row).for_each(|(out, &entry)| *out += (factor * v) * entry);
    }
}

/// `matrix = keep·matrix + a·bᵀ + b·aᵀ`, which keeps it symmetric to the last bit.
#[inline(always)]
pub(crate) fn add_outer<T: Scalar>(matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
    #[inline(always)]
    fn rows<T: Scalar>(matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
        let n = a.len();
        for i in 0..n {
            let (a_i, b_i) = (a[i], b[i]);
            for ((entry, &a_j), &b_j) in matrix[i * n..][..n].iter_mut().zip(a).zip(b) {
                *entry = keep * *entry + (a_i * b_j + b_i * a_j);
            }
        }
    }
    #[inline(never)]
    fn dispatched<T: Scalar>(matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
        super::vectorized!(_ => rows(matrix, keep, a, b));
    }
    if a.len() < INLINE { rows(&mut matrix[..a.len() * a.len()], keep, a, b) } else { dispatched(matrix, keep, a, b) }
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
