//! One try of an action or a guard, with its references rendered.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::artifacts::Workspace;
use super::{Shared, agent, artifact_cache, script};
use crate::base::log::LogError;
use crate::base::runtime::{CancellationToken, run_blocking};
use crate::features::agents::charts::chart::shape::Shape;
use crate::features::agents::charts::chart::source::{Artifacts, Guard, Script};
use crate::features::agents::charts::chart::template::{Origin, select};
use crate::features::agents::charts::chart::{Kind, State, StateId};
use crate::features::agents::charts::engine::record::{Fact, Pin, Record};
use crate::features::agents::charts::engine::render::{Scope, Supply};
use crate::features::agents::charts::engine::{InstanceId, Machine, Phase};
use crate::services::agent::Inbox;

pub struct Deliverable {
    pub name: String,
    pub path: String,
    pub shape: Option<Shape>,
}

pub struct Task {
    pub shared: Arc<Shared>,
    pub branch: String,
    pub workspace: Workspace,
    state: StateId,
    pub path: String,
    pub seq_id: u64,
    pub events: Vec<String>,
    /// For a guard, the event to check.
    claim: Option<Value>,
    inputs: Vec<(String, Value)>,
    /// The number of rejections so far, and the last one's reason.
    pub rejection: Option<(u32, String)>,
    pub assignment: Option<String>,
    pub reentry: Option<String>,
    pub earlier_session: Option<String>,
    pub env: Vec<(String, Supply)>,
    pub reads: Vec<Supply>,
    pub deliverables: Vec<Deliverable>,
    /// To be put back as they were accepted, before it starts.
    pins: Vec<Pin>,
    /// It will write over the artifacts of an earlier visit.
    is_revisit: bool,
    pub cancel: CancellationToken,
    pub inbox: Arc<Inbox>,
}

impl Task {
    pub fn new(
        shared: Arc<Shared>,
        branch: &str,
        machine: &Machine,
        id: InstanceId,
        seq_id: u64,
    ) -> Result<Self> {
        let (instance, state, mut scope) =
            (&machine.instances[id], machine.state(id), Scope::new(machine, id));
        let claim = if let Phase::Claimed(claim) = &instance.phase { Some(event_of(claim)) } else { None };
        let (script, agent) = match claim {
            Some(_) => (state.guard_script(), None),
            None => (state.source.script.as_ref(), state.source.agent.as_deref()),
        };
        let env = script
            .iter()
            .flat_map(|script| &script.env)
            .map(|(name, value)| Ok((name.clone(), scope.supply(value)?)));
        let env = env.collect::<Result<_>>()?;
        let mut reads = Vec::new();
        for read in agent.iter().flat_map(|agent| &agent.reads) {
            match read.sole().filter(|files| files.origin == Origin::JoinArtifactOf) {
                Some(files) => {
                    reads.extend(scope.files(files)?.into_iter().map(|pin| Supply::Text(pin.path)))
                }
                None => reads.push(scope.supply(read)?),
            }
        }
        let declared: Option<&Artifacts> =
            script.map(|script| &script.artifacts).or(agent.map(|agent| &agent.artifacts));
        let deliverables = declared.into_iter().flatten().map(|(name, artifact)| {
            Ok(Deliverable {
                name: name.clone(),
                path: scope.text(&artifact.path)?,
                shape: artifact.shape.clone(),
            })
        });
        let deliverables = deliverables.collect::<Result<_>>()?;
        let assignment = agent.and_then(|agent| agent.task.as_ref()).or(state
            .source
            .user
            .as_ref()
            .map(|user| &user.prompt));
        let is_revisit = instance.visits > 1 && claim.is_none() && instance.feedback.is_none();
        Ok(Self {
            workspace: Workspace::at(&shared.run, branch),
            inbox: Arc::new(Inbox::new(shared.run.steering_log(branch), &instance.path, &seq_id.to_string())),
            shared,
            branch: branch.into(),
            state: instance.state,
            path: instance.path.to_string(),
            seq_id,
            events: machine.chart.events(instance.state),
            claim,
            inputs: instance.inputs.clone(),
            rejection: instance.feedback.clone().map(|reason| (instance.rejections, reason)),
            assignment: assignment.map(|text| scope.text(text)).transpose()?,
            reentry: if agent.is_some() && instance.visits > 1 { scope.reentry()? } else { None },
            earlier_session: instance.earlier_session.clone(),
            env,
            reads,
            deliverables,
            pins: scope.pins,
            is_revisit,
            cancel: CancellationToken::default(),
        })
    }

    pub fn state(&self) -> &State {
        &self.shared.chart.states[self.state]
    }

    pub fn is_gate(&self) -> bool {
        self.state().kind == Kind::User && self.claim.is_none()
    }

    pub fn check_inputs(&self) -> Result<()> {
        self.state().source.input.iter().try_for_each(|(name, shape)| {
            let value = self.inputs.iter().find(|input| input.0 == *name).map(|input| input.1.clone());
            let mut value =
                value.with_context(|| format!("the event that led here had no value for input `{name}`"))?;
            self.conform(shape, &mut value).with_context(|| format!("input `{name}` does not fit its schema"))
        })
    }

    /// The script that it runs, if it is neither an agent's work nor a guard in TypeScript.
    pub fn script(&self) -> Option<&Script> {
        if self.claim.is_some() { self.state().guard_script() } else { self.state().source.script.as_ref() }
    }

    /// An error is the action's failure.
    pub async fn perform(self: Arc<Self>) -> Result<Record> {
        let versions = |task: &Self| {
            Vec::from_iter(task.deliverables.iter().map(|file| task.workspace.version(&file.path)))
        };
        let before = run_blocking(&self, move |task| task.prepare().map(|()| versions(task))).await?;
        let outcome = match (&self.claim, self.script()) {
            (Some(event), _) => self.validate(event).await,
            (None, Some(_)) => script::perform(&self).await,
            (None, None) => agent::perform(&self).await,
        };
        if !outcome.as_ref().is_ok_and(|record| record.text.is_none()) {
            // What a failed or rejected try wrote is stored too, so that it is not later taken for an edit.
            run_blocking(&self, move |task| {
                for (file, before) in task.deliverables.iter().zip(before) {
                    if task.workspace.version(&file.path) != before {
                        task.workspace
                            .pin(&file.name, &file.path)
                            .or_log("cannot store a failed try's artifact");
                    }
                }
            })
            .await;
        }
        outcome
    }

    fn prepare(&self) -> Result<()> {
        self.pins.iter().try_for_each(|pin| self.workspace.restore(pin))?;
        self.deliverables.iter().try_for_each(|file| self.workspace.make_room(&file.path))?;
        if self.is_revisit {
            self.deliverables.iter().try_for_each(|file| self.workspace.keep_edit(&file.path))?;
        }
        if self.claim.is_none() { self.check_inputs() } else { Ok(()) }
    }

    async fn validate(self: &Arc<Self>, event: &Value) -> Result<Record> {
        let verdict = match &self.state().source.validate {
            Some(Guard::TsImport { module, export }) => {
                let (module, export, event) = (module.clone(), export.clone(), event.clone());
                let reason = run_blocking(self, move |task| {
                    task.shared.config.module.guard(
                        (&module, &export),
                        event,
                        &task.workspace.folder,
                        &task.cancel,
                    )
                });
                reason.await.context("its guard failed")?.map_or(Ok(Vec::new()), Err)
            }
            _ => script::validate(self, event).await?,
        };
        ensure!(verdict.is_ok() || !self.cancel.is_cancelled(), "it was stopped");
        let (text, artifacts) = verdict.map_or_else(|reason| (Some(reason), Vec::new()), |pins| (None, pins));
        Ok(Record { text, artifacts, ..Record::new(Fact::Validated, &self.path) })
    }

    fn conform(&self, shape: &Shape, value: &mut Value) -> Result<()> {
        self.shared.config.module.conform(shape, value, &self.cancel)
    }

    pub fn conform_output(&self, reply: Option<&Shape>, output: Option<Value>) -> Result<Option<Value>> {
        self.shared.config.module.conform_output(reply, output, &self.cancel)
    }

    /// Checks what the action says that it has done.
    pub fn complete(&self, event: &str, output: Option<Value>) -> Result<Record> {
        ensure!(
            self.events.iter().any(|known| known == event),
            "its event is `{event}`, not one of {}",
            self.events.join(", ")
        );
        let output = self.conform_output(self.state().reply(), output)?;
        Ok(Record { artifacts: self.pin_deliverables()?, ..Record::completion(&self.path, event, output) })
    }

    pub fn pin_deliverables(&self) -> Result<Vec<Pin>> {
        let pin = |Deliverable { name, path, shape }: &Deliverable| {
            let pin = self.workspace.pin(name, path)?;
            if let Some(shape) = shape {
                self.conform(shape, &mut self.workspace.value(&pin, Some(shape))?)
                    .context("it does not fit its schema")?;
            }
            anyhow::Ok(pin)
        };
        let labelled = |file: &Deliverable| {
            pin(file).with_context(|| format!("artifact `{}` ({})", file.name, file.path))
        };
        self.deliverables.iter().map(labelled).collect()
    }

    pub fn part(&self, pin: &Pin, path: &[String]) -> Result<Value> {
        let whole = artifact_cache::json(&pin.hash, || self.workspace.value(pin, None))
            .with_context(|| pin.path.clone())?;
        select(&whole, path).cloned().with_context(|| format!("{} has no `{}`", pin.path, path.join(".")))
    }
}

fn event_of(claim: &Record) -> Value {
    match &claim.value {
        Some(output) => json!({ "type": claim.event, "output": output }),
        None => json!({ "type": claim.event }),
    }
}
