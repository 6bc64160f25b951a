from pathlib import Path

from specdojo.store.log import decoder

EVENTS = Path(__file__).parents[2] / "events"
GOLDEN = EVENTS / "golden-1.jsonl"


def golden_events():
    return decoder().decode_lines(GOLDEN.read_bytes())
