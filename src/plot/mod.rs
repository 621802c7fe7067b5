//! Pictures of runs, as SVG. Each is one call on the [`History`] of one run or several.
//!
//! ```
//! use downhill::{plot, prelude::*};
//!
//! let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
//!     *g = [2.0 * x, 20.0 * y];
//!     x * x + 10.0 * y * y
//! });
//! let mut history = History::new().with_points();
//! GradientDescent::momentum(0.02, 0.8).stop(MaxIterations(50)).minimize_observed(&f, [3.0, 1.0], &mut history)?;
//!
//! let svg = plot::paths("A narrow bowl", &f, &[("momentum", &history)])?;
//! assert!(svg.starts_with("<svg")); // ready for `std::fs::write("paths.svg", svg)`
//! # Ok::<(), downhill::Error>(())
//! ```

mod axis;
mod canvas;
mod contour;

use crate::derivative::noise::interpolate;
use crate::error::{Result, require};
use crate::objective::Objective;
use crate::observe::History;
use crate::parameters::{Parameters, Scalar, widened};
use crate::regression::{Loss, Model, NonlinearFit};
use crate::stop::Snapshot;
use alloc::{format, string::String, vec, vec::Vec};
use axis::{Axis, Scale};
use canvas::{Mark, Series, Xy};

/// Samples of a 1-D objective.
const CURVE_SAMPLES: usize = 400;
/// The margin around paths, as a share of their extent, in which the objective shows where they did not go.
const PATH_MARGIN: f64 = 0.15;
const DATA_MARGIN: f64 = 0.04;
const MOST_LINES: usize = 12;

/// What [`convergence`] and [`curves`] draw.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Measure {
    /// The value. The axis is linear for a narrow range and logarithmic for a wide one, on both sides of zero if need be.
    Value,
    /// The distance of the value from this optimum, on a logarithmic axis, which leaves out zeros.
    Gap(f64),
    /// The norm of the gradient, on the same kind of axis.
    GradientNorm,
}

/// What the horizontal axis of [`curves`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Against {
    /// Steps.
    Iterations,
    /// Passes over the samples. The steps of an epoch are spread evenly over it.
    Epochs,
    /// Calls of the loss.
    Evaluations,
}

impl Against {
    fn name(self) -> &'static str {
        match self {
            Self::Iterations => "iteration",
            Self::Epochs => "epoch",
            Self::Evaluations => "evaluations",
        }
    }

    fn counts(self, snapshots: &[Snapshot]) -> Result<Vec<f64>> {
        match self {
            Self::Iterations => Ok(snapshots.iter().map(|now| now.iterations as f64).collect()),
            Self::Epochs => fractional_epochs(snapshots),
            Self::Evaluations => Ok(snapshots.iter().map(|now| now.evaluations as f64).collect()),
        }
    }
}

/// Draws `measure` against the iteration for each labelled run. [`curves`] offers other counts.
///
/// ```
/// # use downhill::{plot::{self, Measure}, prelude::*};
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let [mut slow, mut fast] = [History::new(), History::new()];
/// GradientDescent::new().step(Fixed(0.1)).stop(MaxIterations(30)).minimize_observed(&f, 1.0, &mut slow)?;
/// GradientDescent::new().step(Fixed(0.5)).stop(MaxIterations(30)).minimize_observed(&f, 1.0, &mut fast)?;
/// let svg = plot::convergence("Two steps", Measure::Value, &[("0.1", &slow), ("0.5", &fast)])?;
/// assert!(svg.contains("Two steps"));
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn convergence<P>(title: &str, measure: Measure, runs: &[(&str, &History<P>)]) -> Result<String> {
    curves(title, measure, Against::Iterations, runs)
}

/// Draws `measure` against iterations, epochs or evaluations, for each labelled history.
///
/// [`EarlyStopping::history`](crate::observe::EarlyStopping::history) gives the curve of a validation loss.
///
/// ```
/// use downhill::plot::{self, Against, Measure};
/// use downhill::prelude::*;
///
/// let targets = [1.0, 2.0, 3.0, 4.0];
/// let f = from_samples(4, |x: &f64, i, gradient| {
///     *gradient = x - targets[i];
///     (x - targets[i]).powi(2) / 2.0
/// });
/// let mut training = History::new().by_epoch();
/// let mut early = EarlyStopping::new(5, |x: &f64| (x - 2.0).powi(2) / 2.0);
/// GradientDescent::sgd(0.05).stop(MaxEpochs(50)).minimize_observed(&f, 0.0, &mut (&mut training, &mut early))?;
///
/// let losses = [("training", &training), ("validation", early.history())];
/// assert!(plot::curves("Overfitting", Measure::Value, Against::Epochs, &losses)?.contains("validation"));
/// # Ok::<(), downhill::Error>(())
/// ```
#[doc(alias = "learning_curve")]
pub fn curves<P>(title: &str, measure: Measure, against: Against, runs: &[(&str, &History<P>)]) -> Result<String> {
    let values = runs.iter().flat_map(|(_, history)| history.snapshots()).map(|now| now.value);
    let (name, scale, figure): (_, _, &dyn Fn(&Snapshot) -> f64) = match measure {
        Measure::Value => ("value", Scale::showing(values), &|now| now.value),
        Measure::Gap(optimum) => ("|value - optimum|", Scale::Logarithmic, &move |now| (now.value - optimum).abs()),
        Measure::GradientNorm => ("gradient norm", Scale::Logarithmic, &|now| now.gradient_norm),
    };
    let curve = |all: &[Snapshot]| -> Result<Vec<Xy>> {
        Ok(against.counts(all)?.into_iter().zip(all.iter().map(|now| scale.place(figure(now)))).collect())
    };
    let series = labelled(runs.iter().map(|(label, history)| Ok((*label, curve(history.snapshots())?))), Mark::Curve)?;
    let points = || series.iter().flat_map(|series| &series.points);
    let kind = if let Scale::Logarithmic = scale { "positive, finite" } else { "finite" };
    require!(
        points().any(|point| point.1.is_finite()),
        "no run has a {kind} {name} to draw; pass each history to a run"
    );
    let x = Axis::counting(against.name(), points().map(|point| point.0))?;
    canvas::draw(title, x, Axis::on(scale, name, points().map(|point| point.1), DATA_MARGIN)?, &series)
}

/// How many epochs led to each snapshot, with the share of one that is under way.
fn fractional_epochs(snapshots: &[Snapshot]) -> Result<Vec<f64>> {
    if snapshots.is_sorted_by(|earlier, later| earlier.epochs < later.epochs) {
        return Ok(snapshots.iter().map(|now| now.epochs as f64).collect());
    }
    // Only the end of an epoch tells how many steps one has.
    let Some([_, end]) = snapshots.windows(2).find(|pair| pair[0].epochs < pair[1].epochs) else {
        return Err(crate::Error::invalid_input("a history has no end of an epoch; draw it against iterations"));
    };
    let epochs_per_step = end.epochs as f64 / end.iterations as f64;
    let place = |now: &Snapshot| (now.iterations as f64 * epochs_per_step).min(now.epochs as f64 + 1.0);
    Ok(snapshots.iter().map(place).collect())
}

/// Draws each labelled run's path: over the curve of an objective of one variable, or the contours of one of two.
///
/// The histories must be made [`with_points`](History::with_points). The objective is evaluated in a margin around the
/// paths too, whatever the runs' bounds; where it is not finite, nothing is drawn. See the [module](self) for an example.
pub fn paths<F: Objective + ?Sized>(title: &str, objective: &F, runs: &[(&str, &History<F::Point>)]) -> Result<String> {
    require!(!runs.is_empty(), "there are no runs to draw");
    let mut probe = recorded(runs[0].1)?[0].clone();
    objective.check_start(&probe)?;
    let size = probe.entries().len();
    let mut height = |at: [f64; 2]| {
        probe.entries_mut().iter_mut().zip(at).for_each(|(entry, at)| *entry = Scalar::narrow(at));
        objective.value(&probe).widen()
    };
    let mut path = |history| -> Result<Vec<Xy>> {
        let place = |point| match widened(point)[..] {
            [x] if size == 1 => Ok((x, height([x, 0.0]))),
            [x, y] if size == 2 => Ok((x, y)),
            _ => Err(crate::Error::invalid_input("paths can be drawn if all points have 1 entry, or all have 2")),
        };
        recorded(history)?.iter().map(place).collect()
    };
    let paths = labelled(runs.iter().map(|&(label, history)| Ok((label, path(history)?))), Mark::Path)?;
    let points = || paths.iter().flat_map(|series| &series.points);
    let x = Axis::around(if size == 1 { "x" } else { "x[0]" }, points().map(|point| point.0), PATH_MARGIN)?;
    let (y, mut series) = if size == 1 {
        let curve: Vec<Xy> = x.samples(CURVE_SAMPLES).map(|x| (x, height([x, 0.0]))).collect();
        let y = Axis::around("value", curve.iter().chain(points()).map(|point| point.1), DATA_MARGIN)?;
        (y, vec![Series::backdrop(Mark::Curve, curve)])
    } else {
        let y = Axis::around("x[1]", points().map(|point| point.1), PATH_MARGIN)?;
        (y, contour::lines(x, y, height).into_iter().map(|line| Series::backdrop(Mark::Hairline, line)).collect())
    };
    series.extend(paths);
    canvas::draw(title, x, y, &series)
}

/// Draws the data (`x`, `y`) and a regression's succession of lines, from faint at the start to bold at the end.
///
/// The history must be made [`with_points`](History::with_points). Each point is an intercept and a slope, or a slope alone.
///
/// ```
/// # use downhill::{plot, prelude::*};
/// let (x, y) = ([0.0, 1.0], [1.0, 3.0]);
/// let squares = from_fn(|&[b, w]: &[f64; 2], g: &mut [f64; 2]| {
///     let residuals = [b - y[0], b + w - y[1]];
///     *g = [residuals[0] + residuals[1], residuals[1]];
///     (residuals[0].powi(2) + residuals[1].powi(2)) / 2.0
/// });
/// let mut history = History::new().with_points();
/// GradientDescent::new().stop(MaxIterations(5)).minimize_observed(&squares, [0.0; 2], &mut history)?;
/// assert!(plot::fitted_lines("A fit", &x, &y, &history)?.contains("step 5"));
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn fitted_lines<P: Parameters>(
    title: &str,
    x: &[P::Scalar],
    y: &[P::Scalar],
    history: &History<P>,
) -> Result<String> {
    let ((across, data), points) = (scatter(x, y)?, recorded(history)?);
    let mut series = vec![data];
    // A descent moves most at first, so the lines are spaced geometrically.
    let spaced = |line: usize| (points.len() as f64).powf(line as f64 / (MOST_LINES - 1) as f64).round() as usize - 1;
    let mut shown: Vec<usize> = (0..MOST_LINES).map(spaced).collect();
    shown.dedup();
    for (line, &index) in shown.iter().enumerate() {
        let (intercept, slope) = match widened(&points[index])[..] {
            [slope] => (0.0, slope),
            [intercept, slope] => (intercept, slope),
            _ => return Err(crate::Error::invalid_input("a line is an intercept and a slope, or a slope alone")),
        };
        let is_last = line + 1 == shown.len();
        let label = (line == 0 || is_last).then(|| format!("step {}", history.snapshots()[index].iterations));
        let fade = 0.2 + 0.6 * line as f64 / shown.len() as f64;
        let (mark, colour) =
            if is_last { (Mark::Curve, canvas::colour(1, 1.0)) } else { (Mark::Hairline, canvas::colour(0, fade)) };
        series.push(Series {
            label,
            mark,
            colour,
            points: across.samples(2).map(|x| (x, intercept + slope * x)).collect(),
        });
    }
    draw_fit(title, across, &series)
}

/// Draws the data (`x`, `y`), a fitted curve over their range, and its 95%
/// [confidence band](NonlinearFit::confidence_band). It fails where that does.
///
/// ```
/// # use downhill::{plot, prelude::*};
/// let (x, y) = ([1.0, 2.0, 3.0, 4.0], [2.1, 2.7, 3.5, 4.0]);
/// let fit = NonlinearRegression::finite_diff(|&[a, b], x: &f64| a * x.powf(b), &x, &y)?.fit([1.0, 1.0])?;
/// assert!(plot::fitted_curve("A power law", &x, &y, &fit)?.contains("95% confidence"));
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn fitted_curve<const N: usize>(
    title: &str,
    x: &[f64],
    y: &[f64],
    fit: &NonlinearFit<N, impl Model<f64, N>, impl Loss>,
) -> Result<String> {
    let (across, data) = scatter(x, y)?;
    // The model may be undefined in the margin.
    let ends = [f64::min, f64::max].map(|pick| x.iter().copied().filter(|x| x.is_finite()).fold(f64::NAN, pick));
    let inputs: Vec<f64> =
        (0..CURVE_SAMPLES).map(|i| interpolate(ends[0], ends[1], i as f64 / (CURVE_SAMPLES - 1) as f64)).collect();
    let (curve, band) = (fit.predict(&inputs)?, fit.confidence_band(&inputs, 0.95)?);
    let edge = |side: usize| inputs.iter().zip(&band).map(move |(&x, ends)| (x, ends[side]));
    let series = |label: &str, mark, opacity, points| Series {
        label: Some(label.into()),
        mark,
        colour: canvas::colour(0, opacity),
        points,
    };
    let band = series("95% confidence", Mark::Band, 0.25, edge(0).chain(edge(1).rev()).collect());
    let curve = series("fit", Mark::Curve, 1.0, inputs.iter().copied().zip(curve.iter().copied()).collect());
    draw_fit(title, across, &[band, data, curve])
}

/// The horizontal axis and the dots for some data.
fn scatter<T: Scalar>(x: &[T], y: &[T]) -> Result<(Axis, Series)> {
    require!(x.len() == y.len(), "x has {} entries, but y has {}", x.len(), y.len());
    let dots = Series::backdrop(Mark::Dots, x.iter().zip(y).map(|(x, y)| (x.widen(), y.widen())).collect());
    Ok((Axis::around("x", x.iter().map(|x| x.widen()), DATA_MARGIN)?, dots))
}

fn draw_fit(title: &str, across: Axis, series: &[Series]) -> Result<String> {
    let up = Axis::around("y", series.iter().flat_map(|series| &series.points).map(|point| point.1), DATA_MARGIN)?;
    canvas::draw(title, across, up, series)
}

fn recorded<P>(history: &History<P>) -> Result<&[P]> {
    require!(!history.points().is_empty(), "a history has no points; pass `History::new().with_points()` to the run");
    Ok(history.points())
}

/// Gives each run a colour of its own.
fn labelled<'a>(runs: impl Iterator<Item = Result<(&'a str, Vec<Xy>)>>, mark: Mark) -> Result<Vec<Series>> {
    let series = |index, (label, points): (&str, _)| Series {
        label: Some(label.into()),
        mark,
        colour: canvas::colour(index, 1.0),
        points,
    };
    runs.enumerate().map(|(index, run)| Ok(series(index, run?))).collect()
}
