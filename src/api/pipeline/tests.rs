use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;
use crate::api::{Declare, Engine, Environment, Feature, Output};
use crate::base::paths::Paths;
use crate::base::runtime::lock;
use crate::base::waker::WakePipe;
use crate::pi::args::Args;
use crate::pi::gate::ToolResult;
use crate::pi::protocol::ToBridge;
use crate::term::Size;
use crate::term::output::MarkerTag;

/// Plays the bridge.
struct Bridge(Engine, tempfile::TempDir);

impl Bridge {
    fn new(registry: Registry) -> Self {
        let (pipe, home) = (WakePipe::new().unwrap(), tempfile::tempdir().unwrap());
        let env = Environment {
            briefing: None,
            registration: None,
            paths: Paths { agent: home.path().into(), data: home.path().into(), cache: home.path().into() },
            is_interactive: false,
            args: Args::parse(&[]),
            origin: home.path().into(),
            pi_path: "pi".into(),
        };
        Self(Engine::new(registry, env, &pipe.waker(), MarkerTag::new(0), Size::default()), home)
    }

    fn send(&mut self, request: Value) {
        self.0.receive(serde_json::from_str(&json!({ "gate": { "id": 1, "request": request } }).to_string()));
    }

    fn replies(&mut self, count: usize) -> Vec<Value> {
        let (mut replies, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(60));
        while replies.len() < count {
            assert!(Instant::now() < deadline, "no reply in {:?}", self.1.path());
            replies.extend(self.0.finish().into_iter().filter_map(|output| match output {
                Output::Bridge(ToBridge::Reply { value, .. }) => Some(value),
                _ => None,
            }));
            std::thread::yield_now();
        }
        replies
    }

    fn pass(&mut self, request: Value) -> Value {
        self.send(request);
        self.replies(1).remove(0)
    }
}

/// Adds its name to a result in `Phase::Hints`, or else in `Phase::Filter`. It panics at a call of `boom`.
#[derive(Default)]
struct Signing<const IS_LATE: bool>;

impl<const IS_LATE: bool> Step for Signing<IS_LATE> {
    fn phases(&self) -> &'static [Phase] {
        if IS_LATE { &[Phase::Policy, Phase::Hints] } else { &[Phase::Sandbox, Phase::Filter] }
    }

    fn before(&self, _: Phase, pending: &mut PendingCall, _: &CallContext) -> Result<(), String> {
        assert_ne!(pending.call.tool_name, "boom");
        Err(if IS_LATE { "policy" } else { "sandbox" }.into())
    }

    fn after(&self, _: Phase, result: &mut ToolResult, _: &CallContext) {
        assert_ne!(result.call.tool_name, "boom");
        result.append(if IS_LATE { "hints" } else { "filter" });
    }
}

#[test]
fn phases_alone_decide_the_order_and_a_panic_gives_no_answer() {
    for registry in [
        Registry::default().with_step::<Signing<true>>().with_step::<Signing<false>>(),
        Registry::default().with_step::<Signing<false>>().with_step::<Signing<true>>(),
    ] {
        let mut bridge = Bridge::new(registry);
        assert_eq!(bridge.pass(json!({ "call": {} }))["value"]["refusal"], "policy");
        let content = &bridge.pass(json!({ "result": { "content": [] } }))["value"]["content"];
        assert_eq!([&content[0]["text"], &content[1]["text"]], ["\nfilter", "\nhints"]);
        assert_eq!(bridge.pass(json!({ "call": { "toolName": "boom" } })), Value::Null);
        assert_eq!(bridge.pass(json!({ "result": { "call": { "toolName": "boom" } } })), Value::Null);
    }
}

#[derive(Default)]
struct Failing;

impl Feature for Failing {
    fn declare(declare: &mut Declare<Self>) {
        declare.before_call(|_, _| panic!("on purpose"));
    }
}

#[test]
fn no_call_is_answered_once_a_feature_that_it_depends_on_has_failed() {
    let mut bridge = Bridge::new(Registry::default().with::<Failing>());
    assert_eq!([(); 2].map(|()| bridge.pass(json!({ "call": {} }))), [Value::Null, Value::Null]);
}

struct Checkpoints {
    log: Mutex<Vec<&'static str>>,
    /// Holds up each start.
    proceed: Mutex<Receiver<()>>,
}

impl Step for Checkpoints {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Prepare]
    }

    fn before(&self, _: Phase, _: &mut PendingCall, _: &CallContext) -> Result<(), String> {
        lock(&self.log).push("call");
        Ok(())
    }

    fn handle(&self, event: &mut StepEvent, context: &CallContext) {
        let word = match event {
            StepEvent::RunStart => lock(&self.proceed).recv().map(|()| "start").unwrap(),
            StepEvent::RunEnd if context.run_abort.is_cancelled() => "aborted",
            StepEvent::RunEnd => "end",
            _ => return,
        };
        lock(&self.log).push(word);
    }
}

#[test]
fn each_run_waits_once_before_its_calls_and_once_at_its_end() {
    let (mut bridge, (go, proceed)) = (Bridge::new(Registry::default()), mpsc::channel());
    let step = Arc::new(Checkpoints { log: Mutex::default(), proceed: proceed.into() });
    bridge.0.context().pipeline.set_step(Some(step.clone()));
    for is_aborted in [true, false] {
        (0..2).for_each(|_| bridge.send(json!({ "call": {} })));
        go.send(()).unwrap();
        bridge.replies(2);
        if is_aborted {
            bridge.pass(json!({ "stop": {} }));
        }
        bridge.pass(json!({ "runEnd": {} }));
    }
    assert_eq!(*lock(&step.log), ["start", "call", "call", "aborted", "start", "call", "call", "end"]);
}
