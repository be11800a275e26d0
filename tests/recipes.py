"""Parsing the rule changes in experiment/README.md, and applying them to a copy of the project."""

import re

from tests.helpers import ROOT, edit_file

EXPERIMENT_README = (ROOT / "experiment" / "README.md").read_text(encoding="utf-8")


class RecipeError(Exception):
    """A rule change cannot be applied. The message has the cause."""


def find_section(page, heading):
    """The text of page from heading to the next heading."""
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)", page, re.M | re.S)[1]


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.S)


def search_prose(page, pattern):
    """The groups of pattern's first match in page, with line breaks read as spaces."""
    return re.search(pattern, " ".join(page.split())).groups()


RULES_SECTION = find_section(EXPERIMENT_README, "Changing the rules")
RULE_ROWS = re.findall(r"^\| (.*?) \| (.*?) \| (.*) \|$", RULES_SECTION, re.M)
RECIPES = {
    name: (file, text) for name, file, text in RULE_ROWS if "add `" in text or "with `" in text
}
EDIT_PATTERN = r"(?:begins `([^`]*)`, )?([Rr]eplace|Under) `([^`]*)`(?: with|, add) `([^`]*)`"
NOISE, TRAINING_NOISE = "Noise", "Noise in training only"  # described in prose, not in RULE_ROWS
NEW_CELL = "A new kind of cell"  # also in prose
UNWEIGHTED = "All weights 1, off-policy"


def apply_recipe(project_copy, method, name):
    """Apply the rule change called name to project_copy, as experiment/README.md words it."""
    script_path, course_path = project_copy / f"{method}_policy_mc.py", project_copy / "course.py"
    (import_line,) = search_prose(RULES_SECTION, "stochastic rule, add `(.*?)`")
    edit_file(course_path, "import sys\n", f"import sys\n{import_line}\n")
    if name in RECIPES:
        file_name, text = RECIPES[name]
        path = script_path if file_name == "either script" else project_copy / file_name.strip("`")
        for line_prefix, verb, old, new in re.findall(EDIT_PATTERN, text):
            pattern = f"^( *)(?={re.escape(line_prefix)}).*{re.escape(old)}.*"
            matches = list(re.finditer(pattern, path.read_text(encoding="utf-8"), re.M))
            if len(matches) != 1:
                raise RecipeError(f"{path.name} must have exactly one line with {old!r}")
            line, indent = matches[0].group(0, 1)
            new_text = f"{line}\n{indent}{new}" if verb == "Under" else line.replace(old, new)
            edit_file(path, line, new_text)
    elif name in (NOISE, TRAINING_NOISE):
        section = find_section(EXPERIMENT_README, NOISE)
        line = re.search(".*def step.*\n", course_path.read_text(encoding="utf-8"))[0]
        edit_file(course_path, line, find_code_blocks(section, "python")[0])
        if name == TRAINING_NOISE:
            line, anchor_line = search_prose(section, "`simulate`, add `(.*?)` above `(.*?)`")
            edit_file(script_path, anchor_line, f"{line}\n        {anchor_line}")
    elif name == NEW_CELL:
        section = find_section(EXPERIMENT_README, NEW_CELL)
        edit_file(course_path, *search_prose(section, "replace `(.*?)` with `(.*?)`"))
        line = "        " + search_prose(section, "these lines above `(.*?)`")[0]
        edit_file(course_path, line, find_code_blocks(section, "python")[0] + line)
    else:
        raise RecipeError(f"experiment/README.md has no rule change called {name!r}")
