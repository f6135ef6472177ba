//! Where a chart's states and transitions go on the page, in pixels.
//!
//! A transition joins siblings, so each state's children are a graph of their own. They are arranged from the
//! inside out, and each position is relative to the parent's corner.

mod arrange;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;

use self::arrange::{Arrow, Point, Size};
use crate::base::text;
use crate::features::agents::charts::chart::Kind;
use crate::features::agents::charts::runs::{Edge, Node, Outline};

/// Of one character in the page's monospaced font, in a state's name and in a label.
const NAME_COLUMN: f64 = 7.9;
const LABEL_COLUMN: f64 = 6.4;
const LABEL_LINE: f64 = 15.;
const LONGEST_TEXT: usize = 32;
const HEADING: f64 = 48.;
const PADDING: f64 = 16.;
const START: Size = Size { width: 10., height: 10. };
/// After this long, what is left is put in columns.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The layout recurses along a chart's paths, further than the runtime's threads allow.
const STACK: usize = 16 << 20;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Frame {
    x: f64,
    y: f64,
    #[serde(flatten)]
    size: Size,
}

/// All the transitions from one state to another, or else the way into a first state.
#[derive(Debug, Serialize)]
pub struct Link {
    parent: Option<String>,
    to: String,
    transitions: Vec<usize>,
    lines: Vec<String>,
    label: Frame,
    /// The line passes each upright, unless it leads back to its own state.
    points: Vec<Point>,
}

#[derive(Debug, Default, Serialize)]
pub struct Layout {
    #[serde(flatten)]
    size: Size,
    /// In the order of the outline's states.
    frames: Vec<Frame>,
    links: Vec<Link>,
}

struct Builder<'o> {
    outline: &'o Outline,
    children: HashMap<Option<&'o str>, Vec<usize>>,
    leaving: HashMap<&'o str, Vec<usize>>,
    deadline: Instant,
    layout: Layout,
}

pub fn of(outline: &Outline) -> Result<Layout> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || build(outline))?;
        worker.join().map_err(|_| anyhow!("the chart could not be laid out"))
    })
}

fn build(outline: &Outline) -> Layout {
    let layout = Layout { frames: vec![Frame::default(); outline.states.len()], ..Layout::default() };
    let deadline = Instant::now() + TIME_LIMIT;
    let mut builder =
        Builder { outline, children: Default::default(), leaving: Default::default(), deadline, layout };
    for (at, node) in outline.states.iter().enumerate() {
        builder.children.entry(node.parent.as_deref()).or_default().push(at);
    }
    for (at, edge) in outline.transitions.iter().enumerate() {
        builder.leaving.entry(&edge.from).or_default().push(at);
    }
    Layout { size: builder.fill(None, 0.), ..builder.layout }
}

fn caption(edge: &Edge, from: &Node) -> String {
    match (&edge.event, from.definition["after"]["delayMs"].as_u64()) {
        (Some(event), _) => text::clip(&text::printable(event), LONGEST_TEXT, "…").into(),
        (_, Some(delay)) if edge.kind == "deadline" => {
            format!("after {}", text::duration(Duration::from_millis(delay)))
        }
        _ => edge.kind.into(),
    }
}

fn label_size(lines: &[String]) -> Size {
    let width = lines.iter().map(|line| text::width(line) as f64 * LABEL_COLUMN + 14.).fold(0., f64::max);
    Size { width, height: if lines.is_empty() { 0. } else { lines.len() as f64 * LABEL_LINE + 4. } }
}

impl<'o> Builder<'o> {
    fn measure(&mut self, node: &'o Node) -> Size {
        let name = node.name.len().min(LONGEST_TEXT) as f64 * NAME_COLUMN;
        match node.kind {
            Kind::Final => Size { width: name + 50., height: 32. },
            kind if kind.is_action() => Size { width: (name + 104.).max(196.), height: 54. },
            _ => self.fill(Some(node), (name + 150.).max(228.)),
        }
    }

    /// Places the children of `parent`, and gives its size.
    fn fill(&mut self, parent: Option<&'o Node>, least_width: f64) -> Size {
        let outline = self.outline;
        let path = parent.map(|parent| parent.path.as_str());
        let children = self.children.remove(&path).unwrap_or_default();
        let initial = parent.map_or(Some(&outline.initial), |parent| parent.initial.as_ref());
        let mut sizes: Vec<Size> =
            children.iter().map(|&child| self.measure(&outline.states[child])).collect();
        let top = if parent.is_some() { HEADING } else { PADDING };
        if parent.is_some_and(|parent| parent.kind == Kind::Parallel) {
            let (height, mut x) = (sizes.iter().map(|size| size.height).fold(0., f64::max), PADDING);
            for (&child, size) in children.iter().zip(sizes) {
                self.layout.frames[child] = Frame { x, y: top, size: Size { height, ..size } };
                x += size.width + PADDING;
            }
            return Size { width: x.max(least_width), height: top + height + PADDING };
        }

        // The start is box 0, and each child follows.
        sizes.insert(0, START);
        let place: HashMap<&str, usize> =
            children.iter().zip(1..).map(|(&child, at)| (&*outline.states[child].path, at)).collect();
        let mut bundles: IndexMap<(usize, usize), Vec<usize>> = IndexMap::new();
        bundles.extend(initial.and_then(|initial| place.get(&**initial)).map(|&to| ((0, to), Vec::new())));
        for (&child, from) in children.iter().zip(1..) {
            for &edge in self.leaving.get(&*outline.states[child].path).into_iter().flatten() {
                bundles.entry((from, place[&*outline.transitions[edge].to])).or_default().push(edge);
            }
        }
        let node = |at: usize| &outline.states[children[at - 1]];
        let lines: Vec<Vec<String>> = bundles
            .iter()
            .map(|(&(from, _), edges)| {
                edges.iter().map(|&edge| caption(&outline.transitions[edge], node(from))).collect()
            })
            .collect();
        let arrows: Vec<Arrow> = bundles
            .keys()
            .zip(&lines)
            .map(|(&(from, to), lines)| Arrow { from, to, label: label_size(lines) })
            .collect();
        let drawing = arrange::arrange(&sizes, &arrows, Instant::now() < self.deadline);

        let width = (drawing.size.width + 2. * PADDING).max(least_width);
        let shift = |[x, y]: Point| [(x + (width - drawing.size.width) / 2.).round(), (y + top).round()];
        let around = |[x, y]: Point, size: Size| {
            let [x, y] = shift([x - size.width / 2., y - size.height / 2.]);
            Frame { x, y, size }
        };
        for (&child, at) in children.iter().zip(1..) {
            self.layout.frames[child] = around(drawing.centres[at], sizes[at]);
        }
        for (((arrow, route), transitions), lines) in
            arrows.iter().zip(drawing.routes).zip(bundles.into_values()).zip(lines)
        {
            self.layout.links.push(Link {
                parent: path.map(String::from),
                to: node(arrow.to).path.clone(),
                transitions,
                lines,
                label: around(route.label, arrow.label),
                points: route.points.into_iter().map(shift).collect(),
            });
        }
        Size { width, height: top + drawing.size.height + PADDING }
    }
}
