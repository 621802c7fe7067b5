//! Gradients, epochs and fits of linear models, beside one gradient by a plain loop over the rows.

use divan::{Bencher, black_box};
use downhill::nalgebra::{DMatrix, DVector};
use downhill::{Scalar, prelude::*};

/// Rows and columns.
type Shape = (usize, usize);

const SHAPES: [Shape; 4] = [(20, 3), (1_003, 13), (100_003, 37), (5_003, 301)];

fn wave(i: usize, j: usize) -> f64 {
    ((i * i % 100_003) as f64 * (j as f64 + 1.5).sqrt()).sin()
}

/// Columns that are waves of unrelated frequencies, in both layouts, and targets of each kind.
struct Table<T: Scalar> {
    x: DMatrix<T>,
    transposed: DMatrix<T>,
    y: Vec<T>,
    labels: Vec<T>,
    counts: Vec<T>,
}

impl<T: Scalar> Table<T> {
    fn new((rows, columns): Shape) -> Self {
        let x = DMatrix::from_fn(rows, columns, |i, j| T::narrow(wave(i, j)));
        let score = |i: usize| 0.3 * x[(i, 0)].widen() - 0.3 * x[(i, 1)].widen() + (i as f64 * 1.7).sin();
        let targets = |map: fn(f64) -> f64| (0..rows).map(|i| T::narrow(map(score(i)))).collect();
        let (y, labels, counts) = (targets(|s| s), targets(|s| f64::from(s > 0.0)), targets(|s| s.exp().round()));
        Self { transposed: x.transpose(), x, y, labels, counts }
    }

    fn by_rows(&self) -> LinearRegression<'_, T> {
        LinearRegression::from_rows(self.transposed.as_slice(), self.x.ncols(), &self.y).unwrap()
    }

    fn by_columns(&self) -> LinearRegression<'_, T> {
        LinearRegression::new(&self.x, &self.y).unwrap()
    }

    fn zeros(&self) -> DVector<T> {
        DVector::repeat(self.x.ncols() + 1, T::zero())
    }

    fn time_plain_loop(&self, bencher: Bencher) {
        let (point, mut gradient) = (self.zeros(), self.zeros());
        bencher.bench_local(|| {
            for (row, &y) in self.transposed.as_slice().chunks(self.x.ncols()).zip(&self.y) {
                let residual = row.iter().zip(black_box(point.as_slice())).map(|(&x, &w)| x * w).sum::<T>() - y;
                gradient.as_mut_slice().iter_mut().zip(row).for_each(|(g, &x)| *g += residual * x);
            }
            black_box(&gradient);
        });
    }

    fn time_gradient(&self, bencher: Bencher, model: &LinearRegression<T>) {
        let (point, mut gradient) = (self.zeros(), self.zeros());
        bencher.bench_local(|| model.value_and_gradient(&point, &mut gradient));
    }

    fn time_two_epochs(&self, bencher: Bencher, model: &LinearRegression<T>, batch: usize) {
        let sgd = GradientDescent::sgd(1e-4).batch(MiniBatch::new(batch)).stop(MaxEpochs(2));
        bencher.bench_local(|| sgd.minimize(model, self.zeros()).unwrap());
    }

    /// On columns that are badly scaled and nearly collinear.
    fn time_messy_fit(&self, bencher: Bencher) {
        let entry = |i, j| 10f64.powi(j as i32 % 7 - 3) * (50.0 + wave(i, 0) + 1e-3 * wave(i, j));
        let x = DMatrix::from_fn(self.x.nrows(), self.x.ncols(), |i, j| T::narrow(entry(i, j)));
        bencher.bench_local(|| LinearRegression::new(&x, &self.y).unwrap().fit().unwrap());
    }
}

macro_rules! rows {
    (|$bencher:ident, $table:ident| $($name:ident => $time:expr,)+) => {$(
        #[divan::bench(types = [f64, f32], args = SHAPES)]
        fn $name<T: Scalar>($bencher: Bencher, shape: Shape) {
            let $table = Table::<T>::new(shape);
            $time;
        }
    )+};
}

rows! { |b, t|
    plain_loop => t.time_plain_loop(b),
    gradient => t.time_gradient(b, &t.by_rows()),
    gradient_by_columns => t.time_gradient(b, &t.by_columns()),
    two_epochs_of_1s => t.time_two_epochs(b, &t.by_rows(), 1),
    two_epochs_of_32s => t.time_two_epochs(b, &t.by_rows(), 32),
    two_epochs_of_32s_by_columns => t.time_two_epochs(b, &t.by_columns(), 32),
    two_epochs_of_1024s => t.time_two_epochs(b, &t.by_rows(), 1024),
    fit => b.bench_local(|| t.by_rows().fit().unwrap()),
    fit_messy => t.time_messy_fit(b),
    fit_weighted => b.bench_local(|| t.by_rows().weights(&t.counts).fit().unwrap()),
    fit_lasso => b.bench_local(|| t.by_rows().lasso(0.01).fit().unwrap()),
    fit_logistic => b.bench_local(|| LogisticRegression::new(&t.x, &t.labels).unwrap().ridge(1e-4).fit().unwrap()),
    fit_poisson => b.bench_local(|| PoissonRegression::new(&t.x, &t.counts).unwrap().fit().unwrap()),
    fit_huber => b.bench_local(|| LinearModel::with_loss(&t.x, &t.y, Huber(0.5)).unwrap().fit().unwrap()),
}

#[cfg(feature = "sparse")]
mod sparse {
    use super::*;
    use downhill::nalgebra_sparse::{CooMatrix, CsrMatrix};

    const ROWS: usize = 50_021;
    const COLUMNS: usize = 100_003;

    fn data() -> (CsrMatrix<f64>, Vec<f64>) {
        let mut entries = CooMatrix::new(ROWS, COLUMNS);
        for k in 0..20 * ROWS {
            entries.push(k / 20, k.wrapping_mul(k).wrapping_mul(2_654_435_761) % COLUMNS, (k as f64).sin());
        }
        (CsrMatrix::from(&entries), (0..ROWS).map(|i| (i as f64).cos()).collect())
    }

    fn point_and_gradient() -> [DVector<f64>; 2] {
        [0.5, 0.0].map(|entry| DVector::repeat(COLUMNS + 1, entry))
    }

    #[divan::bench]
    fn plain_loop(bencher: Bencher) {
        let ((x, y), [point, mut gradient]) = (data(), point_and_gradient());
        bencher.bench_local(|| {
            for (row, y) in x.row_iter().zip(&y) {
                let entries = || row.col_indices().iter().zip(row.values());
                let residual = entries().map(|(&j, x)| x * point[j]).sum::<f64>() - y;
                entries().for_each(|(&j, x)| gradient[j] += residual * x);
            }
            black_box(&gradient);
        });
    }

    #[divan::bench]
    fn gradient(bencher: Bencher) {
        let ((x, y), [point, mut gradient]) = (data(), point_and_gradient());
        let model = LinearRegression::new(&x, &y).unwrap().ridge(1e-3);
        bencher.bench_local(|| model.value_and_gradient(&point, &mut gradient));
    }

    #[divan::bench]
    fn fit_ridge(bencher: Bencher) {
        let (x, y) = data();
        let model = LinearRegression::new(&x, &y).unwrap().ridge(1e-3);
        bencher.bench_local(|| model.fit().unwrap());
    }
}
