//! Dense data, in either memory layout.

use super::lines::{GROUP, LANES, Tile, load, split};
use super::moments::{Sums, terms};
use super::panels::{Lane, Packed, Panels, store};
use super::prefetch::{Upcoming, hint, prefetch};
use super::{Pick, Rows, TILE, Units, for_each, for_each_chunk, tiles};
use crate::kernel::vectorized;
use crate::parameters::{Scalar, first_non_finite};
use alloc::{borrow::Cow, boxed::Box, vec, vec::Vec};
use fearless_simd::{f64x8, prelude::*};

/// The entries in a tile of rows: a quarter of a typical first-level cache.
const TILE_ENTRIES: usize = 1536;

/// Columns that one thread gathers from rows at a time: enough to share cache lines, and few enough to stay in cache.
const GATHERED: usize = 64;

/// Whether so many of `coefficients` are zero that [`Rows::add_scores`] may leave their columns unread.
pub(crate) fn is_mostly_zero(coefficients: &[f64]) -> bool {
    2 * coefficients.iter().filter(|&&w| w != 0.0).count() < coefficients.len()
}

/// A matrix whose rows, or whose columns, are each one slice: its *lines*.
#[derive(Clone, Debug)]
pub(crate) struct Dense<'a, T: Scalar> {
    rows: usize,
    columns: usize,
    by_rows: bool,
    /// The lines one after another, unless they are `listed`.
    flat: Cow<'a, [T]>,
    listed: Vec<&'a [T]>,
}

impl<'a, T: Scalar> Dense<'a, T> {
    pub(crate) fn flat(rows: usize, columns: usize, by_rows: bool, flat: impl Into<Cow<'a, [T]>>) -> Self {
        Self { rows, columns, by_rows, flat: flat.into(), listed: Vec::new() }
    }

    pub(crate) fn listed(rows: usize, columns: usize, by_rows: bool, listed: Vec<&'a [T]>) -> Self {
        Self { rows, columns, by_rows, flat: Cow::Borrowed(&[]), listed }
    }

    pub(crate) fn is_by_rows(&self) -> bool {
        self.by_rows
    }

    #[inline(always)]
    pub(crate) fn line(&self, index: usize) -> &[T] {
        self.lines()(index)
    }

    /// [`line`](Self::line), with the fields read once.
    #[inline(always)]
    fn lines<'s>(&'s self) -> impl Fn(usize) -> &'s [T] + Copy {
        let (flat, listed) = (&self.flat[..], &self.listed[..]);
        let length = if self.by_rows { self.columns } else { self.rows };
        move |index| if listed.is_empty() { &flat[index * length..][..length] } else { listed[index] }
    }

    /// The entries of a matrix that is stored by columns, row after row.
    pub(crate) fn transposed(&self) -> Vec<T> {
        let mut flat = vec![T::zero(); self.stored()];
        for rows in tiles(0..self.rows, 64) {
            for j in 0..self.columns {
                for (i, &entry) in rows.clone().zip(&self.line(j)[rows.clone()]) {
                    flat[i * self.columns + j] = entry;
                }
            }
        }
        flat
    }

    #[inline(always)]
    fn row_tile<'s>(&'s self, pick: &Pick<'s>, centre: &'s [f64]) -> Tile<'s, impl Fn(usize) -> &'s [T], true> {
        let (line, pick) = (self.lines(), pick.clone());
        let extent = if matches!(pick, Pick::Range(_)) { self.tile_rows() * self.columns } else { 0 };
        Tile { line: move |k| line(pick.row(k)), centre, extent }
    }

    #[inline(always)]
    fn column_tile<'s>(&'s self, first: usize, centre: &'s [f64]) -> Tile<'s, impl Fn(usize) -> &'s [T], false> {
        let line = self.lines();
        Tile { line: move |j| &line(j)[first..], centre, extent: self.columns }
    }

    #[inline(always)]
    fn row_moments<S: Simd, const N: usize>(
        &self,
        simd: S,
        first: usize,
        weights: [f64; N],
        units: Units,
        sums: &mut Sums,
    ) {
        let (line, p) = (self.lines(), self.columns);
        // Later rows are fetched in the order of memory, which the processor then follows by itself.
        let ahead = line(first).as_ptr().wrapping_add((TILE_ENTRIES / 2).max(GROUP * p));
        let mut rows = [(&[][..], &[][..]); N];
        for k in 0..N {
            rows[k] = split(line(first + k), p);
        }
        let (centre, scale) = (split(units.centre, p), split(units.scale, p));
        let [a, b, c] = &mut sums.totals;
        let sums = [a[..p].as_chunks_mut::<LANES>(), b[..p].as_chunks_mut(), c[..p].as_chunks_mut()];
        for at in 0..centre.0.len() {
            let mut totals = [f64x8::splat(simd, -0.0); 3];
            for k in 0..N {
                hint(ahead.wrapping_add((at * N + k) * LANES));
                let deviation = load(simd, &rows[k].0[at]) - load(simd, &centre.0[at]);
                totals =
                    terms(totals, deviation, deviation.abs(), weights[k].simd_into(simd), load(simd, &scale.0[at]));
            }
            for s in 0..3 {
                sums[s].0[at] = (totals[s] + load(simd, &sums[s].0[at])).into();
            }
        }
        for at in 0..centre.1.len() {
            let mut totals = [-0.0; 3];
            for k in 0..N {
                let deviation = rows[k].1[at].widen() - centre.1[at];
                totals = terms(totals, deviation, deviation.abs(), weights[k], scale.1[at]);
            }
            for s in 0..3 {
                sums[s].1[at] += totals[s];
            }
        }
    }

    #[inline(always)]
    fn column_moments<S: Simd>(&self, simd: S, first: usize, weights: &[f64], units: Units, sums: &mut Sums) {
        let count = weights.len();
        let weights = split(weights, count);
        for j in 0..self.columns {
            let (column, centre, scale) = (split(&self.line(j)[first..], count), units.centre[j], units.scale[j]);
            let mut lanes = [f64x8::splat(simd, 0.0); 3];
            let next = self.line((j + 1) % self.columns)[first..].as_ptr().wrapping_add(if j + 1 == self.columns {
                count
            } else {
                0
            });
            for (at, (entries, weights)) in column.0.iter().zip(weights.0).enumerate() {
                hint(next.wrapping_add(at * LANES));
                let deviation = load(simd, entries) - centre;
                lanes = terms(lanes, deviation, deviation.abs(), load(simd, weights), scale.simd_into(simd));
            }
            let mut totals = [lanes[0].reduce_sum(), lanes[1].reduce_sum(), lanes[2].reduce_sum()];
            for (entry, &weight) in column.1.iter().zip(weights.1) {
                let deviation = entry.widen() - centre;
                totals = terms(totals, deviation, deviation.abs(), weight, scale);
            }
            sums.add(j, totals);
        }
    }

    fn pack_as<U: Lane>(&self, first: usize, factors: &[f64], units: Units, panels: &mut Panels<U>) {
        let line = self.lines();
        let (groups, rest) = factors.as_chunks::<GROUP>();
        let rest = (groups.len() * GROUP..).zip(rest);
        if self.by_rows {
            return vectorized!(simd => {
                for (i, &factors) in (0..).step_by(GROUP).zip(groups) {
                    let rows = [line(first + i), line(first + i + 1), line(first + i + 2), line(first + i + 3)];
                    panels.write_rows(simd, i, rows, factors, units);
                }
                for (i, &factor) in rest {
                    panels.write_rows(simd, i, [line(first + i)], [factor], units);
                }
            });
        }
        let (centres, scales) = (split(units.centre, self.columns).0, split(units.scale, self.columns).0);
        vectorized!(simd => for (group, (centre, scale)) in centres.iter().zip(scales).enumerate() {
            let (mut columns, mut next) = ([&[][..]; LANES], [core::ptr::null(); LANES]);
            for lane in 0..LANES {
                let j = group * LANES + lane;
                columns[lane] = &line(j)[first..][..factors.len()];
                let (following, skip) = if j + LANES < self.columns { (j + LANES, 0) } else { (lane, factors.len()) };
                next[lane] = line(following).as_ptr().wrapping_add(first + skip);
            }
            let (centre, scale) = (load(simd, centre), load(simd, scale));
            let lines = &mut panels.lines_mut(group * LANES)[..factors.len()];
            for i in 0..factors.len() {
                let mut entries = [T::zero(); LANES];
                for lane in 0..LANES {
                    entries[lane] = columns[lane][i];
                }
                hint(next[i % LANES].wrapping_add(i));
                store::<_, U>(&mut lines[i], group * LANES, (load(simd, &entries) - centre) * factors[i] * scale);
            }
        });
        for j in centres.len() * LANES..self.columns {
            let (centre, scale) = (units.centre[j], units.scale[j]);
            for ((out, entry), factor) in panels.column_mut(j).zip(&line(j)[first..]).zip(factors) {
                *out = U::narrow((entry.widen() - centre) * factor * scale);
            }
        }
    }
}

impl<T: Scalar> Rows for Dense<'_, T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn stored(&self) -> usize {
        self.rows * self.columns
    }

    fn tile_rows(&self) -> usize {
        // Losses vectorize from 16 rows on, which matters unless the rows are very long.
        let least = if self.columns > TILE_ENTRIES { GROUP } else { 16 };
        if self.by_rows { 1 << (TILE_ENTRIES / self.columns.max(1)).clamp(least, TILE).ilog2() } else { TILE }
    }

    fn gaps(&self) -> Option<&[bool]> {
        None
    }

    fn prefetch(&self, rows: &[usize]) {
        if self.by_rows {
            // The processor follows the rest of a long row by itself.
            rows.iter().for_each(|&i| prefetch(&self.line(i)[..self.columns.min(128)]));
        }
    }

    fn rows_after(&self, row: usize, count: usize) -> Option<Upcoming> {
        self.by_rows.then(|| Upcoming::new(self.line(row).as_ptr_range().end, count * self.columns))
    }

    fn add_scores(&self, pick: &Pick, centre: &[f64], coefficients: &[f64], scores: &mut [f64]) {
        match pick {
            _ if self.by_rows => vectorized!(simd => self.row_tile(pick, centre).add_dots(simd, coefficients, scores)),
            Pick::Range(rows) if is_mostly_zero(coefficients) => vectorized!(_ => {
                for (j, (&centre, &w)) in centre.iter().zip(coefficients).enumerate().filter(|(_, (_, w))| **w != 0.0) {
                    scores.iter_mut().zip(&self.line(j)[rows.clone()]).for_each(|(sum, x)| *sum += (x.widen() - centre) * w);
                }
            }),
            Pick::Range(rows) => {
                vectorized!(simd => self.column_tile(rows.start, centre).add_combination(simd, coefficients, scores));
            }
            Pick::Listed(rows) => {
                let skips = is_mostly_zero(coefficients);
                for (j, (centre, coefficient)) in centre.iter().zip(coefficients).enumerate() {
                    if skips && *coefficient == 0.0 {
                        continue;
                    }
                    let column = self.line(j);
                    scores
                        .iter_mut()
                        .zip(*rows)
                        .for_each(|(sum, &i)| *sum += (column[i].widen() - centre) * coefficient);
                }
            }
        }
    }

    fn add_gradient(&self, pick: &Pick, centre: &[f64], slopes: &[f64], gradient: &mut [f64]) {
        match pick {
            _ if self.by_rows => {
                vectorized!(simd => self.row_tile(pick, centre).add_combination(simd, slopes, gradient))
            }
            Pick::Range(rows) => {
                vectorized!(simd => self.column_tile(rows.start, centre).add_dots(simd, slopes, gradient))
            }
            Pick::Listed(rows) => {
                for (j, (sum, centre)) in gradient.iter_mut().zip(centre).enumerate() {
                    let column = self.line(j);
                    *sum +=
                        rows.iter().zip(slopes).map(|(&i, slope)| (column[i].widen() - centre) * slope).sum::<f64>();
                }
            }
        }
    }

    fn add_moments(&self, first: usize, weights: &[f64], units: Units, sums: &mut Sums) {
        if !self.by_rows {
            return vectorized!(simd => self.column_moments(simd, first, weights, units, sums));
        }
        let (groups, rest) = weights.as_chunks::<GROUP>();
        vectorized!(simd => {
            for (index, &weights) in groups.iter().enumerate() {
                self.row_moments(simd, first + index * GROUP, weights, units, sums);
            }
            for (index, &weight) in rest.iter().enumerate() {
                self.row_moments(simd, first + groups.len() * GROUP + index, [weight], units, sums);
            }
        });
    }

    fn pack(&self, first: usize, factors: &[f64], units: Units, out: Packed) {
        match out {
            Packed::Single(panels) => self.pack_as(first, factors, units, panels),
            Packed::Double(panels) => self.pack_as(first, factors, units, panels),
        }
    }

    fn read_columns(&self, columns: &[usize]) -> Vec<Vec<f64>> {
        let mut copies: Vec<Vec<f64>> = columns.iter().map(|_| Vec::with_capacity(self.rows)).collect();
        if !self.by_rows {
            for_each(&mut copies, self.rows, |k, copy| copy.extend(self.line(columns[k]).iter().map(|x| x.widen())));
            return copies;
        }
        let line = self.lines();
        for_each_chunk(&mut copies, GATHERED, 0, &|piece, copies| {
            for rows in tiles(0..self.rows, 2 * LANES) {
                for (copy, &j) in copies.iter_mut().zip(&columns[piece * GATHERED..]) {
                    copy.extend(rows.clone().map(|i| line(i)[j].widen()));
                }
            }
        });
        copies
    }

    fn select(&self, columns: &[usize]) -> Box<dyn Rows> {
        Box::new(Dense::flat(self.rows, columns.len(), false, self.read_columns(columns).concat()))
    }

    fn find_non_finite(&self) -> Option<(usize, usize, f64)> {
        let lines = 0..if self.by_rows { self.rows } else { self.columns };
        let found = lines.filter_map(|k| first_non_finite(self.line(k)).map(|(at, entry)| (k, at, entry.widen())));
        found
            .map(|(k, at, entry)| if self.by_rows { (k, at, entry) } else { (at, k, entry) })
            .min_by_key(|found| found.0)
    }
}
