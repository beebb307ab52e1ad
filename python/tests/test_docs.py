"""The examples in docs/python.md, run from top to bottom."""

import re

from helpers import ROOT


def test_the_examples_run():
    examples = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S
    )
    assert len(examples) >= 5
    names = {"__name__": "__main__"}
    for example in examples:
        exec(example, names)
