//! Another session's screen, kept current for as long as it is shown.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;

use crate::base::runtime::{self, lock};
use crate::base::waker::Waker;
use crate::services::sessions::{Connection, Reply, Request};

pub struct Preview {
    pub id: String,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    rows: Vec<Vec<Cell>>,
    /// Dropping it ends the connection.
    closer: Option<Box<dyn Send>>,
    is_dropped: bool,
}

impl Preview {
    pub fn open(id: &str, has_overlay: bool, waker: &Waker) -> Self {
        let preview = Self { id: id.into(), shared: Arc::default() };
        let (id, shared, waker) = (id.to_owned(), preview.shared.clone(), waker.clone());
        runtime::spawn_blocking(move || follow(&id, has_overlay, &shared, &waker));
        preview
    }

    /// The last rows that fit, which have the editor and whatever is newest.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) {
        let rows = &lock(&self.shared).rows;
        for (place, row) in area.rows().zip(&rows[rows.len().saturating_sub(area.height.into())..]) {
            for (position, cell) in place.positions().zip(row) {
                // Half of a wide character would run into the frame.
                if usize::from(place.right() - position.x) >= crate::base::text::width(cell.symbol()) {
                    buffer[position] = cell.clone();
                }
            }
        }
    }
}

impl Drop for Preview {
    fn drop(&mut self) {
        *lock(&self.shared) = Shared { is_dropped: true, ..Shared::default() };
    }
}

fn follow(id: &str, has_overlay: bool, shared: &Mutex<Shared>, waker: &Waker) -> Result<()> {
    let mut connection = Connection::open(id, &Request::Watch { has_overlay }, None)?;
    let closer = connection.closer()?;
    match &mut *lock(shared) {
        Shared { is_dropped: true, .. } => return Ok(()),
        shared => shared.closer = Some(Box::new(closer)),
    }
    while let Reply::Screen(snapshot) = connection.receive(None)? {
        let cells = snapshot.cells();
        let height = snapshot.overlay_end.unwrap_or(u16::MAX).into();
        let mut rows: Vec<Vec<Cell>> =
            cells.content.chunks(cells.area.width.into()).take(height).map(Vec::from).collect();
        // A fullscreen pi has a gap between a short conversation and its editor.
        let is_blank = |row: &[Cell]| row.iter().all(|cell| cell.symbol() == " ");
        rows.dedup_by(|row, above| is_blank(row) && is_blank(above));
        rows.pop_if(|last| is_blank(last));
        lock(shared).rows = rows;
        waker.wake();
    }
    Ok(())
}
