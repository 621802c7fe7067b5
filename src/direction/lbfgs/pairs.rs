//! L-BFGS's remembered steps, and the two-loop recursion run on their dot products.
//!
//! The textbook recursion streams about 10m vectors. Here one pass takes every dot product with the gradient,
//! the recursion works on m×m tables, and a second pass forms the direction: 4m vectors.

use crate::archive::Archive;
use crate::direction::Position;
use crate::error::{Result, fault};
use crate::kernel::history::{History, Pair, Pass};
use crate::magnitude::Magnitudes;
use crate::parameters::{Parameters, Scalar};
use alloc::{format, vec, vec::Vec};

/// Steps between two estimates of the variables' units from the curvature.
const RESCALE_PERIOD: usize = 64;

/// The pairs (s, y), in units in which the first matrix is a multiple of the identity.
/// Slot k holds s as vector 2k and y as vector 2k + 1.
#[derive(Debug)]
pub struct Pairs<T> {
    history: History<T>,
    memory: usize,
    /// Slots in use, and the one to write next.
    count: usize,
    next: usize,
    /// Steps since the units were last estimated.
    age: usize,
    /// The unit of each variable; ignored while `uniform`.
    units: Vec<T>,
    uniform: bool,
    /// Row j holds yⱼ's product with every vector; row j of `crossed` holds sⱼ·yᵢ for every i.
    products: Vec<f64>,
    crossed: Vec<f64>,
    /// The product of the last gradient with every vector.
    gradient_dots: Vec<f64>,
    gradient_norm: f64,

    gamma: f64,
    first_matrix: Option<f64>,
    work: Vec<f64>,
    /// 1 / s·y of each pair; 0 for one without positive curvature, which is passed over.
    rhos: Vec<f64>,
    alphas: Vec<f64>,
    weights: Vec<T>,
}

impl<T: Scalar> Pairs<T> {
    pub(super) fn new(memory: usize, length: usize, first_matrix: Option<f64>) -> Result<Self> {
        let history = History::new(2 * memory, length).ok_or_else(|| {
            fault!(InvalidInput, "no memory for {memory} L-BFGS pairs of {length} entries; use fewer")
        })?;
        Ok(Self {
            history,
            memory,
            count: 0,
            next: 0,
            age: 0,
            units: vec![T::zero(); length],
            uniform: true,
            products: vec![0.0; 2 * memory * memory],
            crossed: vec![0.0; memory * memory],
            gradient_dots: vec![0.0; 2 * memory],
            gradient_norm: 1.0,

            gamma: first_matrix.unwrap_or(0.0),
            first_matrix,
            work: vec![0.0; 2 * memory],
            rhos: vec![0.0; memory],
            alphas: vec![0.0; memory],
            weights: vec![T::zero(); 2 * memory],
        })
    }

    pub(super) fn forget(&mut self) {
        (self.count, self.next, self.age) = (0, 0, 0);
        self.gamma = self.first_matrix.unwrap_or(0.0);
    }

    pub(super) fn is_scaled(&self) -> bool {
        self.gamma > 0.0
    }

    /// Takes `[x⁺, x, g⁺, g]`. Without a penalty g⁺ is the next gradient, so the same pass takes its products.
    pub(super) fn learn(&mut self, [to, from, after, before]: [&[T]; 4], is_penalized: bool) {
        // A pair may be multiplied by any factor. This one keeps y·y in range at any scale of the objective.
        let (slot, factor) = (self.next, T::narrow(1.0 / self.gradient_norm));
        (self.count, self.age) = (self.count.max(slot + 1), self.age + 1);
        self.next = if slot + 1 == self.memory { 0 } else { slot + 1 };
        let used = if is_penalized { 0 } else { 2 * self.count };
        let pair = Some(Pair { index: 2 * slot, factor, ends: [to, from, before] });
        let own = self
            .history
            .dots(Pass { v: after, units: (!self.uniform).then_some(&self.units), pair }, &mut self.work[..used]);
        // y is the change of the gradient, so its products are the changes of the gradient's.
        let row = &mut self.products[slot * 2 * self.memory..];
        for ((product, old), &new) in row.iter_mut().zip(&mut self.gradient_dots).zip(&self.work[..used]) {
            *product = factor.widen() * (new - core::mem::replace(old, new));
        }
        row[2 * slot..][..2].copy_from_slice(&own);
        self.mirror(slot);
    }

    pub(super) fn direct(&mut self, at: Position<'_, impl Parameters<Scalar = T>>, out: &mut [T]) {
        let (gradient, free) = (at.gradient.entries(), at.free);
        let mut is_stale = free.is_some_and(|free| !self.amend(free, at.flipped));
        if self.count == 0 && self.first_matrix.is_none() {
            self.adopt_units(at.x.entries());
        } else if self.age >= RESCALE_PERIOD && self.first_matrix.is_none() {
            is_stale |= self.rescale(out);
        }
        if is_stale {
            (0..self.count).for_each(|slot| self.measure(slot, free, out));
        } else if free.is_some() && self.count > 0 {
            self.measure(self.slot(0), free, out);
        }
        let used = 2 * self.count;
        if is_stale || free.is_some() {
            let pass = Pass { v: gradient, units: (!self.uniform).then_some(&self.units), pair: None };
            self.history.dots(pass, &mut self.gradient_dots[..used]);
        }
        self.gradient_norm = at.gradient_norm;
        self.recurse();
        let gamma = T::narrow(if self.is_scaled() { -self.gamma } else { -1.0 / at.gradient_norm });
        self.history.combine(out, gamma, gradient, (!self.uniform).then_some(&self.units), &self.weights[..used]);
    }

    /// The slot that was written `back` steps before the newest.
    fn slot(&self, back: usize) -> usize {
        if back < self.next { self.next - 1 - back } else { self.next + self.memory - 1 - back }
    }

    fn adopt_units(&mut self, sizes: &[T]) {
        let magnitudes = Magnitudes::of(sizes);
        self.uniform = magnitudes.is_uniform();
        if !self.uniform {
            self.units.iter_mut().zip(sizes).for_each(|(unit, &size)| *unit = T::narrow(magnitudes.relative(size)));
        }
    }

    /// Takes each variable's unit from its curvature over the pairs, √(Σs² / Σy²), which is exact for a diagonal
    /// Hessian. Returns whether the pairs changed.
    fn rescale(&mut self, sizes: &mut [T]) -> bool {
        self.age = 0;
        self.history.root_ratios(self.count, sizes);
        let was_uniform = self.uniform;
        if !was_uniform {
            sizes
                .iter_mut()
                .zip(&mut self.units)
                .for_each(|(size, unit)| (*size, *unit) = (*size * *unit, unit.recip()));
            self.convert();
        }
        self.adopt_units(sizes);
        if !self.uniform {
            self.convert();
        }
        !(was_uniform && self.uniform)
    }

    /// Puts every pair into `units`.
    fn convert(&mut self) {
        for index in 0..2 * self.count {
            self.history.visit(index, self.units.len(), |run, stored| {
                let entries = stored.iter_mut().zip(&self.units[run]);
                entries.for_each(|(entry, &unit)| *entry = if index % 2 == 0 { *entry / unit } else { *entry * unit });
            });
        }
    }

    /// Adds the freed entries to the products, and takes out the held ones.
    /// Returns false if measuring them anew is cheaper, or needed because digits cancelled.
    fn amend(&mut self, free: &[bool], flipped: &[usize]) -> bool {
        if flipped.is_empty() || 4 * flipped.len() > free.len() {
            return flipped.is_empty();
        }
        let (count, width) = (self.count, 2 * self.memory);
        (0..count).for_each(|slot| self.alphas[slot] = self.products[slot * width + 2 * slot + 1]);
        for &index in flipped {
            let (entries, sign) = (&mut self.work[..2 * count], if free[index] { 1.0 } else { -1.0 });
            self.history.entries(index, entries);
            for (row, pair) in self.products.chunks_exact_mut(width).zip(entries.chunks_exact(2)) {
                row.iter_mut().zip(&*entries).for_each(|(product, entry)| *product += sign * pair[1] * entry);
            }
        }
        (0..count).for_each(|slot| self.mirror(slot));
        (0..count).all(|slot| self.products[slot * width + 2 * slot + 1] > 1e-3 * self.alphas[slot])
    }

    /// Takes the products of one y, over the free entries only, with every vector.
    fn measure(&mut self, slot: usize, free: Option<&[bool]>, y: &mut [T]) {
        self.history.visit(2 * slot + 1, y.len(), |run, stored| y[run].copy_from_slice(stored));
        y.iter_mut().zip(free.unwrap_or_default()).for_each(|(y, &free)| *y = if free { *y } else { T::zero() });
        self.history.dots(
            Pass { v: y, units: None, pair: None },
            &mut self.products[slot * 2 * self.memory..][..2 * self.count],
        );
        self.mirror(slot);
    }

    /// Copies a row of `products` to where the other rows and `crossed` hold the same numbers.
    fn mirror(&mut self, slot: usize) {
        let width = 2 * self.memory;
        let (sy, yy) = (self.products[slot * width + 2 * slot], self.products[slot * width + 2 * slot + 1]);
        self.rhos[slot] = if yy > 0.0 && sy > 0.0 && T::narrow(sy / yy).is_normal() { 1.0 / sy } else { 0.0 };
        for other in 0..self.count {
            self.crossed[other * self.memory + slot] = self.products[slot * width + 2 * other];
            self.products[other * width + 2 * slot + 1] = self.products[slot * width + 2 * other + 1];
        }
    }

    /// The two-loop recursion, on `work` as the products of the running vector. Leaves the `weights` of -Hg.
    fn recurse(&mut self) {
        let (count, width) = (self.count, 2 * self.memory);
        let mut newest = self.first_matrix;
        self.work.copy_from_slice(&self.gradient_dots);
        for back in 0..count {
            let slot = self.slot(back);
            let (row, rho) = (&self.products[slot * width..][..2 * count], self.rhos[slot]);
            self.alphas[slot] = 0.0;
            if rho > 0.0 {
                let alpha = rho * self.work[2 * slot];
                self.work.iter_mut().zip(row).for_each(|(entry, product)| *entry -= alpha * product);
                self.alphas[slot] = alpha;
                newest.get_or_insert_with(|| row[2 * slot] / row[2 * slot + 1]);
            }
        }
        self.gamma = newest.unwrap_or(0.0);
        (0..count).for_each(|slot| self.work[slot] = self.gamma * self.work[2 * slot + 1]);
        for back in (0..count).rev() {
            let slot = self.slot(back);
            let (rho, alpha) = (self.rhos[slot], self.alphas[slot]);
            let weight = alpha - rho * self.work[slot];
            let row = &self.crossed[slot * self.memory..][..count];
            self.work.iter_mut().zip(row).for_each(|(work, product)| *work += weight * product);
            self.weights[2 * slot..][..2].copy_from_slice(&[-weight, self.gamma * alpha].map(T::narrow));
        }
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        let length = self.units.len();
        archive.count("lbfgs.count", &mut self.count, self.memory);
        archive.count("lbfgs.next", &mut self.next, self.count.min(self.memory - 1));
        archive.count("lbfgs.age", &mut self.age, usize::MAX / 2);
        let mut entries = vec![T::zero(); length];
        for index in 0..2 * self.count {
            self.history.visit(index, length, |run, stored| entries[run].copy_from_slice(stored));
            archive.floats(&format!("lbfgs.{}{}", ["s", "y"][index % 2], index / 2), &mut entries);
            self.history.visit(index, length, |run, stored| stored.copy_from_slice(&entries[run]));
        }
        archive.flag("lbfgs.uniform", &mut self.uniform);
        if !self.uniform {
            archive.floats("lbfgs.units", &mut self.units);
        }
        archive.floats("lbfgs.products", &mut self.products);
        archive.floats("lbfgs.crossed", &mut self.crossed);
        archive.floats("lbfgs.rhos", &mut self.rhos);
        archive.floats("lbfgs.gradient_dots", &mut self.gradient_dots);

        archive.float("lbfgs.gamma", &mut self.gamma);
    }
}
