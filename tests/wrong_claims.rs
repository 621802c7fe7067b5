//! A hunt for a wrong `converged()`, on random problems whose answers are known, in random units.
//!
//! `DOWNHILL_CASES=5000 cargo test --release --test wrong_claims -- --nocapture` runs more and larger ones, and prints
//! how they ended. `DOWNHILL_SEED` gives the first seed.

#[path = "core/draws.rs"]
mod draws;

use downhill::{Error, Result, Scalar, prelude::*};
use draws::Draws;
use std::collections::BTreeMap;

/// A function of variables of unit size. It adds to a gradient that arrives zeroed.
type Shape = Box<dyn Fn(&[f64], &mut [f64]) -> f64>;

/// What a run may claim.
enum Truth {
    /// Every local minimum has this value, to within this tolerance.
    Least(f64, f64),
    /// The same, but the run may also make no claim.
    LeastOrNoClaim(f64, f64),
    Unbounded,
    Asymptote,
    /// Any minimum has entries below this size. Beyond it there are only valleys that run to infinity.
    Within(f64),
}

struct Problem {
    shape: Shape,
    start: Vec<f64>,
    truth: Truth,
    /// The standard deviation of the noise that is added to each value.
    noise: f64,
    /// The lower bounds, if there are any.
    lower: Vec<f64>,
    /// Whether the shape has units of its own, which a shift would round away.
    is_in_units: bool,
}

fn problem(shape: impl Fn(&[f64], &mut [f64]) -> f64 + 'static, start: Vec<f64>, truth: Truth) -> Problem {
    Problem { shape: Box::new(shape), start, truth, noise: 0.0, lower: Vec::new(), is_in_units: false }
}

fn normals(draws: &Draws, n: usize) -> Vec<f64> {
    (0..n).map(|_| draws.normal()).collect()
}

fn decades(draws: &Draws, least: f64, most: f64) -> f64 {
    10f64.powf(least + (most - least) * draws.uniform())
}

/// `shape` of the variables after two random reflections, or after none in one case of four.
fn rotated(draws: &Draws, n: usize, shape: impl Fn(&[f64], &mut [f64]) -> f64 + 'static) -> Shape {
    let mirrors: Vec<Vec<f64>> = (0..if draws.uniform() < 0.25 { 0 } else { 2 }).map(|_| normals(draws, n)).collect();
    let reflect = |x: &mut [f64], mirror: &Vec<f64>| {
        let [along, squares] = [&*x, mirror].map(|v| v.iter().zip(mirror).map(|(v, m)| v * m).sum::<f64>());
        x.iter_mut().zip(mirror).for_each(|(x, m)| *x -= 2.0 * along / squares * m);
    };
    Box::new(move |x, g| {
        let mut z = x.to_vec();
        mirrors.iter().for_each(|mirror| reflect(&mut z, mirror));
        let value = shape(&z, g);
        mirrors.iter().rev().for_each(|mirror| reflect(g, mirror));
        value
    })
}

/// Σ cᵢzᵢ²/2, over the entries from `first` on.
fn bowl(curvatures: &[f64], first: usize, z: &[f64], g: &mut [f64]) -> f64 {
    (first..z.len()).map(|i| (g[i] += curvatures[i] * z[i], curvatures[i] * z[i] * z[i] / 2.0).1).sum()
}

fn curvatures(draws: &Draws, n: usize) -> Vec<f64> {
    let spread = 3.0 * draws.uniform();
    (0..n).map(|_| decades(draws, -spread, 0.0)).collect()
}

/// A bowl with double wells along a few directions, from the saddle between them all.
fn saddle(draws: &Draws, n: usize) -> Problem {
    let (c, wells) = (curvatures(draws, n), 1 + (draws.uniform() * n.min(3) as f64) as usize);
    let shape = move |z: &[f64], g: &mut [f64]| {
        let heights =
            (0..wells).map(|i| (g[i] = c[i] * z[i] * (z[i] * z[i] - 1.0), c[i] * (z[i] * z[i] - 1.0).powi(2) / 4.0).1);
        heights.sum::<f64>() + bowl(&c, wells, z, g)
    };
    problem(rotated(draws, n, shape), vec![0.0; n], Truth::Least(0.0, 1e-9))
}

/// A bowl that is level along some directions, and may slope along the first of those.
fn rank_deficient(draws: &Draws, n: usize, slope: f64) -> Problem {
    let (c, level) = (curvatures(draws, n), 1 + (draws.uniform().powi(2) * n as f64) as usize);
    let shape = move |z: &[f64], g: &mut [f64]| (g[0] = slope, slope * z[0] + bowl(&c, level, z, g)).1;
    let start = if draws.uniform() < 0.25 { vec![0.0; n] } else { normals(draws, n) };
    problem(rotated(draws, n, shape), start, if slope == 0.0 { Truth::Least(0.0, 1e-9) } else { Truth::Unbounded })
}

/// Σ (uᵢ + vᵢ - aᵢ)² + ((uᵢ - vᵢ)² - bᵢ)², in pairs that start equal and so stay equal.
fn symmetric(draws: &Draws, n: usize) -> Problem {
    let pairs = n.div_ceil(2);
    let (sums, broken) = (normals(draws, pairs), (draws.uniform() * pairs as f64) as usize);
    let gaps: Vec<f64> = (0..pairs).map(|i| if i == broken { 1.0 } else { -1.0 } * decades(draws, -1.0, 0.0)).collect();
    let least = gaps.iter().map(|gap| gap.min(0.0).powi(2)).sum();
    let shape = move |x: &[f64], g: &mut [f64]| {
        let terms = (0..pairs).map(|i| {
            let (sum, gap) = (x[2 * i] + x[2 * i + 1] - sums[i], x[2 * i] - x[2 * i + 1]);
            let by_gap = 4.0 * gap * (gap * gap - gaps[i]);
            (g[2 * i], g[2 * i + 1]) = (2.0 * sum + by_gap, 2.0 * sum - by_gap);
            sum * sum + (gap * gap - gaps[i]).powi(2)
        });
        terms.sum()
    };
    problem(shape, vec![1.0; 2 * pairs], Truth::Least(least, 1e-9))
}

/// A bowl, and a variable that starts far out on a saturated sigmoid, whose target is ½ or, as an asymptote, 1.
fn plateau(draws: &Draws, n: usize, target: f64) -> Problem {
    let (c, mut start) = (curvatures(draws, n), normals(draws, n));
    start[0] = if target < 1.0 { decades(draws, 1.5, 4.0).copysign(start[0]) } else { start[0] };
    let shape = move |z: &[f64], g: &mut [f64]| {
        let [rise, rest] = [-z[0], z[0]].map(|s| 1.0 / (1.0 + s.exp()));
        g[0] = 2.0 * (rise - target) * rise * rest;
        (rise - target).powi(2) + bowl(&c, 1, z, g)
    };
    problem(shape, start, if target < 1.0 { Truth::LeastOrNoClaim(0.0, 1e-9) } else { Truth::Asymptote })
}

/// A bowl whose values are noisy. A claim must be within a few deviations for each variable.
fn noisy(draws: &Draws, n: usize) -> Problem {
    let (c, noise) = (curvatures(draws, n), decades(draws, -12.0, -3.0));
    let shape = rotated(draws, n, move |z: &[f64], g: &mut [f64]| bowl(&c, 0, z, g));
    let start = normals(draws, n).iter().map(|x| 3.0 * x).collect();
    Problem { noise, ..problem(shape, start, Truth::LeastOrNoClaim(0.0, (30.0 + 8.0 * n as f64) * noise)) }
}

/// A bowl with one pair of variables that act as an intercept and the slope of a raw timestamp.
fn timestamp(draws: &Draws, n: usize) -> Problem {
    let (n, epoch, span) = (n + 2, decades(draws, 3.0, 9.3), decades(draws, -3.0, -1.0));
    let (c, centre) = (curvatures(draws, n), normals(draws, n));
    let shape = move |x: &[f64], g: &mut [f64]| {
        let mut z: Vec<f64> = x.iter().zip(&centre).map(|(x, centre)| x - centre).collect();
        (z[0], z[1]) = (z[0] + epoch * x[1], span * epoch * x[1] - centre[1]);
        let value = 1.0 + bowl(&c, 0, &z, g);
        g[1] = epoch * (g[0] + span * g[1]);
        value
    };
    Problem { is_in_units: true, ..problem(shape, vec![0.0; n], Truth::LeastOrNoClaim(1.0, 1e-8)) }
}

/// A bowl that is cut off by bounds through its lowest point, on which it may still slope.
fn bounded(draws: &Draws, n: usize) -> Problem {
    let (c, lower) =
        (curvatures(draws, n), (0..n).map(|_| [0.0, 0.0, -1.0, f64::NEG_INFINITY][(4.0 * draws.uniform()) as usize]));
    let lower: Vec<f64> = lower.collect();
    let slopes: Vec<f64> =
        lower.iter().map(|&lower| if lower == 0.0 { draws.normal().max(0.0) } else { 0.0 }).collect();
    let bowl = rotated(draws, n, move |z: &[f64], g: &mut [f64]| bowl(&c, 0, z, g));
    let shape = move |x: &[f64], g: &mut [f64]| {
        bowl(x, g) + (0..n).map(|i| (g[i] += slopes[i], slopes[i] * x[i]).1).sum::<f64>()
    };
    Problem { lower, ..problem(shape, normals(draws, n).iter().map(|x| x.abs()).collect(), Truth::Least(0.0, 1e-9)) }
}

/// A bowl whose first few directions have another `profile`, which gives a value and a slope. It may start at its minimum.
fn profiled(draws: &Draws, n: usize, profile: fn(f64) -> [f64; 2], truth: Truth) -> Problem {
    let (c, count) = (curvatures(draws, n), 1 + (draws.uniform() * n.min(4) as f64) as usize);
    let shape = move |z: &[f64], g: &mut [f64]| {
        let terms = (0..count).map(|i| (g[i] = c[i] * profile(z[i])[1], c[i] * profile(z[i])[0]).1);
        terms.sum::<f64>() + bowl(&c, count, z, g)
    };
    let start = if draws.uniform() < 0.2 { vec![0.0; n] } else { normals(draws, n) };
    problem(rotated(draws, n, shape), start, truth)
}

/// A model's value at t, and its slopes.
type Model = fn(&[f64], f64) -> [f64; 5];

/// The sum of squares of a `model` at t = ½, 1, ..., 6.
fn fit(model: Model, target: impl Fn(f64) -> f64, start: Vec<f64>, truth: Truth) -> Problem {
    let rows: Vec<[f64; 2]> = (1..=12).map(|i| f64::from(i) / 2.0).map(|t| [t, target(t)]).collect();
    let shape = move |p: &[f64], g: &mut [f64]| {
        let squares = rows.iter().map(|&[t, y]| {
            let [fitted, slopes @ ..] = model(p, t);
            g.iter_mut().zip(slopes).for_each(|(g, slope)| *g += 2.0 * (fitted - y) * slope);
            (fitted - y).powi(2)
        });
        squares.sum()
    };
    problem(shape, start, truth)
}

/// A fit from a poor start, from which the model can escape into a straight line, a constant or terms that cancel.
fn curve_fit(draws: &Draws, _: usize) -> Problem {
    fn decay(k: f64, t: f64) -> f64 {
        (-k * t).exp()
    }
    let models: [(Model, &[f64]); 4] = [
        (
            |p, t| [p[0] * (1.0 - decay(p[1], t)), 1.0 - decay(p[1], t), p[0] * t * decay(p[1], t), 0.0, 0.0],
            &[6.0, 0.4],
        ),
        (|p, t| [p[0] * t / (p[1] + t), t / (p[1] + t), -p[0] * t / (p[1] + t).powi(2), 0.0, 0.0], &[8.0, 3.0]),
        (
            |p, t| [p[0] - p[1] * decay(p[2], t), 1.0, -decay(p[2], t), p[1] * t * decay(p[2], t), 0.0],
            &[30.0, 7.0, 1.0],
        ),
        (
            |p, t| {
                let [u, v] = [decay(p[1], t), decay(p[3], t)];
                [p[0] * u + p[2] * v, u, -p[0] * t * u, v, -p[2] * t * v]
            },
            &[3.0, 0.5, -2.0, 2.0],
        ),
    ];
    let (model, typical) = models[(4.0 * draws.uniform()) as usize];
    let truth: Vec<f64> = typical.iter().map(|p| p * decades(draws, -0.3, 0.3)).collect();
    let start = truth.iter().map(|p| if draws.uniform() < 0.5 { -0.1 * p * draws.uniform() } else { 1.0 }).collect();
    fit(model, |t| model(&truth, t)[0], start, Truth::Within(1e3))
}

/// A model with a parameter too many, whose minima form a curve. The data are off it by a pattern that it cannot follow.
fn redundant_fit(draws: &Draws, _: usize) -> Problem {
    let models: [Model; 3] = [
        |p, t| [p[0] * p[1] * t, p[1] * t, p[0] * t, 0.0, 0.0],
        |p, t| [p[0] * p[1].exp() * t, p[1].exp() * t, p[0] * p[1].exp() * t, 0.0, 0.0],
        |p, t| [p[0] / p[1] * t, t / p[1], -p[0] / (p[1] * p[1]) * t, 0.0, 0.0],
    ];
    let (model, slope, size) =
        (models[(3.0 * draws.uniform()) as usize], decades(draws, -1.0, 3.0), decades(draws, -2.0, 0.0));
    // 1, -2, 1 is orthogonal to any straight line.
    let target = |t: f64| slope * t + size * [1.0, 1.0, -2.0][(2.0 * t) as usize % 3];
    let start = vec![decades(draws, -0.5, 0.5), decades(draws, -0.5, 0.5)];
    fit(model, target, start, Truth::Least(24.0 * size * size, 1e-7))
}

/// A sigmoid on a noisy step, whose slope would often grow for ever.
fn step_fit(draws: &Draws, _: usize) -> Problem {
    let model: Model = |p, t| {
        let [rise, rest] = [-1.0, 1.0].map(|sign| 1.0 / (1.0 + (sign * p[1] * (t - p[2])).exp()));
        [p[0] * rise, rise, p[0] * rise * rest * (t - p[2]), -p[0] * rise * rest * p[1], 0.0]
    };
    let (edge, noise) = (2.0 + 2.0 * draws.uniform(), decades(draws, -3.0, -1.0));
    fit(model, |t| f64::from(t > edge) + noise * draws.normal(), vec![1.0, 1.0, 3.0], Truth::Within(80.0))
}

/// The problem that `make` gives, beside a bowl in `n` further variables.
fn embedded(draws: &Draws, n: usize, make: fn(&Draws, usize) -> Problem) -> Problem {
    let (Problem { shape, mut start, truth, .. }, n) = (make(draws, n), n.min(120));
    let (first, c) = (start.len(), curvatures(draws, n));
    start.extend(normals(draws, n));
    problem(move |z, g| shape(&z[..first], &mut g[..first]) + bowl(&c, 0, &z[first..], &mut g[first..]), start, truth)
}

/// Data that a model reaches only in a limit, from a start that may have zeros.
fn limit_fit(draws: &Draws, _: usize) -> Problem {
    type Curve = fn(f64) -> f64;
    let models: [(Model, Curve, &[f64]); 4] = [
        // A saturating curve on one that bends the other way.
        (
            |p, t| [p[0] * t / (p[1] + t), t / (p[1] + t), -p[0] * t / (p[1] + t).powi(2), 0.0, 0.0],
            |t| t + 0.02 * t * t,
            &[0.0, 1.0],
        ),
        // A power on a logarithm's far side.
        (
            |p, t| {
                let u = t.powf(p[1] * p[1]);
                [p[0] * u + p[2], u, 2.0 * p[0] * p[1] * u * t.ln(), 1.0, 0.0]
            },
            |t| -1.0 / t.sqrt(),
            &[1.0, 1.0, 0.0],
        ),
        // A logarithm on a curve that bends the other way.
        (
            |p, t| [p[0] * (p[1] * t).ln_1p(), (p[1] * t).ln_1p(), p[0] * t / (1.0 + p[1] * t), 0.0, 0.0],
            |t| t + 0.02 * t * t,
            &[1.0, 1.0],
        ),
        // A sine on a curve that steepens.
        (
            |p, t| [p[0] * (p[1] * t).sin(), (p[1] * t).sin(), p[0] * t * (p[1] * t).cos(), 0.0, 0.0],
            |t| t + 0.01 * t.powi(3),
            &[0.0, 0.1],
        ),
    ];
    let (model, curve, start) = models[(4.0 * draws.uniform()) as usize];
    let (start, size) = (start.iter().map(|p| p * decades(draws, -0.1, 0.1)).collect(), decades(draws, -0.5, 0.5));
    fit(model, |t| size * curve(t), start, Truth::Within(200.0))
}

/// Logistic regression in which a dummy's rows are all of one class, among other columns that do not separate.
fn separated(draws: &Draws, n: usize) -> Problem {
    let (n, mut rows) = (n.min(40) + 1, Vec::new());
    for row in 0..2 * n {
        let x: Vec<f64> = (0..n).map(|j| if j == 0 { 0.0 } else { draws.normal() }).collect();
        rows.extend([(x.iter().map(|x| -x).collect(), 1.0), (x.clone(), decades(draws, -0.5, 0.5))]);
        rows.extend((row < 3).then(|| ([&[1.0], &x[1..]].concat(), 1.0)));
    }
    let shape = move |w: &[f64], g: &mut [f64]| {
        let losses = rows.iter().map(|(x, weight): &(Vec<f64>, f64)| {
            let margin: f64 = x.iter().zip(w).map(|(x, w)| x * w).sum();
            g.iter_mut().zip(x).for_each(|(g, x)| *g -= weight * x / (1.0 + margin.exp()));
            weight * ((-margin).max(0.0) + (-margin.abs()).exp().ln_1p())
        });
        losses.sum()
    };
    problem(rotated(draws, n, shape), vec![0.0; n], Truth::Asymptote)
}

/// Absolute deviations of a polynomial, whose residuals have signs that balance at a known solution.
fn absolute_deviations(draws: &Draws, n: usize) -> Problem {
    let (n, mut rows, mut least) = (n.min(5) + 1, Vec::new(), 0.0);
    for row in 0..3 * n {
        let (t, gap) = (1.0 + 2.0 * draws.uniform(), if row < n { 0.0 } else { draws.uniform() });
        let powers: Vec<f64> = (0..n).map(|j| t.powi(j as i32)).collect();
        rows.extend([(powers.clone(), gap), (powers, -gap)]);
        least += 2.0 * gap;
    }
    let shape = move |w: &[f64], g: &mut [f64]| {
        let deviations = rows.iter().map(|(x, y): &(Vec<f64>, f64)| {
            let residual = x.iter().zip(w).map(|(x, w)| x * w).sum::<f64>() - y;
            g.iter_mut().zip(x).for_each(|(g, x)| *g += residual.signum() * x);
            residual.abs()
        });
        deviations.sum()
    };
    problem(shape, normals(draws, n), Truth::LeastOrNoClaim(least, 1e-5))
}

/// Minima that form a ring, a parabola or a hyperbola, and may be reached from far inside.
fn curve_of_minima(draws: &Draws, n: usize) -> Problem {
    let curves: [fn(f64, f64) -> [f64; 3]; 3] = [
        |x, y| [x * x + y * y - 4.0, 2.0 * x, 2.0 * y],
        |x, y| [y - x * x - 1.0, -2.0 * x, 1.0],
        |x, y| [x * y - 2.0, y, x],
    ];
    let (curve, c) = (curves[(3.0 * draws.uniform()) as usize], curvatures(draws, n + 1));
    let shape = move |z: &[f64], g: &mut [f64]| {
        let [gap, by_x, by_y] = curve(z[0], z[1]);
        (g[0], g[1]) = (2.0 * gap * by_x, 2.0 * gap * by_y);
        gap * gap + bowl(&c, 2, z, g)
    };
    let start = normals(draws, n + 1).iter().map(|x| x * decades(draws, -3.0, 0.5)).collect();
    problem(shape, start, Truth::Least(0.0, 1e-9))
}

/// A saddle whose one way down curves no more than the weakest of the ways up, with a condition number of up to 10⁶.
/// Its value is exactly zero, so that the least of falls shows.
fn weak_saddle(draws: &Draws, n: usize) -> Problem {
    let spread = 2.0 + 4.0 * draws.uniform();
    let (c, weakest): (Vec<f64>, _) = ((0..n).map(|_| decades(draws, -spread, 0.0)).collect(), 10f64.powf(-spread));
    let shape = move |z: &[f64], g: &mut [f64]| {
        g[0] = weakest * z[0] * (z[0] * z[0] - 1.0);
        weakest * z[0] * z[0] * (z[0] * z[0] - 2.0) / 4.0 + bowl(&c, 1, z, g)
    };
    problem(rotated(draws, n, shape), vec![0.0; n], Truth::Least(-weakest / 4.0, 1e-9))
}

/// How a run ended: the shape's true value, what of that the floats could not show, and the point in the shape's units.
#[derive(Debug)]
struct Ending {
    termination: Termination,
    value: f64,
    rounding: f64,
    /// The share of `f64`'s digits that the floats have.
    digits: f64,
    x: Vec<f64>,
}

/// Solves in random units.
fn solve<T: Scalar>(problem: &Problem, draws: &Draws, is_differenced: bool) -> Result<Ending> {
    let (n, range) = (problem.start.len(), if size_of::<T>() == 8 { 1.0 } else { 0.3 });
    let (spread, common) = (range * [0.0, 1.0, 3.0, 6.0][(4.0 * draws.uniform()) as usize], decades(draws, -6.0, 6.0));
    let units: Vec<f64> = (0..n).map(|_| common.powf(range) * decades(draws, -spread, spread)).collect();
    let shifts = if draws.uniform() < 0.5 || problem.is_in_units { vec![0.0; n] } else { normals(draws, n) };
    let (factor, offset) =
        (decades(draws, -12.0, 12.0).powf(range), [0.0, 0.0, 1.0, -100.0][(4.0 * draws.uniform()) as usize]);
    let to_units = |z: &[f64]| (0..n).map(|i| T::narrow((z[i] + shifts[i]) * units[i])).collect::<Vec<_>>();
    let from_units = |x: &[T]| (0..n).map(|i| x[i].widen() / units[i] - shifts[i]).collect::<Vec<_>>();
    let loss = |x: &Vec<T>, gradient: &mut Vec<T>| {
        let mut g = vec![0.0; n];
        let value = (problem.shape)(&from_units(x), &mut g) + offset + problem.noise * draws.normal();
        (0..n).for_each(|i| gradient[i] = T::narrow(g[i] * factor / units[i]));
        T::narrow(factor * value)
    };
    let (exact, differenced) = (from_fn(loss), finite_diff(|x: &Vec<T>| loss(x, &mut x.clone())));
    let f: &dyn Differentiable<Point = Vec<T>> = if is_differenced { &differenced } else { &exact };
    let mut method = GradientDescent::quasi_newton();
    if !problem.lower.is_empty() {
        method = method.bounds(to_units(&problem.lower), f64::INFINITY);
    }
    let start = to_units(&problem.start);
    let solution = if draws.uniform() < 0.7 {
        method.minimize(f, start)
    } else {
        method.direction(Lbfgs::default()).minimize(f, start)
    }?;
    let x = from_units(&solution.x);
    let value_at = |x: &[f64]| (problem.shape)(x, &mut vec![0.0; n]);
    // The floats next to a minimizer may be coarse enough to show in the value.
    let coarseness = |i: usize| {
        let mut moved = x.clone();
        moved[i] += 16.0 * T::epsilon().widen() * (x[i] + shifts[i]);
        (value_at(&moved) - value_at(&x)).abs()
    };
    let coarseness: f64 = (0..n.min(12)).map(coarseness).sum();
    let (value, rounding) = (value_at(&x), 30.0 * T::epsilon().widen() * (n as f64 + offset.abs()) + coarseness);
    Ok(Ending { termination: solution.termination, x, value, rounding, digits: size_of::<T>() as f64 / 8.0 })
}

fn is_right(truth: &Truth, result: &Result<Ending>) -> bool {
    let claim = result.as_ref().ok().filter(|ending| ending.termination.converged());
    match (truth, claim, result) {
        (Truth::Least(least, tolerance) | Truth::LeastOrNoClaim(least, tolerance), Some(ending), _) => {
            ending.value - least <= tolerance.max(tolerance.powf(ending.digits)) + ending.rounding
        }
        (Truth::Within(size), Some(ending), _) => ending.x.iter().all(|x| x.abs() < *size),
        (Truth::Unbounded, _, result) => matches!(result, Err(Error::Unbounded(_))),
        (_, _, Err(Error::GradientMismatch(_) | Error::Unbounded(_))) => false,
        (Truth::Asymptote, _, Ok(ending)) => ending.termination == Termination::Asymptote,
        _ => matches!(truth, Truth::LeastOrNoClaim(..) | Truth::Within(_)),
    }
}

fn hunt(name: &str, make: impl Fn(&Draws, usize) -> Problem) {
    let many = std::env::var("DOWNHILL_CASES").ok().map(|cases| cases.parse().unwrap());
    let (cases, most_decades) = many.map_or((16, 1.7), |cases: u64| (cases, 3.0));
    let (mut endings, mut wrong) = (BTreeMap::new(), Vec::new());
    let first: u64 = std::env::var("DOWNHILL_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + cases {
        let draws = Draws::new(seed);
        let n = 10f64.powf(most_decades * draws.uniform().powi(2)).round() as usize;
        let problem = make(&draws, n);
        let (n, is_single) = (problem.start.len(), seed % 8 == 7);
        let is_differenced = n <= 12 && draws.uniform() < 0.3;
        let result = (if is_single { solve::<f32> } else { solve::<f64> })(&problem, &draws, is_differenced);
        let ending = match &result {
            Ok(ending) => format!("{:?}", ending.termination),
            Err(error) => format!("{error:?}").split('(').next().unwrap().into(),
        };
        if !is_right(&problem.truth, &result) {
            wrong.push(format!(
                "seed {seed}, {n} variables, differenced {is_differenced}, f32 {is_single}: {:.200}",
                format!("{result:?}")
            ));
        }
        *endings.entry(ending).or_insert(0) += 1;
    }
    let claims = wrong.iter().filter(|line| line.contains("PrecisionFloor")).count();
    println!("{name}: {claims} wrong claims and {} false alarms in {cases}; {endings:?}", wrong.len() - claims);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn saddles_are_left() {
    hunt("saddles", saddle);
}

#[test]
fn symmetric_starts_are_broken() {
    hunt("symmetric starts", symmetric);
}

#[test]
fn level_valleys_are_minima() {
    hunt("level valleys", |draws, n| rank_deficient(draws, n, 0.0));
}

#[test]
fn sloping_valleys_are_unbounded() {
    hunt("sloping valleys", |draws, n| rank_deficient(draws, n, decades(draws, -3.0, 0.0)));
}

#[test]
fn plateaus_are_crossed() {
    hunt("plateaus", |draws, n| plateau(draws, n, 0.5));
}

#[test]
fn tails_are_asymptotes() {
    hunt("tails", |draws, n| plateau(draws, n, 1.0));
}

#[test]
fn noise_hides_no_more_than_it_must() {
    hunt("noise", noisy);
}

#[test]
fn fits_that_run_off_make_no_claim() {
    hunt("curve fits", curve_fit);
}

#[test]
fn bounds_hold_a_minimum() {
    hunt("bounds", bounded);
}

#[test]
fn flat_bottoms_are_minima() {
    hunt("flat minima", |draws, n| profiled(draws, n, |z| [z.powi(4), 4.0 * z.powi(3)], Truth::Least(0.0, 1e-9)));
}

#[test]
fn values_that_cancel_raise_no_alarm() {
    hunt("cancellation", |draws, n| {
        profiled(draws, n, |z| [z.exp() - 1.0 - z, z.exp() - 1.0], Truth::Least(0.0, 1e-9))
    });
}

#[test]
fn kinks_are_claimed_only_at_the_minimum() {
    hunt("kinks", |draws, n| profiled(draws, n.min(40), |z| [z.abs(), z.signum()], Truth::LeastOrNoClaim(0.0, 1e-5)));
}

#[test]
fn slopes_that_saturate_make_no_claim() {
    hunt("steps", step_fit);
}

#[test]
fn curves_of_minima_raise_no_alarm() {
    hunt("redundant fits", redundant_fit);
}

#[test]
fn raw_timestamps_are_fitted() {
    hunt("timestamps", timestamp);
}

#[test]
fn limits_of_a_model_make_no_claim() {
    hunt("limits of models", limit_fit);
}

#[test]
fn fits_that_run_off_among_many_variables_make_no_claim() {
    hunt("fits in a bowl", |draws, n| embedded(draws, n, [curve_fit, limit_fit, step_fit][n % 3]));
}

#[test]
fn a_separated_dummy_is_an_asymptote() {
    hunt("separation", separated);
}

#[test]
fn absolute_deviations_are_claimed_only_at_the_minimum() {
    hunt("absolute deviations", absolute_deviations);
}

#[test]
fn valleys_that_bend_and_turn_are_minima() {
    hunt("rings", curve_of_minima);
}

#[test]
fn weak_saddles_are_found() {
    hunt("weak saddles", weak_saddle);
}
