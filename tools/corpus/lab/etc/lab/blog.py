"""A site behind nginx that refuses a wrong password with status 200, in a form or by XML-RPC."""

import os
import secrets
import xmlrpc.client
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FORM = """<html><head><title>Sign in</title></head><body>{notice}<form method="post">
<input name="log"><input name="pwd" type="password"><input name="token" type="hidden" value="{token}">
</form>{footer}</body></html>"""


class Blog(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._form("")

    def do_POST(self) -> None:
        is_right = os.environ["PASSWORD"].encode() in self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("xmlrpc.php"):
            result = ([{"blogid": "1"}],) if is_right else xmlrpc.client.Fault(403, "Incorrect password.")
            self._answer(200, xmlrpc.client.dumps(result, methodresponse=True), Content_Type="text/xml")
        elif is_right:
            self._answer(302, "", Location="/", Set_Cookie=f"session={secrets.token_hex(16)}")
        else:
            self._form("<p>Incorrect name or password.</p>")

    def _form(self, notice: str) -> None:
        page = FORM.format(notice=notice, token=secrets.token_hex(16), footer="<p>About us</p>" * 150)
        self._answer(200, page, Content_Type="text/html")

    def _answer(self, status: int, body: str, **headers: str) -> None:
        self.send_response_only(status)
        for name, value in (headers | {"Content_Length": str(len(body))}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer(("127.0.0.1", 8001), Blog).serve_forever()
