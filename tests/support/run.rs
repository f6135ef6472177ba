//! A run in print mode whose model decides each call after seeing the result of the last.

use std::process::{Child, Output, Stdio};

use serde_json::{Value, json};

use super::model::Reply;
use super::world::{WISHCRAFT, World};
use super::{eventually, text};

pub struct Run<'a> {
    world: &'a World,
    pi: Child,
    /// The answer that pi is waiting for.
    reply: Option<Reply>,
}

impl<'a> Run<'a> {
    /// Returns once the model has the prompt, which is the last of `args`.
    pub fn start(world: &'a World, args: &[&str]) -> Self {
        let (before, reply) = (world.model.request_count(), world.model.reply());
        let mut command = world.command(WISHCRAFT, &[&["-p"], args].concat());
        let pi = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the prompt", || (world.model.request_count() > before).then_some(()));
        Self { world, pi, reply: Some(reply) }
    }

    /// What the model gets back.
    pub fn call(&mut self, tool: &str, input: Value) -> String {
        let before = self.world.model.request_count();
        self.reply.replace(self.world.model.reply()).unwrap().tool(tool, input);
        eventually("the result", || (self.world.model.request_count() > before).then_some(()));
        self.world.model.last_prompt()
    }

    pub fn bash(&mut self, command: &str) -> String {
        self.call("bash", json!({ "command": command }))
    }

    pub fn read(&mut self, path: &str) -> String {
        self.call("read", json!({ "path": path }))
    }

    pub fn write(&mut self, path: &str, content: &str) -> String {
        self.call("write", json!({ "path": path, "content": content }))
    }

    pub fn patch(&mut self, path: &str, old: &str, new: &str) -> String {
        self.call("patch", json!({ "path": path, "edits": [{ "old_str": old, "new_str": new }] }))
    }

    #[track_caller]
    pub fn finish(mut self) {
        self.reply.take().unwrap().text("Done.");
        let Output { status, stderr, .. } = self.pi.wait_with_output().unwrap();
        assert!(status.success(), "{}", text(&stderr));
    }
}
