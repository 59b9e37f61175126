"""Checks that no C++ file can use a neighbour's local name by mistake.

The files of a layer are compiled as one (cmake/CompileTogether.cmake), so each sees what the others declare in their
unnamed namespaces. Most clashes fail to compile. One does not: a local constant or function that hides, or overloads,
the one that a neighbour means. This reads the declarations at the start of a line, where clang-format puts them.
"""

import re
import sys
from pathlib import Path

COMMENT_OR_STRING = re.compile(r'//[^\n]*|R"(\w*)\(.*?\)\1"|\'(?:\\.|[^\'\\])\'|"(?:\\.|[^"\\\n])*"', re.DOTALL)
UNNAMED_NAMESPACE = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
TYPE = re.compile(r"^(?:class|struct|enum class|enum) (\w+)\b(?!::)", re.MULTILINE)
FUNCTION_OR_CONSTANT = re.compile(r"^(?!using|template|namespace)[\w\[][^={(\n]*[ &*](\w+)(?:\(| =|\{)", re.MULTILINE)


def code_of(file: Path) -> str:
    """The file without its strings, and without any comment but the one that ends a namespace."""
    return COMMENT_OR_STRING.sub(lambda found: found[0] if found[0] == "// namespace" else "", file.read_text())


def declared_names(code: str) -> set[str]:
    return {*TYPE.findall(code), *FUNCTION_OR_CONSTANT.findall(code)}


def local_names(code: str) -> set[str]:
    return declared_names("\n".join(UNNAMED_NAMESPACE.findall(code)))


def uses(code: str, name: str) -> bool:
    """Whether the code names it without a scope. A name in lower case counts only where it is called."""
    is_function = name.islower()
    ending = r"\(" if is_function else r"\b"
    return name in code and re.search(rf"(?<![\w.>:]){name}{ending}", code) is not None


def clashes(layers: list[Path]) -> list[str]:
    """A message for each local name that another file under the same one of these folders has or uses."""
    shared = {name for layer in layers for header in layer.rglob("*.hpp") for name in declared_names(code_of(header))}
    messages = []
    for layer in layers:
        files = {file: code_of(file) for file in layer.rglob("*.cpp")}
        names = {file: local_names(code) for file, code in files.items()}
        for file in files:
            for other in files.keys() - {file}:
                hidden = {name for name in names[file] & shared if uses(files[other], name)}
                for name in sorted(hidden | (names[file] & names[other])):
                    messages.append(f"{file}: rename `{name}`, since {other.name} means something else by that name.")
    return sorted(messages)


if __name__ == "__main__":
    sys.exit("\n".join(clashes([Path(layer) for layer in sys.argv[1:]])) or None)
