//! Spreads a regression's rows over the ranks of an MPI job, and checks every answer against a single process.
//!
//! ```sh
//! cargo build --example sharded --features mpi
//! mpirun -n 3 target/debug/examples/sharded
//! ```

use downhill::distributed::Sharded;
use downhill::distributed::mpi::{self, environment::Universe, topology::SimpleCommunicator, traits::*};
use downhill::objective::Context;
use downhill::{Error, Interrupt, Result, prelude::*};
use std::{cell::Cell, ops::Range, time::Duration};

const ROWS: usize = 50;
const START: [f64; 2] = [0.0; 2];

/// The mean squared error of a line through some rows of one data set. It can be made to fail.
struct Line {
    rows: Range<usize>,
    calls_left: Cell<usize>,
}

impl Line {
    fn new(rows: Range<usize>) -> Self {
        Self { rows, calls_left: Cell::new(usize::MAX) }
    }
}

impl Objective for Line {
    type Point = Vec<f64>;

    fn value(&self, w: &Vec<f64>) -> f64 {
        self.value_and_gradient(w, &mut w.clone())
    }
}

impl Differentiable for Line {
    fn gradient(&self, w: &Vec<f64>, gradient: &mut Vec<f64>) {
        self.value_and_gradient(w, gradient);
    }

    fn value_and_gradient(&self, w: &Vec<f64>, gradient: &mut Vec<f64>) -> f64 {
        self.batch_value_and_gradient(w, &Vec::from_iter(0..self.samples()), gradient)
    }

    fn try_value_and_gradient(&self, w: &Vec<f64>, g: &mut Vec<f64>, run: &mut Context<f64>) -> Result<f64, Interrupt> {
        run.spend(1)?;
        self.calls_left.set(self.calls_left.get().checked_sub(1).ok_or_else(|| Error::objective("the disk is gone"))?);
        Ok(self.value_and_gradient(w, g))
    }
}

impl FiniteSum for Line {
    fn samples(&self) -> usize {
        self.rows.len()
    }

    fn batch_value_and_gradient(&self, w: &Vec<f64>, batch: &[usize], gradient: &mut Vec<f64>) -> f64 {
        gradient.fill(0.0);
        let (mut value, share) = (0.0, 1.0 / batch.len() as f64);
        for row in batch.iter().map(|i| (self.rows.start + i) as f64) {
            let x = row / ROWS as f64;
            let residual = w[0] + w[1] * x - (1.0 + 2.0 * x + 0.1 * row.sin());
            value += share * residual * residual;
            gradient[0] += share * 2.0 * residual;
            gradient[1] += share * 2.0 * residual * x;
        }
        value
    }
}

struct Job {
    world: SimpleCommunicator,
    rank: usize,
    last: usize,
}

impl Job {
    /// Uneven shards: later ranks hold more rows.
    fn rows(&self) -> Range<usize> {
        let edge = |rank: usize| ROWS * rank.pow(2) / (self.last + 1).pow(2);
        edge(self.rank)..edge(self.rank + 1)
    }

    fn sharded(&self) -> Sharded<Line> {
        Sharded::new(&self.world, Ok(Line::new(self.rows()))).unwrap()
    }

    /// `odd` on the last rank, and `usual` on the others.
    fn on_last<T>(&self, odd: T, usual: T) -> T {
        if self.rank == self.last { odd } else { usual }
    }

    /// Asserts that all ranks hold the same result, to the bit.
    fn alike(&self, result: Result<Solution<Vec<f64>>>) -> Result<Solution<Vec<f64>>> {
        let text = format!("{:1000}", format!("{result:?} {:?}", result.as_ref().err().map(Error::best)));
        let mut first = text.clone().into_bytes();
        self.world.process_at_rank(0).broadcast_into(&mut first[..]);
        assert_eq!(text.trim_end(), String::from_utf8_lossy(&first).trim_end());
        result
    }

    fn assert_matches(&self, result: Result<Solution<Vec<f64>>>, alone: Result<Solution<Vec<f64>>>) {
        let (together, alone) = (self.alike(result).unwrap(), alone.unwrap());
        assert!(together.x.iter().zip(&alone.x).all(|(a, b)| (a - b).abs() < 1e-10), "{together}\n{alone}");
        assert!((together.value - alone.value).abs() < 1e-12, "{together}\n{alone}");
    }

    fn assert_fails(&self, result: Result<Solution<Vec<f64>>>, words: &str) {
        let error = self.alike(result).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

fn answers_match_a_single_process(job: &Job) {
    let whole = Line::new(0..ROWS);
    let only_last = match job.rank {
        rank if rank == job.last => Sharded::new(&job.world, Ok(Line::new(0..ROWS))),
        0 => Sharded::empty(&job.world),
        _ => Sharded::new(&job.world, Ok(Line::new(0..0))),
    };
    for sharded in [job.sharded(), only_last.unwrap()] {
        assert!((sharded.value(&START.into()) - whole.value(&START.into())).abs() < 1e-12);
        job.assert_matches(minimize(&sharded, START.into()), minimize(&whole, START.into()));
        let adam = GradientDescent::adam(0.05).batch(MiniBatch::new(7).seed(3)).stop(MaxEpochs(5));
        job.assert_matches(adam.minimize(&sharded, START.into()), adam.minimize(&whole, START.into()));
    }
}

fn a_fit_matches_a_single_process(job: &Job) {
    let x: Vec<f64> = (0..2 * ROWS).map(|i| (i as f64).powi(2).sin()).collect();
    let y: Vec<f64> = (0..ROWS).map(|i| 1.0 + 2.0 * x[2 * i] + (i as f64).cos()).collect();
    let model = |rows: Range<usize>| LinearRegression::from_rows(&x[2 * rows.start..2 * rows.end], 2, &y[rows]);
    let together = Sharded::new(&job.world, model(job.rows())).unwrap().fit().unwrap();
    let alone = model(0..ROWS).unwrap().fit().unwrap();
    assert!((together.intercept - alone.intercept).abs() < 1e-12);
    assert!((&together.coefficients - &alone.coefficients).norm() < 1e-12);
}

fn a_stop_on_one_rank_ends_all(job: &Job) {
    let sharded = job.sharded();
    let limit = MaxTime(job.on_last(Duration::ZERO, Duration::MAX));
    let solution = job.alike(GradientDescent::new().stop(limit).minimize(&sharded, START.into())).unwrap();
    assert_eq!((solution.termination, solution.iterations), (Termination::MaxTime, 0));

    // An epoch has five steps, so this stops at its start, in its middle and at its end.
    for steps in 0..12 {
        let sgd = GradientDescent::sgd(0.1).batch(MiniBatch::new(10));
        let limit = job.on_last(steps, usize::MAX);
        let result = sgd.stop(When::new(|now| now.iterations >= limit)).minimize(&sharded, START.into());
        let solution = job.alike(result).unwrap();
        assert_eq!((solution.termination, solution.iterations), (Termination::Requested, steps));
    }
}

fn an_error_on_one_rank_ends_all(job: &Job) {
    let shard = job.on_last(Err(Error::invalid_input("row 7 is NaN")), Ok(Line::new(job.rows())));
    let error = Sharded::new(&job.world, shard).unwrap_err();
    assert!(matches!(error, Error::InvalidInput(_)) && error.to_string().contains("row 7 is NaN"), "{error}");
    assert!(Sharded::<Line>::empty(&job.world).unwrap_err().to_string().contains("no rank has any samples"));

    let sharded = job.sharded();
    job.assert_fails(minimize(&sharded, job.on_last(vec![0.0, f64::NAN], START.into())), "entry 1 of the start");
    if job.last > 0 {
        job.assert_fails(minimize(&sharded, job.on_last(vec![0.0; 3], START.into())), "different lengths");
        job.assert_fails(minimize(&sharded, job.on_last(vec![1.0; 2], START.into())), "different points");
    }
    sharded.shard().unwrap().calls_left.set(job.on_last(3, usize::MAX));
    job.assert_fails(minimize(&sharded, START.into()), "the disk is gone");
}

fn a_rank_that_returns_early_fails_the_others(job: &Job) {
    let sharded = job.sharded();
    if job.rank < job.last {
        let error = minimize(&sharded, START.into()).unwrap_err();
        assert!(error.to_string().contains(&format!("on rank {}, the shard was dropped", job.last)), "{error}");
    }
}

/// More than a million numbers travel in several messages.
fn long_messages_arrive_whole(job: &Job) {
    const LENGTH: usize = (1 << 20) + 3;
    let shard = from_sparse_samples(1, |x: &Vec<f64>, _, gradient| {
        [0, LENGTH - 1].into_iter().for_each(|entry| gradient[entry] += job.rank as f64 + 1.0);
        (job.rank as f64 + 1.0) * (x[0] + x[LENGTH - 1])
    });
    let mut gradient = vec![0.0; LENGTH];
    Sharded::new(&job.world, Ok(shard)).unwrap().gradient(&vec![0.0; LENGTH], &mut gradient);
    let mean = 1.0 + job.last as f64 / 2.0;
    assert!((gradient[0] - mean).abs() < 1e-12 && (gradient[LENGTH - 1] - mean).abs() < 1e-12);

    let message = "0123456789".repeat(LENGTH / 10);
    let shard = job.on_last(Err(Error::invalid_input(&message)), Ok(Line::new(job.rows())));
    assert!(Sharded::new(&job.world, shard).unwrap_err().to_string().ends_with(&message));
}

fn shards_may_outlive_mpi(job: &Job, universe: Universe) {
    let sharded = job.sharded();
    let regression = Sharded::new(&job.world, LinearRegression::from_rows(&[0.0, 1.0], 1, &[1.0, 3.0])).unwrap();
    drop(universe);
    let late = Sharded::new(&job.world, Ok(Line::new(job.rows())));
    for error in [minimize(&sharded, START.into()).unwrap_err(), regression.fit().unwrap_err(), late.unwrap_err()] {
        assert!(error.to_string().contains("MPI has ended"), "{error}");
    }
}

fn main() {
    // Large problems use threads, of which only this one calls MPI.
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let job = Job { rank: world.rank() as usize, last: world.size() as usize - 1, world };
    answers_match_a_single_process(&job);
    a_fit_matches_a_single_process(&job);
    a_stop_on_one_rank_ends_all(&job);
    an_error_on_one_rank_ends_all(&job);
    a_rank_that_returns_early_fails_the_others(&job);
    long_messages_arrive_whole(&job);
    shards_may_outlive_mpi(&job, universe);
    if job.rank == 0 {
        println!("{} ranks agree with a single process", job.last + 1);
    }
}
