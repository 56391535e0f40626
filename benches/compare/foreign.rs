//! Peers in other languages. Each is a process that takes its turns in the same rounds, keeps its
//! own time, and sleeps in between.
//!
//! | request | answer |
//! |---|---|
//! | `prepare WORK TYPE ROWS COLS` | for each idiom that it has, `COLUMN:` and the probes of its first result, then `;` |
//! | `time IDIOM COUNT` | the seconds that so many repeats took |

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::measure::{Contender, timed};

/// A process that answers each line with a line.
pub struct Server(Child, RefCell<BufReader<ChildStdout>>);

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, answers.into())
    }

    pub fn ask(&self, request: &str) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut answer = String::new();
        assert!(self.1.borrow_mut().read_line(&mut answer).unwrap() > 0, "no answer to {request}");
        answer.trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// The programs that `FUSEMAT_PEERS` lists, as `PATH` lists folders.
pub struct Foreign(Vec<Server>);

impl Foreign {
    pub fn start() -> Self {
        let programs = std::env::var_os("FUSEMAT_PEERS");
        let programs = programs.iter().flat_map(std::env::split_paths);
        Self(programs.map(|program| Server::start(&mut Command::new(program))).collect())
    }

    /// Each idiom for this work, beside the probes of its result. Earlier ones become invalid.
    pub fn prepare(&self, work: &str) -> Vec<(Vec<f64>, Contender<'_>)> {
        let mut idioms = Vec::new();
        for server in &self.0 {
            let answer = server.ask(&format!("prepare {work}")).leak();
            for (index, idiom) in answer.split_terminator(';').enumerate() {
                let (column, probes) = idiom.split_once(':').unwrap();
                let time =
                    move |count| server.ask(&format!("time {index} {count}")).parse().unwrap();
                idioms.push((
                    probes.split_whitespace().map(|probe| probe.parse().unwrap()).collect(),
                    timed(column, move |count| Duration::from_secs_f64(time(count))),
                ));
            }
        }
        idioms
    }
}
