//! One run of the loop, which ends when its next step is too short to be worth an evaluation.

use super::guide::Guide;
use crate::descent::GradientDescent;
use crate::direction::{Direction, Position, Secant};
use crate::error::{Interrupt, Result, Termination};
use crate::kernel::vector;
use crate::objective::{Differentiable, Hints, Objective};
use crate::step::{self, Path, Step, Wolfe};
use crate::stop::MaxIterations;
use alloc::{vec, vec::Vec};
use core::cell::RefCell;

type Point = Vec<f64>;
type Evaluate<'a> = dyn Fn(&[f64], &mut [f64]) -> f64 + 'a;

/// The step that a run would take next.
pub(super) struct Proposal<'a> {
    pub(super) point: &'a [f64],
    pub(super) step: &'a [f64],
    /// √(-g·d). For a Newton step this is how far it moves the scores, as a root mean square.
    pub(super) length: f64,
    /// `length` over that of the proposal before; 0 for the first.
    pub(super) rate: f64,
}

/// How to run.
pub(super) struct Course<'a> {
    pub(super) guide: &'a mut dyn Guide,
    /// Whether a proposal is the last that is needed.
    pub(super) is_last: &'a dyn Fn(&Proposal) -> bool,
    /// The weights of an L1 term.
    pub(super) l1: Option<Vec<f64>>,
    /// Whether to search each line. If not, each step is taken whole.
    pub(super) searches: bool,
    pub(super) most_steps: usize,
}

/// Where a run ended.
pub(super) struct Outcome {
    pub(super) point: Point,
    pub(super) value: f64,
    /// The last proposal, and its length.
    pub(super) step: Point,
    pub(super) length: f64,
    /// Whether that proposal was the last needed. If so, it has been taken.
    pub(super) is_done: bool,
    pub(super) iterations: usize,
    pub(super) evaluations: usize,
}

/// Both the direction and the step rule of the run: a stopping rule would be asked before the step is known.
struct Pilot<'a> {
    course: Course<'a>,
    step: Point,
    length: f64,
    is_scaled: bool,
    is_done: bool,
}

impl Course<'_> {
    pub(super) fn run(mut self, evaluate: &Evaluate, start: Point) -> Result<Outcome> {
        // The step rule keeps to `most_steps`; the stopping rule only tells the loop that there is a budget.
        let (l1, stop) = (self.l1.take(), MaxIterations(self.most_steps + 1));
        let step = vec![0.0; start.len()];
        let pilot = RefCell::new(Pilot { course: self, step, length: f64::INFINITY, is_scaled: false, is_done: false });
        let optimizer = GradientDescent::new().direction(&pilot).step(&pilot).stop(stop);
        let optimizer = l1.into_iter().fold(optimizer, GradientDescent::l1);
        let solution = optimizer.minimize(&Trusted(evaluate), start)?;

        let Pilot { course, mut step, mut length, mut is_done, .. } = pilot.into_inner();
        let (mut point, mut value, mut iterations) = (solution.x, solution.value, solution.iterations);
        if solution.gradient_norm == 0.0 {
            (length, is_done) = (0.0, true);
            step.fill(0.0);
        } else if is_done && course.guide.is_exact() {
            vector::blend(&mut point, 1.0, 1.0, &step);
            (value, iterations) = (value - length * length / 2.0, iterations + 1);
        }
        Ok(Outcome { point, value, step, length, is_done, iterations, evaluations: solution.evaluations })
    }
}

impl Direction<Point> for &RefCell<Pilot<'_>> {
    type State = ();

    fn start(&self, _: &Point) -> Result<()> {
        Ok(())
    }

    fn direct(&self, _: &mut (), at: Position<'_, Point>, direction: &mut Point) {
        let (pilot, point, gradient) = (&mut *self.borrow_mut(), at.x, at.gradient);
        pilot.is_scaled = pilot.course.guide.direct(at, direction);
        let length =
            if pilot.is_scaled { vector::dot(gradient, direction).abs().sqrt() } else { vector::norm(gradient) };
        let proposal = Proposal { point, step: direction, length, rate: length / pilot.length };
        (pilot.is_done, pilot.length) = ((pilot.course.is_last)(&proposal), length);
        pilot.step.copy_from_slice(direction);
    }

    fn learn(&self, _: &mut (), secant: Secant<'_, Point>) {
        self.borrow_mut().course.guide.learn(secant);
    }

    fn reset(&self, _: &mut ()) {
        self.borrow_mut().course.guide.reset();
    }

    /// The loop probes the floor when a scaled step is negligible, which a last step has no need of.
    fn is_scaled(&self, _: &()) -> bool {
        self.borrow().is_scaled && !self.borrow().is_done
    }
}

impl<F: ?Sized> Step<F> for &RefCell<Pilot<'_>> {
    type State = ();

    fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        let Pilot { course, is_done, .. } = &*self.borrow();
        if *is_done || path.iteration() >= course.most_steps {
            return Err(Interrupt::Stop(Termination::Requested));
        }
        let size = if course.searches { Wolfe::default().size(&mut (), path)? } else { Some(1.0) };
        // The caller measures the curvature anew, which helps more than the loop's probes would.
        size.map(Some).ok_or(Interrupt::Stop(Termination::Requested))
    }

    fn kind(&self) -> step::Kind {
        if self.borrow().course.searches { step::Kind::Search } else { step::Kind::Blind }
    }
}

/// An objective whose gradient the loop need not audit.
struct Trusted<'a>(&'a Evaluate<'a>);

impl Objective for Trusted<'_> {
    type Point = Point;

    fn value(&self, point: &Point) -> f64 {
        (self.0)(point, &mut point.clone())
    }

    fn hints(&self) -> Hints {
        Hints { trusted_gradient: true, ..Hints::default() }
    }
}

impl Differentiable for Trusted<'_> {
    fn gradient(&self, point: &Point, gradient: &mut Point) {
        (self.0)(point, gradient);
    }

    fn value_and_gradient(&self, point: &Point, gradient: &mut Point) -> f64 {
        (self.0)(point, gradient)
    }
}
