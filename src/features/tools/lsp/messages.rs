//! The requests and notifications that we send.

use std::path::Path;

use ls_types::request::Request;
use ls_types::*;
use serde_json::{Value, json};

use super::client::Source;
use super::wire::uri;

/// A request that no server knows. Its refusal shows that all before it has been handled.
pub enum Barrier {}

impl Request for Barrier {
    type Params = Value;
    type Result = Value;
    const METHOD: &'static str = "$/wishcraft/barrier";
}

/// Which tsconfig.json covers a file. Only TypeScript's own server knows it.
pub enum ProjectInfo {}

impl Request for ProjectInfo {
    type Params = Value;
    type Result = Value;
    const METHOD: &'static str = "custom/projectInfo";
}

#[expect(deprecated, reason = "some servers read only `root_uri`")]
pub fn initialize(root: &Path, options: Value) -> InitializeParams {
    let name = root.file_name().unwrap_or_default().to_string_lossy().into();
    let capabilities = json!({
        "textDocument": {
            "synchronization": { "didSave": true },
            "publishDiagnostics": { "versionSupport": true, "tagSupport": { "valueSet": [DiagnosticTag::UNNECESSARY] } },
            "diagnostic": { "dynamicRegistration": true },
        },
        "workspace": { "configuration": true, "didChangeWatchedFiles": { "dynamicRegistration": true } },
        "window": { "workDoneProgress": true },
        "experimental": { "serverStatusNotification": true },
    });
    InitializeParams {
        process_id: Some(std::process::id()),
        client_info: Some(ClientInfo {
            name: "wishcraft".into(),
            version: Some(env!("CARGO_PKG_VERSION").into()),
        }),
        root_uri: Some(uri(root)),
        workspace_folders: Some(vec![WorkspaceFolder { uri: uri(root), name }]),
        initialization_options: Some(options),
        capabilities: serde_json::from_value(capabilities).expect("they are the protocol's"),
        ..InitializeParams::default()
    }
}

pub fn did_open(Source { file, kind, text }: &Source, version: i32) -> DidOpenTextDocumentParams {
    DidOpenTextDocumentParams {
        text_document: TextDocumentItem::new(uri(file), (*kind).into(), version, text.clone()),
    }
}

pub fn did_change(file: &Path, version: i32, text: String) -> DidChangeTextDocumentParams {
    DidChangeTextDocumentParams {
        text_document: VersionedTextDocumentIdentifier::new(uri(file), version),
        content_changes: vec![TextDocumentContentChangeEvent { range: None, range_length: None, text }],
    }
}

pub fn did_close(file: &Path) -> DidCloseTextDocumentParams {
    DidCloseTextDocumentParams { text_document: TextDocumentIdentifier::new(uri(file)) }
}

pub fn diagnostics(file: &Path) -> DocumentDiagnosticParams {
    DocumentDiagnosticParams {
        text_document: TextDocumentIdentifier::new(uri(file)),
        identifier: None,
        previous_result_id: None,
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    }
}

pub fn semantic_tokens(file: &Path) -> SemanticTokensParams {
    SemanticTokensParams {
        text_document: TextDocumentIdentifier::new(uri(file)),
        work_done_progress_params: Default::default(),
        partial_result_params: Default::default(),
    }
}

pub fn project_info(file: &Path) -> Value {
    json!({ "textDocument": TextDocumentIdentifier::new(uri(file)) })
}
