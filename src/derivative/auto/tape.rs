//! The tape of reverse mode: a thread's list of weighted edges, and the sweep back over it.
//!
//! A number's derivative is a multiple of one node's. So constants and functions of one argument only change that
//! multiple, and the tape grows only where two different nodes meet.

use super::misuse::Misuse;
use super::number::{Derivative, Number};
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

#[cfg_attr(not(debug_assertions), inline(always))]
fn with_tape<R>(work: impl FnOnce(&mut Tape) -> R) -> R {
    // Unlike `with`, `try_with` is marked for inlining.
    TAPE.try_with(move |tape| work(&mut tape.borrow_mut())).expect("the tape has no destructor")
}

/// A recording in the high half and an index in the low half, which then travel in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Node(u64);

impl Node {
    #[cfg_attr(not(debug_assertions), inline(always))]
    const fn new(recording: u32, index: u32) -> Self {
        Self((recording as u64) << u32::BITS | index as u64)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn recording(self) -> u32 {
        (self.0 >> u32::BITS) as u32
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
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
    /// The node that comes next. Past 2³² nodes, or 64 GiB, it becomes another recording's, and so is refused.
    next: Node,
    edges: Vec<Edge>,
    misuse: Option<Misuse>,
    /// The recording that this one interrupts, when one loss evaluates another.
    outer: Option<Box<Self>>,
}

impl Tape {
    const IDLE: Self = Self { next: Node::new(IDLE, 0), edges: Vec::new(), misuse: None, outer: None };

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_idle(&self) -> bool {
        self.next.recording() == IDLE
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn owns(&self, node: Node) -> bool {
        node.recording() == self.next.recording()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new_node(&mut self) -> Node {
        if self.is_idle() { Node::new(NOWHERE, 0) } else { self.advance() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn advance(&mut self) -> Node {
        let node = self.next;
        self.next.0 = node.0.wrapping_add(1);
        node
    }

    /// Whether `count` more edges need no allocation.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn has_room(&self, count: usize) -> bool {
        self.edges.capacity() - self.edges.len() >= count
    }

    /// A new node for the sum of two derivatives. The usual case is kept short enough to be inlined.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn join(&mut self, a: Taped, b: Taped) -> Node {
        if !(self.owns(a.node) && self.owns(b.node) && self.has_room(2)) {
            return self.join_any(a, b);
        }
        let node = self.advance();
        self.edges.extend_from_slice(&[a.edge(node), b.edge(node)]);
        node
    }

    #[cold]
    fn join_any(&mut self, a: Taped, b: Taped) -> Node {
        let node = self.new_node();
        self.connect_any(a, node);
        self.connect_any(b, node);
        node
    }

    /// Adds the derivative `from` to the node `to`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn connect(&mut self, from: Taped, to: Node) {
        if self.owns(from.node) && self.has_room(1) {
            self.edges.extend_from_slice(&[from.edge(to)]);
        } else {
            self.connect_any(from, to);
        }
    }

    #[cold]
    fn connect_any(&mut self, from: Taped, to: Node) {
        if self.owns(from.node) { self.edges.push(from.edge(to)) } else { self.refuse(from.node) }
    }

    /// Notes that the derivative of `node` is lost. To this recording an outer one's node is just a constant, and it is
    /// the outer gradient that would be wrong.
    fn refuse(&mut self, node: Node) {
        if !self.outer.as_mut().is_some_and(|outer| outer.mark_captured(node)) {
            self.misuse = Some(Misuse::Foreign);
        }
    }

    /// Finds the recording of `node` among this one and those around it. Returns whether it did.
    fn mark_captured(&mut self, node: Node) -> bool {
        if self.owns(node) {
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn edge(self, to: Node) -> Edge {
        Edge { from: self.node.index(), to: to.index(), weight: self.scale }
    }

    /// Notes that a nested loss returned this derivative to a caller who takes only the value.
    pub(super) fn discard(self) {
        if !self.is_zero() {
            with_tape(|tape| tape.mark_captured(self.node));
        }
    }
}

impl Derivative for Taped {
    const ZERO: Self = Self { scale: 0.0, node: Node::new(NOWHERE, 0) };

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_zero(&self) -> bool {
        self.scale == 0.0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn map(self, multiply: impl Fn(f64) -> f64) -> Self {
        Self { scale: multiply(self.scale), ..self }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plus(self, other: Self) -> Self {
        if other.is_zero() {
            self
        } else if self.is_zero() {
            other
        } else if self.node == other.node {
            Self { scale: self.scale + other.scale, ..self }
        } else {
            Self { scale: 1.0, node: with_tape(move |tape| tape.join(self, other)) }
        }
    }

    /// One node, with an edge for each term. The terms may record as they are computed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum(terms: impl Iterator<Item = Number<Self>>) -> Number<Self> {
        let node = with_tape(Tape::new_node);
        let (value, has_edges) = terms.fold((0.0, false), move |(value, has_edges), term| {
            if !term.is_constant() {
                with_tape(move |tape| tape.connect(term.derivative(), node));
            }
            (value + term.value(), has_edges || !term.is_constant())
        });
        Number::from_parts(value, Self { scale: f64::from(has_edges), node })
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
        let next = Node(Node::new(id, 0).0.wrapping_add(inputs as u64));
        buffers.edges.clear();
        with_tape(|tape| {
            let outer = (!tape.is_idle()).then(|| Box::new(mem::replace(tape, Tape::IDLE)));
            *tape = Tape { next, edges: mem::take(&mut buffers.edges), misuse: None, outer };
        });
        Self { id, buffers }
    }

    /// The derivative of the input at `index`.
    #[cfg_attr(not(debug_assertions), inline(always))]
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
            tape.misuse.map_or(Ok(()), Err)?;
            adjoints.clear();
            adjoints.resize(root.index() as usize, 0.0);
            adjoints.push(1.0);
            let adjoints = adjoints.as_mut_slice();
            for edge in tape.edges.iter().rev() {
                let adjoint = adjoints[edge.to as usize];
                // A node that has no effect adds nothing, even through an infinite weight.
                if adjoint != 0.0 {
                    adjoints[edge.from as usize] += adjoint * edge.weight;
                }
            }
            Ok(&*adjoints)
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
