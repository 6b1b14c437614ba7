"""What a release leaves in tests/releases for later ones to honour: a stored pool, and the stable names.

`python -m tools.release` writes both for the present version. Run it once, just before releasing.
"""

from pathlib import Path

FOLDER = Path(__file__).parents[2] / "tests" / "releases"
