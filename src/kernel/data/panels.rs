//! A tile of data, centred, scaled and packed for products of its columns.

use super::lines::{LANES, load, split};
use super::prefetch::{distant_hint, hint, prefetch};
use super::triangle::Triangle;
use crate::kernel::vectorized;
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use fearless_simd::{f32x16, f64x8, prelude::*};

/// The map x ↦ (x - centre)·scale, for each column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units<'a> {
    pub(crate) centre: &'a [f64],
    pub(crate) scale: &'a [f64],
}

/// Where a data matrix packs a tile.
pub(crate) enum Packed<'a> {
    Single(&'a mut Panels<f32>),
    Double(&'a mut Panels<f64>),
}

/// A scalar in which products can be formed.
pub(crate) trait Lane: Scalar {
    /// One cache line of it.
    type Line: Copy;
    type Vector<S: Simd>: SimdFloat<S, Element = Self, Array = Self::Line>;
    fn lines(entries: &[Self]) -> &[Self::Line];
    fn entries(line: &Self::Line) -> &[Self];
    const WIDTH: usize = 64 / size_of::<Self>();
    fn packed(panels: &mut Panels<Self>) -> Packed<'_>;
}

macro_rules! lane {
    ($scalar:ty, $vector:ident, $variant:ident) => {
        impl Lane for $scalar {
            type Line = [$scalar; 64 / size_of::<$scalar>()];
            type Vector<S: Simd> = $vector<S>;
            #[inline(always)]
            fn lines(entries: &[Self]) -> &[Self::Line] {
                entries.as_chunks().0
            }
            #[inline(always)]
            fn entries(line: &Self::Line) -> &[Self] {
                line
            }
            fn packed(panels: &mut Panels<Self>) -> Packed<'_> {
                Packed::$variant(panels)
            }
        }
    };
}
lane!(f32, f32x16, Single);
lane!(f64, f64x8, Double);

/// A tile, cut into panels of columns that are one cache line wide. Each panel is stored row after row.
#[derive(Debug)]
pub(crate) struct Panels<U> {
    memory: Vec<U>,
    /// Where the first cache line starts.
    aligned: usize,
    /// The length of a panel.
    stride: usize,
    columns: usize,
}

impl<U: Lane> Panels<U> {
    pub(super) fn new(rows: usize, columns: usize) -> Self {
        // An odd number of lines keeps the panels out of each other's cache sets.
        let stride = (rows | 1) * U::WIDTH;
        let memory = vec![U::zero(); columns.div_ceil(U::WIDTH) * stride + U::WIDTH];
        Self { aligned: memory.as_ptr().align_offset(64).min(U::WIDTH), memory, stride, columns }
    }

    #[inline(always)]
    fn index(&self, row: usize, column: usize) -> usize {
        self.aligned + column / U::WIDTH * self.stride + row * U::WIDTH + column % U::WIDTH
    }

    #[inline(always)]
    pub(super) fn entry_mut(&mut self, row: usize, column: usize) -> &mut U {
        let index = self.index(row, column);
        &mut self.memory[index]
    }

    #[inline(always)]
    pub(super) fn column_mut(&mut self, column: usize) -> impl Iterator<Item = &mut U> {
        let (start, lane) = (self.index(0, column - column % U::WIDTH), column % U::WIDTH);
        self.memory[start..][..self.stride].chunks_exact_mut(U::WIDTH).map(move |line| &mut line[lane])
    }

    #[inline(always)]
    pub(super) fn write_row<S: Simd, T: Scalar>(
        &mut self,
        simd: S,
        row: usize,
        entries: &[T],
        factor: f64,
        units: Units,
    ) {
        let p = self.columns;
        let (entries, centre, scale) = (split(entries, p), split(units.centre, p), split(units.scale, p));
        for at in 0..entries.0.len() {
            hint(entries.0[at].as_ptr().wrapping_add(p.max(512)));
            let deviations = load(simd, &entries.0[at]) - load(simd, &centre.0[at]);
            self.write(row, at * LANES, deviations * factor * load(simd, &scale.0[at]));
        }
        for at in 0..entries.1.len() {
            let scaled = (entries.1[at].widen() - centre.1[at]) * factor * scale.1[at];
            *self.entry_mut(row, entries.0.len() * LANES + at) = U::narrow(scaled);
        }
    }

    /// Writes eight entries of a row, from a `column` that is a multiple of eight.
    #[inline(always)]
    pub(super) fn write<S: Simd>(&mut self, row: usize, column: usize, entries: f64x8<S>) {
        let (start, entries): (_, [f64; LANES]) = (self.index(row, column), entries.into());
        let out = &mut self.memory[start..][..LANES];
        for lane in 0..LANES {
            out[lane] = U::narrow(entries[lane]);
        }
    }

    /// `out += sign·PᵀP` for the first `rows` rows P, from column `first` on, which starts a panel.
    pub(super) fn add_products(&self, rows: usize, first: usize, sign: f64, out: &mut Triangle) {
        let panels = first / U::WIDTH..self.columns.div_ceil(U::WIDTH);
        vectorized!(simd => {
            let mut block = Block { simd, panels: self, rows, first, sign, out };
            // With 32 registers of a whole line each, 24 of them hold sums.
            if block.has_wide_registers() {
                let whole = panels.start + panels.len() % 3;
                for panel in panels.start..whole { block.sweep::<8, 1>(panel); }
                for panel in (whole..panels.end).step_by(3) {
                    block.sweep::<8, 3>(panel);
                }
            } else {
                for panel in panels {
                    block.sweep::<4, 1>(panel);
                }
            }
        });
    }
}

/// The state of [`Panels::add_products`].
struct Block<'a, S, U> {
    simd: S,
    panels: &'a Panels<U>,
    rows: usize,
    first: usize,
    sign: f64,
    out: &'a mut Triangle,
}

impl<S: Simd, U: Lane> Block<'_, S, U> {
    #[inline(always)]
    fn has_wide_registers(&self) -> bool {
        S::f64s::LEN == LANES
    }

    /// The products of `N` panels from `panel` on with all the columns up to their end, `M` columns at a time.
    #[inline(always)]
    fn sweep<const M: usize, const N: usize>(&mut self, panel: usize) {
        let (simd, panels) = (self.simd, self.panels);
        let lines = |panel: usize| &U::lines(&panels.memory[panels.index(0, panel * U::WIDTH)..])[..self.rows];
        let mut right = [&[][..]; N];
        for n in 0..N {
            right[n] = lines(panel + n);
        }
        for column in (self.first..panels.columns.min((panel + N) * U::WIDTH)).step_by(M) {
            for m in 0..M {
                prefetch(&self.out.padded_row_mut(column + m)[panel * U::WIDTH..][..N * U::WIDTH]);
            }
            let sums = products::<S, U, M, N>(simd, lines(column / U::WIDTH), column % U::WIDTH, right);
            for m in 0..M {
                let out = &mut self.out.padded_row_mut(column + m)[panel * U::WIDTH..][..N * U::WIDTH];
                let out = out.as_chunks_mut::<LANES>().0;
                for n in 0..N {
                    let sum = sums[m][n];
                    for (half, sum) in sum.as_slice().as_chunks().0.iter().enumerate() {
                        let out = &mut out[n * U::WIDTH / LANES + half];
                        *out = load(simd, sum).mul_add(self.sign, load(simd, out)).into();
                    }
                }
            }
        }
    }
}

/// The products of `M` columns of `left`, from `lane` on, with all those of `right`.
/// The loop has no check that could fail: one would force the sums out of their registers.
#[inline(always)]
fn products<S: Simd, U: Lane, const M: usize, const N: usize>(
    simd: S,
    left: &[U::Line],
    lane: usize,
    right: [&[U::Line]; N],
) -> [[U::Vector<S>; N]; M] {
    let (zero, lane, mut rows) = (U::Vector::<S>::splat(simd, U::zero()), lane.min(U::WIDTH - M), left.len());
    for n in 0..N {
        rows = rows.min(right[n].len());
    }
    let mut sums = [[zero; N]; M];
    for row in 0..rows {
        // The next panel on the left follows this one in memory.
        distant_hint(left.as_ptr().wrapping_add(rows + row));
        let (factors, mut vectors) = (&U::entries(&left[row])[lane..lane + M], [zero; N]);
        for n in 0..N {
            vectors[n] = U::Vector::<S>::load_array_ref(simd, &right[n][row]);
        }
        for m in 0..M {
            for n in 0..N {
                sums[m][n] = vectors[n].mul_add(factors[m], sums[m][n]);
            }
        }
    }
    sums
}
