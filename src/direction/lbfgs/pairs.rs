//! L-BFGS's remembered steps, and the two-loop recursion run on their dot products.
//!
//! The textbook recursion streams about 10m vectors. With a table of the products sᵢ·yⱼ, three passes of m vectors do:
//! Sᵀg, which gives the first loop's weights α; r = H₀(g - Yα) with Yᵀr, which gives the second's β; and r + S(α - β).
//! Short vectors stay in the cache, where the textbook recursion is faster and needs only the products sⱼ·yⱼ.

use super::diagonal::Diagonal;
use crate::archive::Archive;
use crate::direction::{Position, Secant};
use crate::error::{Result, fault};
use crate::kernel::history::{History, SHORT, Tile};
use crate::kernel::{sweep, vector};
use crate::parameters::{Parameters, Scalar};
use alloc::{format, vec, vec::Vec};

/// A pass keeps this many sums of its own in each tile. One product for each pair follows, and then the table.
const OWN_SUMS: usize = 3;

/// The matrix that each direction starts from.
#[derive(Clone, Copy, Debug)]
pub enum FirstMatrix {
    /// This multiple of the identity.
    Fixed(f64),
    /// A diagonal that each step rescales, and that learns each variable's curvature after this many steps.
    LearnedAfter(usize),
}

/// The pairs (s, y). Slot k holds s as row 2k and y as row 2k + 1. Short vectors have two more rows: the vector that
/// the recursion works on, and a one for each free entry.
#[derive(Debug)]
pub struct Pairs<T> {
    /// Each tile's table has a column for each slot: the products of its y with its own s and the older ones, over the
    /// free entries. It is a function of the pairs alone, so a checkpoint need not hold it.
    history: History<T>,
    memory: usize,
    /// The rows of the s and of the y in use, newest first.
    s_rows: Vec<usize>,
    y_rows: Vec<usize>,
    /// How many of the newest columns are yet to be measured, and the entries that were free for the others.
    unmeasured: usize,
    free: Vec<bool>,
    first_matrix: FirstMatrix,
    diagonal: Diagonal<T>,
    steps: usize,
    /// Room for the recursion.
    totals: Vec<f64>,
    alphas: Vec<f64>,
    weights: Vec<T>,
}

impl<T: Scalar> Pairs<T> {
    pub(in crate::direction) fn new(memory: usize, length: usize, first_matrix: FirstMatrix) -> Result<Self> {
        let (own_rows, table) = if length <= SHORT { (2, 0) } else { (0, memory * memory) };
        let sums = OWN_SUMS + memory + table;
        let history = History::new(2 * memory + own_rows, length, sums).ok_or_else(|| {
            fault!(InvalidInput, "no memory for {memory} L-BFGS pairs of {length} entries; use fewer")
        })?;
        let mut this = Self {
            history,
            memory,
            s_rows: Vec::with_capacity(memory),
            y_rows: Vec::with_capacity(memory),
            unmeasured: 0,
            free: vec![false; length],
            first_matrix,
            diagonal: Diagonal::new(length),
            steps: 0,
            totals: vec![0.0; sums],
            alphas: vec![0.0; memory],
            weights: vec![T::zero(); memory],
        };
        this.forget();
        Ok(this)
    }

    pub(in crate::direction) fn forget(&mut self) {
        self.s_rows.clear();
        self.y_rows.clear();
        (self.unmeasured, self.steps) = (0, 0);
        self.diagonal.reset(if let FirstMatrix::Fixed(scale) = self.first_matrix { Some(scale) } else { None });
    }

    pub(in crate::direction) fn is_scaled(&self) -> bool {
        self.diagonal.is_scaled()
    }

    /// Makes room for a newest pair, and returns the row of its s.
    fn push(&mut self) -> usize {
        let count = self.s_rows.len();
        let row = if count < self.memory { 2 * count } else { self.s_rows[count - 1] };
        for (rows, row) in [(&mut self.s_rows, row), (&mut self.y_rows, row + 1)] {
            rows.truncate(self.memory - 1);
            rows.insert(0, row);
        }
        self.unmeasured = self.s_rows.len().min(self.unmeasured + 1);
        row
    }

    /// Keeps a step, with its y multiplied by `stiffness`.
    #[inline]
    pub(in crate::direction) fn learn(&mut self, secant: &Secant<'_, impl Parameters<Scalar = T>>, stiffness: f64) {
        self.keep(secant.ends(), stiffness, secant.free.is_some());
    }

    #[inline(never)]
    fn keep(&mut self, ends: [&[T]; 4], stiffness: f64, is_penalized: bool) {
        let row = self.push();
        self.steps += 1;
        let is_learning = matches!(self.first_matrix, FirstMatrix::LearnedAfter(plain) if self.steps > plain);
        if is_learning {
            self.diagonal.spell_out();
        }
        let diagonal = &self.diagonal;
        self.history.pass(&mut [], 6, &|Tile { run, mut rows, sums }, _| {
            let [s, y] = rows.pair_mut(row);
            sums[0] = vector::differences([s, y], ends.map(|end| &end[run.clone()]), T::narrow(stiffness));
            if is_learning {
                sums[1..OWN_SUMS].copy_from_slice(&diagonal.squares(run, s, y, is_penalized));
            }
        });
        if is_learning && let &[sy, y_squares, s_squares] = self.history.totals(0..OWN_SUMS, &mut self.totals) {
            self.diagonal.learn(&mut self.history, row, [sy, y_squares, s_squares], is_penalized);
        }
    }

    #[inline]
    pub(in crate::direction) fn direct<P: Parameters<Scalar = T>>(&mut self, at: Position<'_, P>, direction: &mut P) {
        let (gradient, out) = (at.gradient.entries(), direction.entries_mut());
        if !self.is_scaled() {
            let is_first = self.s_rows.is_empty();
            self.diagonal.guess(is_first.then(|| at.x.entries()), gradient, at.gradient_norm);
        }
        if gradient.len() <= SHORT {
            self.direct_short(gradient, at.free, out);
        } else {
            self.direct_long(gradient, at.free, out);
        }
    }

    /// The textbook recursion. In place of a table, the tile's sums hold each slot's ρ.
    #[inline(never)]
    fn direct_short(&mut self, gradient: &[T], free: Option<&[bool]>, out: &mut [T]) {
        let Self { history, s_rows, unmeasured, free: was_free, diagonal, alphas, .. } = self;
        let Some(Tile { run, mut rows, sums }) = history.single_tile() else { return };
        let (work, count, rhos) = (2 * self.memory, s_rows.len(), &mut sums[OWN_SUMS..]);
        let [v, ones] = rows.pair_mut(work);
        v.copy_from_slice(gradient);
        if let Some(free) = free.filter(|free| **free != was_free[..]) {
            was_free.copy_from_slice(free);
            ones.iter_mut().zip(free).for_each(|(one, &free)| *one = if free { T::one() } else { T::zero() });
            *unmeasured = count;
        }
        let ones = free.map(|_| rows.get(work + 1));
        for (age, &row) in s_rows.iter().enumerate().take(core::mem::take(unmeasured).max(1)) {
            let (s, mut y) = (rows.get(row), rows.get(row + 1));
            // All three add in the same order, so that ρ does not depend on when a pair is measured.
            rhos[row / 2] = rho::<T>(if age == 0 && matches!(self.first_matrix, FirstMatrix::LearnedAfter(_)) {
                if let Some(free) = free {
                    vector::masked(out, y, free);
                    y = out;
                }
                let [sy, square] = diagonal.products(run.clone(), s, y);
                diagonal.rescale(sy / square);
                sy
            } else if let Some(ones) = ones {
                sweep([], [s, y, ones], |_, [s, y, one]| [s * (one * y)])[0]
            } else {
                sweep([], [s, y], |_, [s, y]| [s * y])[0]
            });
        }
        let (v, oldest) = ((work, free.is_some()), count.saturating_sub(1));
        rows.chain(
            v,
            count,
            |age| [s_rows[age], s_rows[age] + 1],
            |age, product| {
                alphas[age] = rhos[s_rows[age] / 2] * product;
                -alphas[age]
            },
        );
        diagonal.negated_product(run, rows.pair_mut(work)[0]);
        // The vector is now -r.
        rows.chain(
            v,
            count,
            |link| [s_rows[oldest - link] + 1, s_rows[oldest - link]],
            |link, product| -alphas[oldest - link] - rhos[s_rows[oldest - link] / 2] * product,
        );
        out.copy_from_slice(rows.get(work));
    }

    #[inline(never)]
    fn direct_long(&mut self, gradient: &[T], free: Option<&[bool]>, out: &mut [T]) {
        self.measure(gradient, free, out);
        self.first_loop();
        let Self { history, y_rows, weights, diagonal, .. } = self;
        history.pass(out, y_rows.len() + 2, &|Tile { run, rows, sums }, out| {
            out.copy_from_slice(&gradient[run.clone()]);
            rows.combine(out, y_rows, weights);
            free.inspect(|free| vector::mask(out, &free[run.clone()]));
            diagonal.negated_product(run, out);
            rows.dots(out, y_rows, &mut sums[OWN_SUMS..]);
        });
        self.second_loop();
        let Self { history, s_rows, weights, .. } = self;
        history.pass(out, s_rows.len() + 1, &|tile, out| tile.rows.combine(out, s_rows, weights));
    }

    /// Brings the table up to date, and takes the products Sᵀg and the newest y·H₀y.
    fn measure(&mut self, gradient: &[T], free: Option<&[bool]>, scratch: &mut [T]) {
        let Self { history, memory, s_rows, y_rows, unmeasured, free: was_free, diagonal, .. } = self;
        history.pass(scratch, s_rows.len() + 2, &|Tile { run, rows, sums }, masked| {
            let free = free.map(|free| &free[run.clone()]);
            let has_changed = free.is_some_and(|free| *free != was_free[run.clone()]);
            let columns = if has_changed { y_rows.len() } else { (*unmeasured).max(1) };
            for (age, &row) in y_rows.iter().enumerate().take(columns) {
                let mut y = rows.get(row);
                if let Some(free) = free {
                    vector::masked(masked, y, free);
                    y = masked;
                }
                let (own, table) = sums.split_at_mut(OWN_SUMS + *memory);
                let column = &mut table[*memory * (row / 2)..];
                if age == 0 {
                    [_, own[0]] = diagonal.products(run.clone(), rows.get(row - 1), y);
                    rows.double_dots([y, &gradient[run.clone()]], s_rows, [column, &mut own[OWN_SUMS..]]);
                } else {
                    rows.dots(y, &s_rows[age..], column);
                }
            }
        });
        *unmeasured = 0;
        free.inspect(|free| was_free.copy_from_slice(free));
    }

    /// Newest to oldest, αⱼ = ρⱼ sⱼ·(g - Σ αᵢyᵢ), over the newer i. Leaves -α as the weights.
    fn first_loop(&mut self) {
        let (count, memory) = (self.s_rows.len(), self.memory);
        let sums = self.history.totals(0..OWN_SUMS + memory * (1 + count), &mut self.totals);
        self.alphas[..count].copy_from_slice(&sums[OWN_SUMS..][..count]);
        for (age, row) in self.s_rows.iter().enumerate() {
            let (column, alphas) = (&sums[OWN_SUMS + memory * (1 + row / 2)..], &mut self.alphas[age..count]);
            let alpha = alphas[0] * rho::<T>(column[0]);
            alphas.iter_mut().zip(column).for_each(|(older, product)| *older -= alpha * product);
            (alphas[0], self.weights[age]) = (alpha, T::narrow(-alpha));
            if age == 0 && matches!(self.first_matrix, FirstMatrix::LearnedAfter(_)) {
                self.diagonal.rescale(column[0] / sums[0]);
            }
        }
    }

    /// Oldest to newest, βⱼ = ρⱼ yⱼ·(r + Σ (αᵢ - βᵢ)sᵢ), over the older i. Leaves β - α as the weights.
    fn second_loop(&mut self) {
        let (count, memory) = (self.s_rows.len(), self.memory);
        let sums = self.history.totals(OWN_SUMS..OWN_SUMS + memory * (1 + count), &mut self.totals);
        for (age, row) in self.s_rows.iter().enumerate().rev() {
            let column = &sums[memory * (1 + row / 2)..][..count - age];
            let older = vector::dot(&self.alphas[age + 1..count], &column[1..]);
            // The pass has taken the products with -r.
            self.alphas[age] -= (older - sums[age]) * rho::<T>(column[0]);
            self.weights[age] = T::narrow(-self.alphas[age]);
        }
    }

    pub(in crate::direction) fn record(&mut self, archive: &mut Archive) {
        let mut count = self.s_rows.len();
        archive.count("lbfgs.count", &mut count, self.memory);
        archive.counter("lbfgs.steps", &mut self.steps);
        while self.s_rows.len() < count {
            self.push();
        }
        let mut entries = vec![T::zero(); self.free.len()];
        for (age, &row) in self.s_rows.iter().enumerate() {
            for (side, name) in ["s", "y"].into_iter().enumerate() {
                self.history.pass(&mut entries, 2, &|tile, part| part.copy_from_slice(tile.rows.get(row + side)));
                archive.floats(&format!("lbfgs.{name}{age}"), &mut entries);
                self.history
                    .pass(&mut entries, 2, &|mut tile, part| tile.rows.pair_mut(row)[side].copy_from_slice(part));
            }
        }
        self.diagonal.record(archive);
    }
}

/// 1 / s·y; 0 for a pair without positive curvature, which is thereby passed over.
#[inline]
fn rho<T: Scalar>(sy: f64) -> f64 {
    if sy > 0.0 && T::narrow(sy).is_normal() { 1.0 / sy } else { 0.0 }
}
