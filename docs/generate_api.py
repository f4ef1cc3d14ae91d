"""Print the API reference from the docstrings: python docs/generate_api.py > docs/api.md"""

import inspect
import re
import textwrap

import heldout

SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*)((?:\n {4}.*)*)", re.MULTILINE)


def list_public_objects():
    for module in (heldout, heldout.features):
        for name in module.__all__:
            item = getattr(module, name)
            if callable(item) and "ipython" not in name:
                yield f"{module.__name__}.{name}", item


def format_signature(name, item):
    signature = inspect.signature(item)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    call = name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return textwrap.fill(call, 96, subsequent_indent="    ", break_long_words=False)


def format_entry(match):
    names, _, annotation = match[1].partition(" : ")
    description = " ".join(match[2].split())
    return (
        f"- `{names}`"
        + f" ({annotation})" * bool(annotation)
        + f": {description}" * bool(description)
    )


def format_section(heading, body):
    if heading == "Examples":
        return f"```pycon\n{body.strip()}\n```"
    return f"**{heading}**\n\n{ENTRY.sub(format_entry, body.strip())}"


def format_object(name, item):
    summary, *sections = SECTION_HEADING.split(inspect.getdoc(item))
    is_constructed_by_users = inspect.isfunction(item) or "Parameters" in sections
    signature = [f"```text\n{format_signature(name, item)}\n```"] if is_constructed_by_users else []
    parts = map(format_section, sections[::2], sections[1::2])
    return "\n\n".join([f"## {name}", *signature, summary.strip(), *parts])


def format_reference():
    introduction = "# API reference\n\nGenerated from the docstrings by `docs/generate_api.py`."
    return "\n\n".join([introduction, *(format_object(*pair) for pair in list_public_objects())])


if __name__ == "__main__":
    print(format_reference())
