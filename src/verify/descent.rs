//! A short quasi-Newton descent, in coordinates in which the curvature is near the identity.

use super::bracket::STRIDE;
use super::neighbourhood::{Neighbourhood, Sample, difference, scaled};
use crate::direction::{Direction, Position, QuasiNewton, Secant};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::Quadratic;
use crate::step::{Path, Trial, Wolfe};
use alloc::{vec, vec::Vec};

/// Where values tie, slopes may be noise too. A line gets this many trials that only slopes can judge.
const MOST_TIES: usize = 2;
/// A gradient norm is a record at this share of the last one.
const NORM_RECORD: f64 = 0.9;

/// The displacement that each coordinate stands for.
pub(super) enum Basis {
    Dense(Vec<Vec<f64>>),
    Diagonal(Vec<f64>),
}

impl Basis {
    fn slopes(&self, gradient: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(columns) => columns.iter().map(|column| vector::dot(column, gradient)).collect(),
            Self::Diagonal(units) => units.iter().zip(gradient).map(|(unit, g)| unit * g).collect(),
        }
    }

    /// The most that the `gradient` would gain along one coordinate, in a move of a whole size.
    pub(super) fn reach(&self, space: &Neighbourhood, gradient: &[f64]) -> f64 {
        let Self::Dense(columns) = self else { return f64::INFINITY };
        columns.iter().map(|column| vector::dot(column, gradient).abs() / space.length(column)).fold(0.0, f64::max)
    }

    fn displacement(&self, coordinates: &[f64], length: usize) -> Vec<f64> {
        let Self::Dense(columns) = self else { return self.slopes(coordinates) };
        let mut step = vec![0.0; length];
        columns.iter().zip(coordinates).for_each(|(column, &weight)| vector::axpby(&mut step, 1.0, weight, column));
        step
    }
}

/// When a descent gives up.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub(super) looks: usize,
    /// Steps in a row that set no record in the value or the gradient norm.
    pub(super) patience: usize,
    /// The least step worth trying, as a share of the variables' sizes.
    pub(super) shortest: f64,
}

impl Effort {
    pub(super) const fn new(looks: usize, patience: usize) -> Self {
        Self { looks, patience, shortest: 0.0 }
    }
}

/// Where a descent ended.
pub(super) struct Descent {
    pub(super) lowest: Sample,
    /// Whether it could go no lower, or had reached its goal. If not, it ran out of evaluations.
    pub(super) is_finished: bool,
}

/// The slopes along the coordinates, without the entries that only press against a bound.
fn free_slopes(space: &Neighbourhood, basis: &Basis, at: &Sample) -> Vec<f64> {
    let free = |(i, (&x, &g)): (usize, (&f64, &f64))| {
        let (lower, upper) = space.bounds(i);
        if (x <= lower && g > 0.0) || (x >= upper && g < 0.0) { 0.0 } else { g }
    };
    basis.slopes(&at.x.iter().zip(&at.gradient).enumerate().map(free).collect::<Vec<_>>())
}

/// Whether slopes alone can vouch for a step, since it is far too long for their noise to have caused it.
pub(super) fn is_stride(space: &Neighbourhood, step: &[f64]) -> bool {
    space.has_sharp_slopes() && space.length(step) > space.first_share()
}

/// Descends from `start` until `is_done`. Among values that tie, the lowest point is that of the smallest gradient.
pub(super) fn descend(
    space: &mut Neighbourhood,
    basis: &Basis,
    mut start: Sample,
    effort: Effort,
    is_done: &dyn Fn(&Neighbourhood, &Sample) -> bool,
) -> Result<Descent, Interrupt> {
    if !space.differentiate(&mut start)? {
        return Ok(Descent { lowest: start, is_finished: false });
    }
    let (method, last_look) = (QuasiNewton, space.looks() + effort.looks);
    let mut slopes = free_slopes(space, basis, &start);
    let (origin, mut direction) = (vec![0.0; slopes.len()], vec![0.0; slopes.len()]);
    let (mut current, mut lowest, mut record, mut idle) = (start.clone(), start, vector::norm(&slopes), 0);
    let mut state = None;
    while record > 0.0 && idle < effort.patience && !is_done(space, &lowest) {
        if space.looks() >= last_look {
            return Ok(Descent { lowest, is_finished: false });
        }
        let state = match &mut state {
            Some(state) => state,
            None => state.insert(method.start(&origin)?),
        };
        let at = Position::new(&origin, &slopes);
        let norm = at.gradient_norm;
        method.direct(state, at, &mut direction);
        // Before the method has a scale of its own, its direction has unit length, and Newton's is the gradient's.
        // Far from the centre the curvature may be much less, and then the height above it is the better guide.
        let step = basis.displacement(&direction, space.len());
        let by_height =
            (2.0 * current.change / norm).min(space.length(&space.offset(&current.x)) / space.length(&step));
        let first = if Direction::<Vec<f64>>::is_scaled(&method, state) {
            1.0
        } else if by_height > STRIDE * norm {
            by_height
        } else {
            norm
        };
        if space.length(&step) * first < effort.shortest {
            break;
        }
        let mut line = Line { space, from: &current, direction: &step, trials: Vec::new(), ties: 0, last_look };
        let Some(size) = Wolfe::default().search::<()>(&mut line, first)? else { break };
        let Some((_, next)) = line.trials.into_iter().find(|(tried, _)| *tried == size) else { break };

        let before = core::mem::replace(&mut slopes, free_slopes(space, basis, &next));
        method.learn(state, Secant::new(&origin, &scaled(size, &direction), &before, &slopes));
        let (norm, noise) = (vector::norm(&slopes), space.levels().visible / 2.0);
        let is_progress = norm < NORM_RECORD * record || is_stride(space, &difference(&next.x, &current.x));
        idle += 1;
        if next.change < lowest.change - noise || (next.change <= lowest.change + noise && is_progress) {
            (lowest, record, idle) = (next.clone(), norm, 0);
        }
        current = next;
    }
    Ok(Descent { lowest, is_finished: space.looks() < last_look })
}

/// One line of a descent, as Wolfe's search sees it.
struct Line<'a, 'b> {
    space: &'a mut Neighbourhood<'b>,
    from: &'a Sample,
    direction: &'a [f64],
    trials: Vec<(f64, Sample)>,
    ties: usize,
    last_look: usize,
}

impl<F: ?Sized> Path<F> for Line<'_, '_> {
    fn iteration(&self) -> usize {
        0
    }

    fn value(&self) -> f64 {
        self.from.change
    }

    fn suggestion(&self) -> f64 {
        1.0
    }

    fn trial(&mut self, size: f64) -> Result<Option<Trial>, Interrupt> {
        let x = self.space.advance(&self.from.x, size, self.direction);
        let step = difference(&x, &self.from.x);
        let predicted = vector::dot(&self.from.gradient, &step);
        let is_spent = self.ties == MOST_TIES || self.space.looks() >= self.last_look;
        if predicted >= 0.0 || is_spent || self.space.ulp(&self.from.x, &step) > 0.25 {
            return Ok(None);
        }
        let (mut sample, visible) = (self.space.look_at(x)?, self.space.levels().visible);
        let mut trial = Trial::new(size, sample.change - self.from.change, predicted / size, f64::NAN);
        if !(trial.change > visible) && self.space.differentiate(&mut sample)? {
            trial.slope = vector::dot(&sample.gradient, &step) / size;
            trial.tie = trial.change.abs().max(-predicted) <= visible;
            // A slope that has barely changed is no noise, and calls for a longer step.
            let is_doubtful = (trial.slope / trial.start_slope - 1.0).abs() > 0.1 && !is_stride(self.space, &step);
            self.ties += usize::from(trial.tie && is_doubtful);
            // A search ends on its last trial or its lowest.
            let lowest = self.trials.drain(..).min_by(|a, b| a.1.change.total_cmp(&b.1.change));
            self.trials.extend(lowest.into_iter().chain([(size, sample)]));
        } else if !(trial.change > visible) {
            trial.change = f64::INFINITY;
        }
        Ok(Some(trial))
    }

    fn exact(&mut self) -> Result<f64, Interrupt>
    where
        F: Quadratic,
    {
        Ok(f64::NAN)
    }
}
