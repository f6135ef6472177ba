//! The Deck's page: a table of ports, with the selected one in full below it.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use super::port::{Owner, Port};
use super::scan::Scan;
use super::{Ports, SHORTCUT};
use crate::api::Context;
use crate::api::views::fact;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

const DETAIL_ROWS: u16 = 4;
/// Narrower than this, the table gives up its process ids.
const ROOMY: u16 = 48;

pub struct Page {
    /// Tells the feature that owners are wanted.
    _presence: Rc<()>,
    scan: Option<Rc<Scan>>,
    picker: Picker,
}

impl Page {
    pub fn new(presence: Rc<()>, filter: &str) -> Self {
        let picker = if filter.is_empty() { Picker::default() } else { Picker::default().filtering(filter) };
        Self { _presence: presence, scan: None, picker }
    }

    /// Keeps the selection on its port while others come and go.
    fn update(&mut self, scan: Rc<Scan>) {
        if self.scan.as_ref().is_some_and(|shown| Rc::ptr_eq(shown, &scan)) {
            return;
        }
        let identity = |port: &Port| (port.number, port.protocol);
        let selected = self
            .scan
            .as_ref()
            .and_then(|old| old.ports.as_ref().ok()?.get(self.picker.selected()?).map(identity));
        let ports = scan.ports.as_deref().unwrap_or_default();
        self.picker.set_items(ports.iter().map(haystack).collect());
        if let Some(index) = ports.iter().position(|port| Some(identity(port)) == selected) {
            self.picker.select(index);
        }
        self.scan = Some(scan);
    }
}

impl View<Context> for Page {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        if let Some(scan) = cx.state::<Ports>().borrow_mut().watch(cx).filter(|scan| scan.query.with_owners) {
            self.update(scan);
        }
        let Some(scan) = &self.scan else { return say("Looking for ports.", look.muted, area, buffer) };
        let place = scan.query.host.as_deref().unwrap_or("this machine");
        let ports = match &scan.ports {
            Err(cause) => return say(cause, look.error, area, buffer),
            Ok(ports) if ports.is_empty() => {
                return say(&format!("Nothing is listening on {place}."), look.muted, area, buffer);
            }
            Ok(ports) => ports,
        };

        let is_tall = area.height > 14;
        let heights = [1 + u16::from(is_tall), 1].map(Constraint::Length);
        let detail = Constraint::Length(if is_tall { 1 + DETAIL_ROWS } else { 0 });
        let [top, titles, list, bottom] =
            Layout::vertical([heights[0], heights[1], Constraint::Fill(1), detail]).areas(area);
        draw::line(buffer, top, &summary(ports, place, &look), look.ellipsis());
        let titles = draw::after(titles, 2);
        let names = ["PORT", "", "ADDRESS", "PROCESS", "PID"].map(|name| (name.into(), look.dim));
        draw::line(buffer, titles, &table_row(names, titles.width, &look), look.ellipsis());
        let cursor = self.picker.draw(list, buffer, &look, |index, width| row(&ports[index], width, &look));
        let details = self.picker.selected().map(|index| details(&ports[index], area.width, &look));
        for (row, line) in bottom.rows().zip(details.iter().flatten()) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if cx.keyboard.key(SHORTCUT).is_some_and(|key| *input == Input::Key(key)) {
            return Outcome::Close;
        }
        if input.is("r") && !self.picker.is_filtering() {
            cx.state::<Ports>().borrow_mut().asked = None;
            return Outcome::Handled;
        }
        self.picker.input(input).or_else(|_| Outcome::Handled)
    }

    fn hints(&self) -> Vec<Hint> {
        let letters = self.picker.hint().into_iter().flat_map(|filter| [filter, ("r", "refresh")]);
        [("↑↓", "move")].into_iter().chain(letters).collect()
    }
}

fn say(message: &str, color: Color, area: Rect, buffer: &mut Buffer) -> Option<Position> {
    for (row, line) in area.rows().zip(draw::wrap(message, area.width)) {
        draw::put(buffer, row.x, row.y, row.right(), &line, color);
    }
    None
}

fn addresses(port: &Port) -> String {
    port.addresses.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
}

fn haystack(port: &Port) -> String {
    let owners: String = port.owners.iter().map(|owner| format!(" {} {}", owner.name, owner.pid)).collect();
    format!("{} {} {}{owners}", port.number, port.protocol.name(), addresses(port))
}

fn summary(ports: &[Port], place: &str, look: &Look) -> Line<'static> {
    let mut line = Line::from(vec![
        Span::styled(ports.len().to_string(), look.primary).bold(),
        Span::styled(format!(" on {place}"), look.text),
    ]);
    let exposed = ports.iter().filter(|port| !port.is_loopback()).count();
    if exposed > 0 {
        line.extend([
            Span::styled(look.dot(), look.dim),
            Span::styled(format!("{exposed} exposed"), look.warning),
        ]);
    }
    line
}

fn row(port: &Port, width: u16, look: &Look) -> Line<'static> {
    let (name, pid) = match (port.owners.first(), port.owners.len()) {
        (None, _) => (("unknown".into(), look.dim), String::new()),
        (Some(owner), 1) => ((owner.name.clone(), look.text), owner.pid.to_string()),
        (Some(owner), count) => {
            ((format!("{} +{}", owner.name, count - 1), look.text), owner.pid.to_string())
        }
    };
    let cells = [
        (port.number.to_string(), look.primary),
        (port.protocol.name().into(), look.muted),
        (addresses(port), if port.is_loopback() { look.muted } else { look.warning }),
        name,
        (pid, look.muted),
    ];
    table_row(cells, width, look)
}

/// The port, the protocol, the addresses, the process and its id.
fn table_row(cells: [(String, Color); 5], width: u16, look: &Look) -> Line<'static> {
    let [(number, hue), protocol, addresses, process, pid] = cells;
    let pid_width = if width >= ROOMY { 7 } else { 0 };
    // What the port, the protocol, the gaps and the scroll bar leave.
    let rest = usize::from(width).saturating_sub(14 + pid_width);
    let address_width = (rest / 2).min(24);
    let mut line = Line::from(Span::styled(format!("{number:>5}"), hue));
    let columns = [
        (protocol, 3),
        (addresses, address_width),
        (process, (rest - address_width).min(24)),
        (pid, pid_width),
    ];
    for ((content, color), width) in columns.into_iter().filter(|(_, width)| *width > 0) {
        line.extend([
            Span::raw(" "),
            draw::column(&text::printable(&content), width, look.ellipsis(), color),
        ]);
    }
    line
}

fn details(port: &Port, width: u16, look: &Look) -> Vec<Line<'static>> {
    let reach = if port.is_loopback() { "loopback only" } else { "exposed to the network" };
    let mut lines = vec![Line::styled(look.pick("─", "-").repeat(width.into()), look.edge(0.2))];
    let mut add = |label: &str, value: &str| lines.extend(fact(label, value, look.text, width, look));
    add("Listens on", &format!("{}{}{reach}", addresses(port), look.dot()));
    if port.owners.is_empty() {
        add("Process", "unknown: it belongs to another user, a container or the kernel");
    }
    for Owner { pid, name, command } in port.owners.iter().take(DETAIL_ROWS.into()) {
        add(&format!("pid {pid}"), &text::headline(if command.is_empty() { name } else { command }));
    }
    lines
}
