//! Keys that are written twice, of which JSON keeps only the last.

use jsonc_parser::cst::{CstNode, CstRootNode};

use super::validate::{is_remark, join};

/// Each as a dotted key.
pub fn find(json: &str) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(root) = CstRootNode::parse(json, &Default::default()).ok().and_then(|root| root.value()) {
        search(&root, "", &mut found);
    }
    found
}

fn search(node: &CstNode, key: &str, found: &mut Vec<String>) {
    for (index, item) in node.as_array().iter().flat_map(|array| array.elements()).enumerate() {
        search(&item, &format!("{key}[{index}]"), found);
    }
    let mut seen = std::collections::BTreeSet::new();
    for property in node.as_object().iter().flat_map(|object| object.properties()) {
        let Some(name) = property.name().and_then(|name| name.decoded_value().ok()) else { continue };
        let inner = join(key, &name);
        property.value().inspect(|value| search(value, &inner, found));
        if !is_remark(&name) && !seen.insert(name) {
            found.push(inner);
        }
    }
}
