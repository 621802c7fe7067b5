//! Rows without a peer: each strategy beside a hand-written loop or the bare loss, at sizes that nothing was tuned to.

use crate::timing::least;
use downhill::nalgebra::{DMatrix, DVector, SVector};
use downhill::nalgebra_sparse::{CooMatrix, CsrMatrix};
use downhill::{Scalar, prelude::*};
use std::hint::black_box;

const STEPS: usize = 40;
const RATE: f64 = 1e-3;

fn seconds<R>(work: impl FnMut() -> R) -> f64 {
    least(work, |_| Vec::new()).seconds
}

/// ½ Σ dᵢxᵢ², cheap enough that the optimizer is most of the time.
struct Bowl<T>(Vec<T>);

impl<T: Scalar> Bowl<T> {
    fn new(n: usize) -> Self {
        Self((0..n).map(|i| T::narrow(1.0 + 999.0 * i as f64 / n as f64)).collect())
    }

    #[inline(always)]
    fn evaluate(&self, x: &[T], gradient: &mut [T]) -> T {
        gradient.iter_mut().zip(x).zip(&self.0[..x.len()]).for_each(|((g, &x), &d)| *g = d * x);
        let ((x, x_rest), (g, g_rest)) = (x.as_chunks::<8>(), gradient.as_chunks::<8>());
        let lanes = x.iter().zip(g).fold([T::zero(); 8], |sums, (x, g)| std::array::from_fn(|k| sums[k] + x[k] * g[k]));
        x_rest.iter().zip(g_rest).map(|(&x, &g)| x * g).chain(lanes).sum::<T>() * T::narrow(0.5)
    }

    /// Takes `steps` by `update(x, g, moments, [β₁ᵗ, β₂ᵗ])`, with no checks.
    fn by_hand<P: Parameters<Scalar = T>>(
        &self,
        start: &P,
        steps: usize,
        update: impl Fn(&mut T, T, [&mut T; 2], [T; 2]),
    ) -> f64 {
        seconds(|| {
            let [mut x, mut g, mut m, mut v] = [(); 4].map(|()| black_box(start).clone());
            let mut powers = [T::one(); 2];
            for _ in 0..steps {
                black_box(self.evaluate(x.entries(), g.entries_mut()));
                powers = [powers[0] * T::narrow(0.9), powers[1] * T::narrow(0.999)];
                let moments = m.entries_mut().iter_mut().zip(v.entries_mut());
                x.entries_mut()
                    .iter_mut()
                    .zip(g.entries())
                    .zip(moments)
                    .for_each(|((x, &g), (m, v))| update(x, g, [m, v], powers));
            }
            x
        })
    }
}

fn line(title: &str, cells: impl IntoIterator<Item = (&'static str, f64)>) {
    let cells: Vec<_> = cells.into_iter().map(|(name, ratio)| format!("{name} {ratio:.2}")).collect();
    println!("| {title} | {} |", cells.join(", "));
}

fn directions<P: Parameters<Scalar = T>, T: Scalar>(kind: &str, start: P) {
    let n = start.entries().len();
    let (bowl, steps, c) = (Bowl::new(n), if n < 100 { 10 * STEPS } else { STEPS }, T::narrow);
    let f = from_fn(|x: &P, g: &mut P| bowl.evaluate(x.entries(), g.entries_mut()));
    macro_rules! ratio {
        ($name:literal, $optimizer:expr, $update:expr) => {{
            let optimizer = $optimizer.stop(MaxIterations(steps));
            (
                $name,
                seconds(|| optimizer.minimize(&f, black_box(&start).clone()).unwrap())
                    / bowl.by_hand(&start, steps, $update),
            )
        }};
    }
    line(
        &format!("{kind}, n={n}"),
        [
            ratio!("steepest", GradientDescent::new().step(Fixed(RATE / 9.0)), |x, g, _, _| *x -= c(RATE / 9.0) * g),
            ratio!("momentum", GradientDescent::momentum(RATE / 99.0, 0.9), |x, g, [m, _], _| {
                *m = c(0.9) * *m + g;
                *x -= c(RATE / 99.0) * *m;
            }),
            ratio!("RMSProp", GradientDescent::rmsprop(RATE), |x, g, [_, v], _| {
                *v = c(0.9) * *v + c(0.1) * g * g;
                *x -= c(RATE) * g / (v.sqrt() + c(1e-8));
            }),
            ratio!("Adam", GradientDescent::adam(RATE), |x, g, [m, v], powers| {
                (*m, *v) = (c(0.9) * *m + c(0.1) * g, c(0.999) * *v + c(0.001) * g * g);
                *x -= c(RATE) / (c(1.0) - powers[0]) * *m / ((*v * (c(1.0) - powers[1]).recip()).sqrt() + c(1e-8));
            }),
        ],
    );
}

fn searches<T: Scalar>(kind: &str, n: usize) {
    let (bowl, start) = (Bowl::<T>::new(n), vec![T::one(); n]);
    let f = from_fn(|x: &Vec<T>, g: &mut Vec<T>| bowl.evaluate(x, g));
    let mut gradient = start.clone();
    let loss = seconds(|| bowl.evaluate(black_box(&start), &mut gradient));
    let (lbfgs, budget) = (GradientDescent::lbfgs, MaxIterations(STEPS));
    let floors: Vec<f64> = (0..n).map(|i| (i as f64).sin() / 2.0).collect();
    let methods: [(_, Box<AnyOptimizer<Vec<T>>>); 8] = [
        ("backtracking", Box::new(GradientDescent::new().stop(budget))),
        ("candidates", Box::new(GradientDescent::new().step(Candidates::new([1e-2, 1e-3])).stop(budget))),
        ("Barzilai–Borwein", Box::new(GradientDescent::barzilai_borwein().stop(budget))),
        ("conjugate", Box::new(GradientDescent::conjugate_gradient().stop(budget))),
        ("`minimize`", Box::new(GradientDescent::quasi_newton().stop(budget))),
        ("L-BFGS", Box::new(lbfgs().stop(budget))),
        ("bounded", Box::new(lbfgs().bounds(floors, 2.0).stop(budget))),
        ("L1", Box::new(lbfgs().l1(1e-3).stop(budget))),
    ];
    line(
        &format!("{kind}, n={n}"),
        methods.map(|(name, method)| {
            let run = || method.minimize(&f, start.clone()).unwrap();
            (name, seconds(run) / run().evaluations as f64 / loss)
        }),
    );
}

fn derivatives(n: usize) {
    macro_rules! rosenbrock {
        ($x:ident) => {
            $x.windows(2).map(|x| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2)).sum()
        };
    }
    let (loss, x) = (|x: &Vec<f64>| -> f64 { rosenbrock!(x) }, (0..n).map(|i| (i as f64).cos()).collect());
    let (bare, mut gradient) = (seconds(|| loss(black_box(&x))), vec![0.0; n]);
    let mut cost =
        |f: &dyn Differentiable<Point = Vec<f64>>| seconds(|| f.value_and_gradient(&x, &mut gradient)) / bare;
    line(
        &format!("n={n}"),
        [
            ("autodiff", cost(&autodiff(|x| rosenbrock!(x)))),
            ("finite differences, a variable", cost(&finite_diff(loss)) / n as f64),
        ],
    );
}

/// Rows of waves of unrelated frequencies. `messy` ones are badly scaled and nearly collinear.
fn table<T: Scalar>(rows: usize, columns: usize, messy: bool) -> DMatrix<T> {
    let wave = |i: usize, j: usize| ((i * i % 100_003) as f64 * (j as f64 + 1.5).sqrt()).sin();
    let entry =
        |i, j| if messy { 10f64.powi(j as i32 % 7 - 3) * (50.0 + wave(i, 0) + 1e-3 * wave(i, j)) } else { wave(i, j) };
    DMatrix::from_fn(rows, columns, |i, j| T::narrow(entry(i, j)))
}

fn regressions<T: Scalar>(kind: &str, rows: usize, columns: usize) {
    let (x, messy) = (table::<T>(rows, columns, false), table::<T>(rows, columns, true));
    let scores: Vec<f64> =
        (0..rows).map(|i| 0.3 * x[(i, 0)].widen() - 0.3 * x[(i, 1)].widen() + (i as f64 * 1.7).sin()).collect();
    let targets = |map: fn(f64) -> f64| scores.iter().map(|&score| T::narrow(map(score))).collect::<Vec<_>>();
    let (y, labels, counts) = (targets(|s| s), targets(|s| f64::from(s > 0.0)), targets(|s| s.exp().round()));
    let (flat, zeros) = (x.transpose(), DVector::<T>::repeat(columns + 1, T::zero()));
    let by_rows = || LinearRegression::from_rows(flat.as_slice(), columns, &y).unwrap();
    // The unit: value and gradient by a plain loop over the rows.
    let mut gradient = vec![T::zero(); columns];
    let plain = seconds(|| {
        for (row, &y) in flat.as_slice().chunks(columns).zip(&y) {
            let residual = row.iter().zip(black_box(zeros.as_slice())).map(|(&x, &w)| x * w).sum::<T>() - y;
            gradient.iter_mut().zip(row).for_each(|(g, &x)| *g += residual * x);
        }
    });
    let (model, by_columns) = (by_rows(), LinearRegression::new(&x, &y).unwrap());
    let epoch = |model: &LinearRegression<T>, size| {
        let sgd = GradientDescent::sgd(1e-4).batch(MiniBatch::new(size)).stop(MaxEpochs(2));
        seconds(|| sgd.minimize(model, zeros.clone()).unwrap()) / 2.0
    };
    let mut slopes = zeros.clone();
    let cells = [
        ("gradient", seconds(|| model.value_and_gradient(&zeros, &mut slopes))),
        ("by columns", seconds(|| by_columns.value_and_gradient(&zeros, &mut slopes))),
        ("epoch of 1s", epoch(&model, 1)),
        ("32s", epoch(&model, 32)),
        ("32s by columns", epoch(&by_columns, 32)),
        ("1,024s", epoch(&model, 1024)),
        ("fit", seconds(|| by_rows().fit().unwrap())),
        ("messy", seconds(|| LinearRegression::new(&messy, &y).unwrap().fit().unwrap())),
        ("weighted", seconds(|| by_rows().weights(&counts).fit().unwrap())),
        ("lasso", seconds(|| by_rows().lasso(0.01).fit().unwrap())),
        ("logistic", seconds(|| LogisticRegression::new(&x, &labels).unwrap().ridge(1e-4).fit().unwrap())),
        ("Poisson", seconds(|| PoissonRegression::new(&x, &counts).unwrap().fit().unwrap())),
        ("Huber", seconds(|| LinearModel::with_loss(&x, &y, Huber(0.5)).unwrap().fit().unwrap())),
    ];
    line(&format!("{kind}, {rows}x{columns}"), cells.map(|(name, time)| (name, time / plain)));
}

fn sparse(rows: usize, columns: usize) {
    let mut entries = CooMatrix::new(rows, columns);
    (0..20 * rows)
        .for_each(|k| entries.push(k / 20, k.wrapping_mul(k).wrapping_mul(2_654_435_761) % columns, (k as f64).sin()));
    let (x, y) = (CsrMatrix::from(&entries), (0..rows).map(|i| (i as f64).cos()).collect::<Vec<_>>());
    let (point, mut gradient) = (DVector::repeat(columns + 1, 0.5), DVector::zeros(columns + 1));
    let plain = seconds(|| {
        for (row, y) in x.row_iter().zip(&y) {
            let entries = || row.col_indices().iter().zip(row.values());
            let residual = entries().map(|(&j, x)| x * point[j]).sum::<f64>() - y;
            entries().for_each(|(&j, x)| gradient[j] += residual * x);
        }
    });
    let model = LinearRegression::new(&x, &y).unwrap().ridge(1e-3);
    let cells = [
        ("gradient", seconds(|| model.value_and_gradient(&point, &mut gradient))),
        ("ridge fit", seconds(|| model.fit().unwrap())),
    ];
    line(&format!("sparse, {rows}x{columns}"), cells.map(|(name, time)| (name, time / plain)));
}

/// Prints the groups that `words` names, or all of them.
pub fn run(words: &[String]) {
    let group = |name: &str, unit: &str| {
        let is_chosen = words.is_empty() || words.iter().any(|word| word == name);
        if is_chosen {
            println!("\n| {name} | {unit} |\n|---|---|");
        }
        is_chosen
    };
    if group("directions", "Time ÷ a hand-written loop's") {
        directions("array", [1.0; 2]);
        directions("nalgebra", SVector::<f32, 7>::repeat(1.0));
        [7, 101, 10_007, 150_001, 10_000_019].into_iter().for_each(|n| directions("Vec<f64>", vec![1.0; n]));
        [101, 150_001].into_iter().for_each(|n| directions("DVector<f32>", DVector::repeat(n, 1f32)));
    }
    if group("searches", "Time of an evaluation and its share of the method ÷ the bare loss's") {
        [15, 97, 1_009, 30_011, 300_007].into_iter().for_each(|n| searches::<f64>("f64", n));
        searches::<f32>("f32", 30_011);
    }
    if group("derivatives", "Time of value and gradient ÷ the bare loss's") {
        [2, 100, 10_000].into_iter().for_each(derivatives);
    }
    if group("regressions", "Time ÷ a plain loop's for one gradient") {
        [(20, 3), (1_003, 13), (100_003, 37), (5_003, 301)]
            .into_iter()
            .for_each(|(rows, columns)| regressions::<f64>("f64", rows, columns));
        regressions::<f32>("f32", 100_003, 37);
        sparse(50_021, 100_003);
    }
}
