//! The bridge's source, as the one file that pi loads. Each further file would add to pi's start-up.

/// A class must stand before the code that runs at load and uses it, so the entry point is last.
/// `generated.ts` is only for `tsc`.
const PARTS: &[&str] = &[
    include_str!("bridge/protocol.ts"),
    include_str!("bridge/link.ts"),
    include_str!("bridge/session.ts"),
    include_str!("bridge/facts.ts"),
    include_str!("bridge/draft.ts"),
    include_str!("bridge/terminal.ts"),
    include_str!("bridge/keys.ts"),
    include_str!("bridge/screen.ts"),
    include_str!("bridge/outline.ts"),
    include_str!("bridge/calls.ts"),
    include_str!("bridge/handlers.ts"),
    include_str!("bridge/file_override.ts"),
    include_str!("bridge/tool_order.ts"),
    include_str!("bridge/titles.ts"),
    include_str!("bridge/tools.ts"),
    include_str!("bridge/checker.ts"),
    include_str!("bridge/bash.ts"),
    include_str!("bridge/abridge.ts"),
    include_str!("bridge/gates.ts"),
    include_str!("bridge/requests.ts"),
    include_str!("bridge/children.ts"),
    include_str!("bridge/guests.ts"),
    include_str!("bridge/index.ts"),
];

const HEADER: &str = "// Written by wishcraft, from src/pi/bridge. Without wishcraft it does nothing.\n";

/// What other extensions' agents load, from the bridge's folder.
pub const GUEST_SOURCE: &str = "export { guest as default } from \"./wishcraft.ts\";\n";

/// Comments are left out, because pi hashes and scans the whole file at each start.
pub fn source() -> String {
    let (mut imports, mut body) = (Vec::new(), String::new());
    for line in PARTS.iter().flat_map(|part| part.split_inclusive('\n')) {
        if line.starts_with("import ") {
            if !line.starts_with("import type ") && !line.contains("\"./") && !imports.contains(&line) {
                imports.push(line);
            }
        } else if !["//", "/**", "* ", "*\n", "*/"].iter().any(|start| line.trim_start().starts_with(start)) {
            body.push_str(line);
        }
    }
    let imports: String =
        imports.into_iter().map(|line| builtin_import(line).unwrap_or(line.into())).collect();
    format!("{HEADER}{imports}{body}")
}

/// Takes one of Node's modules directly. An `import` of it would go through pi's loader and then Node's.
fn builtin_import(line: &str) -> Option<String> {
    let (names, module) = line.strip_prefix("import {")?.trim_end().split_once("} from \"node:")?;
    let (names, module) = (names.replace(" as ", ": "), module.strip_suffix("\";")?);
    Some(format!("const {{{names}}} = process.getBuiltinModule(\"node:{module}\");\n"))
}
