"""What programs and scripts can rely on, of whichever surgest is imported: names, signatures and commands."""

import argparse
import inspect
import json

import surgest
from surgest.cli.parser import build_parser


def signatures():
    """For each public function, class and method, its parameters. An attribute has none."""
    found = {name: getattr(surgest, name) for name in surgest.__all__}
    for name, each in list(found.items()):
        own = (base for base in getattr(each, "__mro__", ()) if base.__module__.startswith("surgest"))
        members = {member for base in own for member in (*vars(base), *inspect.get_annotations(base))}
        public = (member for member in sorted(members) if not member.startswith(("_", "model_")))
        found |= {f"{name}.{member}": getattr(each, member, None) for member in public}
    return {name: _parameters(each) for name, each in found.items()}


def _parameters(function):
    if not callable(function) or function is surgest.InputError:
        return []
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + each.name + f"={each.default!r}" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
    ]


def commands(parser=None, name="surgest"):
    """For each command its flags, with their choices, and its arguments by position."""
    found, actions = {name: []}, (parser or build_parser())._actions
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                found |= commands(inner, f"{name} {word}")
        elif action.option_strings:
            values = action.choices or ["" if action.nargs == 0 else "VALUE"]
            found[name] += [f"{flag} {value}".strip() for flag in action.option_strings for value in values]
        else:
            position = [each for each in actions if not each.option_strings].index(action)
            found[name].append(f"argument {position + 1}{action.nargs or ''}")
    return found


if __name__ == "__main__":
    print(json.dumps({"signatures": signatures(), "commands": commands()}))
