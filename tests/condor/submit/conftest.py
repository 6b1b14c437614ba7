import pytest

from roost.condor.submit.parts import ads_of
from roost.condor.submit.submission import Submission
from roost.errors import InputError

CLUSTER = 42


class Submitter:
    """Reads submit files in the test's folder, without a pool. They run /bin/true unless they say otherwise."""

    def __init__(self, folder):
        self.folder = folder

    def read(self, text, options=None):
        (self.folder / "job.sub").write_text(text, errors="surrogateescape")
        submission = Submission("job.sub", lambda: CLUSTER, options)
        submission.define("executable", "/bin/true", "")
        submission.read_all("job.sub")
        submission.warn_of_unused()
        return submission

    def description(self, text):
        return self.read(text).description()

    def ads(self, text, options=None):
        return list(ads_of(self.read(text, options).description(), CLUSTER))

    def values(self, text, attribute):
        return [ad.get(attribute) for ad in self.ads(text)]

    def value(self, text, attribute):
        (value,) = self.values(text, attribute)
        return value

    def refusal(self, text):
        with pytest.raises(InputError) as caught:
            self.read(text)
        return str(caught.value)


@pytest.fixture
def submitter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Submitter(tmp_path)
