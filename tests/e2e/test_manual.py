"""The README's examples are what the binary prints, and every link of the manual leads somewhere."""

import re
import subprocess

import pytest

from harness import BINARY, TOP

README = (TOP / "README.md").read_text()
PAGES = [
    TOP / "README.md",
    TOP / "README.zh-CN.md",
    TOP / "CHANGELOG.md",
    *sorted(TOP.glob("docs/*.md")),
    *sorted(page for folder in ("bench", "deploy", "tests") for page in (TOP / folder).rglob("README.md")),
]


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each as its file and its anchor, which may be empty."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def test_the_readmes_example_is_the_whole_true_output(node):
    ((command, shown),) = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", README)
    (node.folder / "build").mkdir()
    (node.folder / "build/gpusleuth").symlink_to(BINARY)
    done = subprocess.run(
        ["sh", "-c", command], env=node.env, cwd=node.folder, capture_output=True, text=True, timeout=60, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (1, shown, "")


SHORTENED_EXAMPLES = re.findall(r"```console\n\$ (.*)\n([^`]*)```", README)


@pytest.mark.parametrize(("command", "shown"), SHORTENED_EXAMPLES, ids=["slow job", "node", "fleet"])
def test_the_readmes_shortened_examples_show_only_true_lines(node, command, shown):
    command = command.replace("/tmp/", f"{node.folder}/").replace("build/gpusleuth", str(BINARY))
    done = subprocess.run(
        ["sh", "-c", command], env=node.env, cwd=TOP, capture_output=True, text=True, timeout=60, check=False
    )
    wanted = [line for line in shown.splitlines() if line != "..."]
    assert [line for line in done.stdout.splitlines() if line in wanted] == wanted, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_links_lead_to_files_and_headings(page):
    for file, anchor in links_of(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors_of(file), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page_and_has_one_picture():
    assert {file for file, _ in links_of(TOP / "README.md")} >= set(TOP.glob("docs/*.md"))
    assert README.count("![") == 1
