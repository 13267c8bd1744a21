import os
import re
import shlex
import shutil
import subprocess

import pytest

# Each prints what the shell would offer for the line in $LINE. zsh's own machinery needs a terminal, so
# stand-ins print what the script hands to it.
SHELLS = {
    "bash": """source <(stoker completion bash)
        compopt() { [[ $2 == default ]] && compgen -f -- "${COMP_WORDS[-1]}" || compgen -d -S/; }
        read -ra COMP_WORDS <<<"${LINE//=/ = }"; [[ $LINE != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _stoker; printf '%s\\n' "${COMPREPLY[@]}"
        """,
    "zsh": """compdef() { }; compset() { }; source <(stoker completion zsh)
        _files() { [[ $1 == -/ ]] && print -l */ || print -l $PREFIX* }
        _describe() { print -l -- ${${(P)2}%%:*} }
        words=("${(@s: :)LINE}"); CURRENT=$#words; PREFIX=$words[-1]; _stoker
        """,
    "fish": "stoker completion fish | source; complete -C $LINE | string replace -r '^--[^=]*=' ''",
}


def complete(stoker, *words):
    run = subprocess.run(
        [stoker.program, "complete"], input="\n".join(words) + "\n", capture_output=True, text=True
    )
    return {line.split("\t")[0] for line in run.stdout.splitlines()}


def test_offers_what_help_lists_and_each_help_has_examples_that_parse(stoker):
    commands = re.findall(r"^  (\w+) ", stoker("--help").stdout.split("Examples:")[0], re.MULTILINE)
    assert complete(stoker, "") == set(commands) >= {"optimize", "check", "report"}
    for command in commands:
        options, examples = stoker(command, "--help").stdout.split("Examples:")
        listed = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", options, re.MULTILINE))
        assert complete(stoker, command, "-") == listed
        for example in examples.splitlines():
            words = shlex.split(example)
            assert words[:2] != ["stoker", command] or {word for word in words if word[:2] == "--"} <= listed


@pytest.mark.parametrize("shell", SHELLS)
def test_each_shell_completes(stoker, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    stoker.write("runs/keep", "")
    for line, expected in {
        "stoker opt": {"optimize"},
        "stoker check --str": {"--strict"},
        "stoker check a.cu --device c": {"cpu", "cuda"},
        "stoker check --arch=sm_9": {"sm_90", "sm_90a"},
        "stoker check --seed ": set(),
        "stoker check --strict wr": {"wrong.cu"},
        "stoker optimize -o add.": {"add.cu", "add.py"},
        "stoker report ": {"runs/"},
    }.items():
        path = f"{stoker.program.parent}:{os.environ['PATH']}"
        environment = {"PATH": path, "LINE": line, "HOME": str(stoker.folder / "runs")}
        run = subprocess.run(
            [shell, "-c", SHELLS[shell]], cwd=stoker.folder, env=environment, capture_output=True, text=True
        )
        offered = {offer.split("\t")[0] for offer in run.stdout.splitlines() if offer}
        assert (offered, run.stderr) == (expected, ""), line
