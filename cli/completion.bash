# Completes tolsweep's commands and flags. It reads them from --help, so it never goes stale.
# zsh takes it after `autoload -U bashcompinit && bashcompinit`.
# shellcheck shell=bash
_tolsweep() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=""
    if [ "$COMP_CWORD" -eq 1 ]; then
        choices="--help --version $("$1" --help | sed -n 's/^  \([a-z]*\)  *[A-Z].*/\1/p')"
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
    elif [ "${COMP_WORDS[COMP_CWORD - 1]}" = --device ]; then
        choices="cpu cuda"
    fi
    # shellcheck disable=SC2207  # the choices are single words, and zsh has no mapfile
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _tolsweep tolsweep
