//! A model on loopback that says what a test tells it to, in the protocol of whichever client asks.

mod anthropic;
mod completions;
mod google;
mod responses;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

enum Step {
    Text(String),
    Thought(String),
    Call { id: String, name: String, arguments: Value },
    Usage(Usage),
    Fail(u16, String),
}

struct Usage {
    input: u64,
    output: u64,
    cached: u64,
}

impl Default for Usage {
    fn default() -> Self {
        Self { input: 100, output: 10, cached: 0 }
    }
}

/// One answer. It streams as the test adds to it, and ends when it is dropped.
pub struct Reply(Sender<Step>);

impl Reply {
    fn add(&self, step: Step) -> &Self {
        // pi may have hung up, as it does on Esc.
        let _ = self.0.send(step);
        self
    }

    pub fn text(&self, text: &str) -> &Self {
        self.add(Step::Text(text.into()))
    }

    pub fn think(&self, text: &str) -> &Self {
        self.add(Step::Thought(text.into()))
    }

    pub fn tool(&self, name: &str, arguments: Value) -> &Self {
        self.add(Step::Call { id: format!("call_{}", fastrand::u32(..)), name: name.into(), arguments })
    }

    /// `input` does not include `cached`.
    pub fn usage(&self, input: u64, output: u64, cached: u64) -> &Self {
        self.add(Step::Usage(Usage { input, output, cached }))
    }

    pub fn fail(&self, status: u16, message: &str) {
        self.add(Step::Fail(status, message.into()));
    }
}

#[derive(Default)]
struct Script {
    replies: VecDeque<(String, Receiver<Step>)>,
    requests: Vec<Value>,
}

pub struct Model {
    pub port: u16,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), script: Arc::default() };
        let script = Arc::downgrade(&model.script);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(script) = script.upgrade() else { break };
                std::thread::spawn(move || serve(stream, &script));
            }
        });
        model
    }

    /// The answer to the next request that has none yet. With none waiting, a prompt `x` gets `Answer to x.`
    pub fn reply(&self) -> Reply {
        self.reply_to("")
    }

    /// The answer to the next request whose JSON holds `words`, for when several agents ask at once.
    pub fn reply_to(&self, words: &str) -> Reply {
        let (sender, receiver) = mpsc::channel();
        self.script.lock().unwrap().replies.push_back((words.into(), receiver));
        Reply(sender)
    }

    pub fn requests(&self) -> Vec<Value> {
        self.script.lock().unwrap().requests.clone()
    }

    pub fn request_count(&self) -> usize {
        self.script.lock().unwrap().requests.len()
    }

    /// The names of the tools in the last request.
    pub fn tools(&self) -> Vec<String> {
        let request = self.requests().pop().unwrap();
        let tools = request["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
    }

    /// [`Model::prompts`], and forgets the requests.
    pub fn take_prompts(&self) -> Vec<String> {
        std::mem::take(&mut self.script.lock().unwrap().requests).iter().map(last_message).collect()
    }

    pub fn last_prompt(&self) -> String {
        last_message(self.script.lock().unwrap().requests.last().unwrap())
    }

    /// The last message of each request so far.
    pub fn prompts(&self) -> Vec<String> {
        self.requests().iter().map(last_message).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.script = Arc::default();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn last_message(request: &Value) -> String {
    let content = &request["messages"]
        .as_array()
        .and_then(|messages| messages.last())
        .unwrap_or(&Value::Null)["content"];
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

/// Its first line and its body.
fn read_request(stream: &TcpStream) -> Option<(String, Value)> {
    let mut reader = BufReader::new(stream);
    let headers: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok())?;
    Some((headers[0].clone(), serde_json::from_reader(reader.take(length)).ok()?))
}

fn serve(mut stream: TcpStream, script: &Mutex<Script>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let (line, request) = read_request(&stream)?;
    let steps = {
        let mut script = script.lock().unwrap();
        script.requests.push(request.clone());
        let whole = request.to_string();
        let next = script.replies.iter().position(|(words, _)| whole.contains(words));
        next.and_then(|at| script.replies.remove(at)).map(|(_, steps)| steps)
    };
    let steps = steps.unwrap_or_else(|| {
        let (sender, receiver) = mpsc::channel();
        let prompt = last_message(&request);
        Reply(sender).text(&format!("Answer to {}.", &prompt[..prompt.floor_char_boundary(60)]));
        receiver
    });
    let mut steps = steps.iter().peekable();
    if let Some(Step::Fail(status, message)) = steps.peek() {
        let body = json!({ "error": { "message": message } });
        return write!(
            stream,
            "HTTP/1.1 {status} Error\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{body}"
        )
        .ok();
    }
    stream
        .write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        .ok()?;
    let send = &mut |event: Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        let data = event.as_str().map_or_else(|| event.to_string(), String::from);
        stream.write_all(format!("{name}data: {data}\n\n").as_bytes()).ok()
    };
    match line {
        line if line.contains("/messages") => anthropic::stream(steps, send),
        line if line.contains("/responses") => responses::stream(steps, send),
        line if line.contains(":streamGenerateContent") => google::stream(steps, send),
        _ => completions::stream(steps, send),
    }
}
