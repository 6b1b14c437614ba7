from roost import __version__
from tools.release import FOLDER, stored, surface

folder = FOLDER / __version__
stored.make(folder / "pool")
with stored.opened(folder / "pool") as sh:
    stored.finish(sh)
    (folder / "names.txt").write_text(surface.to_text(surface.names(sh)), encoding="utf-8")
print(f"Wrote {folder}.")
