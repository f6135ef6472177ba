# Sourced by fish after the user's own configuration. wishcraft sets the two variables above.

set -g __wishcraft_status 0
set -g fish_greeting ''
set -g fish_autosuggestion_enabled 0

function __wishcraft_begin
    source $__wishcraft_folder/command
    printf '\033]%s;begin\007' $__wishcraft_tag >/dev/tty
    return $__wishcraft_status
end

# Waits while wishcraft takes back the keys that the command did not read.
function __wishcraft_end
    set -g __wishcraft_status $status
    printf '\033]%s;end;%s;%s\007' $__wishcraft_tag $__wishcraft_status $PWD >/dev/tty
    read -l answer <$__wishcraft_folder/answer
    return $__wishcraft_status
end

# After ctrl+c the rest of the line never runs, so the prompt reports too.
function __wishcraft_prompt --on-event fish_prompt --on-event fish_cancel
    __wishcraft_end
end

for name in fish_prompt fish_right_prompt fish_mode_prompt fish_title
    function $name
    end
end
