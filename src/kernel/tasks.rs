//! Independent tasks that call the user's code, on several threads.

use alloc::vec::Vec;

/// The result of `task` for each of `inputs`, in their order.
///
/// A rayon thread that waits in a `join` takes up other work of its pool. Were that another task, it would wait for ever
/// on any lock that the first task holds. So the threads are divided into pools that each run one task at a time.
pub(crate) fn map_tasks<I: Send, T: Send>(inputs: Vec<I>, task: &(dyn Fn(I) -> T + Sync)) -> Vec<T> {
    #[cfg(feature = "parallel")]
    if let Some(pools) = pools::divide_threads(inputs.len()) {
        return pools::map(&pools, inputs, task);
    }
    inputs.into_iter().map(task).collect()
}

#[cfg(feature = "parallel")]
mod pools {
    use alloc::vec::Vec;
    use rayon::{ThreadPool, ThreadPoolBuilder};
    use std::sync::Mutex;

    /// As many threads as the caller's pool has, in at most `tasks` pools. `None` unless that makes several.
    pub(super) fn divide_threads(tasks: usize) -> Option<Vec<ThreadPool>> {
        let threads = rayon::current_num_threads();
        let pools @ 2.. = threads.min(tasks) else { return None };
        (0..pools).map(|pool| ThreadPoolBuilder::new().num_threads((threads + pool) / pools).build().ok()).collect()
    }

    pub(super) fn map<I: Send, T: Send>(
        pools: &[ThreadPool],
        inputs: Vec<I>,
        task: &(dyn Fn(I) -> T + Sync),
    ) -> Vec<T> {
        let queue = Mutex::new(inputs.into_iter().enumerate());
        let claim = || queue.lock().expect("no task runs under this lock").next();
        let mut results =
            on_each(pools, &|| core::iter::from_fn(claim).map(|(index, input)| (index, task(input))).collect());
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs `work` in all `pools` at once, and joins the lists that it returns.
    fn on_each<T: Send>(pools: &[ThreadPool], work: &(dyn Fn() -> Vec<T> + Sync)) -> Vec<T> {
        let Some((pool, others)) = pools.split_first() else { return Vec::new() };
        let mut own = Vec::new();
        let mut results = pool.in_place_scope(|scope| {
            scope.spawn(|_| own = work());
            on_each(others, work)
        });
        results.append(&mut own);
        results
    }
}
