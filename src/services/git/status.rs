//! The state of a repository, and reading it from `git status --porcelain=v2 --branch -z`.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// Empty when detached.
    pub branch: String,
    /// Empty before the first commit.
    pub commit: String,
    pub subject: String,
    /// Such as `rebase 2/5`.
    pub operation: Option<String>,
    pub remote: String,
    pub staged: u32,
    pub unstaged: u32,
    pub untracked: u32,
    pub conflicted: u32,
    pub ahead: u32,
    pub behind: u32,
}

impl Status {
    pub fn head(&self) -> String {
        if self.branch.is_empty() {
            format!("@{}", self.commit.get(..7).unwrap_or_default())
        } else {
            self.branch.clone()
        }
    }

    pub fn count(&mut self, porcelain: &[u8]) {
        let mut records = porcelain.split(|byte| *byte == 0);
        while let Some(record) = records.next() {
            match record {
                [kind @ (b'1' | b'2'), b' ', index, tree, ..] => {
                    self.staged += u32::from(*index != b'.');
                    self.unstaged += u32::from(*tree != b'.');
                    if *kind == b'2' {
                        // The name it had before, which could look like a record.
                        records.next();
                    }
                }
                [b'u', b' ', ..] => self.conflicted += 1,
                [b'?', b' ', ..] => self.untracked += 1,
                _ => {
                    let counts = str::from_utf8(record)
                        .ok()
                        .and_then(|line| line.strip_prefix("# branch.ab +")?.split_once(" -"));
                    if let Some((ahead, behind)) = counts {
                        (self.ahead, self.behind) = (ahead.parse().unwrap_or(0), behind.parse().unwrap_or(0));
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn counts_are_right_whatever_the_files_are_called(files in prop::collection::vec((0..6usize, "[12u?#] [MA.]{2} \n?"), 0..12)) {
            let mut porcelain = String::from("# branch.oid abc\0# branch.head main\0# branch.ab +2 -3\0");
            let mut expected = Status { ahead: 2, behind: 3, ..Status::default() };
            for (kind, name) in files {
                let head = ["1 M.", "1 .M", "1 MM", "2 R.", "u UU", "?"][kind];
                porcelain += &format!("{head} {name}\0").replace('\0', &if kind == 3 { format!("\0{name}\0") } else { "\0".into() });
                expected.staged += u32::from([0, 2, 3].contains(&kind));
                expected.unstaged += u32::from([1, 2].contains(&kind));
                expected.conflicted += u32::from(kind == 4);
                expected.untracked += u32::from(kind == 5);
            }
            let mut status = Status::default();
            status.count(porcelain.as_bytes());
            prop_assert_eq!(status, expected);
        }
    }
}
