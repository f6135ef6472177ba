//! The bridge's source, as the one file that pi loads. Each further file would add to pi's start-up.

/// A class must stand before the code that runs at load and uses it, so the entry point is last.
const PARTS: &[&str] = &[
    include_str!("bridge/protocol.ts"),
    include_str!("bridge/link.ts"),
    include_str!("bridge/slots.ts"),
    include_str!("bridge/session.ts"),
    include_str!("bridge/desk.ts"),
    include_str!("bridge/calls.ts"),
    include_str!("bridge/overlay.ts"),
    include_str!("bridge/order.ts"),
    include_str!("bridge/tree.ts"),
    include_str!("bridge/tools.ts"),
    include_str!("bridge/checker.ts"),
    include_str!("bridge/output.ts"),
    include_str!("bridge/abridge.ts"),
    include_str!("bridge/gates.ts"),
    include_str!("bridge/requests.ts"),
    include_str!("bridge/children.ts"),
    include_str!("bridge/guests.ts"),
    include_str!("bridge/sidecar.ts"),
    include_str!("bridge/index.ts"),
];

/// What other extensions' agents load, from the bridge's folder.
pub const GUEST_SOURCE: &str = "export { guest as default } from \"./wishcraft.ts\";\n";

pub fn source() -> String {
    let (mut imports, mut body) = (Vec::new(), String::new());
    for line in PARTS.iter().flat_map(|part| part.split_inclusive('\n')) {
        if !line.starts_with("import ") {
            body.push_str(line);
        } else if !line.starts_with("import type ") && !line.contains("\"./") && !imports.contains(&line) {
            imports.push(line);
        }
    }
    imports.concat() + &body
}
