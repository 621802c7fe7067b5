//! A symmetric matrix, of which only the lower half is stored and worked on.

use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use fearless_simd::{f64x4, prelude::*};

/// Below this order a matrix is stored whole, row after row: plain loops, inlined, are faster than a dispatch.
const LEAST_TILED: usize = 8;
/// The order of a tile.
const SIDE: usize = 4;

type Tile = [[f64; SIDE]; SIDE];

/// Square tiles, padded with zeros. Strip k holds k tiles below the diagonal, and then the whole of one on it.
/// Whatever the scalar of the vectors, the arithmetic is in `f64`.
#[derive(Debug)]
pub(crate) struct Symmetric {
    order: usize,
    entries: Vec<f64>,
}

/// The tiles before a strip.
#[inline(always)]
fn tiles_before(strip: usize) -> usize {
    strip * (strip + 1) / 2
}

#[inline(always)]
fn load<S: Simd, T: Scalar>(simd: S, &[a, b, c, d]: &[T; SIDE]) -> f64x4<S> {
    [a.widen(), b.widen(), c.widen(), d.widen()].simd_into(simd)
}

/// The entries of `v` that face a strip, padded with zeros.
#[inline(always)]
fn facing<S: Simd, T: Scalar>(simd: S, v: &[T], strip: usize) -> f64x4<S> {
    let rest = &v[strip * SIDE..];
    let entry = |k: usize| rest.get(k).copied().unwrap_or(T::zero());
    match rest.first_chunk() {
        Some(whole) => load(simd, whole),
        None => load(simd, &[entry(0), entry(1), entry(2), T::zero()]),
    }
}

impl Symmetric {
    pub(crate) fn zeros(order: usize) -> Self {
        let length = if order < LEAST_TILED { order * order } else { tiles_before(order.div_ceil(SIDE)) * SIDE * SIDE };
        Self { order, entries: vec![0.0; length] }
    }

    /// Where an entry is stored, or else its mirror image.
    #[inline]
    fn index(&self, i: usize, j: usize) -> usize {
        if self.order < LEAST_TILED {
            return i * self.order + j;
        }
        let (i, j) = if j / SIDE > i / SIDE { (j, i) } else { (i, j) };
        ((tiles_before(i / SIDE) + j / SIDE) * SIDE + i % SIDE) * SIDE + j % SIDE
    }

    #[inline]
    pub(crate) fn get(&self, i: usize, j: usize) -> f64 {
        self.entries[self.index(i, j)]
    }

    pub(crate) fn set(&mut self, i: usize, j: usize, entry: f64) {
        for index in [self.index(i, j), self.index(j, i)] {
            self.entries[index] = entry;
        }
    }

    /// All that is stored, for work that treats every entry alike and leaves a zero as it is.
    #[inline]
    pub(crate) fn storage(&mut self) -> &mut [f64] {
        &mut self.entries
    }

    /// `out = self·(factor·v)`.
    #[inline(always)]
    pub(crate) fn product<T: Scalar>(&self, out: &mut [T], factor: f64, v: &[T]) {
        let n = out.len();
        if n >= LEAST_TILED {
            return self.tiled_product(out, factor, v);
        }
        let (entries, v) = (&self.entries[..n * n], &v[..n]);
        // Summed apart from `out`, which the compiler must assume to overlap the matrix.
        let mut sums = [-0.0; LEAST_TILED];
        for i in 0..n {
            for j in 0..n {
                sums[j] += (factor * v[i].widen()) * entries[i * n + j];
            }
        }
        for j in 0..n {
            out[j] = T::narrow(sums[j]);
        }
    }

    #[inline(never)]
    fn tiled_product<T: Scalar>(&self, out: &mut [T], factor: f64, v: &[T]) {
        let tiles: &[Tile] = self.entries.as_chunks().0.as_chunks().0;
        super::vectorized!(simd => for strip in 0..out.len().div_ceil(SIDE) {
            let (below, diagonal) = tiles[tiles_before(strip)..][..=strip].split_at(strip);
            let (before, own) = out.split_at_mut(strip * SIDE);
            let weights = facing(simd, v, strip) * factor;
            // A tile below the diagonal serves its own rows, and those of its mirror image.
            let mut sums = [f64x4::splat(simd, 0.0); SIDE];
            for ((tile, out), v) in below.iter().zip(before.as_chunks_mut().0).zip(v.as_chunks().0) {
                let (v, mut mirrored) = (load(simd, v) * factor, load(simd, &tile[0]) * weights[0]);
                for k in 0..SIDE {
                    let row = load(simd, &tile[k]);
                    sums[k] = row.mul_add(v, sums[k]);
                    mirrored = if k == 0 { mirrored } else { row.mul_add(weights[k], mirrored) };
                }
                // `out` comes last, so that one strip need not wait for the store of the one before.
                *out = <[f64; SIDE]>::from(mirrored + load(simd, out)).map(T::narrow);
            }
            for k in 0..SIDE {
                sums[k] = load(simd, &diagonal[0][k]).mul_add(weights, sums[k]);
            }
            let totals = reduce_each(sums).map(T::narrow);
            match own.first_chunk_mut() {
                Some(whole) => *whole = totals,
                None => own.copy_from_slice(&totals[..own.len()]),
            }
        });
    }

    /// `self = keep·self + a·bᵀ + b·aᵀ`. The order of the operations keeps it symmetric to the last bit.
    #[inline(always)]
    pub(crate) fn add_outer<T: Scalar>(&mut self, keep: f64, a: &[T], b: &[T]) {
        let n = a.len();
        if n >= LEAST_TILED {
            return self.tiled_add_outer(keep, a, b);
        }
        let (entries, b) = (&mut self.entries[..n * n], &b[..n]);
        for i in 0..n {
            let (row, a_i, b_i) = (&mut entries[i * n..][..n], a[i].widen(), b[i].widen());
            for j in 0..n {
                row[j] = keep * row[j] + (a_i * b[j].widen() + b_i * a[j].widen());
            }
        }
    }

    #[inline(never)]
    fn tiled_add_outer<T: Scalar>(&mut self, keep: f64, a: &[T], b: &[T]) {
        let tiles: &mut [Tile] = self.entries.as_chunks_mut().0.as_chunks_mut().0;
        super::vectorized!(simd => for strip in 0..a.len().div_ceil(SIDE) {
            let (below, diagonal) = tiles[tiles_before(strip)..][..=strip].split_at_mut(strip);
            let rows = [facing(simd, a, strip), facing(simd, b, strip)];
            for ((tile, a), b) in below.iter_mut().zip(a.as_chunks().0).zip(b.as_chunks().0) {
                add_outer(simd, tile, keep, rows, [load(simd, a), load(simd, b)]);
            }
            add_outer(simd, &mut diagonal[0], keep, rows, rows);
        });
    }
}

/// The sum of each vector's lanes.
#[inline(always)]
fn reduce_each<S: Simd>([a, b, c, d]: [f64x4<S>; SIDE]) -> [f64; SIDE] {
    let (ab, cd) = (a.unzip_low(b) + a.unzip_high(b), c.unzip_low(d) + c.unzip_high(d));
    (ab.unzip_low(cd) + ab.unzip_high(cd)).into()
}

/// One tile's part of [`Symmetric::add_outer`], given the entries of a and b that face its rows and its columns.
#[inline(always)]
fn add_outer<S: Simd>(simd: S, tile: &mut Tile, keep: f64, [a_i, b_i]: [f64x4<S>; 2], [a_j, b_j]: [f64x4<S>; 2]) {
    for k in 0..SIDE {
        tile[k] = load(simd, &tile[k]).mul_add(keep, b_j * a_i[k] + a_j * b_i[k]).into();
    }
}

/// Room to solve with some of the rows and columns of a [`Symmetric`] matrix.
#[derive(Debug)]
pub(crate) struct Submatrix {
    indices: Vec<usize>,
    /// The upper triangle, row after row from the diagonal on. Each row ends with its entry of the right-hand side.
    rows: Vec<f64>,
}

impl Submatrix {
    pub(crate) fn with_capacity(order: usize) -> Self {
        Self { indices: Vec::with_capacity(order), rows: Vec::with_capacity(order * (order + 3) / 2) }
    }

    /// Solves `matrix·out = v` in the rows and columns that are not `left_out`, and zeroes the rest of `out`.
    /// A positive definite matrix needs no pivoting.
    pub(crate) fn solve<T: Scalar>(&mut self, matrix: &Symmetric, left_out: &[bool], v: &[T], out: &mut [T]) {
        let Self { indices, rows } = self;
        indices.clear();
        indices.extend((0..v.len()).filter(|&i| !left_out[i]));
        rows.clear();
        for (k, &i) in indices.iter().enumerate() {
            rows.extend(indices[k..].iter().map(|&j| matrix.get(j, i)));
            rows.push(v[i].widen());
        }
        let mut rest = &mut rows[..];
        super::vectorized!(_ => for count in (1..=indices.len()).rev() {
            let pivot = rest.split_off_mut(..count + 1).unwrap_or_default();
            let mut below = &mut *rest;
            for i in 1..count {
                let (factor, row) = (pivot[i] / pivot[0], below.split_off_mut(..count + 1 - i).unwrap_or_default());
                row.iter_mut().zip(&pivot[i..]).for_each(|(entry, above)| *entry -= factor * above);
            }
        });
        out.fill(T::zero());
        let mut above = &rows[..];
        for (k, &i) in indices.iter().enumerate().rev() {
            let row = above.split_off(above.len() - (indices.len() - k + 1)..).unwrap_or_default();
            let known: f64 = row[1..].iter().zip(&indices[k + 1..]).map(|(entry, &j)| entry * out[j].widen()).sum();
            out[i] = T::narrow((row[row.len() - 1] - known) / row[0]);
        }
    }
}
