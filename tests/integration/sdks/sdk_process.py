"""Makes calls with the vendors' SDKs, in their own environment. One JSON line in, one out.

DingTalk's and Feishu's requests and replies pass through the SDKs' models, which drop any field
that the vendor does not define.
"""

import json
import re
import sys
import traceback
from urllib.parse import urlsplit


def only_loopback(event, arguments):
    """Each SDK has a real host as its default, so no other address may be looked up or called."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host != "127.0.0.1":
            raise PermissionError(f"An SDK tried to reach {host}.")


def kingdee(connection, method, *arguments):
    from k3cloud_webapi_sdk.main import K3CloudApiSdk

    sdk = K3CloudApiSdk(connection["base_url"])
    sdk.InitConfig(
        *(connection[key] for key in ("account_id", "user", "app_id", "app_secret", "base_url"))
    )
    return json.loads(getattr(sdk, method)(*arguments))


def dingtalk(connection, action, fields, token=None):
    from alibabacloud_dingtalk.oauth2_1_0 import client as oauth
    from alibabacloud_dingtalk.oauth2_1_0.models import GetAccessTokenRequest
    from alibabacloud_dingtalk.workflow_1_0 import client as workflow
    from alibabacloud_dingtalk.workflow_1_0 import models
    from alibabacloud_tea_openapi.models import Config
    from alibabacloud_tea_util.models import RuntimeOptions
    from Tea.exceptions import TeaException

    config = Config(protocol="http", endpoint=urlsplit(connection["base_url"]).netloc)
    try:
        if action == "GetAccessToken":
            reply = oauth.Client(config).get_access_token(GetAccessTokenRequest(**fields))
        else:
            name = re.sub(r"\B([A-Z])", r"_\1", action).lower()
            reply = getattr(workflow.Client(config), f"{name}_with_options")(
                getattr(models, f"{action}Request")(**fields),
                getattr(models, f"{action}Headers")(x_acs_dingtalk_access_token=token),
                RuntimeOptions(),
            )
    except TeaException as error:
        return {"error": error.code}
    return reply.body.to_map()


def feishu(connection, method, parameters, body=None):
    import lark_oapi as lark
    from lark_oapi.api.bitable import v1
    from lark_oapi.core.cache import LocalCache

    builder = lark.Client.builder().domain(connection["base_url"].removesuffix("/open-apis"))
    client = builder.app_id(connection["app_id"]).app_secret(connection["app_secret"])
    records = client.cache(LocalCache()).build().bitable.v1.app_table_record
    name = f"{method.title().replace('_', '')}AppTableRecordRequest"
    request = getattr(v1, name).builder()
    for key, value in parameters.items():
        getattr(request, key)(value)
    if body is not None:
        request.request_body(getattr(v1, f"{name}Body", v1.AppTableRecord)(body))
    reply = getattr(records, method)(request.build())
    return {"code": reply.code, "data": json.loads(lark.JSON.marshal(reply.data) or "null")}


if __name__ == "__main__":
    sys.addaudithook(only_loopback)
    replies, sys.stdout = sys.stdout, sys.stderr  # The SDKs print.
    for line in sys.stdin:
        connection, *arguments = json.loads(line)
        call = {"kingdee": kingdee, "dingtalk": dingtalk, "feishu": feishu}[connection["type"]]
        try:
            answer = {"reply": call(connection, *arguments)}
        except Exception:
            answer = {"failure": traceback.format_exc()}
        print(json.dumps(answer), file=replies, flush=True)
