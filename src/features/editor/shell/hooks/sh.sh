# shellcheck shell=sh disable=SC2016
__wishcraft_clear_prompts
PS1='$(__wishcraft_report "$?")'
