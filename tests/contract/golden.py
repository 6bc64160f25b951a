from pathlib import Path

from specdojo.core.events import FORMAT
from specdojo.store.log import decoder

EVENTS = Path(__file__).parents[2] / "events"
GOLDEN = EVENTS / f"golden-{FORMAT}.jsonl"


def golden_events():
    return decoder().decode_lines(GOLDEN.read_bytes())
