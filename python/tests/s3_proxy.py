"""A proxy on loopback before SeaweedFS, which counts requests and applies S3's stricter rules."""

import contextlib
import http.client
import http.server
import threading
import urllib.parse
from xml.etree import ElementTree


class Proxy(http.server.ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = urllib.parse.urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.refusals = [], []
        # The paths of objects whose content answers 403, as an archived object's does.
        self.denied = set()
        # The latest attempt at each part of each upload: its ETag and its checksums.
        self.uploads = {}
        # The objects whose uploads began by naming a checksum algorithm.
        self.checksummed = set()
        self.before_completion = lambda: None
        # Called before an object is replaced on a condition. It may return an error's code.
        self.before_conditional = lambda: None

    def fault_in_completion(self, path, upload, body):
        held = self.uploads.get(upload, {})
        for number, element in enumerate(ElementTree.fromstring(body), 1):
            part = {field.tag.rpartition("}")[2].lower(): field.text for field in element}
            if int(part.pop("partnumber")) != number:
                return "InvalidPartOrder"
            if number not in held or part["etag"] != held[number]["etag"]:
                return "InvalidPart"
            if path in self.checksummed and not held[number].items() <= part.items():
                return "InvalidRequest"
        return None

    def listing(self, upload, after):
        """Two parts to a page, so that a client has to turn it."""
        rest = sorted(item for item in self.uploads[upload].items() if item[0] > after)
        parts = "".join(
            f"<Part><PartNumber>{number}</PartNumber><ETag>{part['etag']}</ETag></Part>"
            for number, part in rest[:2]
        )
        return (
            f"<ListPartsResult><IsTruncated>{str(len(rest) > 2).lower()}</IsTruncated>"
            f"<NextPartNumberMarker>{rest[:2][-1][0]}</NextPartNumberMarker>{parts}"
            "</ListPartsResult>"
        )


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, code):
        self.server.refusals.append(code)
        self.answer(status, {}, f"<Error><Code>{code}</Code><Message/></Error>".encode())

    def handle_request(self):
        proxy, url = self.server, urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.command, url.path))
        upload = query.get("uploadId")
        if self.command == "GET" and urllib.parse.unquote(url.path) in proxy.denied:
            return self.refuse(403, "AccessDenied")
        if self.command == "GET" and upload:
            listing = proxy.listing(upload, int(query.get("part-number-marker", 0)))
            return self.answer(200, {}, listing.encode())
        is_conditional = self.command in ("PUT", "POST") and "If-Match" in self.headers
        if is_conditional and (fault := proxy.before_conditional()):
            return self.refuse(501, fault)
        if url.query == "uploads" and "x-amz-checksum-algorithm" in self.headers:
            proxy.checksummed.add(url.path)
        if self.command == "POST" and upload:
            proxy.before_completion()
            if fault := proxy.fault_in_completion(url.path, upload, body):
                return self.refuse(400, fault)

        with contextlib.closing(http.client.HTTPConnection(proxy.upstream)) as connection:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            connection.request(self.command, self.path, body, headers)
            reply = connection.getresponse()
            content = reply.read()
        passed = {name: value for name, value in reply.getheaders() if name != "Transfer-Encoding"}
        if self.command == "PUT" and upload and reply.status == 200:
            checksums = {n: v for n, v in headers.items() if n.startswith("x-amz-checksum-")}
            # S3 sends a part's checksums back, and SeaweedFS does not.
            passed |= checksums
            part = {n.removeprefix("x-amz-").replace("-", ""): v for n, v in checksums.items()}
            part["etag"] = reply.headers["ETag"]
            proxy.uploads.setdefault(upload, {})[int(query["partNumber"])] = part
        return self.answer(reply.status, passed, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request


@contextlib.contextmanager
def serving(upstream):
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        yield proxy
        proxy.shutdown()
