//! Generates the bridge's view of the protocol and of the calls, for `tsc` to check. pi loads none of it.

use std::collections::BTreeMap;

use regex::Regex;
use ts_rs::{Config, TS, TypeVisitor};

use super::protocol::{Facts, FromBridge, GuestLaunch, RequestId, ToBridge, VERSION};
use super::{calls, events};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/pi/bridge/generated.ts");

const HEADER: &str = r#"// Generated from src/pi by `WISHCRAFT_GENERATE=1 cargo test --lib typescript`. Do not edit.

import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Api, ImageContent, Model as PiModel, TextContent, Usage } from "@earendil-works/pi-ai";
import type { CompactionResult, ExtensionEvent, McpServerConfig } from "@earendil-works/pi-coding-agent";
import type { KeyId } from "@earendil-works/pi-tui";
import type { Roots } from "./calls.ts";
import type { Changes, RequestId, Returns } from "./protocol.ts";
"#;

/// `protocol.ts` declares it, and reads each request's reply type from it.
impl<T: TS + 'static> TS for RequestId<T> {
    type WithoutGenerics = Self;
    type OptionInnerType = Self;

    fn name(config: &Config) -> String {
        format!("RequestId<{}>", T::name(config))
    }

    fn inline(config: &Config) -> String {
        Self::name(config)
    }

    fn visit_generics(visitor: &mut impl TypeVisitor) {
        visitor.visit::<T>();
    }
}

pub struct Generator {
    config: Config,
    /// By name.
    declarations: BTreeMap<String, String>,
    calls: String,
}

impl TypeVisitor for Generator {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        T::visit_generics(self);
        if T::output_path().is_some()
            && self.declarations.insert(T::ident(&self.config), T::decl(&self.config)).is_none()
        {
            T::visit_dependencies(self);
        }
    }
}

impl Generator {
    /// The type of an argument, unless pi's name for it is given. The bridge passes null as undefined.
    pub fn argument<T: TS + 'static>(&mut self, pi_type: &[&str]) -> String {
        self.visit::<T>();
        pi_type
            .first()
            .map_or_else(|| T::name(&self.config).replace("null", "undefined"), |name| (*name).into())
    }

    /// Writes a function that compiles only if pi's takes `args` and returns a `T`.
    pub fn call<T: TS + 'static>(&mut self, path: &str, args: &[(&str, String)]) {
        self.visit::<T>();
        let parameters: String = args.iter().map(|(name, kind)| format!(", {name}: {kind}")).collect();
        let names = args.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let result = T::name(&self.config);
        self.calls += &format!("\t(roots: Roots{parameters}): Returns<{result}> => roots.{path}({names}),\n");
    }
}

fn generate() -> String {
    let config = Config::new().with_large_int("number");
    let mut generator = Generator { config, declarations: BTreeMap::new(), calls: String::new() };
    generator.visit::<FromBridge>();
    generator.visit::<ToBridge>();
    generator.visit::<Facts>();
    generator.visit::<GuestLaunch>();
    generator.visit::<super::gate::Exit>();
    calls::declare(&mut generator);
    let Generator { mut declarations, calls, .. } = generator;
    declarations.insert("JsonValue".into(), "type JsonValue = unknown;".into());
    let comments = Regex::new(r"(?s)\n/\*\*.*?\*/\n").unwrap();
    let tidy = |declaration: &String| {
        let line =
            comments.replace_all(declaration, "").replace(", }", " }").replace("in string]?", "in string]");
        format!("export {}\n", line.replace("} | { \"", "}\n\t| { \""))
    };
    let types: String = declarations.values().map(tidy).collect();
    let subscriptions = events::SESSION_EVENTS.iter().chain(&events::ACTIVITY_EVENTS);
    let names: Vec<_> = subscriptions.map(|subscription| subscription.name).collect();
    format!(
        "{HEADER}\nexport type Version = {VERSION};\n{types}\n\
         export const events: ExtensionEvent[\"type\"][] = {names:?};\n\n\
         export const calls = [\n{calls}];\n"
    )
}

#[test]
fn the_generated_file_is_current() {
    if std::env::var_os("WISHCRAFT_GENERATE").is_some() {
        std::fs::write(FILE, generate()).unwrap();
    }
    let is_current = std::fs::read_to_string(FILE).unwrap().replace("\r\n", "\n") == generate();
    assert!(is_current, "{FILE} is stale. Run `WISHCRAFT_GENERATE=1 cargo test --lib typescript`");
}
