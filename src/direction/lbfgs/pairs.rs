//! L-BFGS's remembered steps, and the two-loop recursion run on their dot products.
//!
//! The textbook recursion streams about 10m vectors. Here one pass takes every dot product with the gradient,
//! the recursion works on m×m tables, and a second pass forms the direction: 4m vectors.

use crate::archive::Archive;
use crate::direction::Position;
use crate::error::{Result, fault};
use crate::kernel::{history::History, sweep};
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
    /// Whether the newest pair lacks its products, and the factor that it was stored with.
    pending: bool,
    factor: f64,
    gamma: f64,
    first_matrix: Option<f64>,
    work: Vec<f64>,
    weights: Vec<f64>,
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
            pending: false,
            factor: 1.0,
            gamma: first_matrix.unwrap_or(0.0),
            first_matrix,
            work: vec![0.0; 2 * memory],
            weights: vec![0.0; 2 * memory],
        })
    }

    pub(super) fn forget(&mut self) {
        (self.count, self.next, self.age, self.pending) = (0, 0, 0, false);
        self.gamma = self.first_matrix.unwrap_or(0.0);
    }

    pub(super) fn is_scaled(&self) -> bool {
        self.gamma > 0.0
    }

    /// Takes `[x⁺, x, g⁺, g]`.
    pub(super) fn learn(&mut self, ends: [&[T]; 4]) {
        // A pair may be multiplied by any factor. This one keeps y·y in range at any scale of the objective.
        let factor = T::narrow(1.0 / self.gradient_norm);
        let (slot, length) = (self.next, self.units.len());
        let [sy, mut yy] = self.history.store_pair(2 * slot, factor, ends);
        if !self.uniform {
            yy = self.convert(slot, length);
        }
        self.products[slot * 2 * self.memory + 2 * slot..][..2].copy_from_slice(&[sy, yy]);
        (self.pending, self.factor) = (true, factor.widen());
        (self.count, self.next, self.age) = (self.count.max(slot + 1), (slot + 1) % self.memory, self.age + 1);
    }

    /// Puts a pair into `units`, and returns its y·y.
    fn convert(&mut self, slot: usize, length: usize) -> f64 {
        let (units, mut yy) = (&self.units, 0.0);
        self.history.visit(2 * slot, length, |run, s| {
            sweep([s], [&units[run]], |[s], [unit]| {
                *s /= unit;
                []
            });
        });
        self.history.visit(2 * slot + 1, length, |run, y| {
            yy += sweep([y], [&units[run]], |[y], [unit]| {
                *y *= unit;
                [*y * *y]
            })[0];
        });
        yy
    }

    pub(super) fn direct(&mut self, at: Position<'_, impl Parameters<Scalar = T>>, out: &mut [T]) {
        let (x, gradient, norm, free) = (at.x.entries(), at.gradient.entries(), at.gradient_norm, at.free);
        let mut stale = at.free_changed;
        if self.count == 0 && self.first_matrix.is_none() {
            self.adopt_units(x);
        } else if self.age >= RESCALE_PERIOD && self.first_matrix.is_none() {
            stale |= self.rescale(out);
        }
        let (used, newest) = (2 * self.count, self.slot(0));
        if stale {
            (0..self.count).for_each(|slot| self.measure(slot, free, out));
        } else if self.pending && free.is_some() {
            self.measure(newest, free, out);
        }

        let base = self.uniform.then_some(gradient);
        if !self.uniform {
            out.copy_from_slice(gradient);
            self.apply_units(out);
        }
        self.history.dots(base.unwrap_or(out), &mut self.work[..used]);
        if self.pending && !stale && free.is_none() {
            // y is the change of the gradient, so its products are the changes of the gradient's.
            let row = &mut self.products[newest * 2 * self.memory..][..used];
            for k in (0..used).filter(|k| k / 2 != newest) {
                row[k] = self.factor * (self.work[k] - self.gradient_dots[k]);
            }
            self.mirror(newest);
        }
        self.gradient_dots[..used].copy_from_slice(&self.work[..used]);
        (self.pending, self.gradient_norm) = (false, norm);

        self.recurse();
        let gamma = if self.is_scaled() { self.gamma } else { 1.0 / norm };
        self.history.combine(out, T::narrow(-gamma), base, &self.weights[..used]);
        if !self.uniform {
            self.apply_units(out);
        }
    }

    /// The slot that was written `back` steps before the newest.
    fn slot(&self, back: usize) -> usize {
        if back < self.next { self.next - 1 - back } else { self.next + self.memory - 1 - back }
    }

    fn apply_units(&self, v: &mut [T]) {
        sweep([v], [&self.units], |[v], [unit]| {
            *v *= unit;
            []
        });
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
        if !self.uniform {
            self.apply_units(sizes);
            self.units.iter_mut().for_each(|unit| *unit = unit.recip());
            self.convert_all();
        }
        let was_uniform = self.uniform;
        self.adopt_units(sizes);
        if !self.uniform {
            self.convert_all();
        }
        !(was_uniform && self.uniform)
    }

    fn convert_all(&mut self) {
        for slot in 0..self.count {
            self.convert(slot, self.units.len());
        }
    }

    /// Takes the products of one y, over the free entries only, with every vector.
    fn measure(&mut self, slot: usize, free: Option<&[bool]>, y: &mut [T]) {
        self.history.visit(2 * slot + 1, y.len(), |run, stored| y[run].copy_from_slice(stored));
        y.iter_mut().zip(free.unwrap_or_default()).for_each(|(y, &free)| *y = if free { *y } else { T::zero() });
        self.history.dots(y, &mut self.products[slot * 2 * self.memory..][..2 * self.count]);
        self.mirror(slot);
    }

    /// Copies a row of `products` to where the other rows and `crossed` hold the same numbers.
    fn mirror(&mut self, slot: usize) {
        let width = 2 * self.memory;
        for other in 0..self.count {
            self.crossed[other * self.memory + slot] = self.products[slot * width + 2 * other];
            self.products[other * width + 2 * slot + 1] = self.products[slot * width + 2 * other + 1];
        }
    }

    /// The two-loop recursion, on `work` as the products of the running vector. Leaves the `weights` of -Hg.
    /// A pair without positive curvature is passed over.
    fn recurse(&mut self) {
        let (count, width) = (self.count, 2 * self.memory);
        let mut newest = self.first_matrix;
        self.weights.fill(0.0);
        for back in 0..count {
            let slot = self.slot(back);
            let row = &self.products[slot * width..][..2 * count];
            let (rho, gamma) = (1.0 / row[2 * slot], row[2 * slot] / row[2 * slot + 1]);
            if gamma > T::min_positive_value().widen() && gamma < T::max_value().widen() {
                let alpha = rho * self.work[2 * slot];
                self.work.iter_mut().zip(row).for_each(|(work, product)| *work -= alpha * product);
                self.weights[2 * slot..][..2].copy_from_slice(&[rho, alpha]);
                newest.get_or_insert(gamma);
            }
        }
        self.gamma = newest.unwrap_or(0.0);
        (0..count).for_each(|slot| self.work[slot] = self.gamma * self.work[2 * slot + 1]);
        for back in (0..count).rev() {
            let slot = self.slot(back);
            let [rho, alpha] = [self.weights[2 * slot], self.weights[2 * slot + 1]];
            let weight = alpha - rho * self.work[slot];
            let row = &self.crossed[slot * self.memory..][..count];
            self.work.iter_mut().zip(row).for_each(|(work, product)| *work += weight * product);
            self.weights[2 * slot..][..2].copy_from_slice(&[-weight, self.gamma * alpha]);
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
        archive.floats("lbfgs.gradient_dots", &mut self.gradient_dots);
        archive.flag("lbfgs.pending", &mut self.pending);
        archive.float("lbfgs.factor", &mut self.factor);
        archive.float("lbfgs.gamma", &mut self.gamma);
    }
}
