"""Whether sentences are grammatical, as judged by the Link Grammar parser."""

import re
import shutil
import subprocess
from collections.abc import Sequence

from neurank.errors import NeurankError
from neurank.suggest.text import sentences

PROGRAM = "link-parser"
SETTINGS = ("-verbosity=1", "-graphics=0", "-null=0", "-spell=0", "-panic=0", "-timeout=2")
LONGEST_SENTENCE = 60
"""In words. A longer one counts as ungrammatical, and would take the parser very long."""
_NEXT = "!width=80"
"""A harmless command. Its echo separates the parser's verdicts."""


def grammatical_shares(texts: Sequence[str]) -> list[float]:
    """For each text, the share of its sentences that parse with no word left over."""
    if not (program := shutil.which(PROGRAM)):
        raise NeurankError(
            f"The feature 'grammatical' needs {PROGRAM}. Install link-grammar (apt or Homebrew), "
            "or use description trees that were trained without it."
        )
    # A line that starts with ! or % would be a command or a comment.
    split = [[re.sub(r"^\W+", "", sentence) for sentence in sentences(text)] for text in texts]
    asked = sorted({s for text in split for s in text if 0 < len(s.split()) <= LONGEST_SENTENCE})
    parsed = subprocess.run(
        [program, "en", *SETTINGS],
        input="".join(f"{_NEXT}\n{sentence[:1000]}\n" for sentence in asked).encode(),
        capture_output=True,
        check=False,
    )
    verdicts = parsed.stdout.split(b"width set to 80")[1:]
    if len(verdicts) != len(asked):
        raise NeurankError(f"{PROGRAM} failed. Check that its English dictionary is installed.")
    sound = {
        s
        for s, verdict in zip(asked, verdicts, strict=True)
        if b"Linkage 1" in verdict or b"Unique linkage" in verdict
    }
    return [sum(s in sound for s in text) / max(len(text), 1) for text in split]
