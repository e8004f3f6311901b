//! The command-line flags of each agent. A trailing `=` (`-m/--model=`) marks a flag that takes one
//! value, and a trailing `*` (`--tools*`) one that takes every bare word after it. Other flags take
//! no value.

use super::{Flags, Fork};

pub(super) const UNKNOWN: Flags = Flags {
    dropped: "--resume* --continue --session= --prompt=",
    last_wins: "--model=",
    repeatable: "",
    fork: None,
};

pub(super) const TABLE: &[(&str, Flags)] = &[
    (
        "claude",
        Flags {
            dropped: "-r/--resume* -c/--continue --fork-session --session-id= -w/--worktree* -p/--print --output-format= \
                  --input-format= --json-schema= --max-turns= --max-budget-usd= --no-session-persistence \
                  --include-partial-messages --from-pr* --tmux --bg/--background --teleport* --cloud* --environment= \
                  --desktop --file* --include-hook-events --forward-subagent-text --replay-user-messages \
                  --permission-prompts=",
            last_wins: "--model= --fallback-model= --effort= --permission-mode= --system-prompt= --system-prompt-file= \
                    --append-system-prompt= --append-system-prompt-file= --settings= --setting-sources= --agent= \
                    --agents= -n/--name= -d/--debug* --allowed-tools/--allowedTools* --disallowed-tools/--disallowedTools* \
                    --tools* --verbose --dangerously-skip-permissions --allow-dangerously-skip-permissions \
                    --strict-mcp-config --ide --chrome",
            repeatable: "--add-dir* --mcp-config* --betas* --plugin-dir=",
            fork: Some(Fork::Add("--fork-session")),
        },
    ),
    (
        "codex",
        Flags {
            dropped: "-C/--cd= -i/--image= --worktree --last --all --include-non-interactive --json --output-schema= \
                  -o/--output-last-message= --skip-git-repo-check --ephemeral",
            last_wins: "-m/--model= -s/--sandbox= -p/--profile= -a/--ask-for-approval= --local-provider= --remote= \
                    --remote-auth-token-env= --oss --search --no-alt-screen --no-daemon --strict-config --full-auto \
                    --yolo/--dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust \
                    --not-so-yolo/--approve-for-me",
            repeatable: "-c/--config= --add-dir= --enable= --disable=",
            fork: Some(Fork::Replace("resume", "fork")),
        },
    ),
    (
        "hermes",
        Flags {
            // `--profile` is dropped because deja picks the profile whose store holds the session.
            dropped: "-r/--resume= -c/--continue* -q/--query= --query-file= --image= -Q/--quiet -z/--oneshot= --format= \
                  -p/--profile= -w/--worktree",
            last_wins: "-m/--model= --provider= -t/--toolsets= -s/--skills= --in= --reasoning= --max-turns= --run-budget= \
                    --source= --usage-file= --tui --yolo -v/--verbose --no-restore-cwd",
            repeatable: "",
            fork: None,
        },
    ),
    (
        "gemini",
        Flags {
            dropped: "-r/--resume= -p/--prompt= -i/--prompt-interactive= -w/--worktree* --session-id= --session-file= \
                  -o/--output-format=",
            last_wins: "-m/--model= --approval-mode= -d/--debug -s/--sandbox -y/--yolo",
            repeatable: "--include-directories* -e/--extensions* --allowed-tools* --allowed-mcp-server-names* --policy* \
                     --admin-policy*",
            fork: None,
        },
    ),
    (
        "qwen",
        Flags {
            dropped: "-r/--resume* -c/--continue --fork-session --session-id= -p/--prompt= -i/--prompt-interactive= \
                  --worktree* -o/--output-format= --input-format=",
            last_wins: "-m/--model= --approval-mode= -d/--debug -s/--sandbox -y/--yolo",
            repeatable: "--include-directories* -e/--extensions* --allowed-tools* --allowed-mcp-server-names*",
            fork: Some(Fork::Add("--fork-session")),
        },
    ),
    (
        "opencode kilo",
        Flags {
            dropped: "-s/--session= -c/--continue --fork --prompt= --worktree= --cloud-fork",
            last_wins: "-m/--model= --agent= --log-level= --port= --hostname= --mdns-domain= --replay-limit=",
            repeatable: "--cors*",
            fork: Some(Fork::Add("--fork")),
        },
    ),
    (
        "antigravity",
        Flags {
            dropped: "--conversation= -c/--continue -i/--prompt-interactive= -p/--print* --prompt* --new-project/-new-project",
            repeatable: "--add-dir=",
            ..UNKNOWN
        },
    ),
    (
        "cursor",
        Flags {
            dropped: "--resume* --continue --workspace= -w/--worktree* --worktree-base= --skip-worktree-setup -p/--print \
                  --output-format=",
            repeatable: "-H/--header= --add-dir= --plugin-dir=",
            ..UNKNOWN
        },
    ),
    (
        "droid",
        Flags {
            dropped: "-r/--resume* --last --fork= --cwd= -w/--worktree* --worktree-dir=",
            last_wins: "--auto= --append-system-prompt-file=",
            fork: Some(Fork::Replace("--resume", "--fork")),
            ..UNKNOWN
        },
    ),
    (
        "codebuddy",
        Flags {
            dropped: "-r/--resume* -c/--continue --session-id= --fork-session -p/--print --bg/--background",
            fork: Some(Fork::Add("--fork-session")),
            ..UNKNOWN
        },
    ),
    (
        "kimi",
        Flags {
            dropped: "-S/--session* -c/--continue -p/--prompt= --agent= --agent-file= --print",
            repeatable: "--skills-dir= --add-dir=",
            ..UNKNOWN
        },
    ),
    (
        "pi",
        Flags {
            dropped: "--session= --session-id= --session-dir= --fork= -c/--continue -r/--resume --no-session -p/--print",
            repeatable: "--append-system-prompt= -e/--extension= --skill= --prompt-template= --theme=",
            fork: Some(Fork::Replace("--session", "--fork")),
            ..UNKNOWN
        },
    ),
    (
        "omp",
        Flags {
            dropped: "--session= --session-id= --session-dir= --fork= -c/--continue -r/--resume* --no-session -p/--print \
                  --from-claude* --from-codex* --goal= --cwd=",
            repeatable: "--config= --add-dir= --hook= -e/--extension= --trusted-extension= --plugin-dir=",
            fork: Some(Fork::Replace("--resume", "--fork")),
            ..UNKNOWN
        },
    ),
    (
        "copilot",
        Flags {
            dropped: "-r/--resume* --continue --connect* --session-id= -i/--interactive= -p/--prompt= -C= --attachment=",
            repeatable: "--add-dir= --plugin-dir= --allow-tool* --deny-tool* --allow-url* --deny-url*",
            ..UNKNOWN
        },
    ),
    (
        "qoder",
        Flags {
            dropped: "-r/--resume* --session-id= -c/--continue --fork-session -i/--prompt-interactive= -w/--cwd= --worktree* \
                  --remote* --remote-session= --teleport= --remote-control -p/--print",
            repeatable: "--add-dir=",
            fork: Some(Fork::Add("--fork-session")),
            ..UNKNOWN
        },
    ),
    (
        "grok",
        Flags {
            dropped: "-r/--resume* -s/--session-id= -c/--continue -p/--single= --prompt-file= --prompt-json= --cwd= \
                  -w/--worktree* --worktree-ref= --ref= --fork-session --restore-code",
            repeatable: "--allow= --deny=",
            fork: Some(Fork::Add("--fork-session")),
            ..UNKNOWN
        },
    ),
];

/// A flag turns approvals or the sandbox off if it or its value contains one of these. The list is
/// shared by all agents.
pub(super) const APPROVALS_OFF: &[&str] = &[
    "yolo",
    "dangerously",
    "danger-full-access",
    "bypasspermissions",
    "--allow-all",
    "--full-auto",
    "--approve-for-me",
    "--auto-approve",
    "--always-approve",
    "--ask-for-approval never",
    "approval_policy",
    "--force",
];

/// Hermes takes these only after its `chat` command.
pub(super) const HERMES_CHAT_ONLY: &[&str] = &[
    "--query",
    "--query-file",
    "--image",
    "--quiet",
    "--format",
    "--max-turns",
    "--run-budget",
    "--source",
    "--verbose",
];
