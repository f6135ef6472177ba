unset HISTFILE
unsetopt zle prompt_cr prompt_sp correct correct_all
setopt interactive_comments
__wishcraft_prompt() { __wishcraft_end || : }
precmd_functions=(__wishcraft_prompt $precmd_functions __wishcraft_hush)
