//! Secrets put back into commands, which real bash then runs.

use std::process::Command;

use super::*;

impl Talk {
    /// What bash prints for `command`, with the password's mask for each `@@`.
    fn run(&mut self, command: &str, password: &str) -> Result<String, String> {
        let command = command.replace("@@", &self.mask(password));
        let placed = quoting::place(&command, &self.uses(&command, None)?, true)?;
        let output = Command::new("bash").args(["-c", &placed.command]).current_dir(&self.folder).output();
        Ok(String::from_utf8(output.unwrap().stdout).unwrap())
    }
}

/// Commands that print the secret, for `@@`, between `<` and `>`.
const EXACT: &[&str] = &[
    "echo '<'@@'>'",
    "echo '<@@>' | cat",
    "echo \"<$NOTHING@@>\"",
    "printf '<%s>\\n' @@",
    "printf '<@@>\\n'",
    "printf '%s\\n' $'<@@>'",
    "P=@@; echo \"<$P>\" # @@",
    "P='@@' sh -c 'printf \"<%s>\\n\" \"$P\"'",
    "echo \"$(echo '<@@>')\"",
    "cat <<'E'\n<@@>\nE",
    "true && cat > file <<E\n<@@>\nE\ncat file",
    "echo '<a>' | sed 's/a/@@/'",
    "echo '<a>' | sed -e 's|b|c|; s|a|@@|'",
    "printf '<%s>\\n' '@@' | grep -F -- '@@'",
];
/// Those in which only some secrets can stand.
const EXACT_OR_REFUSED: &[&str] = &[
    "sh -c 'echo \"<@@>\"'",
    "sh -c \"printf '<%s>\\n' '@@'\"",
    "sh -c \"echo '<a>' | sed 's/a/@@/'\"",
    "eval printf \"'<%s>\\n'\" @@",
    "echo \"`echo '<@@>'`\"",
    "echo \"<${NOTHING:-@@}>\"",
    "echo -e '<@@>'",
    "bash <<E\necho '<@@>'\nE",
    "echo \"echo '<@@>'\" | bash",
    "cat <<E\n<$(echo '@@')>\nE",
    "awk 'BEGIN { print \"<@@>\" }'",
    "echo '<@@>' | grep -E '^<@@>$'",
];

#[test]
fn a_plain_secret_can_stand_anywhere_in_a_command() {
    for command in EXACT.iter().chain(EXACT_OR_REFUSED) {
        assert_eq!(
            Talk::new().run(command, "otter-42_kite").as_deref(),
            Ok("<otter-42_kite>\n"),
            "{command}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn bash_gets_a_secret_exactly_whatever_it_holds(password in r#"x[a-c0-9 '"\\$`!&|;<>(){}*?#~%/@.é-]{3,9}y"#) {
        let (mut talk, expected) = (Talk::new(), format!("<{password}>\n"));
        for command in EXACT {
            prop_assert_eq!(talk.run(command, &password), Ok(expected.clone()), "{}", command);
        }
        for command in EXACT_OR_REFUSED {
            let output = talk.run(command, &password);
            prop_assert!(output.as_ref().map_or_else(|reason| reason.contains("exactly"), |output| *output == expected), "{command}: {output:?}");
        }
    }
}
