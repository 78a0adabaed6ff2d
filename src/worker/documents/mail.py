"""The text of a saved mail, with that of the mails that it forwards."""

from __future__ import annotations

from typing import Any

from worker.documents.html import decode_page, html_text


def mail_text(data: bytes) -> str:
    import email
    import email.policy

    policy: Any = email.policy.default
    return message_text(email.message_from_bytes(data.lstrip(b"\xef\xbb\xbf\r\n"), policy=policy))


def message_text(mail: Any) -> str:
    attached: list[str] = []
    body = mail_part_text(mail, attached)
    lines = [f"{name}: {mail[name]}" for name in ("From", "To", "Cc", "Bcc", "Date", "Subject") if mail[name]]
    if attached:
        lines.append(f"Attached, and not read here: {', '.join(dict.fromkeys(attached))}")
    return "\n".join([*lines, "", body])


def mail_part_text(part: Any, attached: list[str]) -> str:
    """What is not read is added to `attached`."""
    kind, name = part.get_content_type(), part.get_filename() or ""
    if kind in ("message/rfc822", "message/global"):
        return f"[Forwarded mail]\n{message_text(part.get_payload(0))}\n\n[End of the forwarded mail]"
    if name.lower().endswith(".eml") and not part.is_multipart():
        return f"[Forwarded mail]\n{mail_text(part.get_payload(decode=True))}\n\n[End of the forwarded mail]"
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        texts = [mail_part_text(inner, attached) for inner in part.get_payload()]
        return fullest_version(texts) if kind == "multipart/alternative" else "\n\n".join(texts)
    if kind not in ("text/plain", "text/html") or part.is_attachment():
        attached.append(name or f"a part of type {kind}")
        return ""
    text = decode_page(part.get_payload(decode=True), part.get_content_charset())
    return html_text(text) if kind == "text/html" else text


def fullest_version(texts: list[str]) -> str:
    """The plain one comes first. It may be a stub that points to the HTML, or have lost what that strikes out."""
    fullest = max(texts, key=lambda text: len(text.split()), default="")
    if not fullest:
        return ""
    if "[struck out: " in texts[-1]:
        return texts[-1]
    return texts[0] if len(texts[0].split()) * 2 > len(fullest.split()) else fullest
