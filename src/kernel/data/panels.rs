//! A tile of data, centred, scaled and packed for products of its columns.

use super::lines::{GROUP, LANES, load, split};
use super::prefetch::{Upcoming, hint};
use super::triangle::Triangle;
use crate::kernel::vectorized;
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use fearless_simd::{f32x16, f64x8, prelude::*};

/// The columns whose products with a panel are summed at once, in registers of less than a cache line.
const NARROW: usize = 4;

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
    type Line: Copy + AsRef<[Self]> + AsMut<[Self]>;
    type Vector<S: Simd>: SimdFloat<S, Element = Self, Array = Self::Line>;
    fn lines(entries: &[Self]) -> &[Self::Line];
    fn lines_mut(entries: &mut [Self]) -> &mut [Self::Line];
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
            fn lines_mut(entries: &mut [Self]) -> &mut [Self::Line] {
                entries.as_chunks_mut().0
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
    #[cfg(feature = "sparse")]
    pub(super) fn entry_mut(&mut self, row: usize, column: usize) -> &mut U {
        let index = self.index(row, column);
        &mut self.memory[index]
    }

    /// The panel that holds `column`, with a line for each row.
    #[inline(always)]
    pub(super) fn lines_mut(&mut self, column: usize) -> &mut [U::Line] {
        let start = self.index(0, column - column % U::WIDTH);
        U::lines_mut(&mut self.memory[start..][..self.stride])
    }

    #[inline(always)]
    pub(super) fn column_mut(&mut self, column: usize) -> impl Iterator<Item = &mut U> {
        self.lines_mut(column).iter_mut().map(move |line| &mut line.as_mut()[column % U::WIDTH])
    }

    /// Writes `rows` from row `first` on, each times its factor. Several at once share the loads of the `units`.
    #[inline(always)]
    pub(super) fn write_rows<S: Simd, T: Scalar, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        rows: [&[T]; N],
        factors: [f64; N],
        units: Units,
    ) {
        let p = self.columns;
        let (centre, scale, ahead) = (split(units.centre, p), split(units.scale, p), (N * p).max(512));
        let mut entries = [(&[][..], &[][..]); N];
        for k in 0..N {
            entries[k] = split(rows[k], p);
        }
        for at in 0..centre.0.len() {
            let (centre, scale) = (load(simd, &centre.0[at]), load(simd, &scale.0[at]));
            let lines = &mut self.lines_mut(at * LANES)[first..first + N];
            for k in 0..N {
                hint(rows[0].as_ptr().wrapping_add(ahead + (at * N + k) * LANES));
                store::<S, U>(&mut lines[k], at * LANES, (load(simd, &entries[k].0[at]) - centre) * factors[k] * scale);
            }
        }
        for (at, column) in (centre.0.len() * LANES..p).enumerate() {
            let lines = &mut self.lines_mut(column)[first..first + N];
            for k in 0..N {
                let scaled = (entries[k].1[at].widen() - centre.1[at]) * factors[k] * scale.1[at];
                lines[k].as_mut()[column % U::WIDTH] = U::narrow(scaled);
            }
        }
    }

    /// Adds Pᵀv to the last column of `out`, for the first rows P.
    pub(super) fn add_combination(&self, v: &[U], out: &mut Triangle) {
        vectorized!(simd => for first in (0..self.columns).step_by(U::WIDTH) {
            // Several sums, so that no product waits for the one before.
            let mut sums = [U::Vector::splat(simd, U::zero()); GROUP];
            let lines = &U::lines(&self.memory[self.index(0, first)..])[..v.len()];
            let ((groups, rest), (factors, last)) = (lines.as_chunks::<GROUP>(), v.as_chunks::<GROUP>());
            for (lines, factors) in groups.iter().zip(factors) {
                for k in 0..GROUP {
                    sums[k] = U::Vector::load_array_ref(simd, &lines[k]).mul_add(factors[k], sums[k]);
                }
            }
            let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
            for (line, &factor) in rest.iter().zip(last) {
                sum = U::Vector::load_array_ref(simd, line).mul_add(factor, sum);
            }
            for (j, sum) in (first..self.columns).zip(sum.as_slice()) {
                out.row_mut(j)[self.columns - j] += sum.widen();
            }
        });
    }

    /// `out += sign·PᵀP` for the first `rows` rows P, from column `first` on, which starts a panel.
    /// Memory would be idle meanwhile, so each row of each block fetches a part of what is `upcoming`.
    pub(super) fn add_products(
        &self,
        rows: usize,
        first: usize,
        sign: f64,
        out: &mut Triangle,
        upcoming: Option<Upcoming>,
    ) {
        let panels = first / U::WIDTH..self.columns.div_ceil(U::WIDTH);
        let blocks = (self.columns - first) * (panels.len() + 1) / (2 * NARROW);
        let upcoming = upcoming.unwrap_or(Upcoming::new(self.memory.as_ptr(), 0)).first_of(rows * blocks);
        vectorized!(simd => {
            let mut block = Block { simd, panels: self, rows, first, sign, out, upcoming };
            // With 32 registers of a whole line each, 24 of them hold sums.
            if block.has_wide_registers() {
                let whole = panels.start + panels.len() % 3;
                for panel in panels.start..whole { block.sweep::<8, 1>(panel); }
                for panel in (whole..panels.end).step_by(3) {
                    block.sweep::<8, 3>(panel);
                }
            } else {
                for panel in panels {
                    block.sweep::<NARROW, 1>(panel);
                }
            }
        });
    }
}

/// Writes eight entries to a `line` of the panel that holds `column`, which is a multiple of eight.
#[inline(always)]
pub(super) fn store<S: Simd, U: Lane>(line: &mut U::Line, column: usize, entries: f64x8<S>) {
    let (out, entries): (_, [f64; LANES]) = (&mut line.as_mut()[column % U::WIDTH..][..LANES], entries.into());
    for lane in 0..LANES {
        out[lane] = U::narrow(entries[lane]);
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
    upcoming: Upcoming,
}

impl<S: Simd, U: Lane> Block<'_, S, U> {
    #[inline(always)]
    fn has_wide_registers(&self) -> bool {
        S::f64s::LEN == LANES
    }

    /// The products of `N` panels from `panel` on with all the columns up to their end, `M` columns at a time.
    #[inline(always)]
    fn sweep<const M: usize, const N: usize>(&mut self, panel: usize) {
        let (simd, panels, is_wide, mut upcoming) = (self.simd, self.panels, self.has_wide_registers(), self.upcoming);
        let lines = |panel: usize| &U::lines(&panels.memory[panels.index(0, panel * U::WIDTH)..])[..self.rows];
        let mut right = [&[][..]; N];
        for n in 0..N {
            right[n] = lines(panel + n);
        }
        let (stride, sign) = (self.out.stride(), self.sign);
        let entries = &mut self.out.storage_mut()[panel * U::WIDTH..];
        for column in (self.first..panels.columns.min((panel + N) * U::WIDTH)).step_by(M) {
            for m in 0..M {
                for line in 0..N * U::WIDTH / LANES + 1 {
                    hint(entries.as_ptr().wrapping_add((column + m) * stride + line * LANES));
                }
            }
            let left = lines(column / U::WIDTH);
            if is_wide {
                // These use up a panel so fast that the next, which follows it in memory, is more urgent.
                upcoming = Upcoming::new(left.as_ptr_range().end, 1);
            }
            let sums = products::<S, U, M, N>(simd, left, column % U::WIDTH, right, &mut upcoming);
            for m in 0..M {
                let out = &mut entries[(column + m) * stride..][..N * U::WIDTH];
                let out = out.as_chunks_mut::<LANES>().0;
                for n in 0..N {
                    let sum = sums[m][n];
                    for (half, sum) in sum.as_slice().as_chunks().0.iter().enumerate() {
                        let out = &mut out[n * U::WIDTH / LANES + half];
                        *out = load(simd, sum).mul_add(sign, load(simd, out)).into();
                    }
                }
            }
        }
        self.upcoming = upcoming;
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
    upcoming: &mut Upcoming,
) -> [[U::Vector<S>; N]; M] {
    let (zero, lane, mut rows) = (U::Vector::<S>::splat(simd, U::zero()), lane.min(U::WIDTH - M), left.len());
    for n in 0..N {
        rows = rows.min(right[n].len());
    }
    let mut sums = [[zero; N]; M];
    for row in 0..rows {
        upcoming.fetch_and_advance();
        let (factors, mut vectors) = (&left[row].as_ref()[lane..lane + M], [zero; N]);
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
