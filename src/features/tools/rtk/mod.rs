//! Has RTK, where it is installed, turn the model's commands into ones that print less.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::api::pipeline::{CallContext, PendingCall, Phase, Step};
use crate::api::{Context, Declare, Event, Feature};
use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::pi::gate::ToolCall;
use crate::services::programs::Programs;

const SWITCH: &str = "wishcraft.rtk.enabled";
const TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_COMMAND: usize = 64 * 1024;

#[derive(Default)]
pub struct Rtk;

impl Feature for Rtk {
    fn declare(declare: &mut Declare<Self>) {
        declare.toggle(SWITCH, "Have `rtk`, if it is installed, rewrite the model's commands to print less.");
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::Settings = event {
            cx.pipeline.set_step(
                cx.config.is_on(SWITCH).then(|| Arc::new(Rewriter(cx.config.programs(), Default::default()))),
            );
        }
    }
}

/// With where `rtk` is, once a command has needed to know.
struct Rewriter(Programs, std::sync::OnceLock<Option<std::path::PathBuf>>);

impl Step for Rewriter {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Rewrite]
    }

    fn before(&self, _: Phase, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        if let Some(command) = self.rewrite(&pending.call, context) {
            pending.call.input_mut()["command"] = command.into();
        }
        Ok(())
    }
}

impl Rewriter {
    fn rewrite(&self, call: &ToolCall, context: &CallContext) -> Option<String> {
        // A script parses what it is given, and rtk would read a leading dash as an option of its own.
        let command = call.bash_command().filter(|command| {
            call.parent_tool_call_id.is_none() && !command.starts_with('-') && command.len() < LONGEST_COMMAND
        })?;
        let program = self.1.get_or_init(|| self.0.find("rtk")).as_ref()?;
        let mut rtk = Command::new(program);
        rtk.args(["rewrite", command]).current_dir(&context.cwd).env("RTK_TELEMETRY_DISABLED", "1");
        let output = block_on(Exec::new(rtk).timeout(TIMEOUT).output(2 * LONGEST_COMMAND)).ok()?;
        // With 3 it has rewritten it too, and leaves any question to us.
        let rewritten = String::from_utf8(output.stdout)
            .ok()
            .filter(|text| matches!(output.status.code(), Some(0 | 3)) && text.contains("rtk "))?;
        let path = match self.0.given("rtk") {
            Some(_) => {
                format!("export PATH={}:\"$PATH\"\n", shlex::try_quote(program.parent()?.to_str()?).ok()?)
            }
            None => String::new(),
        };
        Some(format!("{path}{}", rewritten.trim_end()))
    }
}
