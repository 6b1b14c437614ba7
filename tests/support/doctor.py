"""Reading what `roost doctor` finds."""

import json


def troubles(sh, flags="", before=":"):
    """The words and fixes of all that is not ok, by check and level. Each must have a fix."""
    done = sh(f"{{ {before}; }} >&2; roost doctor --json {flags}", check=False)
    assert done.stdout, done.stderr
    report, found = json.loads(done.stdout), {}
    for it in report["findings"]:
        if it["level"] != "ok":
            assert it["fix"], it
            key = it["check"], it["level"]
            found[key] = f"{found.get(key, '')}{it['says']} {it['fix']}\n"
    assert done.returncode == (not report["ok"]) == any(level == "problem" for _, level in found)
    return found
