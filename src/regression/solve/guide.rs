//! The directions of a fit.

use crate::direction::{Direction, Lbfgs, Position, Secant};
use crate::error::Result;
use crate::kernel::data::triangle::Triangle;
use crate::kernel::vector;
use alloc::{borrow::Cow, collections::VecDeque, vec::Vec};

/// A [`Direction`] with its state, as a trait object, so that the loop is compiled once for all of them.
pub(super) trait Guide {
    /// Returns whether the direction has the length of a Newton step.
    fn direct(&mut self, at: Position<'_, Vec<f64>>, direction: &mut Vec<f64>) -> bool;

    fn learn(&mut self, _secant: Secant<'_, Vec<f64>>) {}

    fn reset(&mut self) {}

    /// Whether a short step may be taken as it is, without the loop to keep it to the L1 term's orthant.
    fn is_exact(&self) -> bool {
        true
    }
}

/// The preconditioned direction -(RᵀR)⁻¹g, corrected by the last few steps as L-BFGS corrects the identity.
pub(super) struct Corrected<'a> {
    /// R; without one, the identity.
    factor: Option<&'a Triangle>,
    memory: usize,
    /// Each step s, its gradient change y, and s·y.
    pairs: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    /// How much flatter the last step found the objective than the factor has it.
    stretch: f64,
}

impl<'a> Corrected<'a> {
    pub(super) fn new(factor: Option<&'a Triangle>, memory: usize) -> Self {
        Self { factor, memory, pairs: VecDeque::new(), stretch: 1.0 }
    }
}

impl Guide for Corrected<'_> {
    fn direct(&mut self, at: Position<'_, Vec<f64>>, direction: &mut Vec<f64>) -> bool {
        vector::negated(direction, at.gradient);
        let mut parts = Vec::with_capacity(self.pairs.len());
        for (s, y, curvature) in self.pairs.iter().rev() {
            let part = vector::dot(s, direction) / curvature;
            vector::blend(direction, 1.0, -part, y);
            parts.push(part);
        }
        self.factor.inspect(|factor| factor.solve(direction));
        vector::scale(direction, self.stretch);
        for ((s, y, curvature), part) in self.pairs.iter().zip(parts.into_iter().rev()) {
            let factor = part - vector::dot(y, direction) / curvature;
            vector::blend(direction, 1.0, factor, s);
        }
        true
    }

    fn learn(&mut self, secant: Secant<'_, Vec<f64>>) {
        if self.memory == 0 {
            return;
        }
        let oldest = if self.pairs.len() == self.memory { self.pairs.pop_front() } else { None };
        let (mut s, mut y, _) = oldest.unwrap_or_default();
        for (change, after, before) in [(&mut s, secant.to, secant.from), (&mut y, secant.after, secant.before)] {
            change.clear();
            change.extend(after.iter().zip(before).map(|(after, before)| after - before));
        }
        let mut whitened = Cow::Borrowed(&y[..]);
        self.factor.inspect(|factor| factor.solve_transposed(whitened.to_mut()));
        let curvature = vector::dot(&s, &y);
        let stretch = curvature / vector::dot(&whitened, &whitened);
        if stretch > 0.0 && stretch.is_finite() {
            self.pairs.push_back((s, y, curvature));
            self.stretch = stretch;
        }
    }

    fn reset(&mut self) {
        *self = Self::new(self.factor, self.memory);
    }
}

/// Plain L-BFGS, which follows an L1 term without any square matrix.
pub(super) struct Unfactored(Lbfgs, <Lbfgs as Direction<Vec<f64>>>::State);

impl Unfactored {
    pub(super) fn new(start: &Vec<f64>) -> Result<Self> {
        Ok(Self(Lbfgs::default(), Lbfgs::default().start(start)?))
    }
}

impl Guide for Unfactored {
    fn direct(&mut self, at: Position<'_, Vec<f64>>, direction: &mut Vec<f64>) -> bool {
        self.0.direct(&mut self.1, at, direction);
        Direction::<Vec<f64>>::is_scaled(&self.0, &self.1)
    }

    fn learn(&mut self, secant: Secant<'_, Vec<f64>>) {
        self.0.learn(&mut self.1, secant);
    }

    fn reset(&mut self) {
        Direction::<Vec<f64>>::reset(&self.0, &mut self.1);
    }

    fn is_exact(&self) -> bool {
        false
    }
}
