//! Storage for L-BFGS's pairs, in tiles that one core's cache holds while a pass works on them.

use super::{join, vector};
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use core::ops::Range;
use fearless_simd::{Simd, SimdBase, SimdFloat};

/// Entries of one vector in a tile.
const TILE: usize = 512;
/// A tile's rows are padded with zeros to a multiple of this: whole registers of any width, and whole cache lines.
const PADDING: usize = 16;
/// The most stored numbers for one thread.
const PIECE: usize = 1 << 19;
const CACHE_LINE: usize = 64;

type Register<S, T> = <T as fearless_simd::SimdFloatElement>::Native<S>;

/// A fixed number of vectors of one length. Each tile holds the same run of entries of every vector, as its rows.
#[derive(Debug)]
pub(crate) struct History<T> {
    memory: Vec<T>,
    aligned: Range<usize>,
    rows: usize,
    length: usize,
    /// Each tile's own numbers, which the passes keep their partial sums in.
    sums: Vec<f64>,
    sums_per_tile: usize,
}

/// One tile, during a pass.
pub(crate) struct Tile<'a, T> {
    /// The entries that it holds.
    pub(crate) run: Range<usize>,
    pub(crate) rows: Rows<'a, T>,
    pub(crate) sums: &'a mut [f64],
}

/// One tile's part of each vector.
pub(crate) struct Rows<'a, T> {
    memory: &'a mut [T],
    length: usize,
    stride: usize,
}

impl<T: Scalar> History<T> {
    /// `None` if the memory cannot be had.
    pub(crate) fn new(rows: usize, length: usize, sums_per_tile: usize) -> Option<Self> {
        let line = CACHE_LINE / size_of::<T>();
        let size = length.next_multiple_of(PADDING).checked_mul(rows)?;
        // Only `vec!` gets pages that the system zeroes lazily, and only `try_reserve` can fail gently.
        let sums = length.div_ceil(TILE).max(1).checked_mul(sums_per_tile)?;
        Vec::<f64>::new().try_reserve_exact(size.checked_add(sums)?).ok()?;
        let memory = vec![T::zero(); size + line];
        let start = memory.as_ptr().align_offset(CACHE_LINE).min(line);
        Some(Self { memory, aligned: start..start + size, rows, length, sums: vec![0.0; sums], sums_per_tile })
    }

    /// Calls `visit` with every tile, and with that tile's part of `out`, which may be empty.
    pub(crate) fn pass(&mut self, out: &mut [T], visit: &(impl Fn(Tile<'_, T>, &mut [T]) + Sync)) {
        let shape = (self.rows, self.sums_per_tile);
        pass(&mut self.memory[self.aligned.clone()], &mut self.sums, 0..self.length, shape, out, visit);
    }

    /// The tiles' sums in this `range`, added up. `room` is as long as one tile's sums.
    #[inline]
    pub(crate) fn totals<'a>(&'a self, range: Range<usize>, room: &'a mut [f64]) -> &'a [f64] {
        if self.length <= TILE {
            return &self.sums[range];
        }
        let totals = &mut room[range.clone()];
        totals.fill(0.0);
        for sums in self.sums.chunks_exact(self.sums_per_tile) {
            vector::axpby(totals, 1.0, 1.0, &sums[range.clone()]);
        }
        totals
    }
}

fn pass<T: Scalar>(
    memory: &mut [T],
    sums: &mut [f64],
    run: Range<usize>,
    (rows, sums_per_tile): (usize, usize),
    out: &mut [T],
    visit: &(impl Fn(Tile<'_, T>, &mut [T]) + Sync),
) {
    if run.len() <= TILE {
        let rows = Rows { memory, length: run.len(), stride: run.len().next_multiple_of(PADDING) };
        return visit(Tile { run, rows, sums }, out);
    }
    let (tiles, shape, is_large) = (run.len().div_ceil(TILE) / 2, (rows, sums_per_tile), memory.len() > PIECE);
    let (memory, sums) = (memory.split_at_mut(tiles * TILE * rows), sums.split_at_mut(tiles * sums_per_tile));
    let (out, cut) = (out.split_at_mut(out.len().min(tiles * TILE)), run.start + tiles * TILE);
    let mut head = || pass(memory.0, sums.0, run.start..cut, shape, out.0, visit);
    let mut tail = || pass(memory.1, sums.1, cut..run.end, shape, out.1, visit);
    if is_large {
        join(head, tail)
    } else {
        (head(), tail())
    };
}

impl<T: Scalar> Rows<'_, T> {
    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[T] {
        &self.memory[index * self.stride..][..self.length]
    }

    /// Row `index` and the next.
    #[inline]
    pub(crate) fn pair_mut(&mut self, index: usize) -> [&mut [T]; 2] {
        let (first, second) = self.memory[index * self.stride..].split_at_mut(self.stride);
        [&mut first[..self.length], &mut second[..self.length]]
    }

    /// Writes the dot product of `v` with each row that `indices` names.
    pub(crate) fn dots(&self, v: &[T], indices: &[usize], out: &mut [f64]) {
        super::vectorized!(simd => {
            let (groups, rest) = indices.as_chunks::<4>();
            let (outs, last) = out[..indices.len()].as_chunks_mut::<4>();
            let whole = v.len() - v.len() % lanes::<_, T>(simd);
            let tail = load_tail(simd, &v[whole..]);
            for (&indices, out) in groups.iter().zip(outs) {
                *out = self.group_dots(simd, &v[..whole], tail, indices);
            }
            for (&index, out) in rest.iter().zip(last) {
                [*out] = self.group_dots(simd, &v[..whole], tail, [index]);
            }
        });
    }

    #[inline(always)]
    fn group_dots<S: Simd, const N: usize>(
        &self,
        simd: S,
        v: &[T],
        tail: Register<S, T>,
        indices: [usize; N],
    ) -> [f64; N] {
        let lanes = lanes::<S, T>(simd);
        let (mut rows, mut sums) = ([v; N], [Register::<S, T>::splat(simd, T::zero()); N]);
        for k in 0..N {
            let row = &self.memory[indices[k] * self.stride..];
            rows[k] = &row[..v.len()];
            if v.len() < self.length {
                sums[k] = Register::<S, T>::from_slice(simd, &row[v.len()..][..lanes]) * tail;
            }
        }
        for at in (0..v.len() / lanes).map(|register| register * lanes) {
            let v = Register::<S, T>::from_slice(simd, &v[at..at + lanes]);
            for k in 0..N {
                sums[k] = Register::<S, T>::from_slice(simd, &rows[k][at..at + lanes]).mul_add(v, sums[k]);
            }
        }
        let mut out = [0.0; N];
        for k in 0..N {
            out[k] = sums[k].reduce_sum().widen();
        }
        out
    }

    /// Adds to `out` each row that `indices` names, times its weight.
    pub(crate) fn combine(&self, out: &mut [T], indices: &[usize], weights: &[T]) {
        super::vectorized!(simd => {
            let (mut at, lanes) = (0, lanes::<_, T>(simd));
            while at + 6 * lanes <= out.len() {
                at += self.combine_at::<_, 6>(simd, at, out, indices, weights);
            }
            while at + 2 * lanes <= out.len() {
                at += self.combine_at::<_, 2>(simd, at, out, indices, weights);
            }
            while at < out.len() {
                at += self.combine_at::<_, 1>(simd, at, out, indices, weights);
            }
        });
    }

    /// Works on `N` registers from `at` on, and returns how many entries those hold.
    #[inline(always)]
    fn combine_at<S: Simd, const N: usize>(
        &self,
        simd: S,
        at: usize,
        out: &mut [T],
        indices: &[usize],
        weights: &[T],
    ) -> usize {
        let lanes = lanes::<S, T>(simd);
        let mut sums = [Register::<S, T>::splat(simd, T::zero()); N];
        for (&index, &weight) in indices.iter().zip(weights) {
            let row = &self.memory[index * self.stride + at..][..N * lanes];
            for k in 0..N {
                sums[k] = Register::<S, T>::from_slice(simd, &row[k * lanes..][..lanes]).mul_add(weight, sums[k]);
            }
        }
        if let Some(out) = out.get_mut(at..at + N * lanes) {
            for k in 0..N {
                let entries = &mut out[k * lanes..][..lanes];
                (sums[k] + Register::<S, T>::from_slice(simd, entries)).store_slice(entries);
            }
        } else {
            out[at..].iter_mut().enumerate().for_each(|(lane, out)| *out += sums[0][lane]);
        }
        N * lanes
    }
}

#[inline(always)]
fn lanes<S: Simd, T: Scalar>(_: S) -> usize {
    Register::<S, T>::LEN
}

/// Fewer entries than a register holds, padded with zeros.
#[inline(always)]
fn load_tail<S: Simd, T: Scalar>(simd: S, entries: &[T]) -> Register<S, T> {
    Register::<S, T>::from_fn(
        simd,
        #[inline(always)]
        |lane| entries.get(lane).copied().unwrap_or(T::zero()),
    )
}
