import pytest

from syncline.base.errors import ConfigError
from syncline_tools.requirements import check_requirements


def check(project, files):
    for name, text in (
        {"layers/core/requirements.txt": b"pydantic==2.5\npyyaml==6.0"} | files
    ).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text)
    check_requirements(project)


@pytest.mark.parametrize(
    "text",
    [
        b"pydantic<2",
        b"\xef\xbb\xbfPydantic[email] == 1.10.2  # for the old SDK\r\n",
        "PyYAML==5.4\r\n".encode("utf-16"),
        b"pydantic==2.4 \\\n    --hash=sha256:00",
        b"pydantic @ https://example.com/pydantic.zip",
        b"pydantic<2; python_version >= '3.12'",
    ],
)
def test_another_version_of_a_core_library_is_refused(tmp_path, text):
    with pytest.raises(ConfigError, match=r"hooks/requirements.txt:1: .* in the core layer"):
        check(tmp_path, {"hooks/requirements.txt": text})


def test_an_included_file_is_read(tmp_path):
    files = {"hooks/requirements.txt": b"-r more.txt", "hooks/more.txt": b"-r more.txt\npydantic<2"}
    with pytest.raises(ConfigError, match=r"hooks/more.txt:2"):
        check(tmp_path, files)


def test_a_conflict_that_only_the_build_shows_is_refused_while_the_build_is_current(tmp_path):
    built = ".aws-sam/build/HooksLayer/python"
    files = dict.fromkeys(
        ["hooks/requirements.txt", f"{built}/syncline_hooks/requirements.txt"], b"sdk"
    )
    with pytest.raises(ConfigError, match=r"installed pydantic 1.10.2 .* `pydantic==2.5`"):
        check(tmp_path, files | {f"{built}/pydantic-1.10.2.dist-info/METADATA": b""})
    fine = (
        b"--pre\nsdk\npydantic==2.5.0\npyyaml>=5\npyyaml<6; sys_platform == 'win32'\n# pydantic<2"
    )
    check(tmp_path, {"hooks/requirements.txt": fine})
