# shellcheck shell=sh disable=SC2016
__wishcraft_hush
PS1='$(__wishcraft_report "$?")'
