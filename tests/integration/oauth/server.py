"""django-oauth-toolkit with one protected list: `python server.py DATABASE_FILE`.

Prints its port, and stops when its standard input is closed. Refresh tokens rotate, and one that
is used twice revokes all that came from it.
"""

import sys
import threading
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="for tests only",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # the fastest
    OAUTH2_PROVIDER={
        "ACCESS_TOKEN_EXPIRE_SECONDS": 600,
        "ROTATE_REFRESH_TOKEN": True,
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
    },
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.http import JsonResponse  # noqa: E402
from django.urls import path  # noqa: E402
from oauth2_provider.models import AccessToken, Application  # noqa: E402
from oauth2_provider.oauth2_backends import get_oauthlib_core  # noqa: E402
from oauth2_provider.views import TokenView  # noqa: E402

token_requests = []


def token(request):
    token_requests.append(request.POST.get("grant_type"))
    return TokenView.as_view()(request)


def items(request):
    is_valid, _ = get_oauthlib_core().verify_request(request, scopes=["read"])
    return JsonResponse({"data": [{"id": 1}]}) if is_valid else JsonResponse({}, status=401)


def expire(request):
    """Ends every access token, and gives the token requests since the last call of this."""
    AccessToken.objects.update(expires="2000-01-01T00:00Z")
    grants, token_requests[:] = list(token_requests), []
    return JsonResponse({"grants": grants})


urlpatterns = [path("o/token/", token), path("api/items", items), path("expire", expire)]


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


call_command("migrate", verbosity=0)
User.objects.create_user("user", password="password")
for grant in ("client-credentials", "password"):  # A password gives the first refresh token.
    Application.objects.create(
        client_id=grant,
        client_secret="a secret+with/odd%21:characters",
        client_type="confidential",
        authorization_grant_type=grant,
    )
server = make_server("127.0.0.1", 0, get_wsgi_application(), Server)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
