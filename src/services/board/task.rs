//! A task, and the changes that can be asked for.

use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Queued,
    InProgress,
    Done,
    Failed,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Queued, Self::InProgress, Self::Done, Self::Failed];

    pub fn name(self) -> &'static str {
        ["queued", "in-progress", "done", "failed"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        let letters = |name: &'_ str| name.bytes().filter(u8::is_ascii_alphabetic).collect::<Vec<_>>();
        let exact = Self::ALL.into_iter().find(|status| status.name() == name);
        exact.or_else(|| {
            Self::ALL.into_iter().find(|status| letters(status.name()).eq_ignore_ascii_case(&letters(name)))
        })
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::InProgress)
    }
}

/// Other writers store any word. One that we do not know reads as queued, and stays in the file.
impl<'de> Deserialize<'de> for Status {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self::named(&or_empty::<_, String>(from)?).unwrap_or_default())
    }
}

pub(super) fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    #[serde(deserialize_with = "or_empty")]
    pub title: String,
    #[serde(deserialize_with = "or_empty")]
    pub description: String,
    pub status: Status,
    #[serde(deserialize_with = "or_empty")]
    pub assignee: String,
    #[serde(deserialize_with = "or_empty")]
    pub dependencies: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub result: String,
    #[serde(deserialize_with = "or_empty")]
    pub created_at: String,
    #[serde(deserialize_with = "or_empty")]
    pub updated_at: String,
}

/// The fields to set, in a new task or an old one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Change {
    pub title: Option<String>,
    pub description: Option<String>,
    pub status: Option<Status>,
    pub assignee: Option<String>,
    /// Ids. Among new tasks, `#2` is the second.
    pub dependencies: Option<Vec<String>>,
    pub result: Option<String>,
}
