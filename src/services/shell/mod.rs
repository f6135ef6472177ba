//! Reading shell commands without running them.

pub mod options;
pub mod reach;
pub mod syntax;

/// No argument makes one of these programs write a file or start a program.
pub const READERS: &str = "basename cat cd cmp column comm cut df diff dirname du echo egrep false fgrep fold grep head \
    id jq ls md5sum nl od paste pwd readlink realpath rev seq sha1sum sha256sum stat tail tr true uname wc which whoami";
/// These subcommands only read, unless an option says otherwise.
pub const GIT_READERS: &str = "blame cat-file check-attr check-ignore cherry count-objects describe diff diff-files \
    diff-index diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev range-diff rev-list rev-parse \
    shortlog show show-branch show-ref status version";
