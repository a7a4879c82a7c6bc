"""Starts Debian's PostgreSQL and MariaDB on loopback, each in a temporary folder.

Their defaults are unfriendly on purpose: another zone, date style and character set, and no strict
mode. A server ends with the process that started it.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from tests.support.databases import Database

PASSWORD = "p@ss:/'口令-1234"
_ZONE = "Etc/GMT+5"
_START_SECONDS = 90


class Server(ExitStack):
    """`db` is the database `bi`, which the user `syncline` owns."""

    dialect: str
    stop_signal: signal.Signals

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="syncline-db-")))
        self.own(self.folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        login = {"host": "127.0.0.1", "port": self.port, "database": "bi", "user": "syncline"}
        entry = {"type": "sql", "dialect": self.dialect, **login, "password": PASSWORD}
        self.db = self._open(entry, login | {"password": PASSWORD.encode()})
        self._install()
        self.start()
        self.callback(self.stop)

    def own(self, path):
        if os.getuid() == 0:  # Neither server runs as root.
            shutil.chown(path, "nobody")

    def start(self, certificate=None):
        """`certificate` is a file with a certificate and its key. It switches TLS on."""
        log = self.folder / "server.log"
        with log.open("w") as output:
            command = self._as_owner(*self._command(certificate))
            self._process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)
        give_up = time.monotonic() + _START_SECONDS
        while True:
            try:
                return self._create_account()
            except (sa.exc.DBAPIError, OSError):
                if self._process.poll() is not None or time.monotonic() > give_up:
                    self._process.kill()
                    raise RuntimeError(f"The server did not start:\n{log.read_text()}") from None
                time.sleep(0.1)

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait()

    def _as_owner(self, *command):
        user = ["--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.getuid() == 0 else []
        return ["setpriv", *user, f"--pdeathsig={self.stop_signal.name[3:]}", *map(str, command)]

    def _run(self, *command):
        done = subprocess.run(self._as_owner(*command), cwd=self.folder, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()


class PostgreSql(Server):
    dialect, stop_signal = "postgresql", signal.SIGINT

    def _open(self, entry, login):
        return Database(entry, "postgresql+pg8000://", "public", _ZONE, **login, **self._ISO)

    _ISO = {"startup_params": {"DateStyle": "ISO"}}  # noqa: RUF012

    def _install(self):
        programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        assert programs, "PostgreSQL is not installed. Run `make test-integration`."
        self._bin = programs[-1].parent
        options = ["--auth-local=trust", "--auth-host=scram-sha-256", "--locale=C", "-E", "UTF8"]
        self._run(self._bin / "initdb", "-D", "data", "-U", "postgres", "--no-sync", *options)

    def _command(self, certificate):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "fsync": "off"}
        settings |= {"unix_socket_directories": self.folder, "timezone": _ZONE}
        settings |= {"datestyle": "German", "log_statement": "all"}
        if certificate:
            settings |= {"ssl": "on", "ssl_cert_file": certificate, "ssl_key_file": certificate}
        return [self._bin / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]

    def administer(self, statement):
        socket_file = str(self.folder / f".s.PGSQL.{self.port}")
        login = {"user": "postgres", "unix_sock": socket_file, "ssl_context": False}
        return _run_as_administrator("postgresql+pg8000://", login, statement)

    def _create_account(self):
        if not self.administer("select 1 from pg_database where datname = 'bi'"):
            self.administer(f"create user syncline password $${PASSWORD}$$")
            self.administer("create database bi owner syncline")

    def statements(self):
        lines = (self.folder / "server.log").read_text().split(" LOG: ")
        return [line for line in lines if line.lstrip().startswith(("execute", "statement"))]


class MariaDb(Server):
    dialect, stop_signal = "mysql", signal.SIGTERM

    def _open(self, entry, login):
        session = {"sql_mode": "ANSI_QUOTES", "charset": "utf8mb4", "ssl_disabled": True}
        return Database(entry, "mysql+pymysql://", "bi", _ZONE, **login, **session)

    def _install(self):
        self._options = ["--no-defaults", f"--datadir={self.folder}/data"]
        self._options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        root = "--auth-root-authentication-method=normal"
        self._run("mariadb-install-db", *self._options, root, "--skip-test-db")

    def _command(self, certificate):
        settings = {"port": self.port, "bind-address": "127.0.0.1", "sql-mode": ""}
        settings |= {"socket": self.folder / "socket", "default-time-zone": "-05:00"}
        settings |= {"general-log": 1, "general-log-file": self.folder / "statements.log"}
        if certificate:
            settings |= {"ssl-cert": certificate, "ssl-key": certificate}
        return ["/usr/sbin/mariadbd", *self._options, *(f"--{k}={v}" for k, v in settings.items())]

    def administer(self, statement):
        login = {"user": "root", "unix_socket": str(self.folder / "socket"), "ssl_disabled": True}
        return _run_as_administrator("mysql+pymysql://", login, statement)

    def _create_account(self):
        self.administer("create database if not exists bi character set utf8mb4")
        self.administer(f'grant all on bi.* to syncline identified by "{PASSWORD}"')

    def statements(self):
        return (self.folder / "statements.log").read_text().split(" Query\t")


def _run_as_administrator(url, login, statement):
    engine = sa.create_engine(
        url, poolclass=sa.NullPool, connect_args=login, isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None
