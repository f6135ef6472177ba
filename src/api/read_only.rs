//! Living with an extension that takes pi's writing tools away for a while, as a plan mode does.

use anyhow::{Result, ensure};

use super::Context;

impl Context {
    /// Refuses, while pi is read-only, to let the model start what could write in its stead.
    pub fn ensure_may_write(&self) -> Result<()> {
        ensure!(
            !self.session.facts.is_read_only(),
            "`edit` and `write` are switched off, as in a plan mode, so nothing that could change files is started"
        );
        Ok(())
    }

    pub(super) fn note_latecomers(&mut self, tools: impl Iterator<Item = &'static str>) {
        if self.session.facts.is_read_only() {
            self.calls.latecomers.extend(tools);
        }
    }

    /// Such an extension goes back to the tools that it found, which leaves out those offered since.
    pub(super) fn activate_latecomers(&mut self) {
        let facts = &self.session.facts;
        if !facts.is_read_only() && !self.calls.latecomers.is_empty() {
            let mut tools = facts.active_tools.clone();
            tools.extend(self.calls.latecomers.drain(..).map(String::from));
            self.invoke("pi.setActiveTools", vec![tools.into_iter().collect()]);
        }
    }
}
