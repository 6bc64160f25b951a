#!/bin/sh
set -eu
url=$(cat "$HOME/.config/specdojo/ntfy-url")

case $SPECDOJO_EVENT in
blocked | stalled) priority=high ;;
queue_finished) priority=default ;;
*) priority=low ;;
esac

curl -fsS --max-time 20 -H "Priority: $priority" --data-raw "$SPECDOJO_MESSAGE" "$url"
