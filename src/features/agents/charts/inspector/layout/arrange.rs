//! Boxes and labelled arrows, in layers from top to bottom.

use std::panic::catch_unwind;

use dagre::graph::Graph;
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use foldhash::HashMap;
use indexmap::IndexSet;
use serde::Serialize;

/// Past these, dagre takes seconds and its picture is no clearer than a column.
const MOST_BOXES: usize = 100;
const MOST_ARROWS: usize = 250;
const MOST_LAYERS_CROSSED: usize = 1_000;
const GAP: f64 = 42.;
/// How far an arrow that leads back to its own box reaches out.
const LOOP: f64 = 26.;
const BETWEEN_PORTS: f64 = 26.;

pub type Point = [f64; 2];

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Size {
    pub width: f64,
    pub height: f64,
}

/// No two have the same ends.
#[derive(Debug)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: Size,
}

#[derive(Default)]
pub struct Route {
    pub points: Vec<Point>,
    pub label: Point,
}

pub struct Drawing {
    pub size: Size,
    pub centres: Vec<Point>,
    pub routes: Vec<Route>,
}

pub fn arrange(boxes: &[Size], arrows: &[Arrow], has_time: bool) -> Drawing {
    let mut rooms = boxes.to_vec();
    for Arrow { from, label, .. } in arrows.iter().filter(|arrow| arrow.from == arrow.to) {
        rooms[*from].width += 2. * (LOOP + 4. + label.width);
        rooms[*from].height = rooms[*from].height.max(label.height);
    }
    let is_small = has_time && boxes.len() <= MOST_BOXES && arrows.len() <= MOST_ARROWS;
    let layered = is_small.then(|| catch_unwind(|| in_layers(&rooms, arrows)).ok()?).flatten();
    let (centres, mut routes) = layered.unwrap_or_else(|| in_a_column(&rooms, arrows));
    attach(boxes, arrows, &centres, &mut routes);

    let dot = Size::default();
    let things = (centres.iter().zip(boxes))
        .chain(routes.iter().zip(arrows).map(|(route, arrow)| (&route.label, &arrow.label)))
        .chain(routes.iter().flat_map(|route| &route.points).map(|point| (point, &dot)));
    let [left, top, right, bottom] =
        things.fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], |[l, t, r, b], ([x, y], size)| {
            let (across, down) = (size.width / 2., size.height / 2.);
            [l.min(x - across), t.min(y - down), r.max(x + across), b.max(y + down)]
        });
    let mut drawing = Drawing { size: Size { width: right - left, height: bottom - top }, centres, routes };
    let on_routes =
        drawing.routes.iter_mut().flat_map(|route| route.points.iter_mut().chain([&mut route.label]));
    on_routes.chain(&mut drawing.centres).for_each(|point| *point = [point[0] - left, point[1] - top]);
    drawing
}

/// The centres, and each arrow's way between its boxes.
fn in_layers(rooms: &[Size], arrows: &[Arrow]) -> Option<(Vec<Point>, Vec<Route>)> {
    let mut graph = Graph::<NodeLabel, EdgeLabel>::with_options(dagre::graph::GraphOptions {
        directed: true,
        multigraph: true,
        compound: true,
    });
    for (at, &Size { width, height }) in rooms.iter().enumerate() {
        graph.set_node(at.to_string(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
    }
    let downward = downward(rooms.len(), arrows)?;
    for (at, arrow) in arrows.iter().enumerate().filter(|(_, arrow)| arrow.from != arrow.to) {
        let (Size { width, height }, (upper, lower)) = (arrow.label, downward[at]);
        let label = EdgeLabel { width, height, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        graph.set_edge(upper.to_string(), lower.to_string(), Some(label), Some(&at.to_string()));
    }
    let options = LayoutOptions {
        nodesep: 28.,
        edgesep: 16.,
        ranksep: GAP,
        tie_keep_first: true,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut graph, Some(options));

    let centre = |at: usize| graph.node(&at.to_string()).and_then(|node| Some([node.x?, node.y?]));
    let centres: Vec<Point> = (0..rooms.len()).map(centre).collect::<Option<_>>()?;
    let way = |(at, arrow): (usize, &Arrow)| {
        if arrow.from == arrow.to {
            return Some(Route::default());
        }
        let (upper, lower) = downward[at];
        let edge = graph.edge(&upper.to_string(), &lower.to_string(), Some(&at.to_string()))?;
        let between = edge.points.get(1..edge.points.len().checked_sub(1)?)?;
        let mut points: Vec<Point> = between.iter().map(|point| [point.x, point.y]).collect();
        if upper != arrow.from {
            points.reverse();
        }
        Some(Route { label: edge.x.zip(edge.y).map(Point::from).or(points.first().copied())?, points })
    };
    let mut routes: Vec<Route> = arrows.iter().enumerate().map(way).collect::<Option<_>>()?;

    // A line stays upright for the whole height of each layer, so it bends only where there is nothing to cross.
    let mut layers: HashMap<i64, f64> = HashMap::default();
    let labels = routes.iter().zip(arrows).filter(|(_, arrow)| arrow.from != arrow.to);
    for ([_, y], size) in
        centres.iter().zip(rooms).chain(labels.map(|(route, arrow)| (&route.label, &arrow.label)))
    {
        let reach = layers.entry(y.round() as i64).or_default();
        *reach = reach.max(size.height / 2.);
    }
    for (route, arrow) in routes.iter_mut().zip(arrows).filter(|(_, arrow)| arrow.from != arrow.to) {
        let (from, to) = (centres[arrow.from], centres[arrow.to]);
        let reach = |y: f64| layers.get(&(y.round() as i64)).unwrap_or(&0.) * (to[1] - from[1]).signum();
        let through = route.points.iter().flat_map(|&[x, y]| [[x, y - reach(y)], [x, y + reach(y)]]);
        let (first, last) = ([from[0], from[1] + reach(from[1])], [to[0], to[1] - reach(to[1])]);
        route.points = [first].into_iter().chain(through).chain([last]).collect();
    }
    Some((centres, routes))
}

/// Each arrow's upper and lower box, or nothing if they would cross too many layers.
///
/// Of the arrows in a loop, the one that is furthest from box 0 points up. dagre would pick any.
fn downward(count: usize, arrows: &[Arrow]) -> Option<Vec<(usize, usize)>> {
    let reached = |start: usize, joined: &[(usize, usize)]| {
        let (mut found, mut next) = (IndexSet::from([start]), 0);
        while let Some(&at) = found.get_index(next) {
            found.extend(joined.iter().filter(|(from, _)| *from == at).map(|(_, to)| *to));
            next += 1;
        }
        found
    };
    let mut ends: Vec<(usize, usize)> = arrows.iter().map(|arrow| (arrow.from, arrow.to)).collect();
    let (nearest_first, mut turns) = (reached(0, &ends), Vec::from_iter(0..ends.len()));
    turns.retain(|&at| ends[at].0 != ends[at].1);
    turns.sort_by_key(|&at| nearest_first.get_index_of(&ends[at].0).unwrap_or(count));
    let mut settled = Vec::new();
    for at in turns {
        let (from, to) = ends[at];
        if reached(to, &settled).contains(&from) {
            ends[at] = (to, from);
        }
        settled.push(ends[at]);
    }
    let mut layer = vec![0; count];
    for &(upper, lower) in std::iter::repeat_n(&settled, count).flatten() {
        layer[lower] = layer[lower].max(layer[upper] + 1);
    }
    let crossed: usize = settled.iter().map(|&(upper, lower)| layer[lower] - layer[upper]).sum();
    (crossed <= MOST_LAYERS_CROSSED).then_some(ends)
}

/// In the order written. Arrows that skip a box pass on the right, and those that go back on the left.
fn in_a_column(rooms: &[Size], arrows: &[Arrow]) -> (Vec<Point>, Vec<Route>) {
    let widest = rooms.iter().map(|room| room.width).fold(0., f64::max);
    let labels = arrows.iter().fold(Size::default(), |most, Arrow { label, .. }| Size {
        width: most.width.max(label.width),
        height: most.height.max(label.height),
    });
    let (gap, mut y) = (labels.height + GAP, 0.);
    let mut centres = Vec::new();
    for room in rooms {
        centres.push([0., y + room.height / 2.]);
        y += room.height + gap;
    }
    let way = |&Arrow { from, to, .. }: &Arrow| {
        let down = if to > from { 1. } else { -1. };
        let (start, end) = (
            centres[from][1] + down * rooms[from].height / 2.,
            centres[to][1] - down * rooms[to].height / 2.,
        );
        let lane = (widest + labels.width) / 2. + 8. + (to % 6) as f64 * 8.;
        let x = if to == from + 1 { 0. } else { down * lane };
        let label = [x, start + down * gap / 2.];
        Route { points: vec![[0., start], label, [x, end - down * gap / 2.], [0., end]], label }
    };
    let routes = arrows.iter().map(way).collect();
    (centres, routes)
}

/// Joins each route to its boxes. Those that share a side are spread along it, in the order that they come from.
fn attach(boxes: &[Size], arrows: &[Arrow], centres: &[Point], routes: &mut [Route]) {
    let mut sides: HashMap<(usize, bool), Vec<(f64, usize)>> = HashMap::default();
    for (at, (route, &Arrow { from, to, label })) in routes.iter_mut().zip(arrows).enumerate() {
        if from == to {
            let (x, y) = (centres[from][0] + boxes[from].width / 2., centres[from][1]);
            route.points = vec![[x, y - 10.], [x + LOOP, y], [x, y + 10.]];
            route.label = [x + LOOP + 4. + label.width / 2., y];
        } else {
            let goes_down = centres[to][1] > centres[from][1];
            sides.entry((from, goes_down)).or_default().push((route.points[1][0], at));
            sides.entry((to, !goes_down)).or_default().push((route.points[route.points.len() - 2][0], at));
        }
    }
    for ((owner, is_bottom), mut ends) in sides {
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ([middle, y], Size { width, height }) = (centres[owner], boxes[owner]);
        let (y, reach) = (y + height * if is_bottom { 0.5 } else { -0.5 }, (width / 2. - 18.).max(0.));
        let step = BETWEEN_PORTS.min(2. * reach / ends.len() as f64);
        let mut least = middle - reach;
        for (nth, &(wanted, at)) in ends.iter().enumerate() {
            let most = middle + reach - step * (ends.len() - 1 - nth) as f64;
            let x = wanted.max(least).min(most);
            least = x + step;
            let points = &mut routes[at].points;
            if arrows[at].from == owner {
                points[0][0] = x;
                points.insert(0, [x, y]);
            } else {
                points.last_mut().into_iter().for_each(|last| last[0] = x);
                points.push([x, y]);
            }
        }
    }
    routes.iter_mut().for_each(|route| route.points.dedup());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_loop_turns_back_at_its_far_end() {
        let arrows = [(0, 1), (1, 3), (3, 4), (4, 2), (0, 2), (2, 3)].map(|(from, to)| Arrow {
            from,
            to,
            label: Size::default(),
        });
        assert_eq!(downward(5, &arrows).unwrap(), [(0, 1), (1, 3), (3, 4), (2, 4), (0, 2), (2, 3)]);
    }

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn boxes_stay_apart_and_arrows_touch_their_own(
            sizes in prop::collection::vec((40..400u32, 30..300u32), 8),
            ends in prop::collection::btree_set((0..8usize, 0..8usize), 0..14),
            has_time: bool,
        ) {
            let boxes: Vec<Size> = sizes.iter().map(|&(width, height)| Size { width: width.into(), height: height.into() }).collect();
            let arrows: Vec<Arrow> = ends.iter().map(|&(from, to)| Arrow { from, to, label: Size { width: 50., height: 19. } }).collect();
            prop_assert!(in_layers(&boxes, &arrows).is_some());
            let Drawing { size, centres, routes } = arrange(&boxes, &arrows, has_time);
            // How far a point is outside a box.
            let outside = |[x, y]: Point, at: usize, room: Size| {
                let across = (x - centres[at][0]).abs() - (boxes[at].width + room.width) / 2.;
                across.max((y - centres[at][1]).abs() - (boxes[at].height + room.height) / 2.)
            };
            for at in 0..boxes.len() {
                prop_assert!((0..at).all(|other| outside(centres[other], at, boxes[other]) > 0.));
                prop_assert!(routes.iter().zip(&arrows).all(|(route, arrow)| outside(route.label, at, arrow.label) > 0.));
            }
            for (Route { points, .. }, arrow) in routes.iter().zip(&arrows) {
                prop_assert!(outside(points[0], arrow.from, Size::default()).abs() < 0.01);
                prop_assert!(outside(points[points.len() - 1], arrow.to, Size::default()).abs() < 0.01);
                prop_assert!(points.iter().all(|&[x, y]| (0. ..=size.width).contains(&x) && (0. ..=size.height).contains(&y)));
            }
        }
    }
}
