//! The loss of a linear model and its gradient, from one read of the data.

use super::double::Double;
use super::{MOST_PIECES, Pick, Rows, TILE, for_each_chunk, pieces, prefetch, reduce, tiles, weights_of};
use crate::kernel::vector;
use crate::parameters::Scalar;
use alloc::{borrow::Cow, vec, vec::Vec};

/// The score of a row x is `intercept + (x - centre)·coefficients`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Affine<'a> {
    pub(crate) centre: &'a [f64],
    pub(crate) coefficients: &'a [f64],
    pub(crate) intercept: f64,
}

impl Affine<'_> {
    /// What to add to the scores that `x` gives.
    fn offset(&self, x: &dyn Rows) -> f64 {
        let terms = self.centre.iter().zip(self.coefficients).zip(x.gaps().unwrap_or_default());
        self.intercept - terms.map(|((centre, w), &has_gaps)| if has_gaps { centre * w } else { 0.0 }).sum::<f64>()
    }

    /// Writes the score of every row, and hands each tile of them to `finish` with the index of its first row.
    /// If all coefficients are zero, the data are not read.
    pub(crate) fn map_scores(&self, x: &dyn Rows, out: &mut [f64], finish: &(dyn Fn(usize, &mut [f64]) + Sync)) {
        let (offset, length) = (self.offset(x), x.rows().div_ceil(pieces(x, x.rows(), 0)));
        let is_flat = self.coefficients.iter().all(|&w| w == 0.0);
        for_each_chunk(out, length, 0, &|piece, out| {
            for (index, scores) in out.chunks_mut(TILE).enumerate() {
                let first = piece * length + index * TILE;
                scores.fill(offset);
                if !is_flat {
                    x.add_scores(&Pick::Range(first..first + scores.len()), self.centre, self.coefficients, scores);
                }
                finish(first, scores);
            }
        });
    }
}

/// (X - centre)ᵀv.
pub(crate) fn transposed_product(x: &dyn Rows, centre: &[f64], v: &[f64]) -> Vec<f64> {
    let piece = |rows| {
        let mut sums = vec![0.0; x.columns()];
        tiles(rows, TILE).for_each(|tile| x.add_gradient(&Pick::Range(tile.clone()), centre, &v[tile], &mut sums));
        sums
    };
    let merge = |mut sums: Vec<f64>, other: Vec<f64>| {
        vector::axpby(&mut sums, 1.0, 1.0, &other);
        sums
    };
    let mut sums = reduce(0..x.rows(), pieces(x, x.rows(), x.columns()), &piece, merge);
    centre_gaps(x, centre, v.iter().sum(), &mut sums);
    sums
}

/// Takes from `sums` the centres that sparse columns leave to the caller, for slopes with this `total`.
fn centre_gaps(x: &dyn Rows, centre: &[f64], total: f64, sums: &mut [f64]) {
    for ((sum, centre), &has_gaps) in sums.iter_mut().zip(centre).zip(x.gaps().unwrap_or_default()) {
        *sum -= if has_gaps { total * centre } else { 0.0 };
    }
}

/// One number for each row, of either scalar.
pub(crate) trait Column: Sync {
    /// Writes the picked entries, times `factor`.
    fn read(&self, pick: &Pick, factor: f64, out: &mut [f64]);
}

impl<T: Scalar> Column for Cow<'_, [T]> {
    fn read(&self, pick: &Pick, factor: f64, out: &mut [f64]) {
        match pick {
            Pick::Range(rows) => {
                prefetch(&self[rows.end..self.len().min(rows.end + rows.len())]);
                out.iter_mut().zip(&self[rows.clone()]).for_each(|(out, y)| *out = y.widen() * factor);
            }
            Pick::Listed(rows) => out.iter_mut().zip(*rows).for_each(|(out, &i)| *out = self[i].widen() * factor),
        }
    }
}

/// A loss, on a tile at a time.
pub(crate) trait TileLoss: Sync {
    /// Replaces each score by its weighted derivative.
    /// Returns the weighted sums of the derivatives, of their magnitudes and of the values.
    fn differentiate(&self, scores: &mut [f64], targets: &[f64], weights: &[f64]) -> [f64; 3];
    /// Replaces each score by its weighted curvature, or by 0 where that is not positive and finite.
    /// Where the loss is straight, what stands in for its curvature is multiplied by `damping`.
    fn curve(&self, scores: &mut [f64], targets: &[f64], weights: &[f64], damping: f64);
}

/// Everything that a pass reads.
#[derive(Clone, Copy)]
pub(crate) struct Samples<'a> {
    pub(crate) x: &'a dyn Rows,
    pub(crate) y: &'a dyn Column,
    /// What is added to each score.
    pub(crate) offsets: Option<&'a [f64]>,
    /// What each target and each offset is multiplied by.
    pub(crate) y_scale: f64,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) loss: &'a dyn TileLoss,
}

/// The memory of a pass: for each piece its sums, and three tiles' worth of numbers.
#[derive(Clone, Debug)]
pub(crate) struct Scratch {
    memory: Vec<f64>,
    stride: usize,
}

impl Scratch {
    pub(crate) fn new(x: &dyn Rows) -> Self {
        // The spare 16 keep two pieces off one cache line.
        let stride = (x.columns() + 3 + 16).next_multiple_of(8) + 3 * TILE;
        Self { memory: vec![0.0; pieces(x, x.rows(), x.columns()) * stride + 8], stride }
    }
}

impl Samples<'_> {
    /// Weighted sums over the picked rows: of each coefficient's derivative (left at zero unless `wants_gradient`),
    /// and then the three of [`TileLoss::differentiate`], of which the first is the intercept's derivative.
    pub(crate) fn sum<'s>(
        &self,
        pick: &Pick,
        line: Affine,
        wants_gradient: bool,
        scratch: &'s mut Scratch,
    ) -> &'s mut [f64] {
        self.sum_recording(pick, line, wants_gradient, scratch, &mut [])
    }

    /// [`sum`](Self::sum), which also writes the score of each picked row, unless `scores` is empty.
    pub(crate) fn sum_recording<'s>(
        &self,
        pick: &Pick,
        line: Affine,
        wants_gradient: bool,
        scratch: &'s mut Scratch,
        scores: &mut [f64],
    ) -> &'s mut [f64] {
        let (columns, stride, offset) = (self.x.columns(), scratch.stride, line.offset(self.x));
        let count = pieces(self.x, pick.len().min(self.x.rows()), columns);
        let aligned = scratch.memory.as_ptr().align_offset(64).min(8);
        let memory = &mut scratch.memory[aligned..][..count * stride];
        let length = pick.len().div_ceil(count);
        let line = Affine { intercept: offset, ..line };
        if count == 1 {
            self.sum_piece(pick, line, wants_gradient, memory, scores);
        } else {
            let mut records = scores.chunks_mut(length.max(1));
            let mut parts: [(&mut [f64], &mut [f64]); MOST_PIECES] = core::array::from_fn(|_| Default::default());
            parts
                .iter_mut()
                .zip(memory.chunks_mut(stride))
                .for_each(|(part, memory)| *part = (memory, records.next().unwrap_or_default()));
            for_each_chunk(&mut parts[..count], 1, 0, &|index, part| {
                let ([start, end], (memory, record)) =
                    ([index, index + 1].map(|index| pick.len().min(index * length)), &mut part[0]);
                self.sum_piece(&pick.part(start..end), line, wants_gradient, memory, record);
            });
        }
        let (first, others) = memory.split_at_mut(stride);
        let sums = &mut first[..columns + 3];
        others.chunks(stride).for_each(|other| vector::axpby(sums, 1.0, 1.0, &other[..columns + 3]));
        if wants_gradient {
            centre_gaps(self.x, line.centre, sums[columns], sums);
        }
        sums
    }

    fn sum_piece(&self, pick: &Pick, line: Affine, wants_gradient: bool, memory: &mut [f64], record: &mut [f64]) {
        let (sums, buffers) = memory.split_at_mut(memory.len() - 3 * TILE);
        let (gradient, rest) = sums.split_at_mut(self.x.columns());
        let (scores, buffers) = buffers.split_at_mut(TILE);
        let (targets, gathered) = buffers.split_at_mut(TILE);
        let mut totals = [Double::default(); 3];
        gradient.fill(0.0);
        for positions in tiles(0..pick.len(), self.x.tile_rows()) {
            if let Pick::Listed(rows) = pick {
                let first = if positions.start == 0 { 0 } else { positions.end };
                self.x.prefetch(&rows[first..rows.len().min(positions.end + positions.len())]);
            }
            let (count, tile) = (positions.len(), pick.part(positions.clone()));
            let (scores, targets) = (&mut scores[..count], &mut targets[..count]);
            self.y.read(&tile, self.y_scale, targets);
            scores.fill(line.intercept);
            self.x.add_scores(&tile, line.centre, line.coefficients, scores);
            self.add_offsets(&tile, scores);
            if let Some(record) = record.get_mut(positions) {
                record.copy_from_slice(scores);
            }
            let weights = match (&tile, self.weights) {
                (Pick::Range(rows), weights) => weights_of(weights, rows.clone()),
                (Pick::Listed(_), None) => weights_of(None, 0..count),
                (Pick::Listed(_), Some(weights)) => {
                    Cow::Borrowed(weights).read(&tile, 1.0, gathered);
                    &gathered[..count]
                }
            };
            let terms = self.loss.differentiate(scores, targets, weights);
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total = total.plus(term.into()));
            if wants_gradient {
                self.x.add_gradient(&tile, line.centre, scores, gradient);
            }
        }
        rest[..3].copy_from_slice(&totals.map(Double::rounded));
    }

    fn add_offsets(&self, pick: &Pick, scores: &mut [f64]) {
        if let Some(offsets) = self.offsets {
            scores.iter_mut().enumerate().for_each(|(k, score)| *score += self.y_scale * offsets[pick.row(k)]);
        }
    }

    /// Every row's score, offset included.
    pub(crate) fn scores(&self, line: Affine) -> Vec<f64> {
        let mut scores = vec![0.0; self.x.rows()];
        line.map_scores(self.x, &mut scores, &|first, tile| {
            self.add_offsets(&Pick::Range(first..first + tile.len()), tile)
        });
        scores
    }

    /// The scores of these rows, offsets included.
    pub(crate) fn listed_scores(&self, line: Affine, rows: &[usize]) -> Vec<f64> {
        let mut scores = vec![line.offset(self.x); rows.len()];
        for (rows, scores) in rows.chunks(TILE).zip(scores.chunks_mut(TILE)) {
            self.x.add_scores(&Pick::Listed(rows), line.centre, line.coefficients, scores);
            self.add_offsets(&Pick::Listed(rows), scores);
        }
        scores
    }

    /// What `finish(scores, targets, weights)` makes of every row's score, a tile at a time.
    pub(crate) fn map(&self, mut scores: Vec<f64>, finish: &Finish) -> Vec<f64> {
        for_each_chunk(&mut scores, 64 * TILE, 0, &|piece, scores| {
            for (index, scores) in scores.chunks_mut(TILE).enumerate() {
                let first = (64 * piece + index) * TILE;
                let (rows, targets) = (first..first + scores.len(), &mut [0.0; TILE][..scores.len()]);
                self.y.read(&Pick::Range(rows.clone()), self.y_scale, targets);
                finish(scores, targets, weights_of(self.weights, rows));
            }
        });
        scores
    }
}

type Finish<'a> = dyn Fn(&mut [f64], &[f64], &[f64]) + Sync + 'a;
