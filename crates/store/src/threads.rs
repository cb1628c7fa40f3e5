//! Thread pools. Rayon's global pool is never used, since it ignores `--threads` and panics if it cannot start.

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::error::Error;

/// The threads that the process may use. `available_parallelism` follows affinity and cgroups, which not every
/// cluster sets.
pub fn available() -> usize {
    let allotted = std::env::var("SLURM_CPUS_PER_TASK").ok().and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    std::thread::available_parallelism().map_or(1, usize::from).min(allotted).max(1)
}

/// Does the work with a pool of so many threads. By default that is all that are available, or as many as will start.
pub fn with_pool<T>(threads: Option<usize>, work: impl FnOnce(&ThreadPool) -> Result<T, Error>) -> Result<T, Error> {
    let mut work = Some(work);
    let mut count = threads.unwrap_or_else(available).max(1);
    loop {
        let builder = ThreadPoolBuilder::new().num_threads(count);
        match builder.build_scoped(ThreadBuilder::run, |pool| work.take().map(|work| work(pool))) {
            Ok(result) => return result.expect("the work is taken only by a pool that starts"),
            Err(_) if threads.is_none() && count > 1 => count /= 2,
            Err(error) => {
                return Err(Error::Failed(format!(
                    "cannot start threads ({count} asked for): {error}; lower --threads, or raise the limit on processes (ulimit -u)"
                )));
            }
        }
    }
}

/// Does the work in the caller's pool, or in a new one if the caller is in none.
pub fn in_pool<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    if rayon::current_thread_index().is_some() { work() } else { with_pool(None, |pool| pool.install(work)) }
}
