"""Reading what --help and the completion say."""
import re


def commands_in(listing):
    return re.findall(r"^  ([a-z][a-z0-9]+(?: [a-z]+)?)  ", listing, re.M)


def usages_in(completion):
    """Each command, flag and choice that a completion script knows, as "check --format=json"."""
    found = []
    for command, options in re.findall(r"^    '(.+)'\) options='?(.*?)'? keys=", completion, re.M):
        for flag, takes_value, choices in re.findall(r"(--[\w-]+)(=?)([^/ ]*)\S*", options):
            found += {f"{command} {flag}{takes_value}{each}" for each in ("", *choices.split(","))}
    return sorted(found)
