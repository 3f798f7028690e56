"""Reads a .machine file. README.md has the format."""
import copy
import re
import shlex

THINGS = ("gpu", "nvswitch", "port", "nic", "switch")
EXPECTATIONS = ("error", "warning", "unknown", "note", "chosen", "published", "measured")


def expand(word):
    """mlx5_{0,3..5} is mlx5_0, mlx5_3, mlx5_4 and mlx5_5."""
    match = re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", word)
    if not match:
        return [word]
    items = []
    for item in match[2].split(","):
        first, _, last = item.partition("..")
        items += [str(number) for number in range(int(first), int(last) + 1)] if last else [item]
    return [match[1] + item + rest for item in items for rest in expand(match[3])]


class Host:
    """What one host has: for each kind of thing, the properties by its name."""

    def __init__(self):
        self.things = {kind: {} for kind in THINGS}
        self.system = {}
        self.files = {}
        self.log = []

    def apply(self, verb, words):
        if verb in THINGS:
            self.describe(verb, expand(words[0]), words[1:])
        elif verb == "remove":
            for name in expand(words[1]):
                del (self.files if words[0] == "file" else self.things[words[0]])[name]
        elif verb == "system":
            self.system.update(word.split("=", 1) for word in words)
        elif verb == "file":
            self.files[words[0]] = [line for word in words[1:] for line in expand(word)]
        elif verb == "log":
            self.log += words
        else:
            raise ValueError(f"unknown statement {verb}")

    def describe(self, kind, names, settings):
        """A list of values is dealt out to the names in runs: {a,b} gives four of them a, a, b, b."""
        for setting in settings:
            key, text = setting.split("=", 1)
            values = expand(text)
            if len(names) % len(values):
                raise ValueError(f"{len(values)} values of {key} for {len(names)} names")
            for index, name in enumerate(names):
                thing = self.things[kind].setdefault(name, {})
                thing[key] = values[index * len(values) // len(names)]


class Case:
    """A cluster of one machine, healthy or with a fault, and what should be said of it."""

    def __init__(self):
        self.title = "healthy"
        self.hosts = [Host() for _ in range(3)]
        self.count = 2
        self.env = []
        self.expected = []

    def variant(self, title):
        case = copy.deepcopy(self)
        case.title, case.expected = title, []
        return case

    def apply(self, verb, *words):
        if verb in EXPECTATIONS:
            self.expected.append((verb, words))
        elif verb == "hosts":
            self.count = int(words[0])
        elif verb == "env":
            self.env += words
        elif verb == "on":
            self.hosts[int(words[0]) - 1].apply(words[1], words[2:])
        else:
            for host in self.hosts:
                host.apply(verb, words)


def read(path):
    """The healthy case, and then a variant of it for each [title]."""
    cases = [Case()]
    with open(path, encoding="utf-8") as file:
        statements = re.sub(r"\n +", " ", file.read()).splitlines()
    for statement in statements:
        if statement.startswith("["):
            cases.append(cases[0].variant(statement.strip("[]")))
        elif words := shlex.split(statement, comments=True):
            try:
                cases[-1].apply(*words)
            except (ValueError, KeyError, IndexError) as error:
                raise SystemExit(f"{path}: {statement}: {error}") from error
    return cases
