//! The direction of a lasso fit: towards the minimum of the quadratic model within the orthant where L1 is linear.

use super::guide::Guide;
use crate::direction::Position;
use crate::kernel::data::triangle::Triangle;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use core::cell::Cell;

/// Zero entries that may join in one step, beside as many again as are not zero. More would mostly leave again.
const NEWCOMERS: usize = 16;
/// This bounds the square matrix of a step.
const MOST_MOVING: usize = 4096;
const SWEEPS: usize = 30;
/// What is added to the diagonal, so that dependent columns can be factored.
const DAMPING: f64 = 1e-11;
/// Conjugate steps after a Newton step. They need one for each curvature below the damping.
const SLIDES: usize = 8;
/// A slope is believed if it is this many times its rounding.
const CLEAR: f64 = 1e3;
/// About how many operations the factorizations of one step may take.
const EFFORT: usize = 1 << 29;

/// A symmetric matrix, by its entries.
pub(super) type Hessian = dyn Fn(usize, usize) -> f64;

pub(super) struct Orthant<'a> {
    pub(super) hessian: &'a Hessian,
    /// The weight of each entry in the L1 term.
    pub(super) l1: &'a [f64],
    /// A typical residual at the last point, which sets the rounding of the gradient.
    pub(super) residual: &'a Cell<f64>,
    /// Whether to follow directions that are flatter than the damping to their end.
    pub(super) slides: bool,
}

/// g·d + d·Hd/2 over the entries that may move.
struct Model {
    hessian: Vec<Vec<f64>>,
    gradient: Vec<f64>,
    /// Each entry's point, and the sign that it must keep; 0 for any.
    from: Vec<f64>,
    sides: Vec<f64>,
    /// The magnitude of the terms that each entry of the gradient is a sum of.
    terms: Vec<f64>,
    slides: bool,
}

/// A step d, and g + Hd.
#[derive(Clone)]
struct Iterate {
    step: Vec<f64>,
    slopes: Vec<f64>,
}

impl Guide for Orthant<'_> {
    fn direct(&mut self, at: Position<'_, Vec<f64>>, direction: &mut Vec<f64>) -> bool {
        let (x, g) = (at.x, at.gradient);
        let (mut moving, mut newcomers): (Vec<usize>, Vec<usize>) =
            (0..x.len()).partition(|&j| x[j] != 0.0 || self.l1[j] == 0.0);
        newcomers.retain(|&j| g[j] != 0.0);
        let steepest_first = |a: &usize, b: &usize| g[*b].abs().total_cmp(&g[*a].abs());
        newcomers.sort_by(steepest_first);
        moving.extend(newcomers.into_iter().take(NEWCOMERS + moving.len()));
        if moving.len() > MOST_MOVING {
            moving.sort_by(steepest_first);
            moving.truncate(MOST_MOVING);
        }

        let each = |figure: &dyn Fn(usize) -> f64| moving.iter().map(|&j| figure(j)).collect::<Vec<f64>>();
        let mut hessian: Vec<Vec<f64>> = Vec::with_capacity(moving.len());
        for (row, &i) in moving.iter().enumerate() {
            let known = hessian.iter().map(|above| above[row]);
            hessian.push(known.chain(moving[row..].iter().map(|&j| (self.hessian)(i, j))).collect());
        }
        let side = |j: usize| f64::from(self.l1[j] > 0.0).copysign(if x[j] == 0.0 { -g[j] } else { x[j] });
        let terms = each(&|j| self.l1[j] + self.residual.get());
        let model = Model {
            hessian,
            gradient: each(&|j| g[j]),
            from: each(&|j| x[j]),
            sides: each(&side),
            terms,
            slides: self.slides,
        };
        let mut at = Iterate { step: vec![0.0; moving.len()], slopes: model.gradient.clone() };
        // Coordinate descent finds most of the entries that end at zero, and Newton steps on the rest converge.
        for _ in 0..SWEEPS {
            if !model.sweep_changes_zeros(&mut at) {
                break;
            }
        }
        for _ in 0..(3 * EFFORT / moving.len().pow(3).max(1)).clamp(4, 4 + moving.len()) {
            if !model.newton_is_cut_short(&mut at) {
                break;
            }
        }
        direction.fill(0.0);
        moving.iter().zip(at.step).for_each(|(&j, step)| direction[j] = step);
        true
    }
}

impl Model {
    /// Sets entry `i` of the step, but not beyond zero.
    fn set(&self, at: &mut Iterate, i: usize, step: f64) {
        let step = if (self.from[i] + step) * self.sides[i] < 0.0 { -self.from[i] } else { step };
        if step != at.step[i] {
            vector::blend(&mut at.slopes, 1.0, step - at.step[i], &self.hessian[i]);
            at.step[i] = step;
        }
    }

    fn value(&self, at: &Iterate) -> f64 {
        (vector::dot(&at.step, &self.gradient) + vector::dot(&at.step, &at.slopes)) / 2.0
    }

    fn sweep_changes_zeros(&self, at: &mut Iterate) -> bool {
        (0..at.step.len()).fold(false, |has_changed, i| {
            let was_zero = at.step[i] == -self.from[i];
            self.set(at, i, at.step[i] - at.slopes[i] / (self.hessian[i][i] + DAMPING));
            has_changed || was_zero != (at.step[i] == -self.from[i])
        })
    }

    /// Takes a Newton step in the entries that are not at zero. Returns whether it brought any of them there.
    fn newton_is_cut_short(&self, at: &mut Iterate) -> bool {
        let free: Vec<usize> =
            (0..at.step.len()).filter(|&i| self.sides[i] == 0.0 || self.from[i] + at.step[i] != 0.0).collect();
        let mut block = Triangle::zeros(free.len());
        for (row, &i) in free.iter().enumerate() {
            block.row_mut(row).iter_mut().zip(&free[row..]).for_each(|(entry, &j)| *entry = self.hessian[i][j]);
            block.row_mut(row)[0] += DAMPING;
        }
        let Some(factor) = block.cholesky(0.0) else { return false };
        let mut newton: Vec<f64> = free.iter().map(|&i| -at.slopes[i]).collect();
        factor.solve(&mut newton);
        let advanced = |share: f64| self.advanced(at, &free, &newton, share);
        let reaches = self.reaches(at, &free, &newton, 1.0);
        // Stopping at the first zero always lowers the model. Going on to later ones often lowers it more.
        let stops = core::iter::successors(Some(1), |count| Some(3 * count)).map_while(|count| reaches.get(count - 1));
        let stopped = stops.map(|&(share, i)| {
            let mut next = advanced(share);
            self.set(&mut next, i, -self.from[i]);
            next
        });
        let whole = advanced(1.0);
        *at = stopped.fold(whole, |best, next| if self.value(&next) <= self.value(&best) { next } else { best });
        !reaches.is_empty() || (self.slides && self.slide_is_cut_short(at, &free, &factor))
    }

    /// The shares of `change` below `limit` at which `free` entries reach zero, in order, each with its entry.
    fn reaches(&self, at: &Iterate, free: &[usize], change: &[f64], limit: f64) -> Vec<(f64, usize)> {
        let outward = free.iter().zip(change).filter(|&(&i, change)| change * self.sides[i] < 0.0);
        let reaches = outward.map(|(&i, change)| (-(self.from[i] + at.step[i]) / change, i));
        let mut reaches: Vec<(f64, usize)> = reaches.filter(|(share, _)| *share < limit).collect();
        reaches.sort_by(|a, b| a.0.total_cmp(&b.0));
        reaches
    }

    /// Where the model is flatter than the damping, as along dependent columns, Newton steps only creep.
    /// Conjugate gradients go on to its minimum, or to the first zero. Returns whether they reached a zero.
    fn slide_is_cut_short(&self, at: &mut Iterate, free: &[usize], factor: &Triangle) -> bool {
        let (mut way, mut last_product) = (vec![0.0; free.len()], f64::INFINITY);
        for slide in 0..SLIDES {
            let descent: Vec<f64> = free.iter().map(|&i| -at.slopes[i]).collect();
            let mut newton = descent.clone();
            factor.solve(&mut newton);
            let product = vector::dot(&descent, &newton);
            vector::blend(&mut way, product / last_product, 1.0, &newton);
            last_product = product;

            // Between exact copies of a column the slope is only rounding, and no point is better than another.
            let (fall, square) = (vector::dot(&descent, &way), vector::dot(&way, &way));
            let terms: f64 = free.iter().zip(&way).map(|(&i, part)| part.abs() * self.terms[i]).sum();
            if !(fall > f64::EPSILON * (CLEAR * terms + 4.0 * vector::norm(&at.step) * square.sqrt())) {
                break;
            }
            let along = |figure: &dyn Fn(usize) -> f64| -> f64 {
                free.iter().zip(&way).map(|(&i, part)| part * figure(i)).sum()
            };
            let curvature = along(&|i| along(&|j| self.hessian[i][j]));
            if slide == 0 && curvature > DAMPING * square {
                break;
            }
            let rounding = f64::EPSILON * free.len() as f64 * square;
            let limit = if curvature > rounding { fall / curvature } else { f64::INFINITY };
            let first = self.reaches(at, free, &way, limit).first().copied();
            let share = first.map_or(fall / curvature.max(rounding), |(share, _)| share);
            *at = self.advanced(at, free, &way, share);
            if let Some((_, i)) = first {
                self.set(at, i, -self.from[i]);
                return true;
            }
        }
        false
    }

    /// `at`, with `share` of `change` added to its `free` entries.
    fn advanced(&self, at: &Iterate, free: &[usize], change: &[f64], share: f64) -> Iterate {
        let mut next = at.clone();
        free.iter().zip(change).for_each(|(&i, change)| self.set(&mut next, i, at.step[i] + share * change));
        next
    }
}
