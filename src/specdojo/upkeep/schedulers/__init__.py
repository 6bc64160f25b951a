"""The programs that can start a tick every minute: one module each."""

from specdojo.upkeep.schedulers.base import Scheduler
from specdojo.upkeep.schedulers.cron import Cron
from specdojo.upkeep.schedulers.launchd import Launchd
from specdojo.upkeep.schedulers.systemd import Systemd

# In order of preference.
SCHEDULERS: dict[str, Scheduler] = {scheduler.name: scheduler for scheduler in (Systemd(), Launchd(), Cron())}
