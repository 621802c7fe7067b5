//! Fits regressions whose rows are spread over the ranks of an MPI job, and checks each against a single process.
//!
//! ```sh
//! cargo build --example mpi_fit --features mpi
//! mpirun -n 3 target/debug/examples/mpi_fit
//! ```

use downhill::distributed::Sharded;
use downhill::distributed::mpi::{self, topology::SimpleCommunicator, traits::*};
use downhill::nalgebra::{DMatrix, DVector};
use downhill::{Error, Result, prelude::*};
use std::ops::Range;

const ROWS: usize = 90;

/// Fits the `rows` of this rank, and all rows alone, with the same `settings`. Both must give the same result.
fn compare<L: Loss + Clone>(
    world: &SimpleCommunicator,
    rows: Range<usize>,
    (x, y): (&DMatrix<f64>, &DVector<f64>),
    loss: L,
    settings: impl for<'a> Fn(LinearModel<'a, f64, L>, Range<usize>) -> LinearModel<'a, f64, L>,
) -> Result<()> {
    let (own_x, own_y) = (x.rows_range(rows.clone()), y.rows_range(rows.clone()));
    let model = || LinearModel::with_loss(&own_x, &own_y, loss.clone()).map(|model| settings(model, rows.clone()));
    let sharded = if rows.is_empty() { Sharded::empty(world) } else { Sharded::new(world, model()) };
    let fit = sharded?.fit_for(loss.clone())?;

    let alone = settings(LinearModel::with_loss(x, y, loss)?, 0..ROWS).fit()?;
    assert!((fit.scores(x)? - alone.scores(x)?).amax() < 1e-8, "{fit}\n{alone}");
    assert!(fit.coefficients.relative_eq(&alone.coefficients, 0.0, 1e-9), "{fit}\n{alone}");
    assert_eq!(fit.rank(), alone.rank());
    Ok(())
}

/// `minimize` counts each shard by its weights, as `fit` does. Each rank has two rows, with the targets r ± 1 for rank r.
fn compare_weighted(world: &SimpleCommunicator, weight: impl Fn(f64) -> f64) -> Result<()> {
    let rank = f64::from(world.rank());
    let (x, y) = ([-1.0, 1.0], [rank - 1.0, rank + 1.0]);
    let model = LinearRegression::from_rows(&x, 1, &y).map(|model| model.weights(&[weight(rank); 2]).ridge(2.0));
    let sharded = Sharded::new(world, model)?;
    let (fit, solution) = (sharded.fit()?, minimize(&sharded, DVector::zeros(2))?);

    let ranks = || (0..world.size()).map(f64::from);
    let mean = ranks().map(|rank| rank * weight(rank)).sum::<f64>() / ranks().map(&weight).sum::<f64>();
    for [intercept, slope] in [[fit.intercept, fit.coefficients[0]], [solution.x[0], solution.x[1]]] {
        assert!((intercept - mean).abs() < 1e-9 && (slope - 0.5).abs() < 1e-9, "{fit}\n{solution}");
    }
    Ok(())
}

fn main() -> Result<()> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);

    // A timestamp, a measurement, a dummy that only the last rows have, and a copy in other units.
    let row = |i: f64| [1.6e9 + 86400.0 * i, i * i % 7.0, f64::from(i >= 80.0), 3.0 * (i * i % 7.0)];
    let x = DMatrix::from_fn(ROWS, 4, |i, j| row(i as f64)[j]);
    let y = DVector::from_fn(ROWS, |i, _| (i / 9 + i * i % 7 + i * i * i % 5) as f64);
    let labels = y.map(|y| f64::from(y % 3.0 == 0.0));
    let weights: Vec<f64> = (0..ROWS).map(|i| if i < 12 { 0.0 } else { (i * i) as f64 }).collect();

    // Uneven shards; then the same with none of the rows on rank 0.
    for idle in 0..ranks.min(2) {
        let edge = |rank: usize| ROWS * rank.saturating_sub(idle).pow(2) / (ranks - idle).pow(2);
        let rows = || edge(rank)..edge(rank + 1);
        let squared = downhill::regression::Squared;
        compare(&world, rows(), (&x, &y), squared, |model, _| model)?;
        compare(&world, rows(), (&x, &y), squared, |model, rows| model.weights(&weights[rows]).ridge(0.1))?;
        compare(&world, rows(), (&x, &y), squared, |model, _| model.elastic_net(0.1, 0.1))?;
        compare(&world, rows(), (&x, &y), Huber(1.0), |model, _| model)?;
        let logistic = downhill::regression::Logistic;
        compare(&world, rows(), (&x, &labels), logistic, |model, _| model)?;

        // Every rank gets the error, whichever holds its cause.
        let separated = compare(&world, rows(), (&x, &x.column(2).into()), logistic, |model, _| model);
        assert!(matches!(separated, Err(Error::Unbounded(_))));
        let ridge = |rows: Range<usize>| if rows.end == ROWS { -1.0 } else { 1.0 };
        let refused = compare(&world, rows(), (&x, &y), squared, |model, rows| model.ridge(ridge(rows)));
        assert!(matches!(refused, Err(Error::InvalidInput(_))));
    }

    compare_weighted(&world, |rank| 1.0 + 8.0 * rank)?;
    compare_weighted(&world, |rank| if rank == 0.0 && ranks > 1 { 0.0 } else { 1e300 })?;

    // The usual way: each rank builds its model from its own rows.
    let (first, count) = (ROWS * rank / ranks, ROWS * (rank + 1) / ranks - ROWS * rank / ranks);
    let (own_x, own_y) = (x.rows(first, count), y.rows(first, count));
    let fit = Sharded::new(&world, LinearRegression::new(&own_x, &own_y))?.fit()?;
    if rank == 0 {
        println!("{ranks} ranks agree with one process\n{fit}");
    }
    Ok(())
}
