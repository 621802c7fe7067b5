//! The two products of a dense matrix and a vector. A *line* is a row or a column, whichever is contiguous.

use super::prefetch::hint;
use crate::parameters::Scalar;
use fearless_simd::{f64x8, prelude::*};

/// The entries of an `f64x8`, which is one cache line.
pub(super) const LANES: usize = 8;
/// Lines that are read together, so that they share the loads and stores of the vector.
pub(super) const GROUP: usize = 4;

/// Eight entries, widened.
#[inline(always)]
pub(super) fn load<S: Simd, T: Scalar>(simd: S, entries: &[T; LANES]) -> f64x8<S> {
    let [a, b, c, d, e, f, g, h] = *entries;
    [a.widen(), b.widen(), c.widen(), d.widen(), e.widen(), f.widen(), g.widen(), h.widen()].simd_into(simd)
}

/// The first `length` entries, as whole vectors and a rest.
#[inline(always)]
pub(super) fn split<T>(line: &[T], length: usize) -> (&[[T; LANES]], &[T]) {
    line[..length].as_chunks()
}

/// The lines of one tile, less their centres. Columns have a centre each, and rows one for each entry.
pub(super) struct Tile<'c, F, const OF_ROWS: bool> {
    pub(super) line: F,
    pub(super) centre: &'c [f64],
    /// For rows, how many entries on the next tile starts; 0 if there is no telling. For columns, how many there are.
    /// The processor's own prefetching pauses while a tile is read for the second time, so each product fetches ahead.
    pub(super) extent: usize,
}

/// `N` lines of a tile, cut to one length.
struct Group<'a, T, const N: usize, const OF_ROWS: bool> {
    lines: [(&'a [[T; LANES]], &'a [T]); N],
    entry_centres: (&'a [[f64; LANES]], &'a [f64]),
    line_centres: [f64; N],
    /// Where [`fetch`](Self::fetch) starts.
    ahead: [*const T; N],
}

impl<T: Scalar, const N: usize, const OF_ROWS: bool> Group<'_, T, N, OF_ROWS> {
    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, line: usize, at: usize) -> f64x8<S> {
        let entries = load(simd, &self.lines[line].0[at]);
        if OF_ROWS { entries - load(simd, &self.entry_centres.0[at]) } else { entries - self.line_centres[line] }
    }

    /// Rows fetch their share of one `half` of the next tile, in the order of memory. A tile of columns may be too
    /// large to have two in the cache, so columns fetch the next group.
    #[inline(always)]
    fn fetch(&self, half: usize, at: usize) {
        for k in 0..if OF_ROWS { N / 2 } else { N } {
            hint(if OF_ROWS {
                self.ahead[half % N].wrapping_add((at * N / 2 + k) * LANES)
            } else {
                self.ahead[k].wrapping_add(at * LANES)
            });
        }
    }

    #[inline(always)]
    fn rest(&self, line: usize, at: usize) -> f64 {
        self.lines[line].1[at].widen() - if OF_ROWS { self.entry_centres.1[at] } else { self.line_centres[line] }
    }
}

impl<'a, T: Scalar, F: Fn(usize) -> &'a [T], const OF_ROWS: bool> Tile<'a, F, OF_ROWS> {
    #[inline(always)]
    fn group<const N: usize>(&self, first: usize, length: usize) -> Group<'a, T, N, OF_ROWS> {
        let entry_centres = split(self.centre, if OF_ROWS { length } else { 0 });
        let (lines, ahead) = ([(&[][..], &[][..]); N], [core::ptr::null(); N]);
        let mut group = Group { lines, entry_centres, line_centres: [0.0; N], ahead };
        for k in 0..N {
            group.lines[k] = split((self.line)(first + k), length);
            if OF_ROWS {
                group.ahead[k] = (self.line)(0).as_ptr().wrapping_add(((2 + k) * self.extent + first * length) / 2);
            } else {
                let (next, skip) = if first + k + N < self.extent { (first + k + N, 0) } else { (k, length) };
                group.ahead[k] = (self.line)(next).as_ptr().wrapping_add(skip);
                group.line_centres[k] = self.centre[first + k];
            }
        }
        group
    }

    /// `out[k] += line(k)·v`.
    #[inline(always)]
    pub(super) fn add_dots<S: Simd>(&self, simd: S, v: &[f64], out: &mut [f64]) {
        let (groups, rest) = out.as_chunks_mut::<GROUP>();
        for (index, out) in groups.iter_mut().enumerate() {
            self.group_dots(simd, index * GROUP, v, out);
        }
        for (index, out) in rest.iter_mut().enumerate() {
            self.group_dots(simd, groups.len() * GROUP + index, v, core::array::from_mut(out));
        }
    }

    #[inline(always)]
    fn group_dots<S: Simd, const N: usize>(&self, simd: S, first: usize, v: &[f64], out: &mut [f64; N]) {
        let (group, (vectors, rest)) = (self.group::<N>(first, v.len()), split(v, v.len()));
        let mut totals = *out;
        if !vectors.is_empty() {
            let mut sums = [f64x8::splat(simd, 0.0); N];
            for at in 0..vectors.len() {
                let v = load(simd, &vectors[at]);
                for k in 0..N {
                    sums[k] = group.vector(simd, k, at).mul_add(v, sums[k]);
                }
                group.fetch(0, at);
            }
            for k in 0..N {
                totals[k] += sums[k].reduce_sum();
            }
        }
        for at in 0..rest.len() {
            for k in 0..N {
                totals[k] += group.rest(k, at) * rest[at];
            }
        }
        *out = totals;
    }

    /// `out += Σₖ factors[k]·line(k)`.
    #[inline(always)]
    pub(super) fn add_combination<S: Simd>(&self, simd: S, factors: &[f64], out: &mut [f64]) {
        let (groups, rest) = factors.as_chunks::<GROUP>();
        for (index, &factors) in groups.iter().enumerate() {
            self.group_combination(simd, index * GROUP, factors, out);
        }
        for (index, &factor) in rest.iter().enumerate() {
            self.group_combination(simd, groups.len() * GROUP + index, [factor], out);
        }
    }

    #[inline(always)]
    fn group_combination<S: Simd, const N: usize>(&self, simd: S, first: usize, factors: [f64; N], out: &mut [f64]) {
        let group = self.group::<N>(first, out.len());
        let (vectors, rest) = out.as_chunks_mut::<LANES>();
        // `out` comes last in each sum, so that one group need not wait for the store of the one before.
        for at in 0..vectors.len() {
            let mut sum = group.vector(simd, 0, at) * factors[0];
            for k in 1..N {
                sum = group.vector(simd, k, at).mul_add(factors[k], sum);
            }
            group.fetch(1, at);
            vectors[at] = (sum + load(simd, &vectors[at])).into();
        }
        for at in 0..rest.len() {
            let mut sum = -0.0;
            for k in 0..N {
                sum += group.rest(k, at) * factors[k];
            }
            rest[at] += sum;
        }
    }
}
