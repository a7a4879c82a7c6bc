"""Serves the stack's read API on 127.0.0.1, as API Gateway would, but without IAM."""

import base64
from urllib.parse import parse_qs, unquote, urlsplit

from syncline.base.exactjson import JsonObject
from syncline_tools.fakes.server import FakeServer, Request, Response
from syncline_tools.stack import FunctionError, LocalStack


class Gateway(FakeServer):
    def __init__(self, stack: LocalStack) -> None:
        super().__init__(stack.clock)
        self._stack = stack
        events = stack.template.functions["api"]["Events"].values()
        self._routes = [(e["Properties"]["Method"], e["Properties"]["Path"]) for e in events]

    def answer(self, request: Request) -> Response:
        self.calls.clear()  # They would grow for as long as the sandbox runs.
        if (event := self._event(request)) is None:
            return Response.of({"message": "Not Found"}, 404)
        try:
            reply = self._stack.invoke("api", event)
        except FunctionError:
            return Response.of({"message": "Internal Server Error"}, 500)
        body = reply["body"]
        content = base64.b64decode(body) if reply["isBase64Encoded"] else body.encode()
        return Response(reply["statusCode"], content, reply["headers"])

    def _event(self, request: Request) -> JsonObject | None:
        segments = unquote(request.path).split("/")  # The gateway decodes before it routes.
        query = parse_qs(urlsplit(request.target).query, keep_blank_values=True)
        for method, path in self._routes:
            pairs = list(zip(path.split("/"), segments, strict=False))
            fits = all(got if want.startswith("{") else got == want for want, got in pairs)
            if fits and method == request.method and len(segments) == path.count("/") + 1:
                return {
                    "version": "2.0",
                    "routeKey": f"{method} {path}",
                    "pathParameters": {w[1:-1]: got for w, got in pairs if w.startswith("{")},
                    "queryStringParameters": {k: ",".join(v) for k, v in query.items()} or None,
                }
        return None
