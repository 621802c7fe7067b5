//! Spreads a regression's rows over the ranks of an MPI job, and checks every answer against a single process.
//!
//! ```sh
//! cargo build --example sharded --features mpi
//! mpirun -n 3 target/debug/examples/sharded
//! ```

#[cfg(feature = "mpi")]
mod checks;

fn main() {
    #[cfg(feature = "mpi")]
    checks::run();
    #[cfg(not(feature = "mpi"))]
    eprintln!("this example needs `--features mpi`");
}
