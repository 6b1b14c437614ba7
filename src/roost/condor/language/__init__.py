"""The macro language that submit files and configuration files share.

A `Reader` turns `Lines` into definitions in a table of `Macros`, obeying `if`, `include`, `error` and `warning` on the
way. Values are kept as written and expanded when they are read, so a macro may be used above its definition. Each kind
of file subclasses the reader for its own statements (`queue`, `use`), and the table for its built-in names.
"""

from roost.condor.language.lines import Lines
from roost.condor.language.macros import Macro, Macros
from roost.condor.language.reader import Reader

__all__ = ["Lines", "Macro", "Macros", "Reader"]
