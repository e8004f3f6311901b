from ..install import Package
from .entry import KEY, URL, Agent

DEEPSEEK = Agent(
    "deepseek",
    Package("pypi", "deepseek-harness-runtime-bin", "0.2.1rc2"),
    run="env DSH_PERMISSION_MODE=danger-full-access dsh --profile headless {prompt}",
    run_refusing="env DSH_PERMISSION_MODE=read-only dsh --profile headless {prompt}",
    env={"DSH_HOME": "{home}/.dsh", "DSH_TELEMETRY_DISABLED": "1", "DEEPSEEK_BASE_URL": URL, "DEEPSEEK_API_KEY": KEY},
    cannot={"resume": "deja knows no command that reopens its sessions"},
)
