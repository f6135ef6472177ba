//! Finds the rows of a table by a program's name, without reading the table for each command.

use foldhash::HashMap;

pub struct Index<Row: 'static>(HashMap<&'static str, Vec<&'static Row>>);

impl<Row> Index<Row> {
    /// `names` gives the names of a row, with blanks between them.
    pub fn new(rows: impl IntoIterator<Item = &'static Row>, names: fn(&Row) -> &'static str) -> Self {
        let mut index = HashMap::<_, Vec<_>>::default();
        for row in rows {
            names(row).split_ascii_whitespace().for_each(|name| index.entry(name).or_default().push(row));
        }
        Self(index)
    }

    /// In the table's order.
    pub fn rows(&self, name: &str) -> &[&'static Row] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}
