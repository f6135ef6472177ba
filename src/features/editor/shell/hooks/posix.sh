# Sourced by bash, zsh and sh after the user's own start-up files. wishcraft sets the two variables above.
# shellcheck shell=sh disable=SC2154,SC1091,SC2034

__wishcraft_status=0
__wishcraft_last=

__wishcraft_return() {
    return "$__wishcraft_status"
}

__wishcraft_begin() {
    . "$__wishcraft_folder/command"
    printf '\033]%s;begin\007' "$__wishcraft_tag" >/dev/tty
    return "$__wishcraft_status"
}

# Waits while wishcraft takes back the keys that the command did not read.
__wishcraft_report() {
    printf '\033]%s;end;%s;%s\007' "$__wishcraft_tag" "$1" "$PWD" >/dev/tty
    read -r __wishcraft_answer <"$__wishcraft_folder/answer" || :
}

# After ctrl+c the rest of the line never runs, so each shell calls this from its prompt too.
__wishcraft_end() {
    __wishcraft_status=$?
    __wishcraft_report "$__wishcraft_status"
    return "$__wishcraft_status"
}

__wishcraft_clear_prompts() {
    PS1='' PS2='' PS0='' RPROMPT='' RPS1=''
}
