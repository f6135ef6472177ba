//! The selected skill in full: what it is for, where it is, and its instructions.

use std::rc::Rc;

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::body::Body;
use super::catalog::Skill;
use super::counts::UseCount;
use crate::api::Context;
use crate::base::markdown;
use crate::base::paths;
use crate::base::text::head;
use crate::ui::draw;
use crate::ui::look::Look;

/// More would hold up a frame while it is wrapped.
const MOST_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub struct Preview {
    body: Option<Body>,
    lines: Vec<Line<'static>>,
    /// The width, the use count and the look that `lines` were made for.
    made_for: Option<(u16, Option<UseCount>, Rc<Look>)>,
    shown: Option<Skill>,
}

impl Preview {
    pub fn lines(
        &mut self,
        skill: &Skill,
        use_count: Option<UseCount>,
        width: u16,
        cx: &mut Context,
    ) -> &[Line<'static>] {
        let has_arrived = self.body.as_mut().is_some_and(|body| body.advance(&mut cx.pi));
        // One file is read at a time, so a held arrow key starts no flood of reads.
        if self.body.as_ref().is_none_or(|body| body.path() != skill.path && body.outcome().is_some()) {
            self.body = Some(Body::fetch(&skill.path, &cx.executor));
        }
        let look = cx.ui.look();
        let is_current = !has_arrived
            && self.shown.as_ref().is_some_and(|shown| shown.listed() == skill.listed())
            && matches!(&self.made_for, Some(old) if (old.0, old.1) == (width, use_count) && Rc::ptr_eq(&old.2, &look));
        if !is_current {
            let mut title = Line::from(Span::styled(skill.name.clone(), look.primary).bold());
            title.extend(use_count.map(|use_count| {
                Span::styled(format!("  {}", use_count.summary(cx.clock.wall())), look.muted)
            }));
            self.lines = vec![title];
            self.lines.extend(wrapped(&one_line(&skill.description, MOST_BYTES), look.text, width));
            self.lines.extend(wrapped(&paths::display(&skill.path), look.dim, width));
            self.lines.push(Line::default());
            match self.body.as_ref().filter(|body| body.path() == skill.path).and_then(Body::outcome) {
                Some(Ok(body)) => self.lines.extend(instructions(body, width, &look)),
                Some(Err(cause)) => self.lines.extend(wrapped(cause, look.error, width)),
                None => {}
            }
            (self.shown, self.made_for) = (Some(skill.clone()), Some((width, use_count, look)));
        }
        &self.lines
    }
}

/// The start of `text`, with the line breaks of a YAML block closed up.
pub fn one_line(text: &str, bytes: usize) -> String {
    head(text, bytes).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn wrapped(text: &str, style: impl Into<Style> + Copy, width: u16) -> Vec<Line<'static>> {
    draw::labelled(Span::default(), text, style, width)
}

fn instructions(body: &str, width: u16, look: &Look) -> Vec<Line<'static>> {
    let shown = head(body, MOST_BYTES);
    let mut lines = Vec::new();
    for (line, is_fenced) in markdown::lines(shown) {
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let style = match is_fenced {
            true => look.secondary.into(),
            false if is_heading => Style::new().fg(look.text).bold(),
            false => look.muted.into(),
        };
        // What wraps hangs under the text of its list item.
        let (marker, rest) = line.split_at(match line.trim_start().split_once(' ') {
            Some((marker, rest)) if !is_fenced && is_list_marker(marker) => line.len() - rest.len(),
            _ => 0,
        });
        lines.extend(draw::labelled(Span::styled(marker.to_owned(), look.dim), rest, style, width));
    }
    if shown.len() < body.len() {
        lines.push(Line::styled(format!("{} the file goes on", look.ellipsis()), look.dim));
    }
    lines
}

fn is_list_marker(word: &str) -> bool {
    matches!(word, "-" | "*" | "+")
        || word.strip_suffix('.').is_some_and(|number| number.parse::<u16>().is_ok())
}
