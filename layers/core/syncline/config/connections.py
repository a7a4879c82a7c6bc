"""The shape of an entry in connections.yaml, with its templates filled in."""

from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from syncline.config.types import AnyText, Several, Spec, Text, Timeout

_RATE = "Requests a second, shared by all strategies on this connection."


class ConnectionSpec(Spec):
    type: str
    base_url: Text = Field(description="The address that each `api` is added to.")
    rate: float | None = Field(None, gt=0, description=_RATE)
    timeout: Timeout = Field(30, description="How long to wait for a reply: 30, 30s or 2m.")

    @field_validator("base_url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url.strip()
        except ValueError:
            pass
        raise ValueError(
            "This is not a web address. Write one such as https://erp.example.com/api."
        )


class QiqiaoConnection(ConnectionSpec):
    type: Literal["qiqiao"]
    corp_id: Text = Field(description="The company's CorpID.")
    account: Text = Field(description="The account that calls are made as.")
    secret: Text = Field(repr=False, description="The open API's secret, as {{ secret.X }}.")
    rate: float | None = Field(5, gt=0, description=_RATE)


class KingdeeConnection(ConnectionSpec):
    type: Literal["kingdee"]
    account_id: Text = Field(description="The data centre's id (账套).")
    user: Text = Field(description="The user that the application logs in as.")
    app_id: Text = Field(description="The third-party application's id.")
    app_secret: Text = Field(repr=False, description="Its secret, as {{ secret.X }}.")
    lcid: int = Field(2052, description="The language of replies; 2052 is Simplified Chinese.")


class WangdiantongConnection(ConnectionSpec):
    type: Literal["wangdiantong"]
    sid: Text = Field(description="The seller account.")
    app_key: Text = Field(description="The interface account.")
    app_secret: Text = Field(repr=False, description="Its secret, as {{ secret.X }}.")
    rate: float | None = Field(1, gt=0, description=_RATE)
    throttle_codes: Several[int] = Field(
        [1012, 1013, 1020, 1030, 1040, 1200, 1610],
        description="The reply codes that ask for fewer calls.",
    )
    sign_lengths: Literal["characters", "bytes"] = Field(
        "characters", description="How the signature counts the length of Chinese text."
    )


class HttpConnection(ConnectionSpec):
    type: Literal["http"]
    headers: dict[str, AnyText] = Field({}, repr=False, description="Sent with every call.")


Connection: TypeAlias = (
    QiqiaoConnection | KingdeeConnection | WangdiantongConnection | HttpConnection
)
CONNECTION_TYPES: dict[str, type[Connection]] = {
    "qiqiao": QiqiaoConnection,
    "kingdee": KingdeeConnection,
    "wangdiantong": WangdiantongConnection,
    "http": HttpConnection,
}
