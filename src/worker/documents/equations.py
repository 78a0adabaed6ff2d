"""An equation, in Office's markup or in MathML, as one line: 1/2, 10^3, √(a+b)."""

from __future__ import annotations

from typing import Any

from worker.documents.archive import child_value, local_attribute, local_tag
from worker.documents.markup import grouped

# By element, what stands before each of its parts. Office names the parts, and MathML has them in order.
OFFICE_SIGNS = {"sub": "_", "sup": "^", "lim": "_", "den": "/"}
MATHML_SIGNS = {
    "mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^", "mover": "^", "munder": "_", "munderover": "_^",
}  # fmt: skip
JOINED_BY = {"eqArr": "; ", "m": "; ", "mr": ", ", "mtable": "; ", "mtr": ", "}


def equation_text(element: Any) -> str:
    tag = local_tag(element)
    if tag.endswith("Pr") or tag in ("annotation", "annotation-xml", "mphantom", "del"):
        return ""
    if not len(element):
        return " ".join((element.text or "").split())
    parts = [(local_tag(child), equation_text(child)) for child in element if not local_tag(child).endswith("Pr")]
    texts = [text for _, text in parts]
    if tag in MATHML_SIGNS:
        signs = ["", *MATHML_SIGNS[tag]]
        return "".join(signs[place] + grouped(text) for place, text in enumerate(texts[: len(signs)]))
    if tag in ("f", "sSup", "sSub", "sSubSup", "sPre", "limLow", "limUpp", "nary"):
        sign = (child_value(element, "naryPr", "chr") or "∫") if tag == "nary" else ""
        return sign + "".join(office_part(tag, name, text) for name, text in parts if text)
    if tag in ("rad", "mroot", "msqrt"):
        return root_text(tag, texts)
    if tag in ("d", "mfenced"):
        return fenced_text(element, texts)
    if tag in JOINED_BY:
        return JOINED_BY[tag].join(texts)
    return joined_terms(parts)


def office_part(tag: str, name: str, text: str) -> str:
    if tag == "nary" and name == "e":
        return f" {text}"
    return ("^" if (tag, name) == ("limUpp", "lim") else OFFICE_SIGNS.get(name, "")) + grouped(text)


def root_text(tag: str, texts: list[str]) -> str:
    if tag == "msqrt" or len(texts) < 2:
        return "√" + grouped("".join(texts))
    degree, base = texts[:2] if tag == "rad" else texts[1::-1]
    return f"{grouped(base)}^(1/{grouped(degree)})" if degree else "√" + grouped(base)


def fenced_text(element: Any, texts: list[str]) -> str:
    def sign(office: str, mathml: str, default: str) -> str:
        given = element.find("{*}dPr/{*}" + office)
        return str(element.get(mathml, default)) if given is None else local_attribute(given, "val")

    return sign("begChr", "open", "(") + sign("sepChr", "separators", ",").join(texts) + sign("endChr", "close", ")")


def joined_terms(parts: list[tuple[str, str]]) -> str:
    """A space keeps 1 and 1/2, or x^2 and y, from running together."""
    joined, was_plain = "", True
    for tag, text in parts:
        is_plain = tag in ("r", "t", "mi", "mn", "mo", "mtext")
        if not (is_plain and was_plain) and joined[-1:].isalnum() and text[:1].isalnum():
            joined += " "
        joined, was_plain = joined + text, is_plain
    return joined
