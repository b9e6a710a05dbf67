"""Reading what --help prints."""
import re


def commands_in(listing):
    return re.findall(r"^  ([a-z][a-z0-9]+(?: [a-z]+)?)  ", listing, re.M)
