//! Storage for L-BFGS's pairs, interleaved so that one sequential pass serves all of them.

use super::join;
use crate::parameters::Scalar;
use alloc::vec::Vec;
use core::ops::Range;
use fearless_simd::{Simd, SimdBase, SimdFloat};

/// Entries of one vector in a block: four AVX-512 registers of `f64`.
const BLOCK: usize = 32;
/// The most dot products that one pass returns.
const GROUP: usize = 24;
/// The most stored numbers for one thread.
const PIECE: usize = 1 << 19;
const CACHE_LINE: usize = 64;

type Register<S, T> = <T as fearless_simd::SimdFloatElement>::Native<S>;

/// A fixed number of vectors of one length. Each block holds the same run of entries of every vector;
/// the last is shorter, and padded with zeros to a whole cache line.
#[derive(Debug)]
pub(crate) struct History<T> {
    memory: Vec<T>,
    aligned: Range<usize>,
    vectors: usize,
}

/// A step to store as s = `factor`·(x⁺ - x) and y = `factor`·(g⁺ - g), in vectors `index` and `index + 1`.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'a, T> {
    pub(crate) index: usize,
    pub(crate) factor: T,
    /// x⁺, x and g.
    pub(crate) ends: [&'a [T]; 3],
}

/// The inputs of a pass that takes dot products with `v`, after storing `pair` if there is one; then `v` is its g⁺.
/// With `units`, s is divided by them, and y and `v` are multiplied.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a, T> {
    pub(crate) v: &'a [T],
    pub(crate) units: Option<&'a [T]>,
    pub(crate) pair: Option<Pair<'a, T>>,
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
    #[inline]
    pub(crate) fn visit(&mut self, index: usize, length: usize, mut visit: impl FnMut(Range<usize>, &mut [T])) {
        let blocks = self.memory[self.aligned.clone()].chunks_mut(self.vectors * BLOCK);
        for (block, start) in blocks.zip((0..).step_by(BLOCK)) {
            let (run, offset) = (start..length.min(start + BLOCK), index * stride(block, self.vectors));
            visit(run.clone(), &mut block[offset..][..run.len()]);
        }
    }

    /// Writes entry `index` of the first `out.len()` vectors.
    pub(crate) fn entries(&self, index: usize, out: &mut [f64]) {
        let rest = &self.memory[self.aligned.clone()][index / BLOCK * BLOCK * self.vectors..];
        let stored = rest[index % BLOCK..].iter().step_by(stride(rest, self.vectors));
        out.iter_mut().zip(stored).for_each(|(out, entry)| *out = entry.widen());
    }

    /// For each entry, (Σs² / Σy²)^¼ over the first `pairs` pairs.
    pub(crate) fn root_ratios(&self, pairs: usize, out: &mut [T]) {
        let blocks = self.memory[self.aligned.clone()].chunks(self.vectors * BLOCK);
        super::vectorized!(_ => for (block, out) in blocks.zip(out.chunks_mut(BLOCK)) {
            let mut squares = [[0.0; BLOCK]; 2];
            for (index, row) in block.chunks(stride(block, self.vectors)).take(2 * pairs).enumerate() {
                squares[index % 2].iter_mut().zip(row).for_each(|(sum, entry)| *sum += entry.widen() * entry.widen());
            }
            for ((out, s), y) in out.iter_mut().zip(&squares[0]).zip(&squares[1]) {
                *out = T::narrow(num_traits::Float::sqrt(num_traits::Float::sqrt(s / y)));
            }
        });
    }

    /// Writes the dot products with the first `out.len()` vectors. Returns the new pair's s·y and y·y.
    pub(crate) fn dots(&mut self, mut pass: Pass<'_, T>, out: &mut [f64]) -> [f64; 2] {
        let (blocks, (head, rest)) = (&mut self.memory[self.aligned.clone()], out.split_at_mut(out.len().min(GROUP)));
        let own = dots(blocks, self.vectors, 0, pass, head);
        pass.pair = None;
        for (out, first) in rest.chunks_mut(GROUP).zip((GROUP..).step_by(GROUP)) {
            dots(blocks, self.vectors, first, pass, out);
        }
        own
    }

    /// `out = factor·v + Σ weights[k]·vector[k]`. With `units`, both `v` and the result are multiplied by them.
    pub(crate) fn combine(&self, out: &mut [T], factor: T, v: &[T], units: Option<&[T]>, weights: &[T]) {
        combine(&self.memory[self.aligned.clone()], self.vectors, out, Terms { factor, v, units, weights });
    }
}

#[inline(always)]
fn stride<T>(block: &[T], vectors: usize) -> usize {
    if block.len() >= vectors * BLOCK { BLOCK } else { block.len() / vectors }
}

/// The entry at which to cut `size` stored numbers for two threads, if they are that many.
fn cut(size: usize, vectors: usize) -> Option<usize> {
    (size > PIECE).then(|| size / (vectors * BLOCK) / 2 * BLOCK)
}

/// `N` registers from `at` on. A single one is padded with zeros where the entries end.
#[inline(always)]
fn load<S: Simd, T: Scalar, const N: usize>(simd: S, entries: &[T], at: usize) -> [Register<S, T>; N] {
    let lanes = Register::<S, T>::LEN;
    let mut registers = [Register::<S, T>::splat(simd, T::zero()); N];
    if N == 1 && at + lanes > entries.len() {
        registers[0] = Register::<S, T>::from_fn(
            simd,
            #[inline(always)]
            |lane| entries.get(at + lane).copied().unwrap_or(T::zero()),
        );
    } else {
        let entries = &entries[at..at + N * lanes];
        for k in 0..N {
            registers[k] = Register::<S, T>::from_slice(simd, &entries[k * lanes..][..lanes]);
        }
    }
    registers
}

/// The inverse of [`load`].
#[inline(always)]
fn store<S: Simd, T: Scalar, const N: usize>(registers: [Register<S, T>; N], entries: &mut [T], at: usize) {
    let lanes = Register::<S, T>::LEN;
    if N == 1 && at + lanes > entries.len() {
        for lane in 0..lanes {
            if let Some(entry) = entries.get_mut(at + lane) {
                *entry = registers[0][lane];
            }
        }
    } else {
        let entries = &mut entries[at..at + N * lanes];
        for k in 0..N {
            registers[k].store_slice(&mut entries[k * lanes..][..lanes]);
        }
    }
}

/// Runs `$body` over the entries `$start..$end` of a block, with `$n` registers from `$at` on.
macro_rules! in_registers {
    ($simd:ident, $start:expr, $end:expr, |$n:ident, $at:ident| $body:expr) => {{
        let (mut $at, end, lanes) = ($start, $end, lanes::<_, T>($simd));
        while $at + 4 * lanes <= end {
            const $n: usize = 4;
            $body;
            $at += 4 * lanes;
        }
        while $at + 2 * lanes <= end && 4 * lanes > BLOCK {
            const $n: usize = 2;
            $body;
            $at += 2 * lanes;
        }
        while $at < end {
            const $n: usize = 1;
            $body;
            $at += lanes;
        }
    }};
}

#[inline(always)]
fn lanes<S: Simd, T: Scalar>(_: S) -> usize {
    Register::<S, T>::LEN
}

impl<T: Scalar> Pass<'_, T> {
    fn part(self, run: Range<usize>) -> Self {
        let pair = self.pair.map(|pair| Pair { ends: pair.ends.map(|end| &end[run.clone()]), ..pair });
        Self { v: &self.v[run.clone()], units: self.units.map(|units| &units[run]), pair }
    }

    /// Takes `N` registers of entries from `at` on. `rows` starts at their place in the first vector of the block.
    #[inline(always)]
    fn absorb<S: Simd, const N: usize>(
        &self,
        simd: S,
        at: usize,
        rows: &mut [T],
        stride: usize,
        first: usize,
        sums: &mut Sums<S, T>,
    ) {
        let mut v = load::<S, T, N>(simd, self.v, at);
        let units = self.units.map(
            #[inline(always)]
            |units| load::<S, T, N>(simd, units, at),
        );
        if let Some(Pair { index, factor, ends: [to, from, before] }) = self.pair {
            let (mut s, from, mut y) =
                (load::<S, T, N>(simd, to, at), load::<S, T, N>(simd, from, at), load::<S, T, N>(simd, before, at));
            for k in 0..N {
                (s[k], y[k]) = ((s[k] - from[k]) * factor, (v[k] - y[k]) * factor);
                if let Some(units) = &units {
                    // The padding must stay zero.
                    (s[k], y[k]) = (s[k] / units[k].max(T::min_positive_value()), y[k] * units[k]);
                }
                sums.own = [s[k].mul_add(y[k], sums.own[0]), y[k].mul_add(y[k], sums.own[1])];
            }
            store::<S, T, N>(s, rows, index * stride);
            store::<S, T, N>(y, rows, (index + 1) * stride);
        }
        if let Some(units) = units {
            for k in 0..N {
                v[k] *= units[k];
            }
        }
        for (index, sum) in sums.dots[..sums.count].iter_mut().enumerate() {
            let row = load::<S, T, N>(simd, rows, (first + index) * stride);
            for k in 0..N {
                *sum = row[k].mul_add(v[k], *sum);
            }
        }
    }
}

struct Sums<S: Simd, T: Scalar> {
    own: [Register<S, T>; 2],
    dots: [Register<S, T>; GROUP],
    count: usize,
}

fn dots<T: Scalar>(blocks: &mut [T], vectors: usize, first: usize, pass: Pass<'_, T>, out: &mut [f64]) -> [f64; 2] {
    let length = pass.v.len();
    if let Some(at) = cut(blocks.len(), vectors) {
        let ((head, tail), rest) = (blocks.split_at_mut(at * vectors), &mut [0.0; GROUP][..out.len()]);
        let (left, right) = join(
            || dots(head, vectors, first, pass.part(0..at), out),
            || dots(tail, vectors, first, pass.part(at..length), rest),
        );
        out.iter_mut().zip(rest).for_each(|(out, rest)| *out += *rest);
        return [left[0] + right[0], left[1] + right[1]];
    }
    super::vectorized!(simd => dots_on_one_thread(simd, blocks, vectors, first, pass, out))
}

#[inline(always)]
fn dots_on_one_thread<S: Simd, T: Scalar>(
    simd: S,
    blocks: &mut [T],
    vectors: usize,
    first: usize,
    pass: Pass<'_, T>,
    out: &mut [f64],
) -> [f64; 2] {
    let zero = Register::<S, T>::splat(simd, T::zero());
    let mut sums = Sums::<S, T> { own: [zero; 2], dots: [zero; GROUP], count: out.len() };
    for (index, block) in blocks.chunks_mut(vectors * BLOCK).enumerate() {
        let (start, stride) = (index * BLOCK, stride(block, vectors));
        in_registers!(simd, start, pass.v.len().min(start + BLOCK), |N, at| {
            pass.absorb::<S, N>(simd, at, &mut block[at - start..], stride, first, &mut sums)
        });
    }
    for (out, sum) in out.iter_mut().zip(&sums.dots) {
        *out = sum.reduce_sum().widen();
    }
    [sums.own[0].reduce_sum().widen(), sums.own[1].reduce_sum().widen()]
}

#[derive(Clone, Copy)]
struct Terms<'a, T> {
    factor: T,
    v: &'a [T],
    units: Option<&'a [T]>,
    weights: &'a [T],
}

impl<T: Scalar> Terms<'_, T> {
    fn part(self, run: Range<usize>) -> Self {
        Self { v: &self.v[run.clone()], units: self.units.map(|units| &units[run]), ..self }
    }

    /// Writes `N` registers of entries from `at` on; `rows` is as for [`Pass::absorb`].
    #[inline(always)]
    fn write<S: Simd, const N: usize>(&self, simd: S, at: usize, rows: &[T], stride: usize, out: &mut [T]) {
        let units = self.units.map_or(
            [Register::<S, T>::splat(simd, T::one()); N],
            #[inline(always)]
            |units| load::<S, T, N>(simd, units, at),
        );
        // The s and the y terms are summed apart, for two chains of additions in place of one.
        let mut sums = [load::<S, T, N>(simd, self.v, at), [Register::<S, T>::splat(simd, T::zero()); N]];
        for k in 0..N {
            sums[0][k] = sums[0][k] * units[k] * self.factor;
        }
        for (pair, weights) in self.weights.as_chunks::<2>().0.iter().enumerate() {
            for side in 0..2 {
                let row = load::<S, T, N>(simd, rows, (2 * pair + side) * stride);
                for k in 0..N {
                    sums[side][k] = row[k].mul_add(weights[side], sums[side][k]);
                }
            }
        }
        for k in 0..N {
            sums[0][k] = (sums[0][k] + sums[1][k]) * units[k];
        }
        store::<S, T, N>(sums[0], out, at);
    }
}

fn combine<T: Scalar>(blocks: &[T], vectors: usize, out: &mut [T], terms: Terms<'_, T>) {
    let length = out.len();
    if let Some(at) = cut(blocks.len(), vectors) {
        let ((head, tail), (left, right)) = (blocks.split_at(at * vectors), out.split_at_mut(at));
        join(
            || combine(tail, vectors, right, terms.part(at..length)),
            || combine(head, vectors, left, terms.part(0..at)),
        );
        return;
    }
    // Backwards by stretches, because `dots` has just left the last ones in the cache.
    const STRETCH: usize = 16;
    let count = length.div_ceil(BLOCK);
    super::vectorized!(simd => for stretch in (0..count.div_ceil(STRETCH)).rev() {
        for index in stretch * STRETCH..count.min((stretch + 1) * STRETCH) {
            let (start, block) = (index * BLOCK, &blocks[index * BLOCK * vectors..]);
            let stride = stride(block, vectors);
            in_registers!(simd, start, length.min(start + BLOCK), |N, at| {
                terms.write::<_, N>(simd, at, &block[at - start..], stride, out)
            });
        }
    });
}
