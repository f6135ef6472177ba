# shellcheck shell=bash disable=SC2178,SC2128
unset HISTFILE
set +o history +o emacs +o vi
# `set -e` must not end the shell because the prompt hands a status on.
PROMPT_COMMAND="__wishcraft_end && :
${PROMPT_COMMAND:-:}
__wishcraft_clear_prompts"
