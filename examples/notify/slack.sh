#!/bin/sh
set -eu
case $SPECDOJO_EVENT in blocked | stalled | queue_finished) ;; *) exit 0 ;; esac
url=$(cat "$HOME/.config/specdojo/slack-url")

# Escaped for JSON, and for Slack, where an agent's <!channel> would alert everyone.
text=$(printf %s "$SPECDOJO_MESSAGE" | sed 's/[\\"]/\\&/g; s/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')

curl -fsS --max-time 20 -H "Content-Type: application/json" --data-raw "{\"text\": \"$text\"}" "$url"
