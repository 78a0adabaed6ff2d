"""Tool calls that a model sent natively, or leaked into its text as JSON or XML."""

import ast
import json
import re
import textwrap

CODE_TOOL_NAMES = ("python_exec", "python")
CODE_ARGUMENT_NAMES = ("code", "arguments", "parameters", "args", "input", "action_input", "function", "tool_calls")
XML_CALL_FORMS = (
    r"""python_exec\b.{0,80}?<(?:\w+:)?param(?:eter)?(?:=|\s+name=)["']?code["']?>(.*?)</(?:\w+:)?param""",
    r"python_exec\b.{0,80}?<arg_value>(.*?)</arg_value>",
    r"python_exec\b.{0,80}?<code>(.*?)</code>",
    r"<python_exec>(.*?)</python_exec>",
    r"\Apython_exec:[ \t]*\n(?!\s*[`{])(.+)",
    r"""call:python_exec\{code:(?:<\|"\|>|<escape>)(.*?)(?:<\|"\|>|<escape>)""",
)
PYTHON_CALL_FORM = r'''python_exec\(\s*(?:code\s*=\s*)?(r?(?:""".*?"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))\s*\)'''


def code_in_call(call: object) -> str:
    """The code in a call, however its arguments are nested or named."""
    if isinstance(call, list):
        return "\n".join(dict.fromkeys(filter(None, map(code_in_call, call))))
    if isinstance(call, str):
        return code_in_call(first_json_object(call) if call.lstrip().startswith("{") else None) or call
    if not isinstance(call, dict):
        return ""
    fields = {str(key).lower(): value for key, value in call.items()}
    name = fields.get("name", fields.get("tool", "python_exec"))
    if str(name).lower().rpartition(".")[2] not in CODE_TOOL_NAMES:
        return ""
    return code_in_call(next((fields[key] for key in CODE_ARGUMENT_NAMES if key in fields), None))


def first_json_object(text: str) -> object:
    for brace in list(re.finditer(r"\{", text))[:20]:
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, brace.start())[0]
        except (ValueError, RecursionError):
            continue
    return None


def leaked_code(text: str) -> str:
    """The code of a call to python_exec that arrived as text, or nothing."""
    if "python_exec" not in text.lower():
        return ""
    for form in XML_CALL_FORMS:
        if found := re.search(form, text, re.I | re.S):
            body = re.sub(r"^\s*<!\[CDATA\[(.*)\]\]>\s*$", r"\1", found[1], flags=re.S)
            return code_in_call(textwrap.dedent(body).strip("\n"))
    if code := code_in_call(first_json_object(text)):
        return code
    found = re.search(PYTHON_CALL_FORM, text, re.I | re.S)
    try:
        return str(ast.literal_eval(found[1])) if found else ""
    except (ValueError, SyntaxError):
        return ""
