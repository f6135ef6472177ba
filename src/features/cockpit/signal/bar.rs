//! The live segments of a plan, and one frame of them.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::custom::{Custom, Statuses};
use super::fit::{Item, Piece};
use super::motion::Moment;
use super::plan::{Entry, Plan, STATUSES, Source};
use super::renderer::{Hit, Renderer};
use super::settings::Group;
use crate::api::segment::{Icon, Part, Priority, Segment};
use crate::api::{Context, Event};
use crate::base::text;
use crate::ui::look::Charset;

pub struct Live {
    pub entry: Entry,
    segment: Box<dyn Segment>,
    icon: Icon,
    priority: Priority,
    /// The page of the Deck that has its detail.
    pub page: &'static str,
}

impl Live {
    fn new(entry: Entry, cx: &Context) -> Self {
        let registry = cx.registry();
        let spec = registry.segments.iter().find(|spec| spec.id == entry.id);
        let segment: Box<dyn Segment> = match entry.source.clone() {
            Source::Declared(index, options) => registry.segments[index].build(&options),
            Source::Custom(settings) => Box::new(Custom::new(settings)),
            Source::Item(item) => Box::new(item),
            Source::Statuses { taken } => Box::new(Statuses { taken }),
        };
        // Whoever defines a segment wants to see it.
        let (icon, priority, page) = spec.map_or((Icon::default(), Priority::High, "signal"), |spec| {
            (spec.icon, spec.priority, spec.page)
        });
        Self { entry, segment, icon, priority, page }
    }

    fn item(&mut self, index: usize, renderer: &Renderer, cx: &mut Context) -> Option<Item> {
        let reading = self.segment.read(&renderer.look, cx)?;
        let color = renderer.color(reading.parts.iter().rev().max_by_key(|part| part.priority)?.tone);
        let piece = |part: Part| Piece::new(part.text, renderer.color(part.tone), part.priority);
        let Icon { nerd, unicode, ascii } = reading.icon.unwrap_or(self.icon);
        let icon = self.entry.icon.as_deref().unwrap_or(match renderer.look.charset {
            Charset::NerdFont => nerd,
            Charset::Unicode => unicode,
            Charset::Ascii => ascii,
        });
        let mut pieces = Vec::with_capacity(reading.parts.len() + 1);
        for lead in [icon, self.entry.label.as_deref().unwrap_or_default().trim()]
            .into_iter()
            .filter(|lead| !lead.is_empty())
        {
            pieces.push(Piece::new(format!("{lead} ").into(), color, Priority::High));
        }
        match &self.entry.template {
            None => pieces.extend(reading.parts.into_iter().map(piece)),
            Some(template) => {
                for (position, literal) in template.split("{value}").enumerate() {
                    pieces.extend(reading.parts.iter().filter(|_| position > 0).cloned().map(piece));
                    pieces.push(Piece::new(literal.to_owned().into(), color, Priority::Vital));
                }
            }
        }
        for piece in pieces.iter_mut() {
            if let std::borrow::Cow::Owned(safe) = text::printable(&piece.text) {
                *piece = Piece::new(safe.into(), piece.color, piece.priority);
            }
        }
        Some(Item {
            entry: index,
            priority: self.priority,
            is_right: self.entry.group == Some(Group::Right),
            pieces,
        })
    }
}

pub struct Frame {
    pub main: Buffer,
    pub footer: Buffer,
    pub main_hits: Vec<Hit>,
    pub footer_hits: Vec<Hit>,
}

#[derive(Default)]
pub struct Bar {
    pub segments: Vec<Live>,
}

impl Bar {
    /// Keeps the segments that have not changed, with their watchers and jobs.
    pub fn follow(&mut self, plan: &Plan, cx: &Context) {
        let mut old = std::mem::take(&mut self.segments);
        for entry in plan.entries.iter().filter(|_| plan.is_enabled).cloned() {
            self.segments.push(
                match old
                    .iter()
                    .position(|live| live.entry.id == entry.id && live.entry.source == entry.source)
                {
                    Some(same) => Live { entry, ..old.swap_remove(same) },
                    None => Live::new(entry, cx),
                },
            );
        }
    }

    pub fn handle(&mut self, event: &Event, cx: &mut Context) {
        self.segments.iter_mut().for_each(|live| live.segment.handle(event, cx));
    }

    pub fn items(&mut self, renderer: &Renderer, cx: &mut Context) -> Vec<Item> {
        // Until pi has started a session, the others have nothing to read.
        let has_session = cx.session().opened.is_some();
        self.segments
            .iter_mut()
            .enumerate()
            .filter(|(_, live)| has_session || live.entry.group.is_none())
            .filter_map(|(index, live)| live.item(index, renderer, cx))
            .collect()
    }

    /// `footer_rows` holds the footer to a height. Without it, the footer takes what it needs.
    pub fn frame(
        &self,
        all: &[Item],
        renderer: &Renderer,
        width: u16,
        footer_rows: Option<u16>,
        moment: Option<Moment>,
    ) -> Frame {
        let entry = |item: &Item| &self.segments[item.entry].entry;
        let in_group = |group| all.iter().filter(move |item| entry(item).group == group).cloned();
        let activity = in_group(None).next();
        let mut lanes: Vec<Item> = in_group(Some(Group::Left)).chain(in_group(Some(Group::Right))).collect();
        let mut second: Vec<Item> = in_group(Some(Group::Secondary)).collect();
        if footer_rows == Some(0) {
            // A status that appears during a run borrows room, rather than make the editor jump.
            let at = lanes.partition_point(|item| !item.is_right);
            lanes.splice(at..at, second.drain(..).map(|item| Item { is_right: true, ..item }));
        }
        let dropped = renderer.main_fitter(width, activity.is_some()).fit(&mut lanes);
        let overflow =
            all.iter().filter(|item| dropped.contains(&item.entry) && item.priority > Priority::Trivia);
        let has_directory = second.iter().any(|item| entry(item).id == "directory");
        let overflow = overflow.filter(|item| !(has_directory && entry(item).id == "path"));
        let at = usize::from(has_directory);
        second.splice(at..at, overflow.map(|item| Item { is_right: false, ..item.clone() }));

        let fitter = renderer.plain_fitter(width);
        let needs_two = second.len() > 1 && fitter.excess(&second) > 0;
        let statuses = second.iter().position(|item| entry(item).id == STATUSES);
        let rows =
            footer_rows.unwrap_or(u16::from(!second.is_empty()) + u16::from(needs_two && statuses.is_some()));
        let third: Vec<Item> =
            statuses.filter(|_| rows > 1).map(|at| second.remove(at)).into_iter().collect();

        let buffer = |rows| Buffer::empty(Rect::new(0, 0, width, rows));
        let mut frame =
            Frame { main: buffer(1), footer: buffer(rows), main_hits: Vec::new(), footer_hits: Vec::new() };
        renderer.main_row(&mut frame.main, &lanes, activity, moment, &mut frame.main_hits);
        for (line, mut items) in (0..rows).zip([second, third]) {
            fitter.fit(&mut items);
            renderer.plain_row(&mut frame.footer, line, &items, &mut frame.footer_hits);
        }
        frame
    }
}
