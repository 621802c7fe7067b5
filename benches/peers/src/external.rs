//! Peers that run as programs of their own.
//!
//! An optimizer's arguments are `SETTING ITERATIONS TOLERANCE PROBLEM [SIZE]`, and all talk is lines of numbers.
//! - For a timed problem it prints the seconds, then its answer.
//! - For the problem `remote` it reads a start, prints each point that it wants evaluated and reads back the value and
//!   the gradient, and prints an empty line when it is done; then it reads the next start.

use crate::problems::{Job, Problem};
use crate::timing::Timed;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{env, fs, path::Path};

#[derive(Clone, Copy)]
pub enum Program {
    Cpp(&'static str),
    Python(&'static str),
}

/// A peer's name, its program, and the settings that it has.
pub type Peer = (&'static str, Program, &'static [&'static str]);

pub const ENSMALLEN: Peer = ("ensmallen", Program::Cpp("ensmallen"), &["L-BFGS"]);
pub const LBFGSPP: Peer = ("LBFGS++", Program::Cpp("lbfgspp"), &["armijo", "wolfe", "bracketing", "nocedal-wright"]);
pub const SCIPY: Peer = ("SciPy", Program::Python("optimizers.py"), &["L-BFGS-B", "BFGS"]);

/// A setting for a peer whose BLAS may lose more to its threads than it gains.
pub const ONE_THREAD: &str = "one thread";

impl Program {
    fn command(self) -> Result<Command, String> {
        let mut command = match self {
            Self::Cpp(name) => {
                let program = Path::new(env!("OUT_DIR")).join(name);
                if !program.exists() {
                    let log = fs::read_to_string(program.with_extension("log")).unwrap_or_default();
                    return Err(log.lines().find(|line| line.contains("error")).unwrap_or(log.trim()).into());
                }
                Command::new(program)
            }
            Self::Python(script) => {
                let mut command = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
                command.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("external").join(script));
                command
            }
        };
        // These would hold OpenBLAS below the processor's best kernels.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        Ok(command)
    }

    /// Runs a timed problem. An error says why the peer is missing.
    pub fn time(self, arguments: &[String]) -> Result<Timed, String> {
        let threads = (arguments[0] == ONE_THREAD).then_some(("OPENBLAS_NUM_THREADS", "1"));
        let output = self.command()?.envs(threads).args(arguments).output().map_err(|error| error.to_string())?;
        match parse(&String::from_utf8_lossy(&output.stdout)).split_first() {
            Some((&seconds, answer)) => Ok(Timed { seconds, answer: answer.to_vec() }),
            None => Err(last_line(&output.stderr)),
        }
    }

    /// Has the program minimize each problem from its start, while this process evaluates.
    pub fn serve<P: Problem>(self, setting: &str, job: Job, problems: &[(P, &[f64])]) -> Result<(), String> {
        let mut command = self.command()?;
        command.args(job.arguments(setting, &["remote"]));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| error.to_string())?;
        let mut input = child.stdin.take().expect("it is piped");
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines().map_while(Result::ok);
        // A program that has died closes its pipe, and its exit status reports that below.
        let mut send = |numbers: &[f64]| {
            let line: String = numbers.iter().map(|number| format!("{number:e} ")).chain(["\n".into()]).collect();
            input.write_all(line.as_bytes()).ok();
        };
        for (problem, start) in problems {
            send(start);
            for x in lines.by_ref().map(|line| parse(&line)).take_while(|x| !x.is_empty()) {
                let mut reply = vec![0.0; x.len() + 1];
                reply[0] = problem.value_and_gradient(&x, &mut reply[1..]);
                send(&reply);
            }
        }
        drop(input);
        let output = child.wait_with_output().map_err(|error| error.to_string())?;
        if output.status.success() { Ok(()) } else { Err(last_line(&output.stderr)) }
    }
}

fn parse(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|word| word.parse().expect("a peer prints only numbers")).collect()
}

fn last_line(stderr: &[u8]) -> String {
    String::from_utf8_lossy(stderr).lines().last().unwrap_or("it printed nothing").into()
}
