"""The settings of a Wangdiantong connection and source."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from syncline.base.times import read_date
from syncline.config.connections import Address, ApiConnection, Rate
from syncline.config.problems import Problem
from syncline.config.strategies import SourceSpec
from syncline.config.templates import at_sample_time
from syncline.config.types import Secret, Several, Spec, Text
from syncline.templating import Renderer


class QimenSpec(Spec):
    url: Address = Field(
        "https://hu3cgwt0tc.api.taobao.com/router/qm", description="The gateway's address."
    )
    app_key: Text = Field(description="The key of your application on Taobao's open platform.")
    app_secret: Secret = Field(description="Its secret, as {{ secret.X }}.")
    target_app_key: Text = Field(description="Wangdiantong's own key on that platform.")


class WangdiantongConnection(ApiConnection):
    sid: Text = Field(description="The seller account.")
    app_key: Text = Field("", description="The interface account. Not needed with `qimen`.")
    app_secret: Secret = Field("", description="Its secret, as {{ secret.X }}.")
    qimen: QimenSpec | None = Field(
        None, description="Call through Qimen, which also shows Taobao and Tmall orders."
    )
    rate: Rate = 1
    throttle_codes: Several[int] = Field(
        [1012, 1013, 1020, 1030, 1040, 1200, 1610],
        description="The reply codes that ask for fewer calls.",
    )
    sign_lengths: Literal["characters", "bytes"] = Field(
        "characters", description="How the signature counts the length of Chinese text."
    )

    def problems(self) -> Iterator[Problem]:
        for key in ("app_key", "app_secret"):
            if not (self.qimen or getattr(self, key)):
                yield (key,), "This key is required, unless the connection has `qimen`."

    def secret_values(self) -> Iterator[str]:
        yield from super().secret_values()
        if self.qimen:
            yield self.qimen.app_secret


class WangdiantongSourceSpec(SourceSpec):
    time_advice = "Name its field in `source.modified`."

    id: Text | None = Field(None, description="The path of a row's id; by default the system's.")
    records: Text | None = Field(None, description="The key of the list in a reply.")
    modified: Text | None = Field(None, description="The field with a row's last change.")
    created: Text | None = Field(None, description="The field with a row's creation time.")

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from super().problems(renderer)
        if self.start is None:
            yield (
                ("start",),
                "Wangdiantong needs start. Add the first day to read, as in 2026-01-01.",
            )
        for key in ("start_time", "end_time"):
            text = at_sample_time(self.request.get(key), renderer)
            if text and not read_date(text, renderer.zone):
                what = f"This gives {text}, but Wangdiantong takes date text. Add |datetime."
                yield ("request", key), what
