//! The direction of the preset `stochastic`.

use super::adaptive::{guard, normalized};
use super::{Direction, Position};
use crate::archive::Archive;
use crate::error::Result;
use crate::kernel::{sweep, vector::flush};
use crate::parameters::{Parameters, Scalar, assign, clear, zeros_like};
use num_traits::Float;

/// The share of the mean square that is kept. Adam's 0.999 forgets the large first gradients too slowly.
const DECAY: f64 = 0.99;
/// The weight of the average beside the latest gradient. More is faster on large batches, and noisier on small ones.
const GAIN: f64 = 9.0;
/// The average gives step t the weight c/(t + c), so that it spans the last t/c steps or so.
const RECENCY: f64 = 2.0;
/// The share of an entry's unit that comes from its own distance. The rest lets an entry that has not moved begin.
const OWN_SHARE: f64 = 0.8;
/// That rest is at most this multiple of its distance, or an entry in far smaller units would hold all others back.
const MOST_BOOST: f64 = 3.0;
/// The typical distance costs a logarithm an entry, so once it has settled it is found only this often.
const LONGEST_PERIOD: usize = 16;

/// Schedule-free averaging of RMSProp's steps, in units that each entry finds for itself. With the default step rule it
/// is [`GradientDescent::stochastic`](crate::GradientDescent::stochastic).
///
/// At step t, entry by entry: p = g/√v̂, for the running mean v̂ of g²; s ← s + p; d = -u(p + 9cs); and
/// s ← (1 - c)s, with c = 2/(t + 2). The unit is u = 0.8r + min(0.2, 3r), or 0.2 until the entry moves. Here r is
/// the furthest that it has been from its start, over the geometric mean of those distances. Scaling the loss or the
/// point leaves d as it is.
///
/// The averaging is that of Defazio and others, *The road less scheduled*, 2024, written for the point at which it takes
/// gradients. Distance as a unit follows Ivgi, Hinder and Carmon, *DoG is SGD's best friend*, 2023.
///
/// ```
/// # use downhill::prelude::*;
/// use downhill::direction::Position;
///
/// let (x, mut direction) = ([0.0_f64; 2], [0.0; 2]);
/// ScheduleFree.direct(&mut ScheduleFree.start(&x)?, Position::new(&x, &[1e-9, -1e9]), &mut direction);
/// assert!(direction[0] < 0.0 && (direction[0] + direction[1]).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScheduleFree;

/// The running sums of [`ScheduleFree`].
#[derive(Debug)]
pub struct Averages<P> {
    squares: P,
    sum: P,
    origin: P,
    distances: P,
    /// The geometric mean of the distances that are not zero; 0 if all are.
    typical: f64,
    /// The weight that the zeros at the start still have in `squares`.
    bias: f64,
    steps: usize,
}

impl<P: Parameters> Averages<P> {
    fn measure_distances(&mut self, x: &P) {
        if self.steps == 0 {
            assign(&mut self.origin, x);
        }
        sweep([self.distances.entries_mut()], [x.entries(), self.origin.entries()], |[distance], [x, origin]| {
            let now = (x - origin).abs();
            *distance = if now > *distance { now } else { *distance };
            []
        });
        if self.typical == 0.0 || self.steps.is_multiple_of((self.steps / 32).clamp(1, LONGEST_PERIOD)) {
            let moved =
                self.distances.entries().iter().map(|distance| distance.widen()).filter(|&distance| distance > 0.0);
            let (logs, count) =
                moved.fold((0.0, 0.0), |(logs, count), distance| (logs + Float::ln(distance), count + 1.0));
            self.typical = if count > 0.0 { Float::exp(logs / count) } else { 0.0 };
        }
    }
}

impl<P: Parameters> Direction<P> for ScheduleFree {
    type State = Averages<P>;

    fn start(&self, x: &P) -> Result<Averages<P>> {
        let [squares, sum, origin, distances] = [(); 4].map(|()| zeros_like(x));
        Ok(Averages { squares, sum, origin, distances, typical: 0.0, bias: 1.0, steps: 0 })
    }

    fn direct(&self, state: &mut Averages<P>, at: Position<'_, P>, direction: &mut P) {
        state.measure_distances(at.x);
        (state.steps, state.bias) = (state.steps + 1, flush(state.bias * DECAY));
        let weight = RECENCY / (state.steps as f64 + RECENCY);
        let unit = if state.typical > 0.0 { [1.0 - OWN_SHARE, 1.0 / state.typical] } else { [1.0, 0.0] };
        let [keep, add, unbias] = [DECAY, 1.0 - DECAY, 1.0 / (1.0 - state.bias)].map(P::Scalar::narrow);
        let [gain, retain, shared, per_typical] =
            [GAIN * weight, 1.0 - weight, unit[0], unit[1]].map(P::Scalar::narrow);
        let [own, boost, zero] = [OWN_SHARE, MOST_BOOST, 0.0].map(P::Scalar::narrow);
        let (epsilon, inputs) = (guard(0.0), [at.gradient.entries(), state.distances.entries()]);
        let outputs = [state.squares.entries_mut(), state.sum.entries_mut(), direction.entries_mut()];
        sweep(outputs, inputs, move |[squares, sum, d], [g, distance]| {
            // A gradient whose square underflows counts for little, and not as a huge multiple of zero.
            *squares = flush(keep * *squares + add * g * g);
            let step = normalized(g, *squares * unbias + epsilon, epsilon);
            let relative = distance * per_typical;
            let rest = if (relative > zero) & (boost * relative < shared) { boost * relative } else { shared };
            *d = (own * relative + rest) * (step + gain * (*sum + step));
            *sum = flush(retain * (*sum + step));
            []
        });
    }

    fn reset(&self, state: &mut Averages<P>) {
        clear(&mut state.sum);
    }

    fn record(&self, state: &mut Averages<P>, archive: &mut Archive) {
        archive.floats("schedule_free.squares", state.squares.entries_mut());
        archive.floats("schedule_free.sum", state.sum.entries_mut());
        archive.floats("schedule_free.origin", state.origin.entries_mut());
        archive.floats("schedule_free.distances", state.distances.entries_mut());
        archive.float("schedule_free.typical", &mut state.typical);
        archive.float("schedule_free.bias", &mut state.bias);
        archive.counter("schedule_free.steps", &mut state.steps);
    }
}
