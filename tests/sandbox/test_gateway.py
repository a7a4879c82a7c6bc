import re

import requests

from syncline_tools.clock import ManualClock
from syncline_tools.sandbox import opened


def test_the_read_api_answers_at_the_printed_address(tmp_path, capsys):
    with opened(tmp_path, None, ManualClock()) as session, requests.Session() as http:
        http.trust_env = False
        session.run_enabled()
        url = re.search(r"read API.*(http\S+)", capsys.readouterr().out)[1]
        url = url.replace("STRATEGY", "customers")
        (first,) = http.get(url, params={"limit": 1}).json()["records"]
        assert http.get(f"{url}/{first['id']}").json() == first
        assert first in http.get(url, params={"number": first["number"]}).json()["records"]
        assert http.post(url).status_code == 404
