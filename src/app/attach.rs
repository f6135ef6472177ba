//! `wishcraft ctl attach`: which session, and the picker when that is not clear.

use std::process::ExitCode;

use anyhow::{Result, bail};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::client::Client;
use super::signals;
use crate::base::paths::Paths;
use crate::base::poll::Interest;
use crate::features::session::sessions::row;
use crate::services::sessions::{self, Arrival, Record};
use crate::term::input::KeyReader;
use crate::term::output::{Canvas, OverlayFrame};
use crate::term::tty;
use crate::ui::look::Look;
use crate::ui::picker::{Pick, Picker};
use crate::ui::{draw, frame};

/// What a shell reports for ctrl+c.
const CANCELLED: u8 = 130;
const MOST_ROWS: usize = 15;

pub fn run(wanted: Option<&str>) -> Result<ExitCode> {
    let records = sessions::list()?;
    let detached: Vec<&Record> = records.iter().filter(|record| !record.attached).collect();
    let id = match (wanted, &detached[..]) {
        (Some(wanted), _) => Some(sessions::find(&records, wanted)?.id),
        (None, [only]) => Some(only.id.clone()),
        _ if records.is_empty() => bail!("no session is running"),
        _ => None,
    };
    let mut client = Client::new()?;
    let id = match id {
        None => pick(&sessions::list_with_branches()?, &mut client)?,
        id => id,
    };
    id.map_or(Ok(CANCELLED.into()), |id| client.attach(&id, Arrival::default()))
}

fn pick(records: &[Record], client: &mut Client) -> Result<Option<String>> {
    client.raw_mode.enter()?;
    let look = Look::outside_pi(&Paths::discover(None).agent);
    let mut picker = Picker::new(records.iter().map(row::searched).collect()).filtering("");
    let (mut keys, mut out) = (KeyReader::default(), Vec::new());
    let mut canvas = Canvas::open(&mut out, false);
    let chosen = loop {
        let size = tty::size(tty::window().unwrap_or_default());
        let height = (records.len().min(MOST_ROWS) as u16 + 3).min(size.height.saturating_sub(1)).max(1);
        let mut cells = Buffer::empty(Rect::new(0, 0, size.width, height));
        let (list, last) = (Rect { height: height - 1, ..cells.area }, draw::below(cells.area, height - 1));
        let cursor = picker
            .draw(list, &mut cells, &look, |at, width| row::line(&records[at], records, "", width, &look));
        let hints = frame::hint_line(&[("enter", "attach"), ("esc", "cancel")], last.width, &look);
        draw::line(&mut cells, last, &hints, look.ellipsis());
        canvas.draw(&mut out, OverlayFrame { cells, cursor }, size.height, look.depth);
        client.write(&std::mem::take(&mut out));

        let Some(key) = keys.take() else {
            let is_open = keys.wait(
                &client.tty,
                [Interest::read(&client.signals), Interest::NONE, Interest::NONE],
                None,
            );
            if !is_open || client.signals.take().into_iter().any(signals::is_ending) {
                break None;
            }
            continue;
        };
        match picker.input(&key) {
            Pick::Chosen(index) => break Some(records[index].id.clone()),
            _ if key.is("escape") || key.is("ctrl+c") => break None,
            _ => {}
        }
    };
    canvas.close(&mut out);
    client.write(&out);
    Ok(chosen)
}
