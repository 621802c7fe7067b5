//! Products and updates of a symmetric matrix, stored whole, row after row.

use super::register::{lanes, load};
use crate::parameters::Scalar;
use fearless_simd::{Simd, SimdBase};

/// Below this order the plain loop, inlined, is faster than a dispatch.
const INLINE: usize = 8;

/// `out = matrix·(factor·v)`.
#[inline(always)]
pub(crate) fn product<T: Scalar>(out: &mut [T], matrix: &[T], factor: T, v: &[T]) {
    #[inline(never)]
    fn dispatched<T: Scalar>(out: &mut [T], matrix: &[T], factor: T, v: &[T]) {
        let n = out.len();
        // Each block's sums stay in registers. The last block may overlap the one before.
        super::vectorized!(_ => {
            let mut done = 0;
            while done < n {
                done += match n - done {
                    17.. if n >= 32 => columns::<T, 32>(out, matrix, factor, v, done),
                    9.. if n >= 16 => columns::<T, 16>(out, matrix, factor, v, done),
                    _ => columns::<T, INLINE>(out, matrix, factor, v, done),
                };
            }
        });
    }
    let n = out.len();
    if n >= INLINE {
        return dispatched(out, matrix, factor, v);
    }
    // Summed apart from `out`, which the compiler must assume to overlap the matrix.
    let sums = &mut [T::neg_zero(); INLINE][..n];
    for (row, &v) in matrix[..n * n].chunks_exact(n).zip(v) {
        sums.iter_mut().zip(row).for_each(|(sum, &entry)| *sum += (factor * v) * entry);
    }
    out.copy_from_slice(sums);
}

/// Writes `W` entries of the product from `first` on, or else the last `W`. Returns `W`.
#[inline(always)]
fn columns<T: Scalar, const W: usize>(out: &mut [T], matrix: &[T], factor: T, v: &[T], first: usize) -> usize {
    let (first, mut sums) = (first.min(out.len() - W), [T::zero(); W]);
    for (row, &v) in matrix.chunks_exact(out.len()).zip(v) {
        let (row, v) = (&row[first..first + W], factor * v);
        for k in 0..W {
            sums[k] += v * row[k];
        }
    }
    out[first..first + W].copy_from_slice(&sums);
    W
}

/// `matrix = keep·matrix + a·bᵀ + b·aᵀ`, which keeps it symmetric to the last bit.
#[inline(always)]
pub(crate) fn add_outer<T: Scalar>(matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
    #[inline(never)]
    fn dispatched<T: Scalar>(matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
        super::vectorized!(simd => if a.len() < lanes::<_, T>(simd) {
            one_by_one(matrix, keep, a, b)
        } else {
            in_registers(simd, matrix, keep, a, b)
        });
    }
    if a.len() < INLINE {
        one_by_one(&mut matrix[..a.len().pow(2)], keep, a, b)
    } else {
        dispatched(matrix, keep, a, b)
    }
}

#[inline(always)]
fn one_by_one<T: Scalar>(matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
    let n = a.len();
    for i in 0..n {
        let (a_i, b_i) = (a[i], b[i]);
        for ((entry, &a_j), &b_j) in matrix[i * n..][..n].iter_mut().zip(a).zip(b) {
            *entry = keep * *entry + (a_i * b_j + b_i * a_j);
        }
    }
}

#[inline(always)]
fn in_registers<S: Simd, T: Scalar>(simd: S, matrix: &mut [T], keep: T, a: &[T], b: &[T]) {
    let (n, lanes) = (a.len(), lanes::<S, T>(simd));
    for ((row, &a_i), &b_i) in matrix.chunks_exact_mut(n).zip(a).zip(b) {
        // A row's last register may overlap the one before, so it is worked out first.
        let last =
            load(simd, row, n - lanes) * keep + (load(simd, b, n - lanes) * a_i + load(simd, a, n - lanes) * b_i);
        for ((entries, a), b) in row.chunks_exact_mut(lanes).zip(a.chunks_exact(lanes)).zip(b.chunks_exact(lanes)) {
            (load(simd, entries, 0) * keep + (load(simd, b, 0) * a_i + load(simd, a, 0) * b_i)).store_slice(entries);
        }
        last.store_slice(&mut row[n - lanes..]);
    }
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
