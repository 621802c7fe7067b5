//! The tape of reverse mode: a thread's list of weighted edges, and the sweep back over it.
//!
//! A number's derivative is a multiple of one node's. So constants and functions of one argument only change that
//! multiple, and the tape grows only where two different nodes meet.

use super::misuse::Misuse;
use super::number::Derivative;
use core::cell::RefCell;
use core::mem::{self, ManuallyDrop};
use core::sync::atomic::{AtomicU32, Ordering};
use std::{boxed::Box, vec::Vec};

/// The `recording` of a thread that records nothing. Real ones are odd.
const IDLE: u32 = 0;

/// The `recording` of a node that is on no tape.
const NOWHERE: u32 = 2;

/// Numbers the recordings of all threads, so that a node from another one is noticed.
static NEXT_RECORDING: AtomicU32 = AtomicU32::new(1);

std::thread_local! {
    /// Without a destructor, reaching it needs no check. It owns memory only while a [`Recording`] lives.
    static TAPE: RefCell<ManuallyDrop<Tape>> = const { RefCell::new(ManuallyDrop::new(Tape::IDLE)) };
}

#[inline]
fn with_tape<R>(work: impl FnOnce(&mut Tape) -> R) -> R {
    TAPE.with_borrow_mut(|tape| work(tape))
}

/// A recording in the high half and an index in the low half, which then travel in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Node(u64);

impl Node {
    #[inline]
    const fn new(recording: u32, index: u32) -> Self {
        Self((recording as u64) << u32::BITS | index as u64)
    }

    #[inline]
    fn recording(self) -> u32 {
        (self.0 >> u32::BITS) as u32
    }

    #[inline]
    fn index(self) -> u32 {
        self.0 as u32
    }
}

/// ∂`to` / ∂`from` = `weight`, which is never zero. All edges into a node come before any edge out of it.
#[derive(Clone, Copy)]
struct Edge {
    from: u32,
    to: u32,
    weight: f64,
}

struct Tape {
    recording: u32,
    /// Indices have 32 bits. The edges of more nodes than that would fill 64 GiB.
    nodes: u32,
    edges: Vec<Edge>,
    misuse: Option<Misuse>,
    /// The recording that this one interrupts, when one loss evaluates another.
    outer: Option<Box<Self>>,
}

impl Tape {
    const IDLE: Self = Self { recording: IDLE, nodes: 0, edges: Vec::new(), misuse: None, outer: None };

    #[inline]
    fn new_node(&mut self) -> Node {
        if self.recording == IDLE {
            return Node::new(NOWHERE, 0);
        }
        let index = self.nodes;
        self.nodes = index.checked_add(1).expect("an autodiff loss has more than 2³² operations");
        Node::new(self.recording, index)
    }

    #[inline]
    fn connect(&mut self, from: Taped, to: Node) {
        if from.node.recording() == self.recording {
            self.edges.push(Edge { from: from.node.index(), to: to.index(), weight: from.scale });
        } else {
            self.refuse(from.node);
        }
    }

    /// Notes that the derivative of `node` is lost. To this recording an outer one's node is just a constant, and it is
    /// the outer gradient that would be wrong.
    #[cold]
    fn refuse(&mut self, node: Node) {
        if !self.outer.as_mut().is_some_and(|outer| outer.mark_captured(node)) {
            self.misuse = Some(Misuse::Foreign);
        }
    }

    /// Finds the recording of `node` among this one and those around it. Returns whether it did.
    fn mark_captured(&mut self, node: Node) -> bool {
        if node.recording() == self.recording {
            self.misuse = Some(Misuse::Captured);
            return true;
        }
        self.outer.as_mut().is_some_and(|outer| outer.mark_captured(node))
    }
}

/// The derivative that a [`Var`](super::Var) holds: `scale` times that of a `node`.
#[derive(Clone, Copy, Debug)]
pub struct Taped {
    scale: f64,
    node: Node,
}

impl Taped {
    /// Notes that a nested loss returned this derivative to a caller who takes only the value.
    pub(super) fn discard(self) {
        if !self.is_zero() {
            with_tape(|tape| tape.mark_captured(self.node));
        }
    }
}

impl Derivative for Taped {
    const ZERO: Self = Self { scale: 0.0, node: Node::new(NOWHERE, 0) };

    #[inline]
    fn is_zero(&self) -> bool {
        self.scale == 0.0
    }

    #[inline]
    fn map(self, multiply: impl Fn(f64) -> f64) -> Self {
        Self { scale: multiply(self.scale), ..self }
    }

    #[inline]
    fn plus(self, other: Self) -> Self {
        if other.is_zero() {
            self
        } else if self.is_zero() {
            other
        } else if self.node == other.node {
            Self { scale: self.scale + other.scale, ..self }
        } else {
            with_tape(|tape| {
                let node = tape.new_node();
                tape.connect(self, node);
                tape.connect(other, node);
                Self { scale: 1.0, node }
            })
        }
    }

    /// One node, with an edge for each term. The terms may record as they are computed.
    #[inline]
    fn total(terms: impl Iterator<Item = Self>) -> Self {
        let node = with_tape(Tape::new_node);
        let mut scale = 0.0;
        terms.for_each(|term| {
            if !term.is_zero() {
                with_tape(|tape| tape.connect(term, node));
                scale = 1.0;
            }
        });
        Self { scale, node }
    }
}

/// The memory of a recording, to be used again.
#[derive(Default)]
pub(super) struct Buffers {
    edges: Vec<Edge>,
    adjoints: Vec<f64>,
}

/// While it lives, this thread's operations are recorded. It ends on a panic too.
pub(super) struct Recording<'a> {
    id: u32,
    buffers: &'a mut Buffers,
}

impl<'a> Recording<'a> {
    /// Starts a tape whose first nodes are the `inputs`.
    pub(super) fn start(inputs: usize, buffers: &'a mut Buffers) -> Self {
        let id = NEXT_RECORDING.fetch_add(2, Ordering::Relaxed);
        let nodes = u32::try_from(inputs).expect("an autodiff loss has more than 2³² variables");
        buffers.edges.clear();
        with_tape(|tape| {
            let outer = (tape.recording != IDLE).then(|| Box::new(mem::replace(tape, Tape::IDLE)));
            *tape = Tape { recording: id, nodes, edges: mem::take(&mut buffers.edges), misuse: None, outer };
        });
        Self { id, buffers }
    }

    /// The derivative of the input at `index`.
    #[inline]
    pub(super) fn input(&self, index: usize) -> Taped {
        Taped { scale: 1.0, node: Node::new(self.id, index as u32) }
    }

    pub(super) fn edges(&self) -> usize {
        with_tape(|tape| tape.edges.len())
    }

    /// The slope of `output` in every node, the inputs first.
    pub(super) fn sweep(&mut self, output: Taped) -> Result<&[f64], Misuse> {
        let adjoints = &mut self.buffers.adjoints;
        with_tape(|tape| {
            let root = tape.new_node();
            if !output.is_zero() {
                tape.connect(output, root);
            }
            adjoints.clear();
            adjoints.resize(tape.nodes as usize, 0.0);
            let adjoints = adjoints.as_mut_slice();
            adjoints[root.index() as usize] = 1.0;
            for edge in tape.edges.iter().rev() {
                let adjoint = adjoints[edge.to as usize];
                // A node that has no effect adds nothing, even through an infinite weight.
                if adjoint != 0.0 {
                    adjoints[edge.from as usize] += adjoint * edge.weight;
                }
            }
            tape.misuse.map_or(Ok(&*adjoints), Err)
        })
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        with_tape(|tape| {
            self.buffers.edges = mem::take(&mut tape.edges);
            *tape = tape.outer.take().map_or(Tape::IDLE, |outer| *outer);
        });
    }
}
