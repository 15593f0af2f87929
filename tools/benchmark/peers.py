"""nlpaug and TextAttack need transformers 4, so they run in a venv of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

ROOT = Path(__file__).parents[2]
HOME = ROOT / ".peers"
REQUIREMENTS = ["textattack==0.3.11", "nlpaug==1.1.11", "transformers==4.57.6"]


def install() -> None:
    if (HOME / "ready").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
    subprocess.run([HOME / "bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", *REQUIREMENTS], check=True)
    # On import TextAttack reads NLTK's stop words, and downloads more data unless this marker exists.
    for path, content in [
        ("nltk/corpora/stopwords/english", "\n".join(sorted(ENGLISH_STOP_WORDS))),
        ("cache/post_install_check_3", ""),
        ("ready", ""),
    ]:
        (HOME / path).parent.mkdir(parents=True, exist_ok=True)
        (HOME / path).write_text(content)


def ask(peer: str, request: dict[str, Any]) -> dict[str, Any]:
    """Run one function of `peer_worker.py`."""
    install()
    environment = os.environ | {"TA_CACHE_DIR": str(HOME / "cache"), "NLTK_DATA": str(HOME / "nltk"), "PYTHONPATH": ""}
    command = [str(HOME / "bin/python"), "-P", str(Path(__file__).with_name("peer_worker.py")), peer]
    done = subprocess.run(
        command, input=json.dumps(request), text=True, stdout=subprocess.PIPE, env=environment, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])
