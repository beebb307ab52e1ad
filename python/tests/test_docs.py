"""The examples in the pages, each page's run from top to bottom."""

import re

import pytest
from helpers import ROOT


@pytest.mark.parametrize(("page", "least"), [("python.md", 5), ("lab.md", 1)])
def test_the_examples_run(page, least):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    assert len(examples) >= least
    names = {"__name__": "__main__"}
    for example in examples:
        exec(example, names)
