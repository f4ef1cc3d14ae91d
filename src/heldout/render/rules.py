"""The rules, for the terminal and for the manual.

`python -m heldout.render.rules > docs/rules.md` writes the reference.
"""

from heldout.render.terminal_writer import TerminalWriter
from heldout.rules import Rule, get_rules


def render_rule(rule: Rule, *, colour: bool = False) -> str:
    writer = TerminalWriter(colour=colour)
    writer.write_heading((f"{rule.id}:", "bold"), (rule.title, "bold"))
    writer.write_blank_line()
    writer.write_paragraph(rule.meaning)
    for heading, style, code in (
        ("Given", "bold", rule.setup),
        ("Wrong", "failed", rule.wrong),
        ("Right", "passed", rule.right),
    ):
        writer.write_heading((heading, style))
        writer.write_code(code, 4)
    writer.write_heading(("How large is the bias?", "bold"))
    writer.write_paragraph(rule.bias)
    writer.write_blank_line()
    writer.write_paragraph(_format_references(rule), style="dim")
    return str(writer)


def render_rule_list(*, colour: bool = False) -> str:
    writer = TerminalWriter(colour=colour)
    writer.write_table([(rule.id, rule.title) for rule in get_rules()], 0)
    writer.write_blank_line()
    writer.write_paragraph(
        "For the meaning, wrong and right code, and the bias: `heldout explain RULE`"
    )
    return str(writer)


def render_reference() -> str:
    rules = get_rules()
    index = [
        f"| [`{rule.id}`](#{rule.id}) | {rule.title} | {', '.join(rule.commands)} |"
        for rule in rules
    ]
    return "\n\n".join(
        [
            "<!-- Generated: python -m heldout.render.rules > docs/rules.md -->\n# Rules",
            "`heldout explain RULE` prints the same text. A finding is a `leak` when the data or "
            "code proves it, a `suspect` when it depends on a fact that only you have, and a "
            "`note` when it is harmless. Severity says how sure the finding is, not how large "
            "the bias is.",
            "\n".join(["| Rule | Meaning | Found by |", "| --- | --- | --- |", *index]),
            *(
                f"## {rule.id}\n\n{rule.to_markdown()}\n\n{_format_references(rule)}"
                for rule in rules
            ),
        ]
    )


def _format_references(rule: Rule) -> str:
    return f"Found by: {', '.join(rule.commands)}. See also `heldout demo {rule.lesson}`."


if __name__ == "__main__":
    print(render_reference())
