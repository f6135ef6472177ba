//! Keeping pi's list of our tools current.

use super::Engine;
use crate::api::Tool;
use crate::pi::calls;
use crate::pi::protocol::ToBridge;

impl Engine {
    pub(super) fn offered_tools(&mut self) -> Vec<Tool> {
        let registry = self.cx.registry();
        let offered = registry.tools.iter().filter_map(|spec| {
            let mut tool = self.cx.call(&spec.offer, "")??;
            tool.name = spec.name;
            Some(tool)
        });
        offered.collect()
    }

    pub(super) fn refresh_tools(&mut self) {
        let tools = self.offered_tools();
        if tools == self.tools {
            return;
        }
        if self.cx.session.facts.is_read_only() {
            let is_new = |name: &&str| self.tools.iter().all(|tool| tool.name != *name);
            self.late_tools.extend(tools.iter().map(|tool| tool.name).filter(is_new));
        }
        self.tools.clone_from(&tools);
        self.cx.queue.send(ToBridge::Tools(tools));
    }

    /// An extension's plan mode ends by going back to the tools that it found, which leaves out those offered since.
    pub(super) fn activate_late_tools(&mut self) {
        let facts = &self.cx.session.facts;
        if !facts.is_read_only() && !self.late_tools.is_empty() {
            let mut tools = facts.active_tools.clone();
            tools.extend(self.late_tools.drain(..).map(String::from));
            self.cx.pi.invoke(calls::set_active_tools(tools));
        }
    }
}
