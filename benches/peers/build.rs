//! Compiles the C++ peers. One that does not compile is left out, and the benchmark names it.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=external");
    for variable in ["CXX", "CXXFLAGS", "CPATH", "LIBRARY_PATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let directory = env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    for (peer, flags) in [("lbfgspp", "$(pkg-config --cflags eigen3)"), ("ensmallen", "-larmadillo")] {
        let program = Path::new(&directory).join(peer);
        let script = format!(
            r#"rm -f "$0"; ${{CXX:-c++}} -std=c++17 -O3 -march=native -DNDEBUG external/{peer}.cpp -o "$0" $CXXFLAGS {flags}"#
        );
        let output = Command::new("sh").args(["-c", &script]).arg(&program).output().expect("a shell runs");
        fs::write(program.with_extension("log"), output.stderr).expect("OUT_DIR is writable");
        if !output.status.success() {
            // A missing file counts as changed, so the next build tries again.
            println!("cargo::rerun-if-changed={}", program.display());
        }
    }
}
