//! Contour lines, by marching squares.

use super::axis::Axis;
use super::canvas::Xy;
use alloc::{collections::BTreeMap, vec, vec::Vec};

/// Samples along each side of the grid.
const SIDE: usize = 96;
const LEVELS: usize = 12;

/// The indices of two neighbouring samples, the lower first.
type Edge = (usize, usize);

/// The lines of equal `height`. Cells with a corner that is not finite have none.
pub(super) fn lines(x: Axis, y: Axis, height: impl FnMut([f64; 2]) -> f64) -> Vec<Vec<Xy>> {
    let nodes: Vec<[f64; 2]> = y.samples(SIDE).flat_map(|y| x.samples(SIDE).map(move |x| [x, y])).collect();
    let heights: Vec<f64> = nodes.iter().copied().map(height).collect();
    let mut lines = Vec::new();
    for level in levels(&heights) {
        let crossing = |&(a, b): &Edge| {
            let share = (level - heights[a]) / (heights[b] - heights[a]);
            let [x, y] = [0, 1].map(|axis| nodes[a][axis] + share * (nodes[b][axis] - nodes[a][axis]));
            (x, y)
        };
        lines.extend(chains(links(&heights, level)).iter().map(|chain| chain.iter().map(crossing).collect()));
    }
    lines
}

/// Quantiles suit any scale of values. Their squared spacing puts a bowl's rings at even distances.
fn levels(heights: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<f64> = heights.iter().copied().filter(|height| height.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let quantile = |level: usize| sorted.get(sorted.len() * level.pow(2) / (LEVELS + 1).pow(2)).copied();
    let mut levels: Vec<f64> = (1..=LEVELS).filter_map(quantile).collect();
    levels.dedup();
    levels
}

/// For each edge that `level` crosses, the next one along the line, keeping the higher ground on the same side.
fn links(heights: &[f64], level: f64) -> BTreeMap<Edge, Edge> {
    let mut links = BTreeMap::new();
    for first in (0..SIDE * (SIDE - 1)).filter(|node| node % SIDE != SIDE - 1) {
        let corners = [first, first + 1, first + SIDE + 1, first + SIDE];
        if corners.iter().all(|&corner| heights[corner].is_finite()) {
            let is_above = |side: usize| heights[corners[side % 4]] > level;
            let edge = |side: usize| {
                let (a, b) = (corners[side % 4], corners[(side + 1) % 4]);
                (a.min(b), a.max(b))
            };
            for rise in (0..4).filter(|&side| !is_above(side) && is_above(side + 1)) {
                links.extend(
                    (rise + 1..rise + 4).find(|&side| !is_above(side + 1)).map(|fall| (edge(rise), edge(fall))),
                );
            }
        }
    }
    links
}

/// Follows the links into lines: the open ones from their beginnings, and then the loops.
fn chains(mut links: BTreeMap<Edge, Edge>) -> Vec<Vec<Edge>> {
    let mut starts: Vec<Edge> = links.keys().copied().collect();
    let targets: alloc::collections::BTreeSet<Edge> = links.values().copied().collect();
    starts.sort_by_key(|edge| targets.contains(edge));
    let follow = |start| {
        let mut chain = vec![start];
        while let Some(next) = links.remove(&chain[chain.len() - 1]) {
            chain.push(next);
        }
        chain
    };
    starts.into_iter().map(follow).filter(|chain| chain.len() > 1).collect()
}
