"""The sample documents, and a web site on loopback."""

import contextlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from support.server import LoopbackServer

DOCUMENTS = Path(__file__).resolve().parents[1] / "samples" / "documents"
NOTICE = "The tenant must give the landlord two months’ notice in writing."


def copy_documents(folder, *names):
    for name in names:
        shutil.copy(DOCUMENTS / name, folder)


class SiteHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.asked.append((self.path, self.headers, body))
        status, headers, data = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_site(pages):
    """`pages` maps a path to its status, headers and body. The site has a `url`, and lists what it was `asked`."""
    with LoopbackServer(("127.0.0.1", 0), SiteHandler) as site:
        site.pages, site.asked, site.url = pages, [], f"http://127.0.0.1:{site.server_address[1]}"
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


def html_page(text, charset="utf-8"):
    return 200, {"Content-Type": f"text/html; charset={charset}"}, text.encode(charset)
