//! Verdicts only. None of these commands is run.

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const READING: &str = r#"git log --oneline -5
git -C sub --no-pager log -p --format='%h %s' -- 'src/*.rs' | head -50
git diff HEAD~2..HEAD --stat && git status --short; git show HEAD:README.md
git log @{u}..HEAD --output-indicator-new=+
git show stash@{0} HEAD^{tree}
git branch -a --sort=-committerdate
git branch --contains abc
git tag -l 'v*'
git remote -v
git stash list
git config --get user.name
git config user.name
git config --global user.email
git config --list --show-origin
date
date -u +%F
date -d yesterday -Iseconds
git blame -L 1,9 src/*.rs 2>&1 | tail -n 3
cd src && ls -la *.rs 2>/dev/null || true
grep -rn "fn main$" . | sort -k2 -n | uniq -c | wc -l
grep -E 'a$(b)`c`' "a b.txt" a\ b
rg -n --pretty "x\|y" -g '*.rs' >/dev/null
find . \( -name '*.rs' -o -type d \) -mtime -2 -print
sed -n '10,20p;30,$p' é.txt
wc -l < src/main.rs"#;

const WRITING: &str = r#"touch x
./ls
/tmp/cat x
l? x
echo a > x
echo a >> x
echo a >| x
echo a &> x
echo a >&x
echo a 1<>x
echo a >/dev/null/../../tmp/x
echo a >/dev/nullx
echo a >/dev/null"x"
> x
>x echo a
cat < /dev/tcp/localhost/1
cat <(touch x)
cat <<< $(touch x)
echo $(touch x)
echo "$(touch x)"
echo "a`touch x`"
echo ${x:=1}
echo $((a))
echo $'\x41'
echo "\\$(touch x)"
ls; touch x
ls & touch x
ls && touch x
ls | tee x
ls | xargs touch
(touch x)
{ touch x; }
ls() { touch x; }; ls
for a in b; do touch x; done
PATH=. ls
GIT_EXTERNAL_DIFF=touch git diff
export A=1
env touch x
command touch x
eval touch x
bash -c ls
printf -v 'a[$(touch x)]' 1
test -v 'a[$(touch x)]'
awk 'BEGIN{system("touch x")}'
git commit -m x
git checkout .
git lg
git -c core.pager=touch log
git -ccore.pager=touch log
git --config-env=core.pager=A log
git --exec-path=. log
git --git-dir=planted log
git -p log
git -C ./* log
git log --output=x
git log --output x
git log --outp=x
git log "--out"'put'=x
git log \--output=x
git log -S -- --output=x
git log --{output=x,stat}
git log --outpu?=x
git log *
git log ""*
git log 2>/dev/null --output=x
git diff --ext-diff
git grep -Otouch a
git grep -nO a
git grep --open=touch a
git log --help
git stash
git stash drop
git stash show --output=x
git branch new
git branch -D old
git branch -v new
git branch --format --list new
git branch --format x*
git branch --list --delete old
git tag v1
git tag -d v1
git remote add a b
git remote -v remove a
git reflog expire --all
git config a.b c
git config --global a.b c
git config a.b --global
git config a.*
git config edit
git config --unset a.b
date -s now
date -us now
date --set=now
date 01010000
date -d 0*
git config --get a.b --unset
git worktree prune
find . -delete
find . -de''lete
find . -name a -exec touch x \;
find . -okdir touch x \;
find . -fprint x
find . -fprintf x a
find . -fls x
find *
find . 2>/dev/null -delete
sort -o x a
sort -nox a
sort a --out=x
sort --compress-program=touch a
uniq a x
uniq a -c
uniq ./*
sed -i s/a/b/ x
sed -n '1w x' a
sed -n '1p;1e touch x' a
sed -n 1p a -i
rg --pre touch a
rg --hostname-bin=touch a
tree -o x
file -C -m x"#;

#[test]
fn commands_that_only_read_pass_and_no_others() {
    let more =
        ["ls\ntouch x", "ls # a\ntouch x", "find . -del\\\nete", "ls\rtouch x", "cat <<E\n$(touch x)\nE"];
    let refused: Vec<_> =
        READING.lines().chain(["ls\npwd\n"]).filter_map(|line| Some((line, judge(line).err()?))).collect();
    let passed: Vec<_> = WRITING.lines().chain(more).filter(|line| judge(line).is_ok()).collect();
    assert_eq!((refused, passed), (Vec::new(), Vec::new()));
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn what_passes_has_the_words_that_another_reader_finds(rest in r#"[a '"\\#=$,{}-]{1,10}"#) {
        let command = format!("echo {rest}");
        if judge(&command).is_ok() {
            let tree = Syntax::default().parse(&command).unwrap();
            let ours = words(children(tree.root_node())[0], &command).unwrap();
            prop_assert_eq!(Some(ours.into_iter().map(|word| word.text).collect()), shlex::split(&command));
        }
    }
}
