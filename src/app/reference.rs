//! docs/reference.md, written from the registry.

use crate::api::Registry;

pub fn markdown(registry: &Registry) -> String {
    let mut page = String::from("# Reference\n\nThis page is the output of `wishcraft ctl reference`.\n");
    let code = |text: &str| format!("`{text}`");

    let commands = registry.commands.iter().map(|command| {
        let aliases: String = command.aliases.iter().map(|alias| format!(" Also `/{alias}`.")).collect();
        [code(format!("/{} {}", command.name, command.usage).trim()), format!("{}.{aliases}", command.about)]
    });
    table(&mut page, "Commands", ["Command", "What it does"], commands);

    let keys = registry
        .shortcuts
        .iter()
        .map(|key| [key.default.map_or("none".into(), code), code(key.name), key.about.into()]);
    table(&mut page, "Keys", ["Default", "Name in `powerlineShortcuts`", "What it does"], keys);

    let tools = registry.tools.iter().map(|tool| [code(tool.name), tool.about.into()]);
    table(&mut page, "Tools", ["Tool", "What it does, and when the model has it"], tools);

    let pages = registry
        .pages
        .iter()
        .map(|each| [code(each.id), code(&format!("g {}", each.jump)), each.about.into()]);
    table(&mut page, "Pages of the Deck", ["Page", "Jump", "What it shows"], pages);

    let segments = registry
        .segments
        .iter()
        .map(|each| [code(each.id), format!("{:?}", each.priority).to_lowercase(), each.about.into()]);
    table(&mut page, "Segments", ["Segment", "Priority", "What it shows"], segments);

    let schema = registry.schema();
    let leaves = schema.leaves().into_iter();
    let settings = leaves
        .filter(|leaf| !leaf.key.starts_with("powerlineShortcuts.") && !leaf.key.ends_with(".template"))
        .map(|leaf| {
            let choices: Vec<String> =
                leaf.choices().iter().filter_map(|choice| choice.as_str().map(code)).collect();
            let choices =
                if choices.is_empty() { String::new() } else { format!(" One of {}.", choices.join(", ")) };
            let default = Some(leaf.default())
                .filter(|default| !default.is_null())
                .map(|default| code(&default.to_string()));
            [code(&leaf.key), default.unwrap_or_default(), format!("{}{choices}", leaf.about())]
        });
    table(&mut page, "Settings", ["Key", "Default", "Meaning"], settings);
    page
}

fn table<const N: usize>(
    page: &mut String,
    title: &str,
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    page.push_str(&format!("\n## {title}\n\n| {} |\n|{}\n", head.join(" | "), "---|".repeat(N)));
    for row in rows {
        page.push_str(&format!("| {} |\n", row.map(|cell| cell.replace('|', "\\|")).join(" | ")));
    }
}
