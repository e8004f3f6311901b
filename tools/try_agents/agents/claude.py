from ..install import Package
from .entry import KEY, URL, Agent, HookSetup

TRUSTED = {"hasCompletedOnboarding": True, "projects": {"{project}": {"hasTrustDialogAccepted": True}}}
SETTINGS = '{\n\t"hooks": {"Stop": [ {"hooks": [{"type": "command", "command": "true"}]} ]}\n}'

CLAUDE = Agent(
    "claude",
    Package("npm", "@anthropic-ai/claude-code", "2.1.358"),
    run="claude -p {prompt} --permission-mode default --allowedTools Bash,Write,Agent",
    run_refusing="claude -p {prompt} --permission-mode default",
    delete="claude purge --yes .",
    env={
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    },
    files={".claude.json": TRUSTED},
    slash_command="/context",
    compact="/compact",
    marks_open_sessions=True,
    hooks=HookSetup((".claude/settings.json",), files={".claude/settings.json": SETTINGS}),
    revives="codex",
)
