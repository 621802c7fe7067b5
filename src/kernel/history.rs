//! Storage for L-BFGS's pairs, interleaved in blocks so that one pass serves all of them.

use super::{join, sweep};
use crate::parameters::Scalar;
use alloc::vec::Vec;
use core::array::from_fn;
use core::ops::Range;
use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_traits::Float;

/// Entries of one vector in a block: near a page, but no power of two, which would put all in one cache set.
const BLOCK: usize = 496;
/// The most dot products that one pass returns.
const GROUP: usize = 24;
/// The most stored numbers for one thread.
const PIECE: usize = 1 << 19;
const CACHE_LINE: usize = 64;

/// A fixed number of vectors of one length. Each block holds the same run of entries of every vector,
/// padded with zeros to a whole cache line.
#[derive(Debug)]
pub(crate) struct History<T> {
    memory: Vec<T>,
    aligned: Range<usize>,
    vectors: usize,
}

impl<T: Scalar> History<T> {
    /// `None` if the memory cannot be had.
    pub(crate) fn new(vectors: usize, length: usize) -> Option<Self> {
        let line = CACHE_LINE / size_of::<T>();
        let size = length.next_multiple_of(line).checked_mul(vectors)?;
        // Only `vec!` gets pages that the system zeroes lazily, and only `try_reserve` can fail gently.
        Vec::<T>::new().try_reserve_exact(size.checked_add(line)?).ok()?;
        let memory = alloc::vec![T::zero(); size + line];
        let start = memory.as_ptr().align_offset(CACHE_LINE).min(line);
        Some(Self { memory, aligned: start..start + size, vectors })
    }

    /// Calls `visit` with each run of entries, and the part of vector `index` that holds them.
    pub(crate) fn visit(&mut self, index: usize, length: usize, mut visit: impl FnMut(Range<usize>, &mut [T])) {
        for (block, start) in
            self.memory[self.aligned.clone()].chunks_mut(self.vectors * BLOCK).zip((0..).step_by(BLOCK))
        {
            let run = start..length.min(start + BLOCK);
            let offset = index * (block.len() / self.vectors);
            visit(run.clone(), &mut block[offset..][..run.len()]);
        }
    }

    /// Writes `s = factor·(x⁺ - x)` and `y = factor·(g⁺ - g)` as vectors `index` and `index + 1`.
    /// Takes `[x⁺, x, g⁺, g]` and returns `[s·y, y·y]`.
    pub(crate) fn store_pair(&mut self, index: usize, factor: T, sources: [&[T]; 4]) -> [f64; 2] {
        store_pair(&mut self.memory[self.aligned.clone()], self.vectors, index, factor, sources)
    }

    /// The dot product of `v` with each of the first `out.len()` vectors, an even number.
    pub(crate) fn dots(&self, v: &[T], out: &mut [f64]) {
        for (out, first) in out.chunks_mut(GROUP).zip((0..).step_by(GROUP)) {
            dots(&self.memory[self.aligned.clone()], self.vectors, first, v, out);
        }
    }

    /// For each entry, (Σs² / Σy²)^¼ over the first `pairs` pairs.
    pub(crate) fn root_ratios(&self, pairs: usize, out: &mut [T]) {
        for (block, out) in self.memory[self.aligned.clone()].chunks(self.vectors * BLOCK).zip(out.chunks_mut(BLOCK)) {
            let mut squares = [[0.0; BLOCK]; 2];
            for (index, row) in block.chunks(block.len() / self.vectors).take(2 * pairs).enumerate() {
                squares[index % 2].iter_mut().zip(row).for_each(|(sum, entry)| *sum += entry.widen() * entry.widen());
            }
            for ((out, s), y) in out.iter_mut().zip(squares[0]).zip(squares[1]) {
                *out = T::narrow(Float::sqrt(Float::sqrt(s / y)));
            }
        }
    }

    /// `out = factor·base + Σ weights[k]·vector[k]`, where `base` is `out` itself if absent.
    pub(crate) fn combine(&self, out: &mut [T], factor: T, base: Option<&[T]>, weights: &[f64]) {
        combine(&self.memory[self.aligned.clone()], self.vectors, out, factor, base, weights);
    }
}

/// The entry at which to cut `size` stored numbers for two threads, if they are that many.
fn cut(size: usize, vectors: usize) -> Option<usize> {
    (size > PIECE && size >= 2 * vectors * BLOCK).then(|| size / (vectors * BLOCK) / 2 * BLOCK)
}

fn store_pair<T: Scalar>(blocks: &mut [T], vectors: usize, index: usize, factor: T, sources: [&[T]; 4]) -> [f64; 2] {
    if let Some(at) = cut(blocks.len() / 4, vectors).map(|at| 4 * at) {
        let (head, tail) = blocks.split_at_mut(at * vectors);
        let (left, right) = join(
            || store_pair(head, vectors, index, factor, sources.map(|source| &source[..at])),
            || store_pair(tail, vectors, index, factor, sources.map(|source| &source[at..])),
        );
        return from_fn(|k| left[k] + right[k]);
    }
    let mut sums = [0.0; 2];
    for (block, start) in blocks.chunks_mut(vectors * BLOCK).zip((0..).step_by(BLOCK)) {
        let (stride, length) = (block.len() / vectors, BLOCK.min(sources[0].len() - start));
        let (s, y) = block[index * stride..].split_at_mut(stride);
        let inputs = sources.map(|source| &source[start..][..length]);
        let part = sweep([&mut s[..length], &mut y[..length]], inputs, move |[s, y], [to, from, after, before]| {
            (*s, *y) = (factor * (to - from), factor * (after - before));
            [*s * *y, *y * *y]
        });
        sums = from_fn(|k| sums[k] + part[k]);
    }
    sums
}

fn dots<T: Scalar>(blocks: &[T], vectors: usize, first: usize, v: &[T], out: &mut [f64]) {
    if let Some(at) = cut(blocks.len(), vectors) {
        let (head, tail) = blocks.split_at(at * vectors);
        let rest = &mut [0.0; GROUP][..out.len()];
        join(|| dots(head, vectors, first, &v[..at], out), || dots(tail, vectors, first, &v[at..], rest));
        return out.iter_mut().zip(rest).for_each(|(out, rest)| *out += *rest);
    }
    out.fill(0.0);
    super::vectorized!(simd => {
        for (block, v) in blocks.chunks(vectors * BLOCK).zip(v.chunks(BLOCK)) {
            let stride = block.len() / vectors;
            let (fours, rest) = out.as_chunks_mut::<4>();
            for (k, out) in fours.iter_mut().enumerate() {
                add_dots(simd, &block[(first + 4 * k) * stride..], stride, v, out);
            }
            if let Some(out) = rest.first_chunk_mut::<2>() {
                add_dots(simd, &block[(first + 4 * fours.len()) * stride..], stride, v, out);
            }
        }
    });
}

#[inline(always)]
fn add_dots<S: Simd, T: Scalar, const N: usize>(simd: S, block: &[T], stride: usize, v: &[T], out: &mut [f64; N]) {
    let lanes = T::Native::<S>::LEN;
    let whole = v.len() / lanes * lanes;
    let mut sums = [T::Native::<S>::splat(simd, T::zero()); N];
    let mut rows: [&[T]; N] = [&[]; N];
    for k in 0..N {
        rows[k] = &block[k * stride..][..stride];
    }
    for (i, v) in v.chunks_exact(lanes).enumerate() {
        add_products(simd, &mut sums, &rows, i * lanes, T::Native::<S>::from_slice(simd, v));
    }
    if whole < v.len() {
        add_products(simd, &mut sums, &rows, whole, padded(simd, &v[whole..]));
    }
    for k in 0..N {
        out[k] += sums[k].reduce_sum().widen();
    }
}

#[inline(always)]
fn add_products<S: Simd, T: Scalar, const N: usize>(
    simd: S,
    sums: &mut [T::Native<S>; N],
    rows: &[&[T]; N],
    at: usize,
    v: T::Native<S>,
) {
    for k in 0..N {
        sums[k] = v.mul_add(T::Native::<S>::from_slice(simd, &rows[k][at..at + T::Native::<S>::LEN]), sums[k]);
    }
}

#[inline(always)]
fn padded<S: Simd, T: Scalar>(simd: S, entries: &[T]) -> T::Native<S> {
    T::Native::<S>::from_fn(
        simd,
        #[inline(always)]
        |lane| entries.get(lane).copied().unwrap_or(T::zero()),
    )
}

fn combine<T: Scalar>(blocks: &[T], vectors: usize, out: &mut [T], factor: T, base: Option<&[T]>, weights: &[f64]) {
    if let Some(at) = cut(blocks.len(), vectors) {
        let ((head, tail), (left, right)) = (blocks.split_at(at * vectors), out.split_at_mut(at));
        join(
            || combine(head, vectors, left, factor, base.map(|base| &base[..at]), weights),
            || combine(tail, vectors, right, factor, base.map(|base| &base[at..]), weights),
        );
        return;
    }
    super::vectorized!(simd => {
        // Backwards, because `dots` has just left the last blocks in the cache.
        for (index, (block, out)) in blocks.chunks(vectors * BLOCK).zip(out.chunks_mut(BLOCK)).enumerate().rev() {
            let base = base.map(|base| &base[index * BLOCK..][..out.len()]);
            let terms = Terms { block, stride: block.len() / vectors, weights, factor, base };
            let at = terms.write::<_, 4>(simd, out, 0);
            let at = terms.write::<_, 1>(simd, out, at);
            terms.write_tail(simd, out, at);
        }
    });
}

/// The terms of one block of a combination.
struct Terms<'a, T> {
    block: &'a [T],
    stride: usize,
    weights: &'a [f64],
    factor: T,
    base: Option<&'a [T]>,
}

impl<T: Scalar> Terms<'_, T> {
    /// Writes `N` registers at a time from `at` on, while they fit. Returns where it stopped.
    #[inline(always)]
    fn write<S: Simd, const N: usize>(&self, simd: S, out: &mut [T], mut at: usize) -> usize {
        let lanes = T::Native::<S>::LEN;
        while at + N * lanes <= out.len() {
            let base = &self.base.unwrap_or(out)[at..at + N * lanes];
            let mut sums = [T::Native::<S>::splat(simd, T::zero()); N];
            for k in 0..N {
                sums[k] = T::Native::<S>::from_slice(simd, &base[k * lanes..][..lanes]);
            }
            for (k, sum) in self.add(simd, at, sums).into_iter().enumerate() {
                sum.store_slice(&mut out[at + k * lanes..][..lanes]);
            }
            at += N * lanes;
        }
        at
    }

    #[inline(always)]
    fn write_tail<S: Simd>(&self, simd: S, out: &mut [T], at: usize) {
        if at < out.len() {
            let [sum] = self.add(simd, at, [padded(simd, &self.base.unwrap_or(out)[at..])]);
            out[at..].iter_mut().zip(sum.as_slice()).for_each(|(out, sum)| *out = *sum);
        }
    }

    #[inline(always)]
    fn add<S: Simd, const N: usize>(&self, simd: S, at: usize, mut sums: [T::Native<S>; N]) -> [T::Native<S>; N] {
        let lanes = T::Native::<S>::LEN;
        for sum in &mut sums {
            *sum *= self.factor;
        }
        for (index, &weight) in self.weights.iter().enumerate() {
            let weight = T::Native::<S>::splat(simd, T::narrow(weight));
            let row = &self.block[index * self.stride + at..][..N * lanes];
            for k in 0..N {
                sums[k] = weight.mul_add(T::Native::<S>::from_slice(simd, &row[k * lanes..][..lanes]), sums[k]);
            }
        }
        sums
    }
}
