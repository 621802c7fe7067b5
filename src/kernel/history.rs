//! Storage for L-BFGS's pairs, in tiles that one core's cache holds while a pass works on them.

use super::register::{Register, lanes, load, load_tail};
use super::{run_both, vector};
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use core::ops::Range;
use fearless_simd::{Simd, SimdBase, SimdFloat};

/// Entries of one vector in a tile. At a power of two, all rows would compete for the same sets of the cache.
const TILE: usize = 496;
/// Vectors up to this length make a single tile: the one that [`Rows::chain`] works on stays in the first-level cache.
pub(crate) const SHORT: usize = 640;
/// A tile's rows are padded with zeros to a multiple of this: whole registers of any width, and whole cache lines.
const PADDING: usize = 16;
/// The most numbers that a pass reads on one thread.
const PIECE: usize = 1 << 18;
const CACHE_LINE: usize = 64;
/// Rows that are streamed together. Twice as many independent sums keep the arithmetic busy, and still fit the registers.
const GROUP: usize = 5;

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
        let sums = if length <= SHORT { 1 } else { length.div_ceil(TILE) }.checked_mul(sums_per_tile)?;
        Vec::<f64>::new().try_reserve_exact(size.checked_add(sums)?).ok()?;
        let memory = vec![T::zero(); size + line];
        let start = memory.as_ptr().align_offset(CACHE_LINE).min(line);
        Some(Self { memory, aligned: start..start + size, rows, length, sums: vec![0.0; sums], sums_per_tile })
    }

    /// The only tile, of vectors that are no longer than [`SHORT`].
    #[inline]
    pub(crate) fn single_tile(&mut self) -> Option<Tile<'_, T>> {
        (self.length <= SHORT)
            .then(|| Tile::new(&mut self.memory[self.aligned.clone()], &mut self.sums, 0..self.length))
    }

    /// Calls `visit` with every tile, and with that tile's part of `out`, which may be empty.
    /// It reads about this many `vectors`.
    pub(crate) fn pass(&mut self, out: &mut [T], vectors: usize, visit: &(impl Fn(Tile<'_, T>, &mut [T]) + Sync)) {
        if let Some(tile) = self.single_tile() {
            return visit(tile, out);
        }
        let shape = [self.rows, self.sums_per_tile, vectors];
        pass(&mut self.memory[self.aligned.clone()], &mut self.sums, 0..self.length, shape, out, visit);
    }

    /// The tiles' sums in this `range`, added up. `room` is as long as one tile's sums.
    #[inline]
    pub(crate) fn totals<'a>(&'a self, range: Range<usize>, room: &'a mut [f64]) -> &'a [f64] {
        if self.length <= SHORT {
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
    shape @ [rows, sums_per_tile, vectors]: [usize; 3],
    out: &mut [T],
    visit: &(impl Fn(Tile<'_, T>, &mut [T]) + Sync),
) {
    if run.len() <= TILE {
        return visit(Tile::new(memory, sums, run), out);
    }
    let (tiles, is_large) = (run.len().div_ceil(TILE) / 2, vectors * run.len() > PIECE);
    let (memory, sums) = (memory.split_at_mut(tiles * TILE * rows), sums.split_at_mut(tiles * sums_per_tile));
    let (out, cut) = (out.split_at_mut(out.len().min(tiles * TILE)), run.start + tiles * TILE);
    let mut head = || pass(memory.0, sums.0, run.start..cut, shape, out.0, visit);
    let mut tail = || pass(memory.1, sums.1, cut..run.end, shape, out.1, visit);
    run_both(is_large, &mut head, &mut tail);
}

impl<'a, T> Tile<'a, T> {
    #[inline]
    fn new(memory: &'a mut [T], sums: &'a mut [f64], run: Range<usize>) -> Self {
        Self { rows: Rows { memory, length: run.len(), stride: run.len().next_multiple_of(PADDING) }, run, sums }
    }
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

    /// Writes the dot product of `v` with each row that `indices` names. No product depends on which others are taken.
    pub(crate) fn dots(&self, v: &[T], indices: &[usize], out: &mut [f64]) {
        super::vectorized!(simd => for (indices, out) in indices.chunks(2 * GROUP).zip(out.chunks_mut(2 * GROUP)) {
            if indices.len() > GROUP {
                self.group_dots::<_, 1, { 2 * GROUP }>(simd, [v], indices, [out]);
            } else {
                self.group_dots::<_, 1, GROUP>(simd, [v], indices, [out]);
            }
        });
    }

    /// [`dots`](Self::dots) of two vectors, in one read of the rows.
    pub(crate) fn double_dots(&self, vectors: [&[T]; 2], indices: &[usize], [first, second]: [&mut [f64]; 2]) {
        super::vectorized!(simd => for (group, indices) in indices.chunks(GROUP).enumerate() {
            let outs = [&mut first[group * GROUP..], &mut second[group * GROUP..]];
            self.group_dots::<_, 2, GROUP>(simd, vectors, indices, outs);
        });
    }

    /// The first `length` entries of `N` rows, and the register after them. The last of `indices` fills up a short group.
    #[inline(always)]
    fn group<S: Simd, const N: usize>(
        &self,
        simd: S,
        indices: &[usize],
        length: usize,
    ) -> ([&[T]; N], [Register<S, T>; N]) {
        let (mut rows, mut tails) = ([&self.memory[..length]; N], [Register::<S, T>::splat(simd, T::zero()); N]);
        for k in 0..N {
            let row = &self.memory[indices[k.min(indices.len() - 1)] * self.stride..];
            rows[k] = &row[..length];
            if length < self.length {
                tails[k] = load(simd, row, length);
            }
        }
        (rows, tails)
    }

    #[inline(always)]
    fn group_dots<S: Simd, const V: usize, const N: usize>(
        &self,
        simd: S,
        mut vectors: [&[T]; V],
        indices: &[usize],
        outs: [&mut [f64]; V],
    ) {
        let lanes = lanes::<S, T>(simd);
        let whole = self.length / lanes * lanes;
        let (rows, tails) = self.group::<S, N>(simd, indices, whole);
        let mut sums = [tails; V];
        for j in 0..V {
            let tail = load_tail(simd, &vectors[j][whole..]);
            vectors[j] = &vectors[j][..whole];
            for k in 0..N {
                sums[j][k] *= tail;
            }
        }
        let mut at = 0;
        while at + lanes <= whole {
            for k in 0..N {
                let row = load(simd, rows[k], at);
                for j in 0..V {
                    sums[j][k] = row.mul_add(load(simd, vectors[j], at), sums[j][k]);
                }
            }
            at += lanes;
        }
        for j in 0..V {
            for k in 0..N {
                if k < indices.len() {
                    outs[j][k] = sums[j][k].reduce_sum().widen();
                }
            }
        }
    }

    /// Adds to `out` each row that `indices` names, times its weight.
    pub(crate) fn combine(&self, out: &mut [T], indices: &[usize], weights: &[T]) {
        super::vectorized!(simd => {
            let lanes = lanes::<_, T>(simd);
            let (out, rest) = out.split_at_mut(self.length / lanes * lanes);
            let mut tail = Register::<_, T>::splat(simd, T::zero());
            for (indices, weights) in indices.chunks(GROUP).zip(weights[..indices.len()].chunks(GROUP)) {
                let (rows, mut factors) = self.group::<_, GROUP>(simd, indices, out.len());
                for k in 0..GROUP {
                    let weight = Register::<_, T>::splat(simd, weights.get(k).copied().unwrap_or(T::zero()));
                    tail = core::mem::replace(&mut factors[k], weight).mul_add(weight, tail);
                }
                let mut at = 0;
                while at + lanes <= out.len() {
                    let mut sum = load(simd, out, at);
                    for k in 0..GROUP {
                        sum = load(simd, rows[k], at).mul_add(factors[k], sum);
                    }
                    sum.store_slice(&mut out[at..at + lanes]);
                    at += lanes;
                }
            }
            rest.iter_mut().enumerate().for_each(|(lane, out)| *out += tail[lane]);
        });
    }

    /// For each of `count` links `[a, b]` = `rows(link)` in turn, adds row b to row `v`, times `weight(link, row a · v)`.
    /// If `is_masked`, row b is first multiplied, entry by entry, by the row after `v`. The links' rows come before `v`.
    pub(crate) fn chain(
        &mut self,
        (v, is_masked): (usize, bool),
        count: usize,
        rows: impl Fn(usize) -> [usize; 2],
        mut weight: impl FnMut(usize, f64) -> f64,
    ) {
        let stride = self.stride;
        let (stored, own) = self.memory.split_at_mut(v * stride);
        let (v, mask) = own[..2 * stride].split_at_mut(stride);
        let (mut product, row) = (0.0, |index: usize| &stored[index * stride..][..stride]);
        if count > 0 {
            product = vector::dot(v, row(rows(0)[0]));
        }
        super::vectorized!(simd => for link in 0..count {
            let factor = T::narrow(weight(link, product));
            let inputs = [row(rows(link)[1]), row(rows((link + 1).min(count - 1))[0]), &*mask];
            product = if is_masked {
                add_then_dot::<_, _, true>(simd, v, factor, inputs)
            } else {
                add_then_dot::<_, _, false>(simd, v, factor, inputs)
            };
        });
    }
}

/// `v += factor·added`, and then `v·next`, on padded rows.
#[inline(always)]
fn add_then_dot<S: Simd, T: Scalar, const IS_MASKED: bool>(
    simd: S,
    v: &mut [T],
    factor: T,
    [added, next, mask]: [&[T]; 3],
) -> f64 {
    let lanes = lanes::<S, T>(simd);
    let mut sums = [Register::<S, T>::splat(simd, T::zero()); PADDING / 2];
    let inputs =
        added.as_chunks::<PADDING>().0.iter().zip(next.as_chunks::<PADDING>().0).zip(mask.as_chunks::<PADDING>().0);
    for (v, ((added, next), mask)) in v.as_chunks_mut::<PADDING>().0.iter_mut().zip(inputs) {
        for k in 0..PADDING / lanes {
            let (at, added) = (k * lanes, load(simd, added, k * lanes));
            let new = if IS_MASKED { added * load(simd, mask, at) } else { added }.mul_add(factor, load(simd, v, at));
            new.store_slice(&mut v[at..at + lanes]);
            sums[k] = new.mul_add(load(simd, next, at), sums[k]);
        }
    }
    // In pairs, since the next link waits for the sum.
    for half in [4, 2, 1] {
        for k in 0..if half < PADDING / lanes { half } else { 0 } {
            let other = sums[k + half];
            sums[k] += other;
        }
    }
    sums[0].reduce_sum().widen()
}
