import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.cli.gather import gather
from roost.errors import InputError
from roost.home import Home
from roost.settings import Settings, join_address, split_address


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))

    def gathered(text, joined=False, **flags):
        with open(home.config, "w", newline="") as file:
            file.write(text)
        warnings = []
        return gather(home, flags, joined=joined, warn=warnings.append), warnings

    return gathered


def test_flags_win_and_say_so(gathered):
    settings, warnings = gathered("\ufeffname = 'a'\r\ncpus = 3\r\n[concurrency_limits]\r\nDB = 2", cpus=5)
    assert settings == Settings(name="a", cpus=5, concurrency_limits={"db": 2})
    assert [warning.rpartition("/")[2] for warning in warnings] == ["roost.toml:2: cpus is overridden by --cpus"]


def test_a_joined_node_does_not_silently_drop_the_servers_settings(gathered):
    settings, warnings = gathered("lease_s = 5", joined=True)
    assert settings.lease_s == 600
    assert "lease_s has no effect here" in warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("memory = 4", "no setting 'memory'\ndid you mean memory_mb?"),
        ("cpus = 'many'", "expected int, got str for cpus"),
        ("cpus = 0", ">= 1"),
        ("lease_s = nan", "lease_s"),
        ("name = head", "not TOML"),
        ("name = 'a b'", "cannot be a node's name"),
        ("listen = 'host'", "HOST:PORT"),
        ("store = 'mysql://me:pw@db/x'", "only SQLite"),
        ("flock_to = ['head..lab']", "HOST or HOST:PORT"),
        ("execute = 'scratch'", "not an absolute path"),
        ("[attributes]\nStart = '1 +'", "Start is not a ClassAd expression"),
        ("[[slots]]\ncuont = 2", "unknown field cuont"),
    ],
)
def test_a_complaint_names_the_line(gathered, text, message):
    with pytest.raises(InputError) as caught:
        gathered(f"# A comment\n{text}\n")
    assert caught.value.where.endswith("roost.toml:2")
    assert message in str(caught.value)


@given(
    st.sampled_from(Settings.__struct_fields__),
    st.sampled_from(["1", "-1.5", "true", "[]", "[{}]", "{a = 1}", "{a = ['b']}", "2020-01-01"])
    | st.text().map("'{}'".format),
)
def test_any_value_is_taken_or_refused_in_words(gathered, key, value):
    with contextlib.suppress(InputError):
        assert gathered(f"{key} = {value}")[0].name


@given(st.ip_addresses().map(str), st.integers(0, 65535))
def test_addresses(host, port):
    assert split_address(join_address(host, port)) == (host, port)


def test_the_reference_lists_every_setting_and_its_examples_are_valid(gathered):
    docs = Path(__file__).parents[2] / "docs"
    reference = (docs / "reference/roost.md").read_text()
    assert [key for key in Settings.__struct_fields__ if f"`{key}`" not in reference] == []
    examples = re.findall(r"```toml\n(.*?)```", reference + (docs / "guides/add-machines.md").read_text(), re.DOTALL)
    settings, _ = gathered("".join(examples))
    assert settings.attributes
    assert settings.allow_join
