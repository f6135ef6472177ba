//! From settings and files to what Signal should show.

use std::collections::BTreeMap;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use super::settings::{
    CustomItem, CustomSegment, Group, Overrides, Placement, Preset, Separator, SignalSettings, Switch,
    TopLevel,
};
use crate::api::{Config, Context, segment};
use crate::config::catalog::Catalog;
use crate::config::schema::schema_of;
use crate::config::validate::{self, Validator, is_same_name};
use crate::config::{Problem, read_object};
use crate::ui::theme::RoleColors;

static PRESETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/presets");

pub const STATUSES: &str = "extension_statuses";
pub const ACTIVITY: &str = "activity";
const SESSIONS: &str = "sessions";
/// No terminal has room for more.
const MOST_SEGMENTS: usize = 100;

/// The names that theme.json uses for icons, where they are not the segment's id.
const ICON_NAMES: [(&str, &str); 9] = [
    ("folder", "path"),
    ("branch", "git"),
    ("tokens", "token_total"),
    ("context", "context_pct"),
    ("agents", "subagents"),
    ("cache", "cache_read"),
    ("input", "token_in"),
    ("output", "token_out"),
    ("host", "hostname"),
];

/// What makes a segment. While it stays the same across a change of settings, so does the segment.
#[derive(Clone, PartialEq)]
pub enum Source {
    /// A declared segment, by its place in the registry, and its options.
    Declared(usize, Value),
    Custom(CustomSegment),
    Item(CustomItem),
    /// The statuses that no item has taken.
    Statuses {
        taken: Vec<String>,
    },
}

#[derive(Clone)]
pub struct Entry {
    pub id: String,
    /// `None` is the middle lane.
    pub group: Option<Group>,
    pub source: Source,
    pub icon: Option<String>,
    pub label: Option<String>,
    pub template: Option<String>,
}

#[derive(Default)]
pub struct Plan {
    pub is_enabled: bool,
    pub preset: String,
    pub presets: Catalog<Preset>,
    pub placement: Placement,
    pub separator: Separator,
    pub is_ascii: bool,
    pub shows_last_prompt: bool,
    pub colors: RoleColors,
    pub entries: Vec<Entry>,
    /// Segments that the layout has but `disabledSegments` hides.
    pub disabled: Vec<String>,
    pub problems: Vec<Problem>,
}

/// The folder of the user's presets, and the file that overrides colours and icons.
pub fn files(cx: &Context) -> [PathBuf; 2] {
    ["wishcraft/presets", "extensions/powerline-footer/theme.json"].map(|name| cx.env.paths.agent.join(name))
}

impl Plan {
    pub fn read(cx: &Context) -> Self {
        let settings: SignalSettings = cx.config.settings().get("powerline");
        let [folder, overrides] = files(cx);
        let mut presets = Catalog::load(&PRESETS, &folder, &json!({}));
        let mut problems = std::mem::take(&mut presets.problems);
        for (name, preset) in &settings.presets {
            presets.insert(name.clone(), preset.clone());
        }
        let chosen = presets
            .get(&settings.preset)
            .map_err(|cause| problems.push(cx.config.settings().problem("powerline.preset", cause)));
        let (name, mut preset) = chosen
            .or(presets.get("default"))
            .map(|(name, preset)| (name.to_owned(), preset.clone()))
            .unwrap_or_default();
        let blame_preset = |key: &str, cause: String| match settings.presets.contains_key(&name) {
            true => cx.config.settings().problem(&format!("powerline.presets.{name}.{key}"), cause),
            false => {
                Problem { file: folder.join(format!("{name}.json")), key: key.into(), cause, is_minor: false }
            }
        };
        if !settings.presets.contains_key(&name) {
            vet_options(&mut preset, cx, |problem| {
                problems.push(blame_preset(problem.key.trim_start_matches("powerline."), problem.cause))
            });
        }
        let overrides = read_overrides(overrides, &mut problems);
        let (items, is_auto) = read_items(&settings.custom_items, &cx.config, &mut problems);

        let mut placed = vec![(ACTIVITY.to_owned(), None)];
        let groups = [
            (Group::Left, "left", &settings.layout.left, &preset.left),
            (Group::Right, "right", &settings.layout.right, &preset.right),
            (Group::Secondary, "secondary", &settings.layout.secondary, &preset.secondary),
        ];
        let known = known_ids(cx, &settings, &items);
        let identify = |written: &str| {
            let is_meant = |id: &&String| {
                is_same_name(id, written) || is_same_name(id, &format!("custom:{}", written.trim()))
            };
            known.iter().find(|id| *id == written).or(known.iter().find(is_meant)).cloned()
        };
        // A segment that the user has placed leaves the place that the preset gives it.
        for is_users in [true, false] {
            for (group, key, chosen, preset) in
                groups.iter().filter(|(_, _, chosen, _)| chosen.is_some() == is_users)
            {
                let blame = |cause| match is_users {
                    true => cx.config.settings().problem(&format!("powerline.layout.{key}"), cause),
                    false => blame_preset(key, cause),
                };
                let listed = chosen.as_ref().unwrap_or(preset);
                problems.extend(excess(listed.len()).map(blame));
                for written in listed.iter().take(MOST_SEGMENTS) {
                    match identify(written) {
                        Some(id) if placed.iter().any(|(other, _)| *other == id) => {}
                        Some(id) => placed.push((id, Some(*group))),
                        None => {
                            let cause = format!(
                                "there is no segment {written:?}; {}",
                                validate::suggest(written, known.iter().map(String::as_str))
                            );
                            problems.push(blame(cause));
                        }
                    }
                }
            }
        }
        for item in &items {
            let id = format!("custom:{}", item.id);
            if placed.iter().all(|(other, _)| *other != id) {
                placed.push((id, Some(item.position)));
            }
        }
        // It shows only while another session needs the user, who must see that in any layout.
        if placed.iter().all(|(other, _)| other != SESSIONS) {
            let first = placed.iter().position(|(_, group)| *group == Some(Group::Right));
            placed.insert(first.unwrap_or(placed.len()), (SESSIONS.into(), Some(Group::Right)));
        }
        if is_auto || settings.custom_items_auto {
            placed.retain(|(id, _)| id != STATUSES);
            placed.push((STATUSES.into(), Some(Group::Right)));
        }
        for id in settings
            .segments
            .keys()
            .filter(|id| placed.iter().all(|(other, _)| other.strip_prefix("custom:") != Some(id)))
        {
            let unused = cx.config.settings().problem(
                &format!("powerline.segments.{id}"),
                format!("not shown until a layout lists \"custom:{id}\""),
            );
            problems.push(Problem { is_minor: true, ..unused });
        }

        let mut hidden = Vec::new();
        for written in &settings.disabled_segments {
            match identify(written) {
                Some(id) => hidden.push(id),
                None => problems.push(
                    cx.config
                        .settings()
                        .problem("powerline.disabledSegments", format!("there is no segment {written:?}")),
                ),
            }
        }
        let (disabled, shown): (Vec<_>, Vec<_>) = placed.into_iter().partition(|(id, _)| hidden.contains(id));
        let by_id = |table: &BTreeMap<String, String>, id: &str| {
            let proper = |name: &str| {
                ICON_NAMES
                    .iter()
                    .find(|(other, _)| *other == name)
                    .map(|(_, id)| (*id).to_owned())
                    .or_else(|| identify(name))
            };
            table.iter().find(|(name, _)| proper(name).as_deref() == Some(id)).map(|(_, value)| value.clone())
        };
        let entry = |(id, group): (String, Option<Group>)| {
            let options = segment::options_of(&id, &preset.segment_options, cx);
            let template = options["template"].as_str().map(String::from);
            let source = source_of(&id, options, &settings, &items, cx)?;
            Some(Entry {
                icon: by_id(&overrides.icons, &id),
                label: by_id(&settings.segment_labels, &id),
                id,
                group,
                source,
                template,
            })
        };
        Self {
            is_enabled: cx.config.settings().get::<Switch>("wishcraft").signal_enabled,
            placement: settings.placement,
            separator: settings.separator.unwrap_or(preset.separator),
            is_ascii: preset.ascii,
            shows_last_prompt: cx.config.settings().get::<TopLevel>("").show_last_prompt,
            entries: shown.into_iter().filter_map(entry).collect(),
            disabled: disabled.into_iter().map(|(id, _)| id).collect(),
            colors: RoleColors(preset.colors.0.clone().into_iter().chain(overrides.colors.0).collect()),
            preset: name,
            presets,
            problems,
        }
    }

    /// What shows now, in the format of a preset file.
    pub fn export(&self) -> Value {
        let ids = |group| {
            self.entries
                .iter()
                .filter(|entry| entry.group == Some(group))
                .map(|entry| entry.id.clone())
                .collect()
        };
        let options = self.entries.iter().filter_map(|entry| match &entry.source {
            Source::Declared(_, options) if *options != json!({}) => {
                Some((entry.id.clone(), options.clone()))
            }
            _ => None,
        });
        json!(Preset {
            description: format!("Exported from {}", self.preset),
            left: ids(Group::Left),
            right: ids(Group::Right),
            secondary: ids(Group::Secondary),
            separator: self.separator,
            ascii: self.is_ascii,
            colors: self.colors.clone(),
            segment_options: options.collect(),
        })
    }
}

fn known_ids(cx: &Context, settings: &SignalSettings, items: &[CustomItem]) -> Vec<String> {
    let custom =
        settings.segments.keys().chain(items.iter().map(|item| &item.id)).map(|id| format!("custom:{id}"));
    cx.registry().segments.iter().map(|segment| segment.id.to_owned()).chain(custom).collect()
}

fn source_of(
    id: &str,
    options: Value,
    settings: &SignalSettings,
    items: &[CustomItem],
    cx: &Context,
) -> Option<Source> {
    if id == STATUSES {
        let taken = items.iter().filter(|item| item.exclude_from_extension_statuses);
        return Some(Source::Statuses {
            taken: taken.map(|item| item.status_key.as_ref().unwrap_or(&item.id).clone()).collect(),
        });
    }
    let Some(id) = id.strip_prefix("custom:") else {
        return Some(Source::Declared(
            cx.registry().segments.iter().position(|segment| segment.id == id)?,
            options,
        ));
    };
    let item = || items.iter().find(|item| item.id == id).cloned().map(Source::Item);
    settings.segments.get(id).cloned().map(Source::Custom).or_else(item)
}

/// A preset file's options are checked as if they stood in settings.json.
fn vet_options(preset: &mut Preset, cx: &Context, report: impl FnMut(Problem)) {
    let mut trial = json!({ "powerline": { "segmentOptions": preset.segment_options } });
    let mut problems = Vec::new();
    cx.config.settings().schema().validate(&mut trial, &mut Validator::own("".as_ref(), &mut problems));
    preset.segment_options = trial["powerline"]["segmentOptions"].as_object().cloned().unwrap_or_default();
    problems.into_iter().filter(|problem| !problem.key.contains("custom:")).for_each(report);
}

fn read_overrides(file: PathBuf, problems: &mut Vec<Problem>) -> Overrides {
    let Ok(mut written) = read_object(&file).map_err(|problem| problems.push(problem)) else {
        return Overrides::default();
    };
    let validator = &mut Validator::own(&file, problems);
    validate::conform(&mut written, &schema_of::<Overrides>(), "", validator);
    validate::lenient(&mut written, "", validator).unwrap_or_default()
}

/// The items, and whether `auto` promotes every other status as well.
fn read_items(written: &Value, config: &Config, problems: &mut Vec<Problem>) -> (Vec<CustomItem>, bool) {
    const KEY: &str = "powerline.customItems";
    let listed: Vec<(String, &str, &Value)> = match written {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (format!("{KEY}[{index}]"), "", item)).collect()
        }
        Value::Object(items) => items
            .iter()
            .filter(|(id, item)| *id != "auto" || item.is_object())
            .map(|(id, item)| (format!("{KEY}.{id}"), &**id, item))
            .collect(),
        Value::Null => Vec::new(),
        _ => {
            problems.push(config.settings().problem(KEY, "expected a list of items, or an object by id"));
            Vec::new()
        }
    };
    let file = config.settings().problem(KEY, "").file;
    problems.extend(excess(listed.len()).map(|cause| config.settings().problem(KEY, cause)));
    let mut items = Vec::new();
    for (key, id, item) in listed.into_iter().take(MOST_SEGMENTS) {
        let mut read: CustomItem =
            validate::lenient(&mut item.clone(), &key, &mut Validator::own(&file, problems))
                .unwrap_or_default();
        let names = [id.to_owned(), read.id, read.status_key.clone().unwrap_or_default()];
        read.id = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
        if read.id.is_empty() {
            problems.push(Problem { key, ..config.settings().problem(KEY, "needs an \"id\"") });
        } else {
            items.push(read);
        }
    }
    (items, written["auto"] == true)
}

fn excess(count: usize) -> Option<String> {
    (count > MOST_SEGMENTS).then(|| format!("only the first {MOST_SEGMENTS} of its {count} entries are used"))
}
