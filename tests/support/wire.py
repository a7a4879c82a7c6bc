"""Makes requests from different clients comparable."""


def on_the_wire(request, *headers):
    """What a server acts on: the verb, the URL, the body with its type, and these headers."""
    kind = request.headers.get("content-type", "").partition(";")[0] if request.content else None
    return {
        "call": f"{request.method} {request.path}",
        "query": request.query,
        "type": kind,
        "body": request.json,
    } | {name: request.headers[name] for name in headers}
