unset HISTFILE
unsetopt zle prompt_cr prompt_sp correct correct_all
setopt interactive_comments
__wishcraft_prompt() { __wishcraft_end || : }
# Sourcing .zshrc again brings HISTFILE back, and our lines must stay out of it.
__wishcraft_skip_history() { return 1 }
zshaddhistory_functions+=(__wishcraft_skip_history)
precmd_functions=(__wishcraft_prompt $precmd_functions __wishcraft_clear_prompts)
