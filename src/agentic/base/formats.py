"""What a file is, by its ending. The worker has a copy, so it keeps to Python 3.8."""

PACKED_DOCUMENTS = (".docx", ".docm", ".odt", ".odp", ".ods", ".pptx", ".xlsx", ".xlsm", ".epub", ".pdf")
PAGE_DOCUMENTS = (".html", ".htm", ".xhtml")
# These cannot be read. They count all the same, so that a search which passes them over can say so.
FOREIGN_DOCUMENTS = (".doc", ".ppt", ".xls", ".rtf", ".pages", ".numbers", ".msg")
FILE_TYPES = {
    "images": "jpg jpeg jfif png gif webp avif heic heif bmp tif tiff svg ico psd xcf ai eps raw dng cr2 cr3 nef arw",
    "videos": "mp4 m4v mov avi mkv webm wmv flv mpg mpeg 3gp mts srt vtt",
    "audio": "mp3 m4a m4b wav flac aac ogg oga opus wma aif aiff amr mid midi",
    "documents": "pdf doc docx docm odt rtf txt md rst tex pages epub mobi azw3 djvu xps eml msg html htm ics vcf",
    "spreadsheets": "csv tsv xls xlsx xlsm xlsb ods numbers",
    "presentations": "ppt pptx pps ppsx odp",
    "archives": "zip tar gz tgz bz2 xz zst 7z rar",
    "installers": "exe msi msix dmg pkg deb rpm apk appimage iso",
    "code": "py ipynb js jsx ts tsx java kt swift c h cpp cs go rs rb php r sh bat ps1 sql css",
    "data": "json jsonl xml yaml yml toml ini log db sqlite sqlite3 parquet",
    "fonts": "ttf otf woff woff2",
}


def is_document(path: str) -> bool:
    return path.lower().endswith((*PACKED_DOCUMENTS, *PAGE_DOCUMENTS, *FOREIGN_DOCUMENTS, ".eml"))
