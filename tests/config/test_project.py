import pytest

from syncline.base.errors import ConfigError, UsageError
from syncline.base.redaction import redact

NEW_YEAR = 1_767_196_800  # 2026-01-01 in Shanghai


def test_strategies_come_by_sequence_then_need_then_name(folder):
    assert list(folder.load().strategies) == ["assemblies", "customers", "sales", "出库", "orders"]
    folder.edit("assemblies", "type:", "depends_on: sales\ntype:")
    assert list(folder.load().strategies)[:3] == ["customers", "sales", "assemblies"]


def test_numbered_sequences_go_by_their_number(folder):
    folder.edit("customers", "sequence: A", "sequence: 2")
    folder.edit("orders", "sequence: B", "sequence: 10")
    assert list(folder.load().strategies)[:2] == ["customers", "orders"]


def test_an_unknown_strategy_gets_the_nearest_name(folder):
    with pytest.raises(UsageError, match="Did you mean customers"):
        folder.load().strategy("custmers")


def test_settings_are_filled_at_load_and_requests_later(folder, monkeypatch):
    monkeypatch.setenv("PAGE", "50")
    folder.edit("customers", "  id: id", '  page_size: "{{ env.PAGE }}"\n  lookback: 5m')
    project = folder.load()
    source = project.strategy("customers").source
    assert (source.page_size, source.lookback) == (50, 300)
    assert source.request["applicationId"] == "{{ env.CRM_APP_ID }}"
    assert project.env["CUSTOMER_FORM_ID"] == 7000000000000000001
    assert "PATH" not in project.env
    assert project.strategy("orders").start_at == NEW_YEAR
    assert project.locate("orders", "hooks", "AfterTargetGenerate", 0).endswith("orders.yaml:30")


@pytest.mark.parametrize(
    ("since", "expected"),
    [
        ("30d", 1_800_000_000 - 30 * 86400),
        ("3600", 1_800_000_000 - 3600),
        ("2026-01-01", NEW_YEAR),
        ("20260101", NEW_YEAR),
        (str(NEW_YEAR), NEW_YEAR),
        ("0", 0),
    ],
)
def test_since_is_a_duration_or_a_date(folder, since, expected):
    folder.edit("customers", "type:", f"reconcile: {{since: {since}}}\ntype:")
    assert folder.load().strategy("customers").reconcile_from(1_800_000_000) == expected


def test_production_is_never_the_default_among_several(folder):
    test = folder.path / "environments/test.yaml"
    folder.write("environments/production.yaml", test.read_text().replace("app", "live"))
    assert folder.load().env["CRM_APP_ID"] == "app"
    assert folder.load("production").env["CRM_APP_ID"] == "live"
    assert "Did you mean production" in folder.problems("prodution")[0]
    staging = test.rename(test.with_stem("staging"))
    assert "--env" in folder.problems()[0]
    staging.unlink()
    assert folder.load().environment == "production"


def test_process_variables_override_and_stand_in_for_the_file(folder, monkeypatch):
    values = folder.load().env
    monkeypatch.setenv("CRM_APP_ID", "007")
    assert folder.load().env["CRM_APP_ID"] == "007"
    (folder.path / "environments/test.yaml").unlink()
    for name, value in values.items():
        monkeypatch.setenv(name, str(value))
    assert folder.load("production").env["QIQIAO_ACCOUNT"] == "admin"


def test_a_connection_needs_only_its_own_secrets(folder):
    project = folder.load()
    assert project.secret_names() == {"QIQIAO_SECRET", "WMS_SECRET", "SHOP_TOKEN"}
    assert project.connection_type("wms") == "wangdiantong"
    qiqiao = project.connection("qiqiao", {"QIQIAO_SECRET": "{{ s3cret }}"})
    assert (qiqiao.corp_id, qiqiao.secret) == ("1234567890123456789", "{{ s3cret }}")
    assert project.connection("erp", {}).account_id == "0123"
    with pytest.raises(ConfigError, match=r"yaml:13: shop\..*SHOP_TOKEN.*Secrets Manager.*--local"):
        project.connection("shop", {"SHOP_TOKEN": ""})


def test_credentials_are_masked_wherever_they_were_written(folder):
    folder.edit("connections", "X-Version: 2", "X-Api-Key: Token literal-header-key")
    project = folder.load()
    assert project.connection("shop", {"SHOP_TOKEN": "from-the-secret"}).timeout == 120
    assert "written-in" not in repr(project.connection("erp", {}))
    assert redact("from-the-secret literal-header-key written-in-the-file") == "*** *** ***"


def test_a_secret_that_a_request_carries_is_masked(folder):
    folder.edit("出库", "record.FBillNo", "secret.SIGN")
    folder.load().connection("erp", {"SIGN": "in-a-request", "HOME": "not-a-secret"})
    assert redact("in-a-request not-a-secret") == "*** not-a-secret"


def test_an_unused_connection_needs_no_values(folder):
    folder.edit("connections", "erp:", 'spare: {type: http, base_url: "{{ env.SPARE }}"}\nerp:')
    with pytest.raises(ConfigError, match=r"env\.SPARE is missing"):
        folder.load().connection("spare", {})


def test_the_digest_follows_the_file_its_values_and_the_codes(folder):
    def digest():
        return folder.load().digest("customers")

    seen = [digest()]
    folder.edit("test", "admin", "root")
    folder.edit("orders", "memo", "note")
    assert digest() == seen[0]
    for change in (("test", ": app", ": b"), ("warehouses", "00123", "1"), ("customers", "A", "B")):
        folder.edit(*change)
        seen.append(digest())
    assert len(set(seen)) == 4


def test_code_tables_are_served_by_name(folder):
    assert folder.load().code_table("warehouses") == {"上海仓": "00123"}
    with pytest.raises(ConfigError, match="Did you mean warehouses"):
        folder.load().code_table("warehouse")
