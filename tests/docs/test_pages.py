"""What the README and docs/ show works as written, but for paths and addresses."""

import re
import shutil

import click
import pytest

from genomill.cli import _genomill
from tests.docs.reader import PAGES, Reader, blocks_of
from tests.support import need

# tests/variants runs this one, and compares what it prints.
WALKTHROUGH = "variants-walkthrough.md"


def with_examples():
    for page in PAGES:
        if blocks := blocks_of(page) * (page.name != WALKTHROUGH):
            submits = any("--profile" in text for _, text in blocks)
            yield pytest.param(
                page, id=page.name, marks=[pytest.mark.xdist_group("slurm")] * submits
            )


@pytest.mark.parametrize("page", list(with_examples()))
def test_the_examples_of_a_page(page, tmp_path, inputs, mirror):
    if "kafka.sh" in page.read_text():
        need(shutil.which("java") and shutil.which("mvn"), "Java and Maven")
    Reader(tmp_path, inputs, mirror).follow(page)


def test_commands_and_options_that_the_text_mentions_exist():
    mentions = [
        (page.name, text.split())
        for page in PAGES
        for text in re.findall(r"`genomill ([^`]+)`", page.read_text())
    ]
    assert len(mentions) > 10
    for page, words in mentions:
        command = _genomill
        while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z]+", words[0]):
            command = command.get_command(click.Context(command), word := words.pop(0))
            assert command, f"{page}: no command {word}"
        if command.name != "run":  # its options are Snakemake's
            known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
            assert {word for word in words if word.startswith("-")} <= {*known, "--help"}, page
