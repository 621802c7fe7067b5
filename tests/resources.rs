//! What a run asks of the allocator and of threads.

use downhill::prelude::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// This thread's allocations, the bytes that it holds, and the most that it has held.
    static USE: Cell<[isize; 3]> = const { Cell::new([0; 3]) };
}

struct Counting;

fn note(allocations: isize, bytes: isize) {
    USE.with(|used| used.update(|[count, held, peak]| [count + allocations, held + bytes, peak.max(held + bytes)]));
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size() as isize);
        unsafe { System.alloc(layout) }
    }
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        note(0, -(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A chain of springs of different stiffness.
fn chain() -> impl Differentiable<Point = Vec<f64>> + Sync {
    from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| {
        let mut value = 0.0;
        g.fill(0.0);
        for i in 0..x.len() {
            let (next, stiffness) = ((i + 1) % x.len(), 1.0 + (i % 7) as f64);
            let (stretch, offset) = (x[i] - x[next], x[i] - (i % 3) as f64);
            g[i] += stiffness * stretch + 0.1 * offset;
            g[next] -= stiffness * stretch;
            value += (stiffness * stretch * stretch + 0.1 * offset * offset) / 2.0;
        }
        value
    })
}

/// The allocations from the first snapshot to the tenth, which is before any verification.
fn allocations<F: Differentiable + ?Sized>(optimizer: &dyn Optimizer<F>, f: &F, start: F::Point) -> isize {
    let mut counts = Vec::with_capacity(10);
    let mut watch = observer(|_: &F::Point, _: &Snapshot| {
        if counts.len() < 10 {
            counts.push(USE.get()[0]);
        }
    });
    let solution = optimizer.minimize_observed(f, start, &mut watch).unwrap();
    assert!(solution.converged(), "{solution}");
    counts[9] - counts[0]
}

#[test]
fn steps_allocate_nothing() {
    let methods: [Box<AnyOptimizer<Vec<f64>>>; 7] = [
        Box::new(GradientDescent::new()),
        Box::new(GradientDescent::quasi_newton()),
        Box::new(GradientDescent::quasi_newton().bounds(0.0, 1.0)),
        Box::new(GradientDescent::lbfgs()),
        Box::new(GradientDescent::lbfgs().l1(0.01).bounds(0.0, 0.9)),
        Box::new(GradientDescent::conjugate_gradient()),
        Box::new(GradientDescent::momentum(0.05, 0.85)),
    ];
    for method in methods {
        assert_eq!(allocations(&*method, &chain(), vec![0.5; 40]), 0);
    }
    let rows: Vec<f64> = (0..60).map(|i| f64::from(i * i).sin()).collect();
    let model = LinearRegression::from_rows(&rows, 3, &rows[..20]).unwrap();
    let svrg = GradientDescent::sgd(0.1).batch(Svrg::new(MiniBatch::new(4)));
    assert_eq!(allocations(&svrg, &model, downhill::nalgebra::DVector::zeros(4)), 0);
}

#[test]
fn lbfgs_holds_at_most_2m_plus_8_vectors() {
    let (n, start) = (4000, vec![0.5; 4000]);
    let before = USE.get()[1];
    GradientDescent::lbfgs().stop(MaxIterations(12)).minimize(&chain(), start).unwrap();
    let vectors = (USE.get()[2] - before) as f64 / (8 * n) as f64;
    assert!((20.0..=28.0).contains(&vectors), "{vectors}");
}

#[test]
#[cfg(feature = "parallel")]
fn the_number_of_threads_changes_no_bit() {
    let start: Vec<f64> = (0..530_001).map(|i| f64::from(i).sin()).collect();
    let lbfgs = GradientDescent::lbfgs().direction(Lbfgs::new(3)).stop(MaxIterations(2));
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| lbfgs.minimize(&chain(), start.clone()).unwrap())
    });
    assert!(one == three && one.value < chain().value(&start) / 2.0);
}

#[cfg(feature = "autodiff")]
#[test]
fn forward_mode_never_allocates_and_the_tape_only_at_first() {
    let forward = autodiff_forward(|&[a, b]| a * b.exp());
    let reverse = autodiff(|x| x[0] * x[1].exp());
    reverse.gradient(&[1.0, 2.0], &mut [0.0; 2]);
    let before = USE.get()[0];
    forward.gradient(&[3.0, 4.0], &mut [0.0; 2]);
    reverse.gradient(&[3.0, 4.0], &mut [0.0; 2]);
    assert_eq!(USE.get()[0], before);
}
