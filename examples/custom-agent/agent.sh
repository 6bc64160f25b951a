#!/bin/sh
set -eu

# Scheduled ticks get no secrets from your shell, so read the key from a file outside the repository.
MY_AGENT_API_KEY=$(cat "$HOME/.config/my-agent/key")
export MY_AGENT_API_KEY

# After a limit, the prompt also says what has been done so far.
exec my-agent --non-interactive --message "$(cat)"
