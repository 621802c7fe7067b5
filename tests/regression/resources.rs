//! Memory and threads.

use crate::support::*;
use downhill::nalgebra::DVector;
use downhill::prelude::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that `work` allocates on this thread.
fn allocated<R>(work: impl FnOnce() -> R) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

#[test]
fn a_run_allocates_nothing_after_its_set_up() {
    let x = uniform(100, 9, 1);
    let (y, flat) = (labels(&x, 1), row_major(&x));
    for model in [LogisticRegression::new(&x, &y).unwrap(), LogisticRegression::from_rows(&flat, 9, &y).unwrap()] {
        let full = GradientDescent::lbfgs().stop(MaxIterations(6));
        let mut run = full.start(&model, DVector::zeros(10)).unwrap();
        assert_eq!(allocated(|| while run.step() {}), 0);
        for size in [1, 32] {
            let batched = GradientDescent::adam(0.01).batch(MiniBatch::new(size)).stop(MaxEpochs(2));
            let mut run = batched.start(&model, DVector::zeros(10)).unwrap();
            assert_eq!(allocated(|| while run.step() {}), 0);
        }
    }
}

#[test]
fn a_fit_does_not_copy_the_data() {
    let x = uniform(8000, 16, 1);
    let y = targets(&x, 1);
    let bytes = allocated(|| LinearRegression::new(&x, &y).unwrap().fit().unwrap());
    assert!(bytes < size_of_val(x.as_slice()) / 4, "{bytes} bytes");
}

#[cfg(feature = "parallel")]
#[test]
fn the_number_of_threads_changes_no_bit() {
    let x = uniform(110_000, 2, 1);
    let y = targets(&x, 1);
    let [one, three] = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (model, mut gradient) = (LinearRegression::new(&x, &y).unwrap(), DVector::zeros(3));
            (model.value_and_gradient(&noise(3, 1), &mut gradient), gradient, model.fit().unwrap())
        })
    });
    assert_eq!(one, three);
}
