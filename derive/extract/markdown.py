"""Markdown without its code, HTML and pictures, none of which is mathematics."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5

from markdown_it import MarkdownIt
from markdown_it.common.html_re import close_tag, open_tag
from mdit_py_plugins.front_matter import front_matter_plugin

from derive.extract.math_delimiters import has_delimited_claims, passages
from derive.extract.source_map import Text

HEADING = "\x01"  # stands before a heading's words

_PLAIN = ("", "text", "txt", "plain")
_MATH_SCRIPT = r"""(?s)<script type=["']math/tex([^>]{0,40})>((?:(?!</?script).)*+)</script>"""
_NOT_TEXT = r"(?si)<(script|style|svg|pre|code|math)(?:\s[^<>]*)?>(?:(?!</?\1\b).)*+</\1\s*>"
_NOT_TEXT += r"|<!--.*?(?:-->|\Z)|\{% ?highlight(?:(?!\{%).)*+\{% ?endhighlight ?%\}"
_BOLD_END = r"(?<=[\w$.:)\]])\*\*(?![\w(-])"  # and no power
_LINK_TARGET = (
    r"!\[[^\n]{0,2000}?\]\((?:[^()\n]*|\S*)\)|\]\((?:\w+[:./]|[./#])[^\s()]*\)|https?://\S+"
)


def visible_markdown(text: Text) -> Text:
    text = Text.joined(_outside_code(text))
    text = text.sub(_MATH_SCRIPT, lambda found: _delimited(text, found)).sub(_NOT_TEXT)
    text = _without_quote_marks(with_headings_marked(text).sub(_LINK_TARGET))
    if re.search(r"\\\\\(.*\\\\\)|\\\\\[\s", text.chars):  # escaped once more for Markdown
        text = text.sub(r"\\(?=\\[()\[\]](?![\d.]+[a-z]{2}\]))")
    text = text.sub(r"(?<=\$)`|`(?=\$)")  # GitHub's $`x`$
    text = text.sub(r"`[^`\n]+`" if has_delimited_claims(text) else "(?!)", " code ")
    text = _with_scripts_spelled(text)
    formulas = {origin for p in passages(text) if p.is_math for origin in p.text.origins}
    tagged = text
    text = text.sub(
        f"{open_tag}|{close_tag}",
        lambda tag: tagged.group(tag) if _is_inequality(tag, tagged, formulas) else "",
    )
    text = text.sub(rf"\\(?=[_*])|`|(?<!\S)\*\*(?=[\w$]|\S[^\n*]*{_BOLD_END})|{_BOLD_END}")
    return text.sub(
        r"&([a-zA-Z]+;)|&#\w+;", lambda m: html5.get(m[1], m[0]) if m[1] else unescape(m[0])
    )


def with_headings_marked(text: Text) -> Text:
    text = text.sub(r"(?m)^ {0,3}#+ (?=.*\w)|^(?=\w.*+\n[=-]{4,}[ \t]*$)", HEADING)
    return text.sub(r"(?m)^[ \t]*(?:[=*_-][ \t]*){3,}$|^[ \t]*%.*")


def _with_scripts_spelled(text: Text) -> Text:
    """The text with HTML's superscripts and subscripts as TeX has them."""
    opened = text.sub(r"(?i)<su([pb])\b[^<>]*>", lambda tag: "^{" if tag[1] in "pP" else "_{")
    return opened.sub(r"(?i)</su[pb]\s*>", "}")


def _without_quote_marks(text: Text) -> Text:
    """The text without the > of quotations. In a formula with unquoted rows, it is a relation."""
    relations = {
        origin
        for passage in passages(text)
        if passage.is_math and re.search(r"\n *[^ >\n]", passage.text.chars)
        for origin in passage.text.origins
    }
    return text.sub(
        r"(?m)^(?: *>(?!=))+",
        lambda mark: text.group(mark) if text.origins[mark.start()] in relations else "",
    )


def _outside_code(text: Text) -> Iterator[Text]:
    """The text around the fences, and within those that hold mathematics.

    A fence that names no language holds formulas only for an author who sets none in TeX.
    """
    starts = [0, *(found.end() for found in re.finditer("\n", text.chars)), len(text)]
    parser = MarkdownIt().use(front_matter_plugin).disable(["code", "html_block", "inline"])
    is_typeset, position = has_delimited_claims(text), 0
    for block in parser.parse(text.chars):
        if block.map and block.type in ("fence", "front_matter"):
            first, end = block.map
            inside = text[starts[first + 1] : starts[first + 1 + len(block.content.splitlines())]]
            language = block.info.strip("{} \t") if block.type == "fence" else "yaml"
            yield text[position : starts[first]]
            if language == "math":
                yield inside.saying("$$") + inside + "$$\n"
            elif (
                language in ("latex", "tex")
                or (language in _PLAIN and not is_typeset)
                or (language in _PLAIN and re.search(r"\$\$|\$[^$\n]*\\[a-z]", inside.chars))
            ):
                yield inside
            position = starts[end]
    yield text[position:]


def _delimited(text: Text, script: re.Match[str]) -> Text:
    inside = text.group(script, 2).sub(r"% ?<!\[CDATA\[|% ?\]\]>")
    opening, closing = (r"\[", r"\]") if "display" in script[1] else (r"\(", r"\)")
    return inside.saying(opening) + inside + closing


def _is_inequality(tag: re.Match[str], text: Text, formulas: set[int]) -> bool:
    """Whether it only looks like a tag, as the middle of `a<b and c>0` does."""
    has_only_words = re.fullmatch(r"<\w+(?: +\w+)+ *>", tag[0])
    is_break = re.fullmatch(r"</?br ?/?>", tag[0])
    return not is_break and (bool(has_only_words) or text.origins[tag.start()] in formulas)
