#!/bin/sh
set -eu

if [ "$(uname)" = Darwin ]; then
    # As an argument, the message is never read as AppleScript.
    exec osascript -e 'on run argv' -e 'display notification (item 1 of argv) with title "specdojo"' \
        -e 'end run' -- "$SPECDOJO_MESSAGE"
fi

# cron doesn't say where the desktop's bus is.
export DBUS_SESSION_BUS_ADDRESS="${DBUS_SESSION_BUS_ADDRESS:-unix:path=/run/user/$(id -u)/bus}"
exec notify-send -- specdojo "$SPECDOJO_MESSAGE"
