"""Run the manual's code, paste its output into the pages, and redraw their pictures.

`make docs` runs this for every page; `python docs/make_pages.py docs/guide.md` does one. The tests
run the same code, and fail if a page shows anything else than it prints.

A page's `python` blocks and the `bellmix` lines of its `sh` blocks run in order, in an empty folder
beside a copy of examples/. A block that opens with "```text output" holds what the code block
before it printed, and "```text output 1-3,5" holds only those paragraphs of it. A picture that the
code saves as NAME.png becomes docs/images/NAME.png, if the page shows that file.
"""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import pyplot
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"^```(?P<kind>\w+(?: output)?)(?P<chosen>[ \d,-]*)\n(?P<body>(?s:.*?))^```$", re.M
)
# The README's picture is the top of the report that its command writes, at this size in pixels.
REPORT_VIEW = {"width": 1000, "height": 1135}


class Run(NamedTuple):
    # The page, with the output of this run in its output blocks.
    text: str
    # The variables that its Python blocks left.
    names: dict[str, Any]


def run_page(page: Path, folder: Path) -> Run:
    shutil.copytree(ROOT / "examples", folder / "examples")
    names: dict[str, Any] = {}
    printed = ""

    def run_block(block: re.Match[str]) -> str:
        nonlocal printed
        if block["kind"] == "python":
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(compile(block["body"], f"a block of {page.name}", "exec"), names)
            printed = stream.getvalue()
        elif block["kind"] == "sh":
            printed = "".join(map(run_command, re.findall("^bellmix .*", block["body"], re.M)))
        elif block["kind"] == "text output":
            return f"```text output{block['chosen']}\n{excerpt(printed, block['chosen'])}\n```"
        return block[0]

    with contextlib.chdir(folder):
        text = BLOCK.sub(run_block, page.read_text(encoding="utf-8"))
    pyplot.close("all")
    return Run(text, names)


def run_command(line: str) -> str:
    command = [sys.executable, "-X", "utf8", "-m", *shlex.split(line)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(f"{line}\n{done.stderr}")
    return done.stdout


def excerpt(printed: str, chosen: str) -> str:
    """The paragraphs that are `chosen`, as in "1-3,5", or else all of them."""
    paragraphs = re.sub(" +$", "", printed, flags=re.M).strip("\n").split("\n\n")
    if chosen:
        spans = [[int(end) for end in span.split("-")] for span in chosen.split(",")]
        paragraphs = [paragraphs[n - 1] for span in spans for n in range(span[0], span[-1] + 1)]
    return "\n\n".join(paragraphs)


def pictures_of(page: Path) -> list[Path]:
    targets = re.findall(r"!\[[^]]*]\((.*?)\)", page.read_text(encoding="utf-8"))
    return [page.parent / target for target in targets]


def photograph(report: Path) -> None:
    """Save the top of a report beside it, as a PNG."""
    from playwright.sync_api import sync_playwright

    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if (program := next(filter(None, found), None)) is None:
        print("No Chromium is on PATH, so the picture of the report stays as it is.")
        return
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program).new_page(viewport=REPORT_VIEW)
        tab.goto(report.as_uri())
        tab.screenshot(path=report.with_suffix(".png"))


def refresh(page: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page.write_text(run_page(page, folder).text, encoding="utf-8")
        if page == ROOT / "README.md":
            photograph(folder / "report.html")
        for picture in pictures_of(page):
            if (made := folder / picture.name).exists():
                # A palette makes the file a third of the size.
                small = Image.open(made).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
                small.save(picture, optimize=True)


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    for path in sys.argv[1:] or PAGES:
        refresh(Path(path).resolve())
