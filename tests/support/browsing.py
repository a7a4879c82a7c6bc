"""Uses the console as a browser without JavaScript would."""

from urllib.parse import urljoin

import requests
from bs4 import BeautifulSoup

HOSTILE = "<script>alert(1)</script>\"'><img src=x onerror=alert(2)>{{7*7}}\u202e&amp;"


class Browser(requests.Session):
    """`reply` and `page` are those of the last request."""

    def __init__(self, link, **headers):
        super().__init__()
        self.trust_env = False
        self.headers.update(headers)
        self.link = link
        self._show(self.get(link))

    def open(self, address):
        return self._show(self.get(self.address(address)))

    def click(self, words):
        return self.open(next(a for a in self.page("a") if words in a.text)["href"])

    def confirm(self, **fields):
        form = self.page.find("form", method="post")
        hidden = {field["name"]: field["value"] for field in form("input", type="hidden")}
        return self._show(self.post(self.address(form["action"]), hidden | fields))

    def address(self, relative):
        return urljoin(self.reply.url, relative)

    def _show(self, reply):
        self.reply, self.page = reply, BeautifulSoup(reply.content, "html.parser")
        self.text = " ".join((self.page.main or self.page).text.split())
        return self
