"""Which files are documents, whose text has to be drawn out. The worker has a copy, so it keeps to Python 3.8."""

PACKED_DOCUMENTS = (".docx", ".docm", ".odt", ".odp", ".ods", ".pptx", ".xlsx", ".xlsm", ".epub", ".pdf")
PAGE_DOCUMENTS = (".html", ".htm", ".xhtml")
# These cannot be read. They count all the same, so that a search which passes them over can say so.
FOREIGN_DOCUMENTS = (".doc", ".ppt", ".xls", ".rtf", ".pages", ".numbers", ".msg")


def is_document(path: str) -> bool:
    return path.lower().endswith((*PACKED_DOCUMENTS, *PAGE_DOCUMENTS, *FOREIGN_DOCUMENTS, ".eml"))
