# Completion of stoker for fish. It asks stoker itself, so it knows the options of the version that is there.

function __stoker_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l option (string match -r -- '^--[^=]*=' $current; or echo)
    set -l value (string replace -r -- '^--[^=]*=' '' $current)
    set -l answer (printf '%s\n' $words[2..] $current | $words[1] complete 2>/dev/null)
    switch "$answer[1]"
        case :files
            set answer (__fish_complete_path $value)
        case :folders
            set answer (__fish_complete_directories $value)
    end
    string join \n -- $option$answer
end

complete -c stoker -f -a '(__stoker_complete)'
